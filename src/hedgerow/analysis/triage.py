"""Accept, review or flag each row, within a review budget or at a miss rate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hedgerow.analysis.wanted import Wanted, assessed
from hedgerow.core.errors import require
from hedgerow.core.settings import check_level
from hedgerow.core.types import Array, Floats
from hedgerow.estimators.classifier import as_classifier

DECISIONS = np.array(["accept", "review", "flag"], object)
_ACCEPT, _REVIEW, _FLAG = range(3)
# Keeps rounding from losing a whole row or gaining a whole rank.
_SLACK = 1e-9


@dataclass(frozen=True)
class Triage:
    """A decision for each row, and what it promises.

    Attributes
    ----------
    decisions : "accept", "review" or "flag".
    p_wanted, p_other : each row's largest p-value among the wanted classes, and among the rest.
    miss_rate : the bound on the expected share of each wanted class that is accepted.
    false_flags : the bound on the expected share of each other class that is flagged.
    budget, budget_miss_rate : the share of rows that can be reviewed and the miss rate that it buys, if one was given.
    """

    wanted: Wanted
    decisions: Array
    p_wanted: Floats
    p_other: Floats
    miss_rate: float
    false_flags: float
    budget: float | None
    budget_miss_rate: float | None

    @property
    def counts(self) -> dict[str, int]:
        return {name: int(np.count_nonzero(self.decisions == name)) for name in DECISIONS}

    @property
    def within_budget(self) -> bool:
        """False if the miss rate that was asked for takes more reviews than the budget allows."""
        return self.budget is None or self.counts["review"] <= _places(self.budget, len(self.decisions))

    def columns(self) -> dict[str, Array]:
        return {"decision": self.decisions, "p_wanted": self.p_wanted, "p_other": self.p_other}

    def __str__(self) -> str:
        rows, counts = len(self.decisions), self.counts
        shares = ", ".join(f"{name} {count:,} ({count / rows:.1%})" for name, count in counts.items())
        each = "each of " if len(self.wanted.labels) > 1 else ""
        lines = [
            f"Of {rows:,} rows: {shares}.",
            f"On average, at most {self.miss_rate:.1%} of {self.wanted.unit}{each}{self.wanted.name} is "
            f"accepted, and at most {self.false_flags:.1%} of {self.wanted.unit}any other class is flagged.",
        ]
        if not self.within_budget:
            lines.append(
                f"The budget and the miss rate cannot both be met: this miss rate takes {counts['review']:,} reviews, "
                f"and a budget of {self.budget:.1%} buys a miss rate of {self.budget_miss_rate:.1%}. "
                "The decisions keep the miss rate."
            )
        return "\n".join(lines)


def triage(
    model: Any,
    X: Any,
    *,
    budget: float | None = None,
    miss_rate: float | None = None,
    wanted: Any = None,
    false_flags: float = 0.01,
) -> Triage:
    """Accept the rows in which the ``wanted`` classes are ruled out, flag those in which the rest are, review others.

    Parameters
    ----------
    X : a table, or the result of ``model.assess``.
    budget : the share of these rows that can be reviewed. Alone, it sets the level, and the result has the miss rate.
    miss_rate : the share of each wanted class that may be accepted. It is kept even if the budget is not. With
        neither, it is the model's alpha.
    wanted : the label or labels to catch; by default, all but the commonest.
    false_flags : the share of each other class that may be flagged without review; 0 flags nothing.
    """
    model = as_classifier(model)
    target = Wanted.of(model, wanted)
    budget = None if budget is None else check_level(budget, "budget")
    miss_rate = None if miss_rate is None else check_level(miss_rate, "miss_rate")
    false_flags = 0.0 if false_flags == 0 else check_level(false_flags, "false_flags")
    p_wanted, p_other = target.sides(assessed(model, X))
    require(len(p_wanted), "there are no rows to triage")
    others_out, places, bought = p_other <= false_flags, len(p_wanted), None
    level = float(model.alphas()[target.columns].min()) if miss_rate is None else miss_rate
    promised = level
    if budget is not None:
        places, falling = _places(budget, len(p_wanted)), np.sort(p_wanted[~others_out])[::-1]
        bought = _miss_rate_bought(falling, places, target.pool_sizes[:, target.columns])
        if miss_rate is None:
            level, promised = _level_within(falling, places), bought
    codes = np.where(p_wanted <= level, _ACCEPT, np.where(others_out, _FLAG, _REVIEW))
    # Rows that fit no class take any places that are left, the least ordinary first. More reviews harm no bound.
    misfits = np.flatnonzero(others_out & (codes == _ACCEPT))
    room = max(0, places - np.count_nonzero(codes == _REVIEW))
    codes[misfits[np.argsort(p_other[misfits], kind="stable")[:room]]] = _REVIEW
    return Triage(target, DECISIONS[codes], p_wanted, p_other, promised, false_flags, budget, bought)


def _places(budget: float, rows: int) -> int:
    return int(budget * rows + _SLACK)


def _level_within(falling: Floats, places: int) -> float:
    """The lowest level that leaves at most ``places`` p-values above it. Tied rows stay on one side."""
    return 1.0 if places < 0 else float(falling[places]) if places < len(falling) else 0.0


def _miss_rate_bought(falling: Floats, places: int, pool_sizes: Floats) -> float:
    """A figure whose mean is at least the mean miss rate, although the level was chosen from these very p-values.

    The level itself would be too low, for two reasons. A wanted row helps to set the cut that it is judged by: the cut
    for one place fewer is beyond any that the other rows would set alone. And the cut moves on to the next of the n
    calibration scores: if a share t of the class lies beyond a fixed cut, at most t + 1 / (n + 1) is missed, while
    the cut's rank k has the mean n t + 1. So k / n is enough, and the level k / (n + 1) is not.
    """
    ranks = np.ceil(_level_within(falling, places - 1) * (pool_sizes + 1) - _SLACK)
    # Without calibration rows a p-value is 1, which only the level 1 accepts.
    rates = np.where(pool_sizes > 0, ranks / np.maximum(pool_sizes, 1), _level_within(falling, places - 1))
    return float(np.clip(rates.max(), 0, 1)) + 0.0
