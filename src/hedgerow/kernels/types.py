"""Types that the kernels share."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# An unsigned index spares Numba's check for negative ones. Mixing the two kinds in one sum gives a float.
unsigned: Callable[[Any], Any] = np.uint64
signed: Callable[[Any], Any] = np.int64


class Cells(NamedTuple):
    """Some rows of a dense table, where they lie: a cell is ``values[row_starts[row] + column * column_step]``."""

    values: Array
    row_starts: Array
    column_step: int


MISSING = 255

# A node is one word: | steps to the left child: 24 bits | column: 24 | shift: 8 | threshold: 8 |.
# The right child follows the left. A row goes right when (bin + shift) mod 256 exceeds the threshold, so a shift of 1
# turns the bin for gaps, 255, into 0 and sends gaps left. A leaf steps to itself and never goes right.
STEP_AT = 40
COLUMN_AT = 16
SHIFT_AT = 8
COLUMN_MASK = 2**24 - 1
LEAF = 255
MAX_TREE_NODES = 2**24 - 1

# Leaf shares are whole numbers of this unit, so sums over trees are exact. It is a multiple of 1 to 10.
WHOLE = 15120
# Boosted leaves hold log-odds in whole numbers of this unit.
LOG_ODDS = 2048
# A regression's linear model gives whole numbers, with this many to a standard deviation.
LINEAR_UNIT = LOG_ODDS
# The weights of a bag's rows add up to about this, so that two sums fit in one word.
BAG_WEIGHT = 2**29
