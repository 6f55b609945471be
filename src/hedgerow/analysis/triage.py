"""Accept, review or flag each row, within a review budget or at a miss rate."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Literal, cast

import numpy as np

from hedgerow.analysis.wanted import Wanted, assessed
from hedgerow.core.errors import require
from hedgerow.core.settings import check_level
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.estimators.base import draw_seed
from hedgerow.estimators.prediction import Prediction
from hedgerow.estimators.records import Policy
from hedgerow.estimators.set_model import SetModel, as_classifier

DECISIONS = np.array(["accept", "review", "flag"], object)
_ACCEPT, _REVIEW, _FLAG = range(3)
# Keeps rounding from losing a whole row or gaining a whole rank.
_SLACK = 1e-9
_USUAL_SHARE = 0.01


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
    level : float or None
        The ``p_wanted`` up to which a row is accepted. A tracker has none, since its levels move.
    novelty : ndarray of float or None
        Each row's p-value for being like the training rows, if the model can tell.
    novelty_level : float
        A row with a novelty p-value of at most this is ``novel``, and never accepted.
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
    level: float | None = None
    novelty: Floats | None = None
    novelty_level: float = 0.0

    @property
    def novel(self) -> Bools:
        return _novel(self.novelty, self.novelty_level, len(self.decisions))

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
        novelty = {} if self.novelty is None else {"novelty": self.novelty}
        return {"decision": self.decisions, "p_wanted": self.p_wanted, "p_other": self.p_other, **chances, **novelty}

    @property
    def summary(self) -> str:
        """The counts, in words."""
        rows, counts = len(self.decisions), self.counts
        shares = ", ".join(f"{name} {count:,} ({count / max(rows, 1):.1%})" for name, count in counts.items())
        audit = "" if self.review_chance is None else f" The reviews include an audit sample of {self.audited.sum():,}."
        novel = (
            f" {count:,} are unlike the training rows, so none of those is accepted."
            if (count := self.novel.sum())
            else ""
        )
        return f"Of {rows:,} rows: {shares}.{audit}{novel}"

    def __str__(self) -> str:
        lines, counts = [self.summary, self._promise()], self.counts
        if self.grouped:
            lines.append("These shares are for new groups, each counting once. Shares of rows can be higher.")
        if not self.within_budget and self.miss_rate == self.budget_miss_rate:
            lines.append("The budget cannot be met: the rows that are unlike the training rows alone take more.")
        elif not self.within_budget:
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
    false_flags: float | None = None,
    novelty: float | None = None,
    audit: float | None = None,
    random_state: Any = None,
) -> Triage:
    """Accept the rows in which the ``wanted`` classes are ruled out, flag those in which the rest are, review others.

    With no ``budget``, ``miss_rate`` or ``wanted``, a model that has a policy follows that; see ``fix_policy``.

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
    false_flags : float, default=0.01
        The share of each other class that may be flagged without review; 0 flags nothing.
    novelty : float, default=0.01
        A row whose ``predict_novelty`` is at most this is never accepted; 0 turns that off.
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
    policy = model.fitted_.policy if budget is None and miss_rate is None and wanted is None else None
    target = Wanted.of(model, wanted if policy is None else model.classes_[policy.wanted].tolist())
    audit, false_flags, novelty = check_rates(audit, false_flags, novelty, policy)
    budget = None if budget is None else check_level(budget, "budget")
    miss_rate = None if miss_rate is None else check_level(miss_rate, "miss_rate")
    prediction, alpha = assessed(model, X, with_novelty=True), float(model.alphas()[target.columns].min())
    p_wanted, p_other = target.sides(prediction)
    require(rows := len(p_wanted), "there are no rows to triage")
    # A novel row is reviewed, unless it would be flagged anyway. Neither depends on the level, so a budget counts it.
    novel = _novel(prediction.novelty, novelty, rows)
    others_out = (p_other <= false_flags) & ~(novel & (p_wanted <= alpha))
    level = promised = alpha if miss_rate is None else miss_rate
    places, bought, by_budget = rows, None, budget is not None and miss_rate is None
    if policy is not None:
        level, promised, by_budget = policy.level, policy.miss_rate, policy.budget is not None
        places = 0 if by_budget else rows
    if budget is not None:
        require(audit is None or audit < budget, f"an audit of {audit} would use up the budget of {budget}: lower it")
        # With r reviews of its own, a batch has at most r + audit (rows - r) in all.
        places = max(0, int((_places(budget, rows) - (audit or 0) * rows) / (1 - (audit or 0)) + _SLACK))
        falling = np.sort(np.maximum(p_wanted, novel)[~others_out])[::-1]
        bought = _miss_rate_bought(falling, places, target.pool_sizes[:, target.columns])
        level, promised = (_level_within(falling, places), bought) if by_budget else (level, promised)
    codes = _decided((p_wanted <= level) & ~novel, others_out, p_other, places)
    result = Triage(
        target, DECISIONS[codes], p_wanted, p_other, promised, false_flags, budget, bought, _basis(model, by_budget),
        model.fitted_.grouped, level=level, novelty=prediction.novelty, novelty_level=novelty,
    )  # fmt: skip
    if audit is None:
        return result
    # Evenly spaced draws in random order give each row the same chance, and the sample a fixed size to within one.
    random = np.random.default_rng(None if random_state is None else draw_seed(random_state))
    draws, accepted = np.ones(rows), np.count_nonzero(codes == _ACCEPT)
    draws[codes == _ACCEPT] = (random.permutation(accepted) + random.random()) / max(accepted, 1)
    return _with_audit(result, audit, draws)


