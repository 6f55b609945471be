"""Know rows, groups and whole tables again, from a few bits for each."""

from dataclasses import dataclass
from typing import Self, cast

import numpy as np
import scipy

from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.parts import Part, expect
from hedgerow.core.rows import Rows, Sample, members
from hedgerow.core.types import Array, Bools

_FULL_BITS, _MOST_TABLES = 32, 1_000
# A table in which new rows match a lone earlier row more often than this is one of few possible rows.
_MOST_CHANCE = 0.02
# Rows with this many bits of information are too many to try out, and are not equal by chance.
UNGUESSABLE = 40


@dataclass(frozen=True)
class Seen(Part):
    """Sorted hashes of the rows that occurred once (``rows``) or by chance more often (``common``), and of groups.

    A hash holds no label, and no row can be worked out from it. Where the possible rows are so few that all could be
    tried, hashes are cut to ``bits`` at which a third of all guesses match, and only a whole batch is recognised.
    Of the ``count`` rows, ``repeated`` equal another. About ``twice`` / ``count`` of new rows equal one of ``rows``.
    """

    rows: Array
    common: Array
    groups: Array
    tables: Array
    bits: int
    count: int
    repeated: int
    twice: float

    @classmethod
    def of(cls, given: Sample, distinct: Sample, bits: int | None = None, scores: bool = False) -> Self:
        """The rows that were ``given``, which are those of ``distinct`` once copies are taken out.

        Rows of ``scores`` have nothing to hide, since a pool holds those anyway.
        """
        values, counts = np.unique(cast(Array, distinct.fingerprints), return_counts=True)
        repeats = counts > 1
        # Good and Turing: new rows meet a value that was drawn once as often as values were drawn twice.
        entropy, rows = information(distinct.rows), max(1, len(distinct))
        twice = 2 * (counts == 2).sum() + (2 if repeats.any() else min(0.25, rows**2 * 2 ** (-entropy / 2)))
        if bits is None:
            guessable = twice / rows > _MOST_CHANCE or not (scores or entropy >= UNGUESSABLE)
            bits = min(_FULL_BITS, len(values).bit_length() + 1) if guessable else _FULL_BITS
        common = _cut(values[repeats], bits)
        return cls(
            np.setdiff1d(_cut(cast(Array, given.fingerprints), bits), common, True),
            common,
            _cut(np.empty(0, np.uint64) if given.group_keys is None else given.group_keys, _FULL_BITS),
            _checksum(given),
            bits,
            rows,
            int(counts[repeats].sum()),
            float(twice),
        )

    def joined(self, later: "Seen") -> "Seen":
        common = np.union1d(self.common, later.common)
        rows, groups = np.setdiff1d(np.union1d(self.rows, later.rows), common), np.union1d(self.groups, later.groups)
        tables = np.append(self.tables, later.tables)[-_MOST_TABLES:]
        count, pairs = self.count + later.count, len(np.intersect1d(self.rows, later.rows, True))
        # Rows that stood alone in their own table, and no longer do.
        met = len(self.rows) + len(later.rows) - len(rows) + pairs
        repeated = min(count, self.repeated + later.repeated + met)
        return Seen(rows, common, groups, tables, self.bits, count, repeated, self.twice + later.twice + 2 * pairs)

    def known_groups(self, sample: Sample) -> Bools:
        keys = sample.group_keys
        return np.zeros(len(sample), bool) if keys is None else _among(keys, self.groups, _FULL_BITS)

    def known_rows(self, sample: Sample) -> Bools:
        """The rows that have been seen. Leaving out rows that are equal only by chance would skew what is left."""
        if (_checksum(sample)[:, None] == self.tables).any():
            return np.ones(len(sample), bool)
        prints = cast(Array, sample.fingerprints)
        known, common = _among(prints, self.rows, self.bits), _among(prints, self.common, self.bits)
        by_chance = len(sample) * self.twice / self.count
        if self.bits == _FULL_BITS and known.any() and scipy.special.pdtrc(known.sum() - 1, by_chance) < 1e-3:
            # Old rows have brought their share of the common values with them.
            for own in members(sample.labels, sample.n_classes):
                old = known[own].sum() / max(1, (~common[own]).sum())
                known[own[common[own]][: round(old * common[own].sum())]] = True
            return known
        new = np.count_nonzero(~known & ~common)
        expected = (
            len(sample) * (1 - self.repeated / self.count) * (1 - (len(self.rows) + len(self.common)) / 2**self.bits)
        )
        if new < expected / 2 and scipy.special.pdtr(new, expected) < 1e-6:
            raise SeenRowsError(round(len(sample) * (1 - new / expected)))
        return np.zeros(len(sample), bool)

    def check(self) -> None:
        for hashes in (self.rows, self.common, self.groups):
            expect("hashes", hashes, np.uint32, (None,))
        expect("checksums", self.tables, np.uint64, (None,))
        require(0 < self.bits <= _FULL_BITS, "the hashes have an unknown length")
        require(0 <= self.repeated <= self.count < 2**50 and self.count > 0, "the count of seen rows is out of range")


class SeenRowsError(HedgerowError):
    """Rows that the model has seen were given to calibrate it, in a table where they cannot be told from the rest.

    Attributes
    ----------
    rows : int
        About how many there are.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, SeenRowsError, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> X = X[:, :8].round()
    >>> model = ConformalForestClassifier(random_state=0).fit(X, y)
    >>> try:
    ...     model.add_calibration(X[:300], y[:300])
    ... except SeenRowsError as error:
    ...     print(error.rows)
    300
    """

    def __init__(self, rows: int) -> None:
        super().__init__(rows)
        self.rows = rows

    def __str__(self) -> str:
        return f"The model has seen about {self.rows:,} of these rows, so they cannot calibrate it: give only new ones."


def _cut(words: Array, bits: int) -> Array:
    ordered = np.sort((words >> np.uint64(64 - bits)).astype(np.uint32))
    return np.asarray(ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]])


def _among(words: Array, hashes: Array, bits: int) -> Bools:
    wanted = (words >> np.uint64(64 - bits)).astype(np.uint32)
    return np.asarray(hashes.searchsorted(wanted, "right") > hashes.searchsorted(wanted))


def _checksum(sample: Sample) -> Array:
    """One word for a table in any order of its rows; none for one so small that another could equal it by chance."""
    outcomes = sample.labels if sample.targets is None else sample.targets.view(np.uint64) >> np.uint64(29)
    words = cast(Array, sample.fingerprints) * (2 * outcomes.astype(np.uint64) + np.uint64(1))
    if sample.group_keys is not None:
        words += sample.group_keys
    kinds = len(np.unique(words[:1000]))
    return np.asarray(words.sum(keepdims=True) if kinds >= 10 or (kinds >= 4 and len(words) >= 200) else words[:0])


def information(rows: Rows) -> float:
    """About how many bits it takes to guess a row. A column whose values hardly repeat counts as a measurement."""
    some = rows.spaced(128)
    if rows.is_sparse:
        return float(some.values().nnz / max(1, len(some)) * np.log2(len(rows.categorical)))
    values = some.count_values()
    return float(np.where(values > len(some) / 4, 20, np.log2(values)).sum())
