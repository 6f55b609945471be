"""Probabilities that are calibrated to the real class ratio, for users who weigh costs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np

from hedgerow.analysis.evidence import class_shares, counts_votes, stages_of
from hedgerow.analysis.venn_abers import CELLS, cells_of, fit_with_one_more, merged
from hedgerow.classifier.estimator import ConformalForestClassifier
from hedgerow.classifier.preparing import labelled_sample
from hedgerow.core.errors import require
from hedgerow.core.pvalues import check_level, class_position
from hedgerow.core.rows import Rows
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.forests.estimator import table_rows
from hedgerow.forests.trees import Trees
from hedgerow.measures.probability import Probability
from hedgerow.measures.rfp import RfP
from hedgerow.pools.paired import PairedPool
from hedgerow.pools.scores import ScorePool
from hedgerow.schemes.stages import Stage
from hedgerow.tables.labels import label_codes
from hedgerow.tables.names import listed


@dataclass(frozen=True)
class Probabilities:
    """A model's Venn-Abers calibration. ``low`` and ``high`` are (classes, cells of the class's share)."""

    model: ConformalForestClassifier
    low: Floats
    high: Floats

    @classmethod
    def calibrate(
        cls,
        model: ConformalForestClassifier,
        X: Any = None,
        y: Any = None,
        *,
        prevalence: Mapping[Any, float] | None = None,
    ) -> Self:
        """Calibrate on a labelled table that the model has not seen or, for two classes, on its own calibration rows.

        The class ratio is that of the table, or of the rows that the model was given. Where that is not the real one,
        give ``prevalence``, such as ``{"fraud": 0.002}``; the classes not named share the rest as before.
        """
        stages, classes = stages_of(model, "probabilities"), model.classes_
        require((X is None) == (y is None), "give both a table and its labels, or neither")
        if X is None:
            shares, labels = _own_shares(model, stages)
        else:
            sample = labelled_sample(model.schema_, X, label_codes(classes, y), len(classes), None)
            shares, labels = class_shares(model, sample.rows), sample.labels
        sizes = np.bincount(labels, minlength=len(classes))
        require(sizes.all(), f"there are no rows of {listed(classes[sizes == 0].tolist())} to calibrate on")
        ratio = _class_ratio(model.class_counts_ if X is None else sizes, prevalence or {}, classes)
        # Pools are filled class by class, so a row stands for as many real rows as its class has for each one here.
        weights = (ratio / sizes)[labels]
        low, high = np.empty((2, len(classes), CELLS))
        for label in range(len(classes)):
            cells, own = cells_of(shares[:, label]), labels == label
            ones, totals = np.bincount(cells, weights * own, CELLS), np.bincount(cells, weights, CELLS)
            low[label] = fit_with_one_more(ones, totals, 0, weights[~own].mean())
            high[label] = fit_with_one_more(ones, totals, 1, weights[own].mean())
        return cls(model, low, high)

    def predict(self, X: Any) -> Floats:
        """The probability of each class, as (rows, classes). Each row sums to 1."""
        return self._estimates(table_rows(self.model.schema_, X))[0]

    def predict_interval(self, X: Any) -> tuple[Floats, Floats]:
        """The two Venn-Abers probabilities of each class. They are far apart where calibration rows are few."""
        return self._estimates(table_rows(self.model.schema_, X))[1:]

    def columns(self, rows: Rows) -> dict[str, Array]:
        """``probability_<label>``, ``low_<label>`` and ``high_<label>`` for rows that are already encoded."""
        return {
            f"{kind}_{label}": values[:, place]
            for kind, values in zip(("probability", "low", "high"), self._estimates(rows), strict=True)
            for place, label in enumerate(self.model.classes_)
        }

    def _estimates(self, rows: Rows) -> tuple[Floats, Floats, Floats]:
        where = np.arange(len(self.low)), cells_of(class_shares(self.model, rows))
        single = merged(self.low, self.high)[where]
        return single / single.sum(axis=1, keepdims=True), self.low[where], self.high[where]


def _class_ratio(counts: Ints, prevalence: Mapping[Any, float], classes: Array) -> Floats:
    require(isinstance(prevalence, Mapping), f"prevalence={prevalence!r} is not allowed: give {{label: share}}")
    ratio = np.zeros(len(classes))
    for label, share in prevalence.items():
        ratio[class_position(label, classes)] = check_level(share, "prevalence")
    free, rest = ratio == 0, 1 - ratio.sum()
    require(rest > 0 if free.any() else abs(rest) < 1e-6, "the prevalences of all classes must add up to 1")
    if free.any():
        ratio[free] = rest * counts[free] / counts[free].sum()
    return ratio


def _own_shares(model: ConformalForestClassifier, stages: tuple[Stage, ...]) -> tuple[Floats, Ints]:
    """The shares and labels of the model's calibration rows. A pool keeps only the share of a row's own class."""
    obstacles = {
        "more than two classes": len(model.classes_) > 2,
        "a measure other than probability or rfP": type(model.calibration_.scoring.measure) not in (Probability, RfP),
        "segments": model.calibration_.segments.feature is not None,
        "groups": model.grouped_,
    }
    for obstacle, present in obstacles.items():
        require(
            not present,
            f"a model with {obstacle} cannot calibrate probabilities on its own rows: "
            "give a labelled table that it has not seen (--labelled)",
        )
    parts = []
    for stage in stages:
        pool = stage.pools[0]
        if isinstance(pool, PairedPool):
            forest = cast(Trees, stage.forest)
            bags = np.maximum(np.bitwise_count(pool.masks).sum(axis=0), 1)
            parts.append(
                (forest.as_shares(pool.support * (forest.n_bags / bags), counts_votes(model)), pool.class_starts)
            )
            pool = pool.held_out
        held_out = cast(ScorePool, pool)
        parts.append((1 - held_out.scores, held_out.class_starts))
    own = np.concatenate([shares for shares, _ in parts])[:, None]
    labels = np.concatenate([np.repeat([0, 1], np.diff(starts)) for _, starts in parts])
    return np.where(labels[:, None] == [0, 1], own, 1 - own), labels
