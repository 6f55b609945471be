"""What a monitor carries from one run to the next, and its JSON file."""

import json
import zlib
from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from hedgerow.analysis.drift.columns import ColumnSums
from hedgerow.analysis.drift.martingales import KINDS, Martingale
from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.hashing import row_hashes
from hedgerow.core.rows import Rows
from hedgerow.core.settings import check_level, whole_number
from hedgerow.core.types import Array, Bools, Ints
from hedgerow.tables.atomic import FilePath

_MOST_BATCHES, _MOST_PARTLY_LABELLED = 1000, 100
# With fewer different rows than this, two honest batches could be equal, and skipping one would bias the stream.
_FEWEST_DIFFERENT = 10


@dataclass
class SeenBatches:
    """The length and the checksum of each of the latest batches.

    A batch with blank labels may come again with more of them filled in. So those in ``partly`` have a checksum of
    their features alone, and a packed mask of the rows that had a label.
    """

    entries: list[tuple[int, int]] = field(default_factory=list)
    partly: list[tuple[int, int, str]] = field(default_factory=list)

    def admit(self, rows: Rows, labels: Ints | None) -> Bools:
        """Remember a batch, and say which rows are new: not those at its start that repeat an earlier batch."""
        hashes, fresh = row_hashes(rows), np.ones(len(rows), bool)
        plain = _running_checksums(hashes)
        sums = plain if labels is None else _running_checksums(hashes * (2 * labels + 3).astype(np.uint64))
        known = np.zeros(len(rows), bool) if labels is None else labels >= 0
        for length, check in self.entries:
            if length <= len(rows) and int(sums[length - 1]) == check:
                fresh[:length] = False
        for length, check, mask in self.partly:
            if length <= len(rows) and int(plain[length - 1]) == check:
                fresh[:length] &= known[:length] & ~_unpacked(mask, length)
        if fresh.any() and len(np.unique(hashes)) >= _FEWEST_DIFFERENT:
            if labels is not None and not known.all():
                mask = b64encode(zlib.compress(np.packbits(known).tobytes())).decode()
                self.partly = [*self.partly, (len(rows), int(plain[-1]), mask)][-_MOST_PARTLY_LABELLED:]
            else:
                self.entries = [*self.entries, (len(rows), int(sums[-1]))][-_MOST_BATCHES:]
        return fresh


def _running_checksums(words: Array) -> Array:
    return np.cumsum(words * np.arange(1, 2 * len(words), 2, dtype=np.uint64))


def _unpacked(mask: str, length: int) -> Bools:
    packed = zlib.decompressobj().decompress(b64decode(mask), length // 8 + 1)
    return np.unpackbits(np.frombuffer(packed, np.uint8), count=length).astype(bool)


class Origin(NamedTuple):
    """The row that set off an alarm, counted from 1: among all that were monitored, and in its own table."""

    monitored_row: int
    table: str
    row: int


_FORMAT, _FIRST_FORMAT = "hedgerow monitor 2", "hedgerow monitor 1"
_MOST_BYTES = 2**28


@dataclass
class State:
    """``model`` is a digest, or None in a file of the first format, whose digest can no longer be computed."""

    model: str | None
    false_alarm: float
    martingales: list[Martingale]
    seen: SeenBatches = field(default_factory=SeenBatches)
    rows: int = 0
    origins: dict[int, Origin] = field(default_factory=dict)
    sums: dict[int, ColumnSums] = field(default_factory=dict)

    def text(self) -> str:
        content = {
            "format": _FORMAT,
            "model": self.model,
            "false_alarm": self.false_alarm,
            "martingales": [vars(martingale) for martingale in self.martingales],
            "seen": self.seen.entries,
            "partly_labelled": self.seen.partly,
            "rows": self.rows,
            "origins": self.origins,
            "sums": {place: own.text() for place, own in self.sums.items()},
        }
        return json.dumps(content, allow_nan=False, default=np.ndarray.tolist)

    @classmethod
    def read(cls, path: FilePath) -> Self:
        try:
            with open(path, "rb") as file:
                return cls.from_text(file.read(_MOST_BYTES), path)
        except OSError as error:
            raise HedgerowError(f"Cannot read {path}: {error.strerror or error}.") from error

    @classmethod
    def from_text(cls, text: str | bytes, path: FilePath) -> Self:
        try:
            content = json.loads(text)
            martingales = [_martingale(**fields) for fields in content["martingales"]]
            seen = SeenBatches([(whole_number("length", length), int(check)) for length, check in content["seen"]])
            state = cls(None, check_level(content["false_alarm"]), martingales, seen)
            if content["format"] == _FIRST_FORMAT:
                state.rows = martingales[-3].rows + martingales[-1].rows
                return state
            require(content["format"] == _FORMAT, "unknown format")
            state.model, state.rows = str(content["model"]), whole_number("rows", content["rows"], 0, 2**62)
            for length, check, mask in content["partly_labelled"]:
                _unpacked(mask, whole_number("length", length))
                seen.partly.append((length, int(check), mask))
            for place, (monitored, table, row) in content["origins"].items():
                state.origins[int(place)] = Origin(int(monitored), str(table), int(row))
            state.sums = {int(place): ColumnSums.from_text(own) for place, own in content["sums"].items()}
            return state
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError, zlib.error) as error:
            raise HedgerowError(f"Cannot load {path}: it is damaged or not a monitor's state.") from error


def _martingale(counts: Any, log_bets: Any, rows: Any, peak: Any, alarm: Any, kind: Any) -> Martingale:
    fresh, rows = Martingale.start(), whole_number("rows", rows, 0, 2**62)
    counts = np.array(counts, np.int64).reshape(fresh.counts.shape)
    log_bets = np.array(log_bets, np.float64).reshape(fresh.log_bets.shape)
    require((counts >= 0).all() and np.isfinite([*log_bets.flat, float(peak)]).all(), "a number is out of range")
    alarm, kind = whole_number("alarm", alarm, 0, rows), whole_number("kind", kind, 0, len(KINDS) - 1)
    return Martingale(counts, log_bets, rows, float(peak), alarm, kind)
