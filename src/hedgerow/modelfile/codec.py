"""Parts to JSON and back. Reading follows each field's declared type, and builds only the registry's classes."""

import dataclasses
import datetime
import math
import types
import typing
from collections.abc import Callable, Mapping
from decimal import Decimal
from enum import Enum
from functools import cache
from typing import Any, cast

import numpy as np

from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.parts import resolved
from hedgerow.core.settings import Parameters
from hedgerow.core.types import Array
from hedgerow.modelfile.registry import PARTS, TAGS

_PLAIN = (bool, int, float, str, type(None))
# For each tag: the type, how it is written, and how it is read.
_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "datetime": (datetime.datetime, str, datetime.datetime.fromisoformat),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "time": (datetime.time, str, datetime.time.fromisoformat),
    "decimal": (Decimal, str, Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
}


@dataclasses.dataclass
class Record:
    """A part as a file has it, before it is upgraded and built."""

    tag: str
    fields: dict[str, Any]


def is_scalar(value: Any) -> bool:
    """Whether ``value`` is a single value that comes back from a file as it went in."""
    return isinstance(value, (*_PLAIN, np.generic, *(kind for kind, _, _ in _AS_TEXT.values())))


def encode(value: Any, arrays: dict[str, Array]) -> Any:
    """``value`` as JSON data. Its arrays are added to ``arrays``, and named in their place."""
    value = resolved(value)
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
    if type(value) not in TAGS:
        raise HedgerowError(
            f"a model file cannot hold a {type(value).__name__}, which would need its code; use hedgerow's own forests "
            "and measures, or save the whole model with joblib.dump and load it only from a source that you trust"
        )
    names = _field_types(cast(Any, type(value)))
    return {"type": TAGS[type(value)], "fields": {name: encode(getattr(value, name), arrays) for name in names}}


def parse(data: Any, read_array: Callable[[str], Array]) -> Any:
    """JSON data as values, arrays and records."""
    if isinstance(data, _PLAIN):
        require(type(data) is not float or math.isfinite(data), "a number is not finite")
        return data
    if isinstance(data, list):
        return [parse(item, read_array) for item in data]
    if "type" in data:
        return Record(data["type"], {name: parse(item, read_array) for name, item in data["fields"].items()})
    ((tag, content),) = data.items()
    if tag == "array":
        return read_array(content)
    if tag in _AS_TEXT:
        return _AS_TEXT[tag][2](content)
    items = parse(content, read_array)
    require(tag in ("objects", "pairs") and isinstance(items, list), "a value is of an unknown kind")
    return dict(items) if tag == "pairs" else np.fromiter(items, object, len(items))


def build(value: Any, wanted: Any, place: str = "model") -> Any:
    """``value`` with its records made into parts. It must be of type ``wanted``."""
    options = typing.get_args(wanted) if typing.get_origin(wanted) in (types.UnionType, typing.Union) else (wanted,)
    kinds = {typing.get_origin(option) or option: typing.get_args(option) for option in options}
    anything, mismatch = Any in kinds, f"{place} has the wrong type"
    if isinstance(value, Record):
        kind = PARTS.get(value.tag, object)
        require(issubclass(kind, Parameters if anything else tuple(kinds)), mismatch)
        hints = _field_types(cast(Any, kind))
        require(set(value.fields) <= set(hints), f"{place} has the wrong fields")
        # A field that the file lacks takes its default.
        return kind(**{name: build(item, hints[name], f"{place}.{name}") for name, item in value.fields.items()})
    if isinstance(value, list):
        require(anything or tuple in kinds, mismatch)
        items = [build(item, Any if anything else kinds[tuple][0], place) for item in value]
        return items if anything else tuple(items)
    require(anything or type(value) in kinds, mismatch)
    if isinstance(value, dict):
        key_type, item_type = kinds.get(dict, (Any, Any))
        return {build(key, key_type, place): build(item, item_type, f"{place}.{key}") for key, item in value.items()}
    return value


@cache
def _field_types(kind: Any) -> dict[str, Any]:
    if issubclass(kind, Parameters):
        return dict.fromkeys(kind().get_params(deep=False), Any)
    hints = typing.get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}
