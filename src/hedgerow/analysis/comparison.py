"""Run several methods on the same splits of one table, and tabulate the papers' figures."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from hedgerow.analysis.definite import definite_figures
from hedgerow.analysis.online import predict_online
from hedgerow.analysis.splits import Split
from hedgerow.analysis.trial import Trial, favourite_rate, forced_figures
from hedgerow.conformal.measures import resolve_measure
from hedgerow.conformal.pvalues import class_alphas
from hedgerow.conformal.schemes import find_scheme
from hedgerow.core.errors import collected_notes, note, require
from hedgerow.core.progress import track
from hedgerow.core.settings import class_position
from hedgerow.core.types import Array, Ints
from hedgerow.encoding.frames import count_rows, take_rows
from hedgerow.estimators.base import require_same_length
from hedgerow.estimators.local_clusters import LocalClusters
from hedgerow.estimators.prediction import Prediction
from hedgerow.estimators.random_forest import RandomForest
from hedgerow.estimators.set_model import SetModel
from hedgerow.tables.labels import group_codes, learn_labels

Method: TypeAlias = SetModel | RandomForest

LEVELS = (0.01, 0.025, 0.05, 0.1, 0.2)


@dataclass(frozen=True)
class Comparison:
    """Each method's trials, one for each split. ``plain`` names the forests that give a label and no set."""

    classes: Array
    positive: Any
    trials: dict[str, list[Trial]]
    plain: frozenset[str]

    def table(self, alphas: Iterable[float] = LEVELS, credibility: float = 0.05) -> pl.DataFrame:
        """Every figure's mean over the splits that define it, in a row for each method and level.

        A plain forest has one row, whose ``alpha`` is null. So is a figure that no split defines.
        """
        alphas, rows = list(alphas), []
        require(alphas, "give at least one level")
        for method, trials in self.trials.items():
            forced = [forced_figures(trial, self.positive) for trial in trials]
            for alpha in [None] if method in self.plain else dict.fromkeys(alphas):
                for trial, levelless in zip(trials, forced, strict=True):
                    figures = self._set_figures(trial if alpha is None else trial.at(alpha), credibility)
                    rows.append({"method": method, "alpha": alpha} | figures | levelless)
        each_split = pl.DataFrame(rows, schema_overrides={"alpha": pl.Float64}).fill_nan(None)
        return each_split.group_by("method", "alpha", maintain_order=True).mean()

    def _set_figures(self, trial: Trial, credibility: float) -> dict[str, float]:
        definite = definite_figures(trial, self.positive, credibility)
        return definite | trial.error_figures() | {"favourite": favourite_rate(trial)}


def with_measures(model: SetModel, measures: Iterable[Any]) -> dict[str, Method]:
    """A copy of ``model`` for each measure, by the measure's name.

    Parameters
    ----------
    model : ConformalForestClassifier
        The settings to copy.
    measures : iterable of str or measure

    Returns
    -------
    dict of str to ConformalForestClassifier
        The ``methods`` for ``compare``.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, with_measures
    >>> list(with_measures(ConformalForestClassifier(), ["rfP", "kProx"]))
    ['rfP', 'kProx']
    """
    resolved = [resolve_measure(measure) for measure in measures]
    titles = [measure.title for measure in resolved]
    names = [repr(each) if titles.count(each.title) > 1 else each.title for each in resolved]
    return {name: clone(model).set_params(measure=measure) for name, measure in zip(names, resolved, strict=True)}


