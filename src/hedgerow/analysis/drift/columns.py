"""Name the columns that moved when an alarm fired. This describes an alarm, and has no part in raising one."""

from base64 import b64decode, b64encode
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.rows import Rows
from hedgerow.core.threads import cut_evenly
from hedgerow.core.types import Floats, Ints
from hedgerow.encoding.cells import quoted
from hedgerow.encoding.column import BOOLEAN, CATEGORY, NUMBER
from hedgerow.encoding.schema import Schema

_MOST_FEATURES, _MOST_NAMED, _BUCKETS = 3000, 5, 16
# An alarm can come a few rows after a large change, or hundreds after a slight one.
_DECAYS = 1 - 1 / np.array([20.0, 200.0])
_SMALLEST_SHIFT, _SMALLEST_SPREAD = 0.1, 2.0


@dataclass(frozen=True)
class Columns:
    """Turns rows into terms whose sums describe each column. Dates are left out, since they always move."""

    schema: Schema

    @cached_property
    def features(self) -> tuple[Ints, Ints]:
        """Those that hold numbers, and those that hold categories."""
        schema = self.schema
        sources = schema.source_column[:_MOST_FEATURES].tolist()
        kinds = np.array([schema.columns[source].kind if schema.columns else NUMBER for source in sources])
        return np.flatnonzero(kinds == NUMBER), np.flatnonzero(np.isin(kinds, (CATEGORY, BOOLEAN)))

    @property
    def width(self) -> int:
        return 1 + 3 * len(self.features[0]) + (_BUCKETS + 1) * len(self.features[1])

    def terms(self, rows: Rows) -> Floats:
        """For each row: 1; whether each number is there, its value and its square; and each category's bucket."""
        numbers, codes = (rows.columns(features).astype(np.float64) for features in self.features)
        present = np.isfinite(numbers)
        # On this scale, which is logarithmic far from 0, a few huge values do not decide a mean.
        values = np.arcsinh(np.where(present, numbers, 0))
        buckets = np.nan_to_num(codes % _BUCKETS, nan=_BUCKETS)[..., None] == np.arange(_BUCKETS + 1)
        return np.hstack([np.ones((len(rows), 1)), present, values, values**2, buckets.reshape(len(rows), -1)])

    def moved(self, sums: "ColumnSums") -> tuple[str, ...]:
        """The columns in which the latest rows before the alarm, or those since, clearly differ from the earlier."""
        before, *later = sums.totals
        # Decaying weights that add up to s are worth this many rows of equal weight.
        worth = [own[0] * (1 + decay) / (2 - own[0] * (1 - decay)) for own, decay in zip(later, _DECAYS, strict=False)]
        found = [
            change
            for own, rows in zip(later, [*worth, later[-1][0]], strict=True)
            if min(before[0], rows) >= 5
            for change in self._changes(before, own * rows / own[0])
        ]
        named: dict[int, str] = {}
        for _, feature, how in sorted(found, reverse=True):
            named.setdefault(feature, f"{quoted(self.schema.name(int(self.schema.source_column[feature])))} ({how})")
        return tuple(named.values())[:_MOST_NAMED]

    def _changes(self, before: Floats, after: Floats) -> list[tuple[float, int, str]]:
        """Each clear change: its size in standard errors, its feature, and its kind."""
        (numbers, categories), both = self.features, np.array([before, after])
        rows, (present, values, squares, buckets) = both[:, :1], np.hsplit(both[:, 1:], len(numbers) * np.arange(1, 4))
        counts = np.maximum(present, 1)
        means = values / counts
        variances = np.maximum(squares / counts - means**2, 1e-12 * means**2 + 1e-300)
        spread = np.log(variances[1]) - np.log(variances[0])
        enough = present.min(axis=0) >= 5

        def shift(means: Floats, variances: Floats, counts: Floats) -> Floats:
            gap = (means[1] - means[0]) / np.sqrt(np.maximum(variances.max(axis=0), 1e-300))
            return np.asarray(gap * (np.abs(gap) >= _SMALLEST_SHIFT) / np.sqrt((1 / counts).sum(axis=0)))

        def share_shift(shares: Floats) -> Floats:
            return shift(shares, np.maximum(shares * (1 - shares), 1e-12), rows)

        # The error of a log variance is taken as twice that for a bell curve, to allow for heavy tails.
        widened = spread * (spread >= np.log(_SMALLEST_SPREAD)) / np.sqrt((8 / counts).sum(axis=0))
        # The spread of a column of 0 and 1 says no more than its mean.
        binary = np.isclose(squares, values * np.arcsinh(1)).all(axis=0)
        varied = (variances[0] > 1e-9 * means[0] ** 2 + 1e-300) & ~binary
        kinds: tuple[tuple[Ints, Floats, str, str], ...] = (
            (numbers, shift(means, variances, counts) * enough, "lower", "higher"),
            (numbers, share_shift(present / rows), "blank more often", "blank less often"),
            (numbers, np.minimum(widened * enough * varied, self._clear), "", "more spread out"),
            (categories.repeat(_BUCKETS + 1), share_shift(buckets / rows), "another mix", "another mix"),
        )
        return [
            (abs(errors[at]), int(features[at]), rising if errors[at] > 0 else falling)
            for features, errors, falling, rising in kinds
            for at in np.flatnonzero(np.abs(errors) >= self._clear)
        ]

    @property
    def _clear(self) -> float:
        """The standard errors that chance seldom reaches in so many comparisons."""
        return float(np.sqrt(2 * np.log(100 * self.width)))


@dataclass
class ColumnSums:
    """Sums of a stream's terms: up to its alarm; the same with each decay; and since its alarm. It holds no rows."""

    totals: Floats

    @classmethod
    def start(cls, columns: Columns) -> Self:
        return cls(np.zeros((len(_DECAYS) + 2, columns.width)))

    @classmethod
    def from_text(cls, text: str) -> Self:
        totals = np.frombuffer(b64decode(text), "<f8").reshape(len(_DECAYS) + 2, -1).copy()
        require(np.isfinite(totals).all(), "a number is out of range")
        return cls(totals)

    def text(self) -> str:
        return b64encode(self.totals.astype("<f8").tobytes()).decode()

    def add(self, columns: Columns, rows: Rows, alarmed: bool) -> None:
        for block in cut_evenly(len(rows), 2**18 // columns.width) if len(rows) else ():
            terms = columns.terms(rows.take(block))
            self.totals[-1 if alarmed else 0] += terms.sum(axis=0)
            if not alarmed:
                decays = _DECAYS[:, None] ** np.arange(len(terms), -1, -1)
                self.totals[1:-1] = self.totals[1:-1] * decays[:, :1] + decays[:, 1:] @ terms
