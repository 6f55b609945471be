"""The one place that sets Numba's flags."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Callers pass in all scratch space, so the runtime's reference counts, on which threads contend, can be left out.
_FLAGS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile an entry point on first use, and keep the result on disk where some folder is writable."""
    try:
        return cast(Function, numba.njit(cache=True, **_FLAGS)(function))
    except RuntimeError:
        return cast(Function, numba.njit(**_FLAGS)(function))


def helper(function: Function) -> Function:
    """Compile a function into its callers. Numba's cache only notices changes if they are in the same file."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_FLAGS)(function))
