"""Checks on options that users set."""

import importlib
import pkgutil
from collections.abc import Iterable
from numbers import Integral
from typing import Any

from hedgerow.core.errors import HedgerowError, require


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


def named_classes(package: str) -> dict[str, Any]:
    """The classes with a ``name`` in a package's files, so that adding one takes a file and nothing else."""
    found = {}
    for file in pkgutil.iter_modules(importlib.import_module(package).__path__):
        module = importlib.import_module(f"{package}.{file.name}")
        for value in vars(module).values():
            if isinstance(value, type) and value.__module__ == module.__name__ and vars(value).get("name"):
                found[vars(value)["name"]] = value
    return found
