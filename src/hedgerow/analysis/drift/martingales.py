"""Bets against "nothing has changed". While that is true, their value ever reaches 1 / d with a chance of at most d."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from hedgerow.core.types import Array, Bools, Floats, Ints

# A bet is that rows land in a tail more often than its size says. Small tails catch a few very odd rows, large ones a
# slight shift of all.
TAILS = np.array([0.02, 0.1, 0.25, 0.5])
_STAKES = np.array([0.03, 0.15, 0.6])
# The tails of a row's rank among earlier rows, low and high, and of its p-value among calibration rows.
KINDS = ("lower", "higher", "calibration")
CELLS = 64
_SHAPE = (len(KINDS), len(TAILS), len(_STAKES))
_LOG_WIN, _LOG_LOSS = np.log1p(_STAKES * (1 / TAILS[:, None] - 1)), np.log1p(-_STAKES)
_BLOCK = 2048


def tail_cuts(pool_sizes: Ints, risk: float) -> Floats:
    """For each pool and tail, a level that the p-values of at most that share of new rows are at or under.

    One pool serves all new rows, so its luck does not average out. The share beyond its k-th strangest row is
    Beta(k, n + 1 - k); the cut is the largest k / (n + 1) for which that exceeds the tail with a chance under ``risk``.
    """
    cuts = np.zeros((*pool_sizes.shape, len(TAILS)))
    for size in np.unique(pool_sizes):
        ranks = np.arange(1, size + 1)
        safe = 1 - scipy.special.betainc(ranks, size + 1 - ranks, TAILS[:, None]) <= risk
        cuts[pool_sizes == size] = safe.sum(axis=1) / (size + 1)
    return cuts


def _in_reserve(rows: Array) -> Floats:
    """The share of the capital that is still unused after some rows.

    Each row starts a new set of bets with a part of it. It falls so slowly that a change after a million quiet rows
    needs only about twice the evidence of one at the start.
    """
    return np.asarray(1 / (1 + np.log1p(rows / 50)))


@dataclass
class Martingale:
    """The state of the bets on one stream of values from 0 to 1. Its size never changes.

    ``counts`` has the earlier values in each cell. ``log_bets`` has the log of each bet's capital. ``peak`` is the log
    of the highest total so far. ``alarm`` is the row at which that first passed its limit, and 0 until then; ``kind``
    is the place in ``KINDS`` of the bets that led at that row.
    """

    counts: Ints
    log_bets: Floats
    rows: int = 0
    peak: float = 0.0
    alarm: int = 0
    kind: int = 0

    @classmethod
    def start(cls) -> Self:
        # As good as the log of nothing, and JSON can hold it.
        return cls(np.zeros(CELLS, np.int64), np.full(_SHAPE, -1e4))

    def remember(self, values: Floats) -> None:
        """Count values as earlier ones, without betting on them."""
        self.counts = self.counts + np.bincount(_cells(values), minlength=CELLS)

    def bet(self, values: Floats, beyond_cuts: Bools, seed: list[int], limit: float) -> None:
        """Play the next rows. ``beyond_cuts`` is (rows, tails): whether the p-value is at or under ``tail_cuts``."""
        # A draw belongs to a place in the stream, so it depends neither on the row's values nor on the batches.
        random = np.random.Generator(np.random.PCG64(seed).advance(self.rows))
        for start in range(0, len(values), _BLOCK):
            block = slice(start, start + _BLOCK)
            ranks = self._ranks(values[block], random)[:, None]
            self._settle(np.stack([ranks <= TAILS, 1 - ranks <= TAILS, beyond_cuts[block]], axis=1), limit)

    def _ranks(self, values: Floats, random: np.random.Generator) -> Floats:
        """Each value's smoothed rank among all up to it. In an exchangeable stream they are independent and uniform."""
        cells, places = _cells(values), np.arange(len(values))
        so_far = self.counts + np.cumsum(cells[:, None] == np.arange(CELLS), axis=0)
        at_most, equal = np.cumsum(so_far, axis=1), so_far[places, cells]
        self.counts = so_far[-1].copy()
        return np.asarray((at_most[places, cells] - random.random(len(values)) * equal) / at_most[:, -1])

    def _settle(self, hits: Bools, limit: float) -> None:
        """Each row adds its part of the reserve to every bet, and then multiplies it by the row's win or loss."""
        reserve = _in_reserve(self.rows + np.arange(len(hits) + 1))
        added = np.log(-np.diff(reserve) / self.log_bets.size)[:, None, None, None]
        gains = np.where(hits[..., None], _LOG_WIN, _LOG_LOSS)
        growth = np.cumsum(gains, axis=0)
        paid_in = np.logaddexp.accumulate(np.concatenate([self.log_bets[None], added - (growth - gains)]), axis=0)
        bets = growth + paid_in[1:]
        # The bets on ranks are a martingale given the earlier ranks alone; those on the cuts are a supermartingale
        # given the earlier rows. Their sum need be neither, so each is judged alone. They start at 2/3 and 1/3, so by
        # Ville's inequality and a union bound, either ever reaches the limit with a chance of at most 1 / limit.
        totals = np.maximum(_log_total(bets[:, :2], reserve[1:] * 2 / 3), _log_total(bets[:, 2:], reserve[1:] / 3))
        if not self.alarm and totals.max() >= np.log(limit):
            first = int(np.argmax(totals >= np.log(limit)))
            self.alarm, self.kind = self.rows + first + 1, int(bets[first].max(axis=(1, 2)).argmax())
        self.log_bets, self.rows, self.peak = (
            bets[-1].copy(),
            self.rows + len(hits),
            max(self.peak, float(totals.max())),
        )


def _log_total(log_bets: Floats, reserve: Floats) -> Floats:
    flat = np.column_stack([log_bets.reshape(len(reserve), -1), np.log(reserve)])
    largest = flat.max(axis=1)
    return np.asarray(largest + np.log(np.exp(flat - largest[:, None]).sum(axis=1)))


def _cells(values: Floats) -> Ints:
    """Cells are finer near 0, where the odd rows are."""
    return np.asarray(np.minimum(np.sqrt(values) * CELLS, CELLS - 1), np.int64)
