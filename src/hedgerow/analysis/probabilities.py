"""Probabilities that are calibrated to the real class ratio, for users who weigh costs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np

from hedgerow.conformal.measures.votes import GivenScore, Probability, RfP
from hedgerow.conformal.units.weights import weights_of
from hedgerow.core.errors import require
from hedgerow.core.rows import Rows
from hedgerow.core.threads import count_threads
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.encoding.names import listed
from hedgerow.estimators.classes import class_ratio
from hedgerow.estimators.set_model import SetModel, as_classifier

_KNOT_SHARES = 1 / (1 + np.exp(-np.linspace(-10, 10, 401)))


@dataclass(frozen=True)
class Probabilities:
    """Probabilities that are true to the real class ratio, by Venn-Abers calibration. Make one with ``calibrate``.

    Attributes
    ----------
    model : ConformalForestClassifier
        The model whose shares are calibrated.
    low, high : ndarray of shape (classes, cells)
        The two probabilities of each class, for each cell of its share.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, Probabilities, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> Probabilities.calibrate(model, X[400:], y[400:]).predict(X[:2]).sum(axis=1).round(6).tolist()
    [1.0, 1.0]
    """

    model: SetModel
    low: Floats
    high: Floats
    # For scores that are not shares: for each class, some of its quantiles, by which they become shares.
    knots: Floats | None = None

    @classmethod
    def calibrate(
        cls,
        model: Any,
        X: Any = None,
        y: Any = None,
        *,
        prevalence: Mapping[Any, float] | None = None,
        review_chance: Any = None,
    ) -> Self:
        """Calibrate on a labelled table that the model has not seen or, for two classes, on its own calibration rows.

        Parameters
        ----------
        model : ConformalForestClassifier
            A fitted model, or a pipeline or search that ends in one.
        X : table, optional
            New labelled rows.
        y : array-like of shape (rows,), optional
            Their labels.
        prevalence : mapping, optional
            Classes' real shares, such as ``{"fraud": 0.002}``; the classes not named share the rest as before. By
            default, the ratio is that of the table, or the model's ``class_ratio_``.
        review_chance : float or array-like of shape (rows,), optional
            Each row's chance of getting a label, if only some rows got one. ``triage`` records it.

        Returns
        -------
        Probabilities
        """
        model = as_classifier(model, by_rows=True)
        classes = model.classes_
        require((X is None) == (y is None), "give both a table and its labels, or neither")
        if X is None:
            shares, labels, counts = _own_shares(model)
        else:
            sample = model.fitted_.admitted(
                model.fitted_.sample(X, y, None, review_chance), True, count_threads(model.n_jobs)
            )[1]
            shares, labels = model.calibration_.shares(sample.rows, count_threads(model.n_jobs)), sample.labels
            weighed = weights_of(sample)
            counts = np.ones(len(labels)) if weighed is None else weighed[:, 0]
        sizes = np.bincount(labels, counts, len(classes))
        require(sizes.all(), f"there are no rows of {listed(classes[sizes == 0].tolist())} to calibrate on")
        ratio = class_ratio(model.class_ratio_ if X is None else sizes, prevalence or model.prevalence, classes)
        # Pools are filled class by class, so a row stands for as many real rows as its class has for each one here.
        weights = (ratio / sizes)[labels] * counts
        knots = None
        if model.fitted_.precomputed:
            knots = np.quantile(shares, _KNOT_SHARES, axis=0, method="nearest").T
            shares = _as_shares(shares, knots)
        low, high = np.empty((2, len(classes), CELLS))
        for label in range(len(classes)):
            cells, own = cells_of(shares[:, label]), labels == label
            ones, totals = np.bincount(cells, weights * own, CELLS), np.bincount(cells, weights, CELLS)
            low[label] = fit_with_one_more(ones, totals, 0, weights[~own].mean())
            high[label] = fit_with_one_more(ones, totals, 1, weights[own].mean())
        return cls(model, low, high, knots)

    def predict(self, X: Any) -> Floats:
        """The probability of each class.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.

        Returns
        -------
        ndarray of shape (rows, classes)
            Each row sums to 1.
        """
        return self._estimates(self.model.fitted_.rows(X))[0]

    def predict_interval(self, X: Any) -> tuple[Floats, Floats]:
        """The two Venn-Abers probabilities of each class. They are far apart where calibration rows are few.

        Parameters
        ----------
        X : table
            A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.

        Returns
        -------
        low, high : ndarray of shape (rows, classes)
        """
        return self._estimates(self.model.fitted_.rows(X))[1:]

    def columns(self, rows: Rows) -> dict[str, Array]:
        """``probability_<label>``, ``low_<label>`` and ``high_<label>`` for rows that are already encoded."""
        return {
            f"{kind}_{label}": values[:, place]
            for kind, values in zip(("probability", "low", "high"), self._estimates(rows), strict=True)
            for place, label in enumerate(self.model.classes_)
        }

    def _estimates(self, rows: Rows) -> tuple[Floats, Floats, Floats]:
        shares = self.model.calibration_.shares(rows, count_threads(self.model.n_jobs))
        where = np.arange(len(self.low)), cells_of(shares if self.knots is None else _as_shares(shares, self.knots))
        single = merged(self.low, self.high)[where]
        return single / single.sum(axis=1, keepdims=True), self.low[where], self.high[where]


def _as_shares(scores: Floats, knots: Floats) -> Floats:
    """Scores on any scale as their ranks among the knots, which keeps their order."""
    places = [own.searchsorted(column, "right") for own, column in zip(knots, scores.T, strict=True)]
    return np.asarray(_KNOT_SHARES[np.maximum(np.transpose(places) - 1, 0)])


def _own_shares(model: SetModel) -> tuple[Floats, Ints, Floats]:
    """The calibration rows' shares, labels and weights. A pool keeps only the share of a row's own class."""
    examples, given = model.calibration_.examples(), model.fitted_.precomputed
    total = 1.0 if given is None else given.total
    obstacles = {
        "more than two classes": len(model.classes_) > 2,
        "a measure other than probability or rfP": type(model.calibration_.scoring.measure)
        not in (Probability, RfP, GivenScore),
        "two scores that do not add up to the same in every row": total is None,
        "segments": model.fitted_.segments.names,
        "groups": model.fitted_.grouped,
    }
    for obstacle, present in obstacles.items():
        require(
            not present,
            f"a model with {obstacle} cannot calibrate probabilities on its own rows: "
            "give a labelled table that it has not seen (--labelled)",
        )
    own, labels = (given is None) - examples.scores[:, None], examples.labels
    return np.where(labels[:, None] == [0, 1], own, cast(float, total) - own), labels, examples.all_weights()[:, 0]


# Cells are equally wide in log-odds, so the ends keep their resolution. They are fixed before any row is seen, which
# makes the cell just another score, and costs no validity.
_REACH, _STEP = 12.0, 0.05
CELLS = 2 * round(_REACH / _STEP) + 1


def cells_of(shares: Floats) -> Ints:
    inside = np.clip(shares, 1e-9, 1 - 1e-9)
    log_odds = np.clip(np.log(inside / (1 - inside)), -_REACH, _REACH)
    return np.asarray(np.rint(log_odds / _STEP).astype(np.int64) + CELLS // 2)


def fit_with_one_more(ones: Array, totals: Array, label: int, weight: float) -> Floats:
    """For each cell, the isotonic fit there if a row with this ``label`` and ``weight`` joined it.

    ``ones`` and ``totals`` are the weights, in each cell, of the class's rows and of all rows. The isotonic fit in cell
    i is the largest, over starts a <= i, of the smallest, over ends b >= i, of the mean label in cells a to b. Every
    such span holds the new row, so one table of means serves all cells.
    """
    spans = np.triu(np.ones((len(ones), len(ones)), bool))

    def span_sums(weights: Array) -> Floats:
        return np.cumsum(spans * weights, axis=1)

    means = (span_sums(ones) + label * weight) / (span_sums(totals) + weight)
    smallest_from = np.minimum.accumulate(means[:, ::-1], axis=1)[:, ::-1]
    return np.asarray(smallest_from.max(axis=0, where=spans, initial=0))


def merged(low: Floats, high: Floats) -> Floats:
    """The one probability whose regret in log loss is the same whichever of the two was right."""
    return high / (1 - low + high)
