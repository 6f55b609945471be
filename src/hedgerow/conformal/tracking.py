"""Move each class's level with the labels that arrive, so that its long-run miss rate is bounded on any sequence.

After Gibbs and Candes (2021). Every array has an entry, or a column, for each class. docs/tracking.md says how the
constants were chosen; the bound holds whatever they are. A regressor has one class, whose miss is a value outside the
interval.
"""

from dataclasses import dataclass, field, fields
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from hedgerow.conformal.measures.votes import Probability
from hedgerow.conformal.pools.base import Examples, Scoring
from hedgerow.conformal.pools.scores import ScorePool
from hedgerow.conformal.pvalues import p_values
from hedgerow.core.types import Bools, Floats, Ints

# A class keeps the scores of this many labelled rows. Beside them, the model's own p-value counts as so many rows.
RECENT_ROWS, MODEL_ROWS = 2000, 60
# The debt that divides the level by e, and the debt that sets it to 0: so many misses, plus so many times the square
# root of the misses allowed, which is about how far chance alone moves their count.
# The level aims at savings of the last size, so that chance alone seldom leaves the miss rate above alpha.
_STEP, _LIMIT, _RESERVE = (3.0, 0.5), (20.0, 2.0), (0.0, 1.0)
# Misses that were saved earlier can raise the level to this many times alpha.
_HIGHEST = 1.5
# A regressor's recent scores take over from its own intervals as they come to hold this many expected misses.
_TRUSTED_MISSES = 20
# The parts of its level that may go to values below the interval, the most even first.
_SHARES_BELOW = np.array([0.5, 0.35, 0.65, 0.2, 0.8, 0.05, 0.95])
# At the limit of the debt, each end has moved outwards by this share of the width.
_MARGIN = 0.25


@dataclass
class Totals:
    """Sums over each class's labelled rows. A row's weight is its amount, or 1, over its chance of being labelled."""

    rows: Floats
    weight: Floats
    weight_squares: Floats
    weighted_amounts: Floats
    missed: Floats
    missed_squares: Floats
    allowed: Floats

    @classmethod
    def zeros(cls, classes: int) -> Self:
        return cls(*np.zeros((len(fields(cls)), classes)))

    def add(self, labels: Ints, missed: Bools, amounts: Floats, weights: Floats, alphas: Floats, sign: int) -> None:
        """Count rows or, with a ``sign`` of -1, take them back."""
        parts = (None, weights, weights**2, weights * amounts, weights * missed, weights**2 * missed, weights * alphas)
        for total, part in zip(vars(self).values(), parts, strict=True):
            np.maximum(total + sign * np.bincount(labels, part, len(total)), 0, out=total)

    def in_misses(self, *constants: tuple[float, float]) -> Floats:
        """The weights of some numbers of typical misses. They grow like the square root of the rows, at most."""
        typical = np.maximum(ratio(self.weight_squares, self.weight), ratio(self.missed_squares, self.missed))
        return np.asarray(np.array(constants) @ [typical, np.sqrt(self.allowed * typical)])


class Recent(NamedTuple):
    """Labelled rows: when each was scored, its class, its score under that class, and its weight."""

    serials: Ints
    labels: Ints
    scores: Floats
    weights: Floats

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0), np.zeros(0))

    def take(self, which: Ints | Bools | slice) -> "Recent":
        return Recent._make(own[which] for own in self)

    def joined(self, later: "Recent") -> "Recent":
        """Each class's rows that were scored last, in whatever order their labels came."""
        both = Recent._make(map(np.concatenate, zip(self, later, strict=True)))
        order = np.lexsort((both.serials, both.labels))
        ends = np.bincount(both.labels).cumsum()[both.labels[order]]
        return both.take(order[ends - np.arange(len(order)) <= RECENT_ROWS])


