"""Names for the kinds of array that pass between layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]

# Encoded features: a float32 or float64 array of (rows, features), or a float64 scipy.sparse.csr_array.
Matrix: TypeAlias = Any
