"""From ranks to p-values to label sets. Every scheme ends here."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.settings import check_level, per_class
from hedgerow.core.types import Array, Floats, Ints

Alpha: TypeAlias = float | Mapping[Any, float]


class Ranks(NamedTuple):
    """For each row and label: the weight of the pool's scores that are greater, equal and in all; and the score.

    A calibration row weighs 1 unless it has been given a weight.
    """

    greater: Floats
    equal: Floats
    size: Floats
    score: Floats

    @classmethod
    def zeros(cls, rows: int, classes: int) -> Self:
        return cls(*np.zeros((4, rows, classes)))

    def add(self, which: Array | slice, other: "Ranks") -> None:
        for total, part in zip(self, other, strict=True):
            total[which] += part


def p_values(
    ranks: Ranks, draws: Floats | None = None, delta: float | None = None, amounts: Floats | None = None
) -> Floats:
    """p = (greater + u (equal + w)) / (size + w), where u is 1 or the smoothing ``draws``, and w is 1 or the amount.

    Of any n + 1 rows, those with p <= alpha among the others hold at most a share alpha of the total weight. So if the
    new row is like the rest, its expected weight missed is at most alpha times its expected weight.

    With ``delta``, p is instead the upper 1 - delta confidence limit (Clopper and Pearson, 1934) of the share of
    scores at least as large. Keeping labels with p > alpha then errs at most alpha with probability 1 - delta.
    """
    if delta is None:
        own = 1 if amounts is None else np.maximum(amounts, np.finfo(float).tiny)[:, None]
        tied = ranks.equal + own if draws is None else draws * (ranks.equal + own)
        return np.minimum((ranks.greater + tied) / (ranks.size + own), 1)
    from scipy.special import betainccinv

    distinct, where = np.unique(ranks.size + 1j * (ranks.greater + ranks.equal), return_inverse=True)
    size, at_least = distinct.real, distinct.imag
    limits = np.where(at_least < size, betainccinv(at_least + 1, np.maximum(size - at_least, 1e-9), delta), 1.0)
    return np.asarray(limits[where].reshape(ranks.size.shape))


def allowed_weight(size: float, alpha: float, delta: float | None = None, amounts: Floats | None = None) -> Any:
    """The inverse of ``p_values``: the most weight that may be as strange as a score whose p is at most ``alpha``.

    It is negative if the pool is too small to rule anything out.
    """
    if amounts is None:
        return _allowed_rows(size, alpha, delta)
    own = np.maximum(amounts, np.finfo(float).tiny)
    return _at_whole_numbers(alpha * (size + own) - own, size, alpha, None, amounts)


@lru_cache(maxsize=4096)
def _allowed_rows(size: float, alpha: float, delta: float | None) -> float:
    most = alpha * (size + 1) - 1
    if delta is not None:
        low, high = -1.0, size
        for _ in range(50):
            most = (low + high) / 2
            low, high = (most, high) if most < 0 or _p_of(np.array([most]), size, delta)[0] <= alpha else (low, most)
    return float(_at_whole_numbers(np.array([most]), size, alpha, delta, None)[0])


def _at_whole_numbers(most: Floats, size: float, alpha: float, delta: float | None, amounts: Floats | None) -> Floats:
    """Rounding must not decide for a whole number of rows, so ``p_values`` itself is asked about the nearest."""
    whole = np.maximum(np.rint(most), 0)
    excluded = _p_of(whole, size, delta, amounts) <= alpha
    return np.where(excluded, np.maximum(most, whole), np.minimum(most, np.nextafter(whole, -1)))


def _p_of(weights: Floats, size: float, delta: float | None, amounts: Floats | None = None) -> Floats:
    greater = weights[:, None]
    return p_values(Ranks(greater, 0 * greater, np.full(greater.shape, size), greater), None, delta, amounts)[:, 0]


def best_labels(p: Floats, scores: Floats) -> Ints:
    """The label with the largest p-value; the smaller score breaks a tie."""
    tied = p == p.max(axis=1, keepdims=True)
    return np.asarray(np.where(tied, np.minimum(scores, np.finfo(float).max), np.inf).argmin(axis=1))


def confidence_and_credibility(p: Floats) -> tuple[Floats, Floats]:
    """One minus the second-largest p-value, and the largest."""
    ordered = np.sort(p, axis=1)
    return 1 - ordered[:, -2], ordered[:, -1]


def class_alphas(alpha: Alpha, classes: Array, default: Alpha = 0.05) -> Floats:
    """Each class's error level. A class that ``alpha`` does not name keeps its ``default``."""
    if isinstance(alpha, float):
        return np.array([check_level(alpha)] * len(classes))
    require(not isinstance(alpha, list | tuple | np.ndarray), f"alpha={alpha!r}: give one number, or {{label: number}}")
    return np.array([check_level(level) for level in per_class(alpha, classes, per_class(default, classes, 0.05))])
