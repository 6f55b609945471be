"""A list of rows of which, on average, at most a given share is not wanted."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import scipy

from hedgerow.analysis.wanted import Wanted, assessed
from hedgerow.core.errors import require
from hedgerow.core.settings import check_level
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.estimators.set_model import SetModel, as_classifier


@dataclass(frozen=True)
class Shortlist:
    """The listed rows.

    Attributes
    ----------
    positions : where they stand in the table, the surest first.
    p_other : for every row of the table, the p-value of "it is not of a wanted class".
    q_values : for every row, the lowest false discovery rate at which it would be listed.
    why_empty : the reason if no row is listed, else None.
    basis : what ``fdr`` is: a proven "bound", what such models keep in "practice", or an "estimate".
    """

    wanted: Wanted
    fdr: float
    positions: Ints
    p_other: Floats
    q_values: Floats
    why_empty: str | None
    basis: Literal["bound", "practice", "estimate"] = "bound"

    def columns(self) -> dict[str, Array]:
        """The results for the listed rows."""
        return {"p_other": self.p_other[self.positions], "q_value": self.q_values[self.positions]}

    def __str__(self) -> str:
        if self.why_empty:
            return f"The shortlist is empty. {self.why_empty}"
        false = f"{self.fdr:.1%} of such a list is of another class"
        promise = {
            "bound": f"On average, at most {false}. That holds",
            "practice": f"In practice, at most about {false}. That holds",
            "estimate": f"The aim is that at most {false}. That is an estimate, not a bound, and it is",
        }[self.basis]
        listed = f"{len(self.positions):,} of {len(self.p_other):,} rows are listed as {self.wanted.name}"
        return f"{listed}. {promise} for the whole list, not for a part."


def shortlist(model: Any, X: Any, *, fdr: float = 0.1, wanted: Any = None) -> Shortlist:
    """The rows that are surest to be of a wanted class, with a bound on the share that is not.

    This is the Benjamini-Hochberg procedure on the p-values of the *other* classes: a row is listed for being unlike
    all of them.

    Parameters
    ----------
    model : ConformalForestClassifier
        A fitted model, or a pipeline or search that ends in one.
    X : table or Prediction
        The rows, or the result of ``model.assess``.
    fdr : float, default=0.1
        The expected share of the list that may be of another class.
    wanted : label or list of labels, optional
        The classes to catch. By default, the model's ``wanted_``.

    Returns
    -------
    Shortlist
        With ``positions``, the surest first, and ``why_empty`` if there are none.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform, shortlist
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> listed = shortlist(model, X[400:], fdr=0.2, wanted=0)
    >>> bool((y[400:][listed.positions] == 0).mean() > 0.7)
    True
    """
    model = as_classifier(model, by_rows=True)
    target, fdr, prediction = Wanted.of(model, wanted), check_level(fdr, "fdr"), assessed(model, X)
    p_other = target.sides(prediction)[1]
    require(len(p_other), "there are no rows to choose from")
    q_values = scipy.stats.false_discovery_control(p_other)
    listed = np.flatnonzero(q_values <= fdr)
    scores = prediction.scores[np.ix_(listed, target.columns)].min(axis=1)
    reason = None if len(listed) else _why_empty(model, target, fdr, q_values)
    return Shortlist(
        target, fdr, listed[np.lexsort((scores, p_other[listed]))], p_other, q_values, reason, _basis(model, target)
    )


def _basis(model: SetModel, target: Wanted) -> Literal["bound", "practice", "estimate"]:
    """The proof needs independent new rows, and held-out rows of the other classes."""
    others = [own for own, wanted in zip(model.guarantees_.values(), target.columns, strict=True) if not wanted]
    if any(own.bound is None or own.grouped for own in others):
        return "estimate"
    return "bound" if all(own.scheme == "split" for own in others) else "practice"


def _why_empty(model: SetModel, target: Wanted, fdr: float, q_values: Floats) -> str:
    """A list of k among m rows needs k p-values of at most fdr k / m, and none is below the pools' floor."""
    promises = [pair for pair, wanted in zip(model.guarantees_.items(), target.columns, strict=True) if not wanted]
    label, scarcest = max(promises, key=lambda pair: pair[1].min_alpha)
    rows, lowest = len(q_values), float(q_values.min())
    fewest = 1 if model.smoothing else math.ceil(rows * scarcest.min_alpha / fdr - 1e-9)
    expected = rows * model.class_ratio_[target.columns].sum()
    if fewest > max(1, expected):
        reason = (
            f"Class {label!r} has {scarcest.calibration_rows:,} calibration rows, so no p-value is below "
            f"{scarcest.min_alpha:.2g}. Among {rows:,} rows, a list at {fdr:.1%} then needs at least {fewest:,} "
            f"entries, and only about {expected:,.0f} rows are expected to be {target.name}. "
            f"Add calibration rows of {label!r}."
        )
    else:
        reason = f"Too few rows stand out from the other classes for a false discovery rate of {fdr:.1%}."
    if lowest > 0.99:
        return reason
    return f"{reason} The first list appears at a rate of {math.ceil(lowest * 1000) / 1000:.1%}."
