"""The one place that sets Numba's flags."""

from collections.abc import Callable
from hashlib import blake2b
from importlib.resources import files
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Callers pass in all scratch space, so the runtime's reference counts, on which threads contend, can be left out.
_FLAGS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SOURCES = sorted(file.read_bytes() for file in files(__package__).iterdir() if file.name.endswith(".py"))
_DIGEST = blake2b(b"".join(_SOURCES), digest_size=6).hexdigest()


def kernel(function: Function) -> Function:
    """Compile an entry point on first use, and keep the result on disk where some folder is writable."""
    # Numba notices changes only in a kernel's own file, but compiles in helpers and constants from the others.
    # It names its cache files after the function.
    function.__qualname__ += f"_{_DIGEST}"
    try:
        return cast(Function, numba.njit(cache=True, **_FLAGS)(function))
    except RuntimeError:
        return cast(Function, numba.njit(**_FLAGS)(function))


def helper(function: Function) -> Function:
    """Compile a function into its callers."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_FLAGS)(function))