def fix_policy(model: Any, result: Triage | None) -> SetModel:
    """A copy of the model that decides each row by itself, with the level that a batch's triage arrived at.

    The miss rate of ``result`` then holds for later rows. A budget is met on average, as long as they are like that
    batch. ``triage`` with no options follows the policy, as do the command ``predict`` and a served model.

    Parameters
    ----------
    model : ConformalForestClassifier
    result : Triage or None
        What ``triage`` gave for this model. None removes a policy.

    Returns
    -------
    ConformalForestClassifier

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, fix_policy, make_waveform, triage
    >>> X, y = make_waveform(900, random_state=0)
    >>> model = ConformalForestClassifier(wanted=0, random_state=0).fit(X[:600], y[:600])
    >>> model = fix_policy(model, triage(model, X[600:], budget=0.3))
    >>> len(triage(model, X[:1]).decisions)
    1
    """
    changed, policy = copy(as_classifier(model)), None
    if result is not None:
        level = getattr(result, "level", None)
        require(level is not None, "a policy is fixed from the result of hedgerow.triage, and a tracker's levels move")
        require(result.within_budget, "these decisions are over their budget, so they cannot be fixed as a policy")
        budget = result.budget if result.miss_rate == result.budget_miss_rate else None
        rates = (result.miss_rate, result.false_flags, result.novelty_level)
        policy = Policy(result.wanted.columns, cast(float, level), *rates, budget)
        policy.check(len(changed.classes_))
    return changed.set_fitted(replace(changed.fitted_, policy=policy))


def tracked_triage(
    target: Wanted, prediction: Prediction, false_flags: float, novelty: float, audit: float | None, draws: Floats
) -> Triage:
    """Decisions that follow a tracker's sets, so that a row is accepted or flagged wrongly only if it was missed."""
    (p_wanted, p_other), sets = target.sides(prediction), prediction.sets
    wanted_out, novel = ~sets[:, target.columns].any(axis=1), _novel(prediction.novelty, novelty, len(sets))
    others_out = (p_other <= false_flags) & ~sets[:, ~target.columns].any(axis=1) & (false_flags > 0)
    codes = _decided(wanted_out & ~novel, others_out & ~(novel & wanted_out), p_other, len(sets))
    miss_rate = float(prediction.alphas[target.columns].max())
    result = Triage(
        target, DECISIONS[codes], p_wanted, p_other, miss_rate, false_flags, basis="tracked", prediction=prediction,
        novelty=prediction.novelty, novelty_level=novelty,
    )  # fmt: skip
    return result if audit is None else _with_audit(result, audit, draws)


def check_rates(
    audit: Any, false_flags: Any, novelty: Any, policy: Policy | None = None
) -> tuple[float | None, float, float]:
    """The three options, checked. An audit of 0 is none, and the others default to those of the ``policy``."""

    def share(name: str, given: Any, usual: float) -> float:
        return usual if given is None else 0.0 if given == 0 else check_level(given, name)

    flags, novel = (_USUAL_SHARE, _USUAL_SHARE) if policy is None else (policy.false_flags, policy.novelty)
    return share("audit", audit, 0) or None, share("false_flags", false_flags, flags), share("novelty", novelty, novel)


def _novel(p: Floats | None, level: float, rows: int) -> Bools:
    return np.zeros(rows, bool) if p is None else p <= level


def _basis(model: SetModel, by_budget: bool) -> Literal["bound", "practice", "estimate"]:
    promises = model.guarantees_.values()
    # A budget's rate allows for one row's part in setting its own cut, but not for a whole group's.
    if any(each.bound is None for each in promises) or (by_budget and model.fitted_.grouped):
        return "estimate"
    exact = all(each.proven and each.bound == each.alpha for each in promises)
    return "bound" if exact and (not by_budget or all(each.scheme == "split" for each in promises)) else "practice"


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
