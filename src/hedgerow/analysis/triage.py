"""Accept, review or flag each row, within a review budget or at a miss rate."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from hedgerow.analysis.wanted import Wanted, assessed
from hedgerow.core.errors import require
from hedgerow.core.settings import check_level
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.estimators.base import draw_seed
from hedgerow.estimators.classifier import as_classifier
from hedgerow.estimators.prediction import Prediction

DECISIONS = np.array(["accept", "review", "flag"], object)
_ACCEPT, _REVIEW, _FLAG = range(3)
# Keeps rounding from losing a whole row or gaining a whole rank.
_SLACK = 1e-9


@dataclass(frozen=True)
class Triage:
    """A decision for each row, and what it promises.

    Attributes
    ----------
    decisions : ndarray of str
        "accept", "review" or "flag". The rows of an audit sample have "review".
    p_wanted, p_other : ndarray of float
        Each row's largest p-value among the wanted classes, and among the rest.
    miss_rate : float
        The share of each wanted class that is accepted or merely audited, at most.
    false_flags : float
        The share of each other class that is flagged, at most.
    budget, budget_miss_rate : float or None
        The share of rows that can be reviewed and the miss rate that it buys, if one was given.
    basis : str
        What those rates are: a proven "bound" on their expected values; what such models keep in "practice"; an
        "estimate"; or "tracked" in the long run.
    grouped : bool
        Whether each group counts once in them.
    review_chance : ndarray of float or None
        With an audit, each row's chance of being reviewed or flagged.
    prediction : Prediction or None
        From a tracker, the sets that the decisions follow.
    """

    wanted: Wanted
    decisions: Array
    p_wanted: Floats
    p_other: Floats
    miss_rate: float
    false_flags: float
    budget: float | None = None
    budget_miss_rate: float | None = None
    basis: Literal["bound", "practice", "estimate", "tracked"] = "bound"
    grouped: bool = False
    review_chance: Floats | None = None
    prediction: Prediction | None = None

    @property
    def counts(self) -> dict[str, int]:
        return {name: int(np.count_nonzero(self.decisions == name)) for name in DECISIONS}

    @property
    def audited(self) -> Bools:
        """Which rows would have been accepted but for the audit."""
        sampled = False if self.review_chance is None else self.review_chance < 1
        return np.asarray((self.decisions == "review") & sampled)

    @property
    def within_budget(self) -> bool:
        """False if the miss rate that was asked for takes more reviews than the budget allows."""
        return self.budget is None or self.counts["review"] <= _places(self.budget, len(self.decisions))

    def columns(self) -> dict[str, Array]:
        chances = {} if self.review_chance is None else {"review_chance": self.review_chance}
        return {"decision": self.decisions, "p_wanted": self.p_wanted, "p_other": self.p_other, **chances}

    @property
    def summary(self) -> str:
        """The counts, in words."""
        rows, counts = len(self.decisions), self.counts
        shares = ", ".join(f"{name} {count:,} ({count / max(rows, 1):.1%})" for name, count in counts.items())
        audit = "" if self.review_chance is None else f" The reviews include an audit sample of {self.audited.sum():,}."
        return f"Of {rows:,} rows: {shares}.{audit}"

    def __str__(self) -> str:
        lines, counts = [self.summary, self._promise()], self.counts
        if self.grouped:
            lines.append("These shares are for new groups, each counting once. Shares of rows can be higher.")
        if not self.within_budget:
            lines.append(
                f"The budget and the miss rate cannot both be met: this miss rate takes {counts['review']:,} reviews, "
                f"and a budget of {self.budget:.1%} buys a miss rate of {self.budget_miss_rate:.1%}. "
                "The decisions keep the miss rate."
            )
        return "\n".join(lines)

    def _promise(self) -> str:
        unit, each = self.wanted.unit, "each of " if len(self.wanted.labels) > 1 else ""
        missed = f"{self.miss_rate:.1%} of {unit}{each}{self.wanted.name} is accepted"
        flagged = f"{self.false_flags:.1%} of {unit}any other class is flagged"
        return {
            "bound": f"On average, at most {missed}, and at most {flagged}.",
            "practice": f"In practice, at most about {missed}, and at most about {flagged}.",
            "estimate": f"About {missed}, and about {flagged}. These are estimates, not bounds.",
            "tracked": f"In the long run, and while labels come in, at most {missed}.",
        }[self.basis]


def triage(
    model: Any,
    X: Any,
    *,
    budget: float | None = None,
    miss_rate: float | None = None,
    wanted: Any = None,
    false_flags: float = 0.01,
    audit: float | None = None,
    random_state: Any = None,
) -> Triage:
    """Accept the rows in which the ``wanted`` classes are ruled out, flag those in which the rest are, review others.

    Parameters
    ----------
    model : ConformalForestClassifier
    X : table or Prediction
        The rows, or the result of ``model.assess``.
    budget : float, optional
        The share of these rows that can be reviewed, the audit sample included. Alone, it sets the level, and the
        result has the miss rate.
    miss_rate : float, optional
        The share of each wanted class that may be accepted. It is kept even if the budget is not. With neither, it is
        the model's alpha.
    wanted : label or list of labels, optional
        The classes to catch; by default, all but the commonest.
    false_flags : float
        The share of each other class that may be flagged without review; 0 flags nothing.
    audit : float, optional
        The chance that an accepted row is reviewed all the same, so that labels show what is being missed.
    random_state : int, optional
        The seed of the audit sample. Leave it out in use, so that each batch gets a new draw.

    Returns
    -------
    Triage

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform, triage
    >>> X, y = make_waveform(900, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:600], y[:600])
    >>> sorted(set(triage(model, X[600:], wanted=0, audit=0.05).review_chance.tolist()))
    [0.05, 1.0]
    """
    model = as_classifier(model)
    target, (audit, false_flags) = Wanted.of(model, wanted), check_rates(audit, false_flags)
    budget = None if budget is None else check_level(budget, "budget")
    miss_rate = None if miss_rate is None else check_level(miss_rate, "miss_rate")
    p_wanted, p_other = target.sides(assessed(model, X))
    require(rows := len(p_wanted), "there are no rows to triage")
    others_out, places, bought = p_other <= false_flags, rows, None
    level = float(model.alphas()[target.columns].min()) if miss_rate is None else miss_rate
    promised, promises = level, model.guarantees_.values()
    bounded = all(each.bound is not None for each in promises)
    proven = all(each.proven and each.bound == each.alpha for each in promises)
    if budget is not None:
        require(audit is None or audit < budget, f"an audit of {audit} would use up the budget of {budget}: lower it")
        # With r reviews of its own, a batch has at most r + audit (rows - r) in all.
        places = max(0, int((_places(budget, rows) - (audit or 0) * rows) / (1 - (audit or 0)) + _SLACK))
        falling = np.sort(p_wanted[~others_out])[::-1]
        bought = _miss_rate_bought(falling, places, target.pool_sizes[:, target.columns])
        if miss_rate is None:
            # The rate allows for one row's part in setting its own cut, but not for a whole group's.
            level, promised, bounded = _level_within(falling, places), bought, bounded and not model.fitted_.grouped
            proven = proven and all(each.scheme == "split" for each in promises)
    codes = _decided(p_wanted <= level, others_out, p_other, places)
    basis: Any = "estimate" if not bounded else "bound" if proven else "practice"
    result = Triage(
        target, DECISIONS[codes], p_wanted, p_other, promised, false_flags, budget, bought, basis, model.fitted_.grouped
    )
    if audit is None:
        return result
    # Evenly spaced draws in random order give each row the same chance, and the sample a fixed size to within one.
    random = np.random.default_rng(None if random_state is None else draw_seed(random_state))
    draws, accepted = np.ones(rows), np.count_nonzero(codes == _ACCEPT)
    draws[codes == _ACCEPT] = (random.permutation(accepted) + random.random()) / max(accepted, 1)
    return _with_audit(result, audit, draws)


def tracked_triage(
    target: Wanted, prediction: Prediction, false_flags: float, audit: float | None, draws: Floats
) -> Triage:
    """Decisions that follow a tracker's sets, so that a row is accepted or flagged wrongly only if it was missed."""
    (p_wanted, p_other), sets = target.sides(prediction), prediction.sets
    others_out = (p_other <= false_flags) & ~sets[:, ~target.columns].any(axis=1) & (false_flags > 0)
    codes = _decided(np.asarray(~sets[:, target.columns].any(axis=1)), others_out, p_other, len(sets))
    miss_rate = float(prediction.alphas[target.columns].max())
    result = Triage(
        target, DECISIONS[codes], p_wanted, p_other, miss_rate, false_flags, basis="tracked", prediction=prediction
    )
    return result if audit is None else _with_audit(result, audit, draws)


def check_rates(audit: Any, false_flags: Any) -> tuple[float | None, float]:
    """Both options, checked. An audit of 0 is none."""
    audit = None if audit is None or audit == 0 else check_level(audit, "audit")
    return audit, 0.0 if false_flags == 0 else check_level(false_flags, "false_flags")


def _decided(wanted_out: Bools, others_out: Bools, p_other: Floats, places: int) -> Ints:
    codes = np.where(wanted_out, _ACCEPT, np.where(others_out, _FLAG, _REVIEW))
    # Rows that fit no class take any places that are left, the least ordinary first. More reviews harm no bound.
    misfits = np.flatnonzero(others_out & wanted_out)
    room = max(0, places - np.count_nonzero(codes == _REVIEW))
    codes[misfits[np.argsort(p_other[misfits], kind="stable")[:room]]] = _REVIEW
    return codes


def _with_audit(result: Triage, audit: float, draws: Floats) -> Triage:
    accepted = result.decisions == "accept"
    decisions = np.where(accepted & (draws < audit), DECISIONS[_REVIEW], result.decisions)
    return replace(result, decisions=decisions, review_chance=np.where(accepted, audit, 1.0))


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
