"""Parts to JSON and back. Reading follows each field's declared type, and builds only classes of this package."""

import dataclasses
import datetime
import math
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from enum import Enum
from functools import cache
from typing import Any, cast

import numpy as np
from sklearn.base import BaseEstimator

from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.types import Array

_PLAIN = (bool, int, float, str, type(None))
# For each tag: the type, how it is written, and how it is read.
_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "datetime": (datetime.datetime, str, datetime.datetime.fromisoformat),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "time": (datetime.time, str, datetime.time.fromisoformat),
    "decimal": (Decimal, str, Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
}


def is_scalar(value: Any) -> bool:
    """Whether ``value`` is a single value that comes back from a file as it went in."""
    return isinstance(value, (*_PLAIN, np.generic, *(kind for kind, _, _ in _AS_TEXT.values())))


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("hedgerow.")


def encode(value: Any, arrays: dict[str, Array]) -> Any:
    """``value`` as JSON data. Its arrays are added to ``arrays``, and named in their place."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, _PLAIN):  # An enum of numbers or text is stored as its value.
        return value.value if isinstance(value, Enum) else value
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OT":
            return {"objects": encode(value.tolist(), arrays)}
        arrays[name := f"{len(arrays)}.npy"] = value
        return {"array": name}
    if isinstance(value, list | tuple | set):
        return [encode(item, arrays) for item in value]
    if isinstance(value, Mapping):
        return {"pairs": encode(list(value.items()), arrays)}
    for tag, (kind, write, _) in _AS_TEXT.items():
        if isinstance(value, kind):
            return {tag: write(value)}
    if not (_is_ours(type(value)) and (dataclasses.is_dataclass(value) or isinstance(value, BaseEstimator))):
        raise HedgerowError(
            f"a model file cannot hold a {type(value).__name__}, which would need its code; use hedgerow's own forests "
            "and measures, or save the whole model with joblib.dump and load it only from a source that you trust"
        )
    names = _field_types(cast(Any, type(value)))
    return {"type": type(value).__name__, "fields": {name: encode(getattr(value, name), arrays) for name in names}}


def decode(data: Any, wanted: Any, read_array: Callable[[str], Array], place: str = "model") -> Any:
    """The value that ``data`` stands for, which must be of type ``wanted``."""
    options = typing.get_args(wanted) if typing.get_origin(wanted) in (types.UnionType, typing.Union) else (wanted,)
    kinds = tuple(typing.get_origin(option) or option for option in options)
    anything, mismatch = Any in kinds, f"{place} has the wrong type"
    if isinstance(data, _PLAIN):
        require((anything or type(data) in kinds) and (type(data) is not float or math.isfinite(data)), mismatch)
        return data
    if isinstance(data, list):
        require(anything or tuple in kinds, mismatch)
        item_type = Any if anything else typing.get_args(options[kinds.index(tuple)])[0]
        items = [decode(item, item_type, read_array, place) for item in data]
        return items if anything else tuple(items)
    if "type" in data:
        return _build(data, (BaseEstimator,) if anything else kinds, read_array, place)
    ((tag, content),) = data.items()
    require(anything or (np.ndarray in kinds and tag in ("array", "objects")), mismatch)
    if tag == "array":
        return read_array(content)
    if tag in _AS_TEXT:
        return _AS_TEXT[tag][2](content)
    items = decode(content, Any, read_array, place)
    require(tag in ("objects", "pairs") and isinstance(items, list), mismatch)
    return dict(items) if tag == "pairs" else np.fromiter(items, object, len(items))


def _build(data: dict[str, Any], bases: tuple[type, ...], read_array: Callable[[str], Array], place: str) -> Any:
    allowed = {kind.__name__: kind for base in bases for kind in _descendants(base) if _is_ours(kind)}
    require(data["type"] in allowed, f"{place} has the wrong type")
    kind = allowed[data["type"]]
    wanted = _field_types(kind)
    require(set(data["fields"]) == set(wanted), f"{place} has the wrong fields")
    return kind(**{name: decode(data["fields"][name], wanted[name], read_array, f"{place}.{name}") for name in wanted})


def _descendants(kind: Any) -> Iterator[type]:
    yield kind
    for child in kind.__subclasses__() if _is_ours(kind) or kind is BaseEstimator else ():
        yield from _descendants(child)


@cache
def _field_types(kind: Any) -> dict[str, Any]:
    if issubclass(kind, BaseEstimator):
        return dict.fromkeys(kind().get_params(deep=False), Any)
    hints = typing.get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}
