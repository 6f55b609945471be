"""What a tracker answered for its latest rows, found by id."""

from hashlib import blake2b
from typing import Any
from zlib import crc32

import numpy as np

from hedgerow.core.errors import RowError, require
from hedgerow.core.hashing import row_hashes
from hedgerow.core.rows import Rows
from hedgerow.core.types import Array, Bools, Ints
from hedgerow.encoding.cells import plain_text, quoted

UNLABELLED = -1


def id_list(ids: Any) -> list[Any]:
    """The ids in a list, an array or a column. A single id may stand alone."""
    if isinstance(ids, str | bytes) or not hasattr(ids, "__iter__"):
        return [ids]
    shape = getattr(ids, "shape", ())
    require(shape[1:] in ((), (1,)), f"ids must be one column, not a table of shape {shape}")
    if len(shape) == 2 or isinstance(ids, np.ndarray):
        ids = np.asarray(ids).reshape(-1)
        return list(ids) if ids.dtype.kind in "Mm" else list(ids.tolist())
    return list(ids.to_pylist() if hasattr(ids, "to_pylist") else ids.to_list() if hasattr(ids, "to_list") else ids)


def id_keys(ids: list[Any], salt: bytes) -> list[int]:
    """A random 64-bit number for each id, from its text, so that 7 in Python is "7" in a file."""
    keys = []
    for position, each in enumerate(ids):
        # A CSV file that we wrote has an apostrophe before text that a spreadsheet would run.
        text = str(each) if type(each) is int else plain_text(each)
        text = text[1:] if text[:2] in ("'=", "'+", "'-", "'@") else text
        if not text:
            raise RowError("The id in ", position, " is missing; fill it in or remove the row.")
        keys.append(int.from_bytes(blake2b(text.encode(errors="surrogatepass"), digest_size=8, salt=salt).digest()))
    return keys


def refuse_repeats(ids: list[Any], keys: list[int]) -> None:
    if len(set(keys)) < len(keys):
        firsts: dict[int, int] = {}
        again = next(position for position, key in enumerate(keys) if firsts.setdefault(key, position) != position)
        after = f" is also in row {firsts[keys[again]] + 1}; a label could not tell them apart, so give each its own."
        raise RowError(f"The id {quoted(ids[again])} in ", again, after)


def checksums(rows: Rows, layout: int) -> Array:
    """A word for each row: 32 bits for the ``layout`` of its columns, and 32 for its values."""
    # For one row, our own hash would take longer than all the rest of tracking.
    values = row_hashes(rows).astype(np.uint32).tolist() if rows.is_sparse else map(crc32, rows.values())
    return np.array([layout << 32 | own for own in values], np.uint64)


def may_be_equal(old: Array, new: Array) -> Bools:
    """Whether two rows under one id may be one row, by their checksums. In different layouts, nothing tells."""
    return np.asarray((old == new) | (old >> 32 != new >> 32))


def record_type(classes: int, intervals: bool = False) -> np.dtype[Any]:
    """What is kept of a row.

    ``due`` is false if no label should count: the audit passed the row over, or its id has a newer answer. ``chance``
    is its chance of being due. ``label_chance`` and ``alpha`` are those with which its label was counted. With
    ``intervals``, a row's score and whether its one class is in its set are filled in when its ``value`` comes.
    """
    row = [("key", "u8"), ("checksum", "u8"), ("track", "i4"), ("amount", "f8"), ("due", "?"), ("chance", "f8")]
    interval = [("estimates", "f8", (3,)), ("bounds", "f8", (2,)), ("value", "f8")]
    answer: list[Any] = interval if intervals else [("p", "f8", (classes,))]
    answer += [("scores", "f8", (classes,)), ("sets", "?", (classes,))]
    return np.dtype([*row, *answer, ("label", "i4"), ("label_chance", "f8"), ("alpha", "f8")])


class Answers:
    """The last ``memory`` of the ``count`` rows scored so far. A row's serial is its place among them all."""

    def __init__(self, records: Array, count: int, memory: int) -> None:
        self.count, self.memory = count, memory
        self._restart(records[-memory:], 0)

    @property
    def oldest(self) -> int:
        return max(self._first, self.count - self.memory)

    def between(self, start: int, stop: int) -> Array:
        """A view of the rows that are remembered among these serials."""
        return self._records[max(start, self.oldest) - self._first : max(stop, self.oldest) - self._first]

    def kept(self) -> Array:
        return self.between(0, self.count)

    def find(self, keys: list[int]) -> Ints:
        """The serial of each key's latest answer, or -1."""
        serials = np.array([self._serials.get(key, -1) for key in keys], np.int64)
        serials[serials < self.oldest] = -1
        return serials

    def __getitem__(self, serials: Ints) -> Array:
        return np.asarray(self._records[serials - self._first])

    def __setitem__(self, serials: Ints, records: Array) -> None:
        self._records[serials - self._first] = records

    def append(self, records: Array) -> None:
        if self.count - self._first + len(records) > len(self._records):
            self._restart(self.kept(), len(records))
        start = self.count - self._first
        self._records[start : start + len(records)] = records
        self._serials.update(zip(records["key"].tolist(), range(self.count, self.count + len(records)), strict=True))
        self.count += len(records)

    def widen(self, wider: np.dtype[Any]) -> None:
        """Make room for further classes. No earlier set held them."""
        old = self.kept()
        new = np.zeros(len(old), wider)
        new["scores"] = np.nan
        for name in old.dtype.names or ():
            (new[name] if old[name].ndim == 1 else new[name][:, : old[name].shape[1]])[:] = old[name]
        self._restart(new, 0)

    def _restart(self, kept: Array, coming: int) -> None:
        """Drop what is forgotten, and leave enough room that this is seldom needed."""
        self._first, self._records = self.count - len(kept), np.zeros(2 * len(kept) + coming + 256, kept.dtype)
        self._records[: len(kept)] = kept
        self._serials = dict(zip(kept["key"].tolist(), range(self._first, self.count), strict=True))
