"""Recognise batches of rows that have been seen before, from a few bytes for each."""

from dataclasses import dataclass, field

import numpy as np

from hedgerow.core.rows import Rows
from hedgerow.core.smoothing import row_hashes
from hedgerow.core.types import Ints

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