@dataclass
class Track:
    """The levels of one segment, and all that they follow.

    The bound. A class's *debt* is its missed weight less alpha times its labelled weight, plus any savings that were
    ``forfeited``. While the debt is above the class's ``limit`` the level is 0, and no row that is scored then is
    missed. Take the last time that a row was scored at a level above 0. The debt was within the limit then. It has
    since risen only by (1 - alpha) w for a miss that was awaiting its label at that time, and by alpha w for a row
    that a correction took out of the class; forfeiting stops at a debt of 0. ``ceiling`` is that limit plus those
    rises, and ``allowance`` is the highest that it has been. So at every moment, whatever the rows, scores and delays,

        missed / weight <= alpha + allowance / weight
        allowance <= highest limit + (1 - alpha) (most weight ever awaiting a label) + alpha (weight corrected)

    Nothing else about the level enters, so below the limit it is free to be gentle.
    """

    totals: Totals
    forfeited: Floats
    ceiling: Floats
    allowance: Floats
    recent: Recent = field(default_factory=Recent.empty)

    @classmethod
    def start(cls, classes: int) -> Self:
        return cls(Totals.zeros(classes), *np.zeros((3, classes)))

    def widened(self, classes: int) -> "Track":
        """The same with further classes, of which nothing is known."""
        old = (*vars(self.totals).values(), self.forfeited, self.ceiling, self.allowance)
        *totals, forfeited, ceiling, allowance = (np.pad(own, (0, classes - len(own))) for own in old)
        return Track(Totals(*totals), forfeited, ceiling, allowance, self.recent)

    @property
    def debt(self) -> Floats:
        return self.totals.missed - self.totals.allowed + self.forfeited

    @property
    def limit(self) -> Floats:
        return np.asarray(self.totals.in_misses(_LIMIT)[0])

    def rule(self, alphas: Floats, partial: Bools) -> "Rule":
        """How rows are judged until the next label. A class whose labels are ``partial`` only ever gains rows."""
        sizes, debt = np.bincount(self.recent.labels, minlength=len(alphas)), self.debt
        step, limit, reserve = self.totals.in_misses(_STEP, _LIMIT, _RESERVE)
        steps = np.minimum(-ratio(debt + reserve, step), np.log(np.where(partial, 1, _HIGHEST)))
        # Rows beyond all recent ones stay out until the limit, as a label in every set is the dearest way to repay.
        lowest = np.minimum(alphas, 2 / (sizes + MODEL_ROWS))
        levels = np.clip(alphas * np.exp(steps), lowest, (1 + alphas) / 2) * (debt <= limit)
        return Rule(alphas, levels, debt, limit, partial, self.recent)

    def scored_by(self, rule: "Rule") -> None:
        """Rows are being scored, which starts the ceiling afresh for each class that can be left out."""
        np.copyto(self.ceiling, rule.limit, where=rule.levels > 0)
        np.maximum(self.allowance, self.ceiling, out=self.allowance)

    def count(self, rows: Recent, missed: Bools, amounts: Floats, alphas: Floats, sign: int = 1) -> None:
        """Take labelled rows or, with a ``sign`` of -1, take back some that were counted."""
        self.totals.add(rows.labels, missed, amounts, rows.weights, alphas, sign)
        rises = np.maximum(sign * rows.weights * (missed - alphas), 0)
        self.ceiling += np.bincount(rows.labels, rises, len(self.ceiling))
        np.maximum(self.allowance, self.ceiling, out=self.allowance)
        if sign > 0:
            self.recent = self.recent.joined(rows.take(~np.isnan(rows.scores)))
        else:
            self.recent = self.recent.take(~np.isin(self.recent.serials, rows.serials))

    def forfeit(self, classes: Bools) -> None:
        """Give up the savings of classes whose misses go unseen, since those savings are not real."""
        self.forfeited += np.where(classes, np.maximum(-self.debt, 0), 0)