@collected_notes(note)
def compare(
    methods: Mapping[str, Method],
    X: Any,
    y: Any,
    splits: Sequence[Split],
    *,
    positive: Any = None,
    groups: Any = None,
    online: bool = False,
) -> Comparison:
    """Fit a copy of each method on each split, under the split's seed, and predict its test rows.

    Split calibration of a ``RandomForest`` grows on the split's growing rows, once for all measures. Every other method
    is fitted on all training rows.

    Parameters
    ----------
    methods : mapping of str to estimator
        Conformal classifiers or plain forests, by the names to show.
    X : table
        All rows.
    y : array-like of shape (rows,)
        Each row's true label.
    splits : sequence of Split
        The result of ``random_splits``.
    positive : label, optional
        The class of interest. By default, the rarest.
    groups : array-like of shape (rows,), optional
        Rows that share a value, such as those of one customer, count as one.
    online : bool, default=False
        Conformal methods learn each test row's label before they predict the next.

    Returns
    -------
    Comparison
        Its ``table()`` has the papers' figures, and ``trials`` every answer.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, compare, make_waveform, random_splits
    >>> X, y = make_waveform(600, random_state=0)
    >>> result = compare({"default": ConformalForestClassifier()}, X, y, random_splits(y, 2))
    >>> len(result.trials["default"])
    2
    """
    require(methods and splits, "a comparison needs at least one method and one split")
    for name, method in methods.items():
        require(isinstance(method, Method), f"{name} is neither a ConformalForestClassifier nor a RandomForest")
    classes, labels = learn_labels(y)
    numbers = None if groups is None else group_codes(groups)
    require_same_length(count_rows(X), y=labels, groups=numbers)
    column = np.bincount(labels).argmin() if positive is None else class_position(positive, classes)
    runner = _Runner(X, classes, labels, numbers, online)
    trials: dict[str, list[Trial]] = {name: [] for name in methods}
    # A scheme that regrows is slow within each step, so its own bar over the rows says more than one over the steps.
    task = None if any(map(_regrows, methods.values())) else "Comparing"
    for split, name in track(product(splits, methods), len(splits) * len(methods), task):
        trials[name].append(runner.run(methods[name], split))
    plain = frozenset(name for name, method in methods.items() if isinstance(method, RandomForest))
    return Comparison(classes, classes.tolist()[column], trials, plain)


def _regrows(method: Method) -> bool:
    return not isinstance(method, RandomForest) and find_scheme(method.calibration).regrows


class _Runner:
    """Fits and tests methods on the parts of one table, and keeps the last forest that they can share."""

    def __init__(self, X: Any, classes: Array, labels: Ints, groups: Ints | None, online: bool) -> None:
        self.X, self.classes, self.labels, self.groups, self.online = X, classes, labels, groups, online
        self._shared: tuple[Split, dict[str, Any], RandomForest] | None = None

    def run(self, method: Method, split: Split) -> Trial:
        absent = np.setdiff1d(np.arange(len(self.classes)), self.labels[split.growing])
        require(not len(absent), f"a split has no rows of class {self.classes[absent].tolist()} to train on")
        X, y = self._part(split.test)
        if isinstance(method, RandomForest):
            forest = clone(method).set_params(random_state=split.seed).fit(*self._part(split.training))
            prediction = _as_prediction(forest, X)
        else:
            model = self._fit(method, split)
            prediction = (
                predict_online(model, X, y).prediction if self.online else model.assess_rows(model.fitted_.rows(X))
            )
        return Trial(prediction, self.labels[split.test], np.ones(len(y)) if split.weights is None else split.weights)

    def _part(self, rows: Ints) -> tuple[Any, Array]:
        return take_rows(self.X, rows), self.classes[self.labels[rows]]

    def _fit(self, method: SetModel, split: Split) -> SetModel:
        model, rows = clone(method).set_params(random_state=split.seed), split.training
        # The test rows are drawn from among the training rows, so the table's order says nothing about them.
        model.time = False if model.time is None else model.time
        if isinstance(model.forest, RandomForest) and find_scheme(model.calibration).name == "split":
            model.forest, rows = FrozenEstimator(self._grown(model.forest, split, model.n_jobs)), split.calibrating
        elif isinstance(model.forest, LocalClusters) and model.forest.clusters is not None:
            given = group_codes(model.forest.clusters)
            require_same_length(count_rows(self.X), clusters=given)
            model.forest.clusters = given[rows]
        fitted: SetModel = model.fit(*self._part(rows), None if self.groups is None else self.groups[rows])
        return fitted

    def _grown(self, forest: RandomForest, split: Split, n_jobs: int | None) -> RandomForest:
        settings = forest.set_params(random_state=split.seed, n_jobs=n_jobs).get_params()
        if self._shared is None or self._shared[0] is not split or self._shared[1] != settings:
            self._shared = split, settings, forest.fit(*self._part(split.growing))
        return self._shared[2]


def _as_prediction(forest: RandomForest, X: Any) -> Prediction:
    """A plain forest's answers as p-values of 1 and 0: one label in every set, at every level."""
    shares = forest.leaf_shares(X)
    chosen = np.arange(len(forest.classes_)) == shares.argmax(axis=1, keepdims=True)
    return Prediction(forest.classes_, chosen.astype(float), 1 - shares, class_alphas(0.5, forest.classes_))
