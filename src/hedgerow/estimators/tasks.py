"""What differs in ``fit`` between a target of classes and one that is a quantity."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from hedgerow.conformal.guarantees import check_delta
from hedgerow.conformal.measures import resolve_measure
from hedgerow.conformal.measures.residuals import RESIDUALS, Scaled
from hedgerow.conformal.measures.votes import APS, GivenScore, Probability
from hedgerow.conformal.pools.base import Scoring
from hedgerow.conformal.pools.residuals import ResidualScoring
from hedgerow.conformal.pvalues import class_alphas
from hedgerow.core.errors import require
from hedgerow.core.rows import Sample
from hedgerow.core.settings import check_level, choice
from hedgerow.encoding.schema import Schema
from hedgerow.estimators.fitted import Fitted
from hedgerow.estimators.fitted_classifier import FittedClassifier
from hedgerow.estimators.fitted_regressor import FittedRegressor
from hedgerow.estimators.fitting import CONDITIONALS
from hedgerow.estimators.learners import Task, class_labels, frozen_model, is_kind, require_fitted
from hedgerow.estimators.local_clusters import LocalClusters
from hedgerow.estimators.precomputed import Precomputed, note_if_reversed
from hedgerow.models.base import FrozenLearner, Learner, Predictor
from hedgerow.models.external import ExternalClassifiers, ExternalModel, ExternalRegressor, ExternalRegressors
from hedgerow.models.precomputed import GivenScores
from hedgerow.tables.targets import learn_targets

# The held-out rows that a pool needs: with 200 expected misses, a model's own error is within a seventh of alpha.
_EXPECTED_MISSES, _FEWEST_HELD, _MOST_HELD = 200, 2_000, 0.3


class Classification(Task):
    kind = "classifier"
    own_forests = "RandomForest(), LocalClusters()"

    def __init__(self, settings: Any, y: Any) -> None:
        self.measure = resolve_measure(settings.measure)
        self.conditional = choice("conditional", settings.conditional, CONDITIONALS)
        self._holdout = check_level(settings.holdout, "holdout")
        self.delta = check_delta(settings.delta, settings.smoothing, self.measure, weighted=settings.weight is not None)
        self.classes, self.labels = class_labels(settings.forest, y)
        self.alphas = class_alphas(settings.alpha, self.classes)

    def external(self, estimator: Any, fit_params: Mapping[str, Any]) -> Learner:
        return ExternalClassifiers(estimator, fit_params, len(self.labels), self.classes)

    def adopted(self, estimator: Any, hidden: tuple[int, ...]) -> Predictor:
        return ExternalModel(estimator, None, hidden, np.arange(len(self.classes)), len(self.classes))

    def given(self, columns: Precomputed, schema: Schema, others: Collection[int]) -> Predictor:
        return columns.predictor(schema, self.classes, others)

    def scored(self, learner: Learner, sample: Sample, seed: int) -> tuple[Learner, Scoring]:
        measure = self.measure
        if isinstance(learner, FrozenLearner) and isinstance(scores := learner.predictor, GivenScores):
            learner = FrozenLearner(scores.fitted_to(sample.rows, isinstance(measure, APS)))
            measure = GivenScore() if type(measure) is Probability else measure
            note_if_reversed(scores, sample, self.classes)
        clusters = np.zeros(len(self.classes), np.int64) if self.conditional == "clustered" else None
        return learner, Scoring(measure, self.conditional == "marginal", self.classes, clusters, seed)

    def holdout(self, sample: Sample) -> float:
        return self._holdout

    def fitted(self, sample: Sample, shared: dict[str, Any]) -> Fitted:
        return FittedClassifier(**shared, rounds_draws=True)


class Regression(Task):
    kind = "regressor"
    own_forests = "RandomForest()"
    measure: Scaled

    def __init__(self, settings: Any, y: Any) -> None:
        self.measure = RESIDUALS[choice("measure", settings.measure, RESIDUALS)]()
        self._holdout = None if settings.holdout is None else check_level(settings.holdout, "holdout")
        self.delta = check_delta(settings.delta, False, self.measure, weighted=settings.weight is not None)
        self.alphas, forest = np.array([check_level(settings.alpha)]), settings.forest
        for_classes = isinstance(forest, LocalClusters) or getattr(forest, "balanced", False) is True
        require(not for_classes, f"forest={forest!r} balances classes, and a quantity has none")
        if (frozen := frozen_model(forest)) is not None:
            require_fitted(frozen)
            classifies = hasattr(frozen, "classes_") and len(frozen.classes_) and not is_kind(frozen, "regressor")
            require(
                hasattr(frozen, "predict") and not classifies, f"the frozen {type(frozen).__name__} is no regressor"
            )
        self._column, self.targets = learn_targets(y)
        self.classes, self.labels = np.zeros(1, np.int64), np.zeros(len(self.targets), np.int64)

    def external(self, estimator: Any, fit_params: Mapping[str, Any]) -> Learner:
        return ExternalRegressors(estimator, fit_params, len(self.labels))

    def adopted(self, estimator: Any, hidden: tuple[int, ...]) -> Predictor:
        return ExternalRegressor(estimator, None, hidden)

    def given(self, columns: Precomputed, schema: Schema, others: Collection[int]) -> Predictor:
        return columns.estimator(schema, others)

    def scored(self, learner: Learner, sample: Sample, seed: int) -> tuple[Learner, Scoring]:
        return self.measure.learner(learner), ResidualScoring(self.measure, False, self.classes, None, seed)

    def holdout(self, sample: Sample) -> float:
        """Only what the smallest segment needs, since every other row makes the model better."""
        if self._holdout is not None or sample.rows.all_amounts is not None or sample.times is not None:
            return self._holdout or _MOST_HELD
        sizes = np.bincount(sample.rows.segments, sample.unit_weights)
        return float(min(_MOST_HELD, max(_FEWEST_HELD, _EXPECTED_MISSES / self.alphas[0]) / sizes[sizes > 0].min()))

    def fitted(self, sample: Sample, shared: dict[str, Any]) -> Fitted:
        return FittedRegressor(**shared, target=self._column, **FittedRegressor.summary(sample))