class Rule:
    """Each class's level, and the tables by which rows are ranked. They are made here so that scoring is quick."""

    def __init__(
        self, alphas: Floats, levels: Floats, debt: Floats, limit: Floats, partial: Bools, recent: Recent
    ) -> None:
        self.alphas, self.levels, self.debt, self.limit, self.partial = alphas, levels, debt, limit, partial
        examples = Examples(recent.scores, recent.labels, np.column_stack([recent.weights] * 2))
        self._pool, self._scoring = ScorePool.of(examples, len(alphas)), _by_class(len(alphas))
        self._pool.prepared(self._scoring, False)
        sizes = np.diff(self._pool.class_starts)
        self._trust = sizes / (sizes + MODEL_ROWS)
        self._cut, self._just_over = np.where(levels > 0, levels, -1), np.nextafter(alphas, 1)
        self._below, self._above = ratio(alphas, levels), (1 - alphas) / (1 - levels)

    def p_values(self, model_p: Floats, scores: Floats, amounts: Floats | None) -> Floats:
        """P-values on a scale that puts each class's level at its alpha, so that a set is still p > alpha."""
        recent_p = p_values(self._pool.rank_scores(scores, self._scoring), amounts=amounts)
        p = model_p + self._trust * (recent_p - model_p)
        np.maximum(p, model_p, out=p, where=self.partial)
        inside = np.maximum(1 - (1 - p) * self._above, self._just_over)
        return np.asarray(np.where(p > self._cut, inside, np.minimum(p * self._below, self.alphas)))

    def has_enough(self, amounts: Floats) -> Bools:
        """For a regressor: whether the recent rows alone could bound each side at alpha, for rows of these amounts."""
        total = self._pool.prepared(self._scoring, False)[0][1][0]
        return np.asarray(amounts <= self.alphas[0] / 2 * (total + amounts))

    def reach(self, amounts: Floats) -> tuple[Floats, float]:
        """For a regressor: the signed scores at which each row's interval ends, and the trust in them from 0 to 1.

        The level is shared between the sides in the way that leaves the shortest stretch of recent scores, so intervals
        follow skewed errors, and values that have moved to one side. Values that keep rising outrun all recent
        scores, so the ends also move outwards as the debt nears the limit at which intervals become infinite.
        """
        scores, tails = self._pool.prepared(self._scoring, False)[0]
        if not len(scores):
            return np.zeros((len(amounts), 2)), 0.0

        def ends(below: Floats | float, own: Floats | float) -> Floats:
            under, over = (share * self.levels[0] * (tails[0] + own) - own for share in (below, 1 - below))
            places = (tails[0] - tails).searchsorted(under, "right"), (-tails).searchsorted(-over)
            return np.asarray(scores[(np.column_stack(places) - 1).clip(0, len(scores) - 1)])

        with np.errstate(invalid="ignore", over="ignore"):
            shortest = np.diff(ends(_SHARES_BELOW, tails[0] / len(scores))).argmin()
            found, strain = ends(_SHARES_BELOW[shortest], amounts), ratio(np.maximum(self.debt, 0), self.limit)
            found += np.nan_to_num(np.diff(found) * strain**2 * [-_MARGIN, _MARGIN])
        return found, min(1.0, len(scores) * float(self.alphas[0]) / _TRUSTED_MISSES)


@cache
def _by_class(classes: int) -> Scoring:
    return Scoring(Probability(), False, np.arange(classes))


def is_partial(sets: Bools, labelled: Floats) -> Bools:
    """For each class, whether rows that lack it in their set get labels clearly less often than rows that have it.

    Its misses are then undercounted. ``labelled`` is 0 for a row without a label, else the rows that it stands for.
    """
    inside, squares = labelled @ sets, np.square(labelled)
    expected = ratio(inside, sets.sum(axis=0)) * (~sets).sum(axis=0)
    variance = np.maximum(expected, squares @ ~sets) + ratio(expected, inside) ** 2 * (squares @ sets)
    return np.asarray(labelled @ ~sets < 0.9 * expected - 3 * np.sqrt(variance))


def ratio(above: Floats, below: Floats) -> Floats:
    """A quotient that is 0 where there is nothing to divide by."""
    return np.asarray(np.divide(above, below, out=np.zeros(len(above)), where=below > 0))
