"""The settings of Breiman's forest, which a saved model can show without importing scikit-learn."""

from typing import Any

import numpy as np

from hedgerow.core.settings import Parameters, yes_or_no
from hedgerow.models.trees.learners import BreimanLearner


class ForestSettings(Parameters):
    """``RandomForest`` describes them."""

    known_as = "RandomForest"

    def __init__(
        self,
        n_estimators: int = 100,
        max_features: int | float | str | None = "auto",
        min_samples_leaf: int = 1,
        max_depth: int | None = None,
        balanced: bool = False,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth
        self.balanced = balanced
        self.n_jobs = n_jobs
        self.random_state = random_state

    def learner(self) -> BreimanLearner:
        """These settings, checked."""
        sizes = (self.n_estimators, self.max_features, self.min_samples_leaf, self.max_depth)
        plain: list[Any] = [size.item() if isinstance(size, np.generic) else size for size in sizes]
        return BreimanLearner(plain[0], plain[1], plain[2], plain[3], yes_or_no("balanced", self.balanced))
