"""The limits of docs/limits.md, and checks on the options that users set."""

import inspect
import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

from hedgerow.core.errors import HedgerowError, require

if TYPE_CHECKING:  # The command's help must not import NumPy.
    from hedgerow.core.types import Array

MAX_CLASSES = 2_000
MAX_COLUMNS = 100_000
MAX_SPARSE_COLUMNS = 4_000_000
MAX_CATEGORIES = 1_000_000
MAX_SEGMENTS = 1_000
MAX_WEIGHT = 1e100
MAX_TREES = 30_000
MAX_MODEL_BYTES = 16 * 2**30


def whole_number(name: str, value: Any, least: int = 1, most: int = 2**31 - 1) -> int:
    valid = isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most
    require(valid, f"{name}={value!r} is not allowed: give a whole number from {least} to {most:,}")
    return int(value)


def yes_or_no(name: str, value: Any) -> bool:
    require(
        not hasattr(value, "__len__") and value in (True, False), f"{name}={value!r} is not allowed: give True or False"
    )
    return bool(value)


def choice(name: str, value: Any, allowed: Iterable[str]) -> str:
    """The allowed spelling of ``value``, which may be in any letter case."""
    spellings = {option.lower(): option for option in allowed}
    if not isinstance(value, str) or value.lower() not in spellings:
        raise HedgerowError(f"{name}={value!r} is not allowed: choose from {', '.join(spellings.values())}")
    return spellings[value.lower()]


def check_level(value: Any, name: str = "alpha") -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < 1:
        raise HedgerowError(f"{name}={value!r} is not allowed: give a share above 0 and below 1, such as 0.05 for 5%")
    return _simplest(float(value))


@lru_cache(maxsize=4096)
def _simplest(share: float) -> float:
    """The fraction that a share stands for. A p-value of exactly 0.1 must be cut alike by 0.1 and by 1 - 0.9."""
    simple = float(Fraction(share).limit_denominator(10_000))
    return simple if simple < 1 and math.isclose(simple, share, rel_tol=1e-7) else share


def class_position(label: Any, classes: "Array") -> int:
    """The column of ``label``, found by value or else by its text."""
    known = classes.tolist()
    for names, wanted in ((known, label), ([str(name) for name in classes], str(label))):
        if wanted in names:
            return int(names.index(wanted))
    shown = ", ".join(map(repr, known[:20])) + (", ..." if len(known) > 20 else "")
    raise HedgerowError(f"the model has no label {label!r}; its labels are {shown}")


def per_class(value: Any, classes: "Array", default: Any) -> list[Any]:
    """One value for each class, from one for all or from a mapping whose gaps ``default`` fills."""
    if not isinstance(value, Mapping):
        return [value] * len(classes)
    values = list(default) if isinstance(default, list) else [default] * len(classes)
    for label, given in value.items():
        values[class_position(label, classes)] = given
    return values


class Parameters:
    """Settings that scikit-learn can clone and search, without importing it: that takes longer than scoring a file.

    As there, ``__init__`` only stores its arguments.
    """

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        found = {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}
        for name, value in list(found.items()) if deep else ():
            inner = value.get_params() if hasattr(value, "get_params") and not isinstance(value, type) else {}
            found |= {f"{name}__{key}": own for key, own in inner.items()}
        return found

    def set_params(self, **settings: Any) -> Self:
        for key in sorted(settings, key=lambda key: "__" in key):
            name, _, inner = key.partition("__")
            require(name in self.get_params(deep=False), f"Invalid parameter {name!r} for {type(self).__name__}.")
            if inner:
                getattr(self, name).set_params(**{inner: settings[key]})
            else:
                setattr(self, name, settings[key])
        return self

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        shown = {name: repr(value) for name, value in self.get_params(deep=False).items()}
        changed = [f"{name}={text}" for name, text in shown.items() if text != repr(defaults[name].default)]
        return f"{getattr(self, 'known_as', type(self).__name__)}({', '.join(changed)})"
