"""What a monitor carries from one run to the next, and its JSON file."""

import json
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from hedgerow.analysis.drift.martingales import KINDS, Martingale
from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.hashing import row_hashes
from hedgerow.core.rows import Rows
from hedgerow.core.settings import check_level, whole_number
from hedgerow.core.types import Ints
from hedgerow.tables.atomic import FilePath, whole_file

_MOST_BATCHES = 1000
# With fewer different rows than this, two honest batches could be equal, and skipping one would bias the stream.
_FEWEST_DIFFERENT = 10


@dataclass
class SeenBatches:
    """The length and the checksum of each of the latest batches."""

    entries: list[tuple[int, int]] = field(default_factory=list)

    def admit(self, rows: Rows, labels: Ints | None) -> int:
        """Remember a batch, and return how many rows at its start repeat an earlier one: all, if it is the same."""
        hashes = row_hashes(rows)
        words = hashes if labels is None else hashes * (2 * labels.astype(np.uint64) + np.uint64(3))
        sums = np.cumsum(words * np.arange(1, 2 * len(rows), 2, dtype=np.uint64))
        repeated = [length for length, check in self.entries if length <= len(rows) and int(sums[length - 1]) == check]
        known = max(repeated, default=0)
        if known < len(rows) and len(np.unique(hashes)) >= _FEWEST_DIFFERENT:
            self.entries = [*self.entries, (len(rows), int(sums[-1]))][-_MOST_BATCHES:]
        return known


_FORMAT = "hedgerow monitor 1"
_MOST_BYTES = 2**26


@dataclass
class State:
    model: str
    false_alarm: float
    martingales: list[Martingale]
    seen: SeenBatches

    def write(self, path: FilePath) -> None:
        content = {
            "format": _FORMAT,
            "model": self.model,
            "false_alarm": self.false_alarm,
            "martingales": [vars(martingale) for martingale in self.martingales],
            "seen": self.seen.entries,
        }
        with whole_file(path) as file:
            file.write(json.dumps(content, allow_nan=False, default=np.ndarray.tolist).encode())

    @classmethod
    def read(cls, path: FilePath) -> Self:
        try:
            with open(path, "rb") as file:
                content = json.loads(file.read(_MOST_BYTES))
            require(content["format"] == _FORMAT, "unknown format")
            seen = SeenBatches([(whole_number("length", length), int(check)) for length, check in content["seen"]])
            martingales = [_martingale(**fields) for fields in content["martingales"]]
            return cls(content["model"], check_level(content["false_alarm"]), martingales, seen)
        except OSError as error:
            raise HedgerowError(f"Cannot read {path}: {error.strerror or error}.") from error
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
            raise HedgerowError(f"Cannot load {path}: it is damaged or not a monitor's state.") from error


def _martingale(counts: Any, log_bets: Any, rows: Any, peak: Any, alarm: Any, kind: Any) -> Martingale:
    fresh, rows = Martingale.start(), whole_number("rows", rows, 0, 2**62)
    counts = np.array(counts, np.int64).reshape(fresh.counts.shape)
    log_bets = np.array(log_bets, np.float64).reshape(fresh.log_bets.shape)
    require((counts >= 0).all() and np.isfinite([*log_bets.flat, float(peak)]).all(), "a number is out of range")
    alarm, kind = whole_number("alarm", alarm, 0, rows), whole_number("kind", kind, 0, len(KINDS) - 1)
    return Martingale(counts, log_bets, rows, float(peak), alarm, kind)
