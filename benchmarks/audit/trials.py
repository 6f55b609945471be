"""Fit one kind of model on many draws, and measure its errors."""

import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from threadpoolctl import threadpool_limits

from benchmarks.audit.scenarios import Draw
from hedgerow import ConformalForestClassifier, ConformalForestRegressor, HedgerowWarning
from hedgerow.conformal.pvalues import p_values
from hedgerow.core.hashing import uniform_draws

ALPHAS = (0.01, 0.05, 0.2)


@dataclass(frozen=True)
class Case:
    """A kind of model on a source of rows. ``fault`` names a mistake planted to show that the audit can fail."""

    scenario: str
    draw: Callable[[np.random.Generator], Draw]
    repeats: int
    forest: str = "default"
    settings: dict[str, Any] = field(default_factory=dict)
    fault: str | None = None
    regression: bool = False

    @property
    def scheme(self) -> str:
        return self.settings.get("calibration", "auto")

    @property
    def marginal(self) -> bool:
        """Clusters differ from fit to fit, but a bound in each of them is one over all rows."""
        return self.settings.get("conditional", "class") != "class"

    @property
    def is_default(self) -> bool:
        return self.forest == "default" and set(self.settings) <= {"segments"} and not self.fault

    @property
    def title(self) -> str:
        measure, pool = self.settings.get("measure", "probability"), self.settings.get("conditional", "class")
        if self.regression:
            measure, pool = self.settings.get("measure", "scaled"), "intervals"
        return f"{self.scenario}; {self.forest}, {measure}, {self.scheme}, {pool}"


class Cell(NamedTuple):
    """The mean error of one pool at one level, its standard error, and the bound that the model claims."""

    case: Case
    pool: str
    alpha: float
    smoothing: bool
    error: float
    standard_error: float
    bound: float | None
    repeats: int


def run_case(case: Case) -> list[Cell]:
    errors: dict[str, list[np.ndarray]] = {}
    rows: dict[str, int] = {}
    random = np.random.default_rng(zlib.crc32(f"{case.title}{case.fault}".encode()))
    with warnings.catch_warnings(), threadpool_limits(1):
        warnings.simplefilter("ignore", HedgerowWarning)
        for _ in range(case.repeats):
            draw = case.draw(random)
            model = _fit(case, draw, int(random.integers(2**31)))
            for side, missed in (_outside_intervals if case.regression else _outside_sets)(case, model, draw).items():
                for pool, weights in _pools(case, draw).items():
                    errors.setdefault(pool + side, []).append(np.average(missed, axis=1, weights=weights))
                    rows[pool + side] = rows.get(pool + side, 0) + np.count_nonzero(weights)
    cells = []
    for level, alpha in enumerate(ALPHAS):
        # Where classes are promised different bounds, all are held to the strictest.
        bounds = [promise.bound for promise in model.guarantees(alpha).values()]
        bound = None if None in bounds else min(bounds)
        for pool, found in errors.items():
            for smoothing, sample in enumerate(np.array(found)[:, :, level].T):
                # Trials that happen to agree must not claim more precision than their test rows can give.
                spread = max(sample.std(ddof=1) / len(sample) ** 0.5, (alpha * (1 - alpha) / rows[pool]) ** 0.5)
                cells.append(Cell(case, pool, alpha, bool(smoothing), sample.mean(), spread, bound, len(sample)))
    return cells


def _fit(case: Case, draw: Draw, seed: int) -> Any:
    kind = ConformalForestRegressor if case.regression else ConformalForestClassifier
    model = kind(**case.settings, folds=3, n_jobs=1, random_state=seed)
    if case.fault == "training rows":
        model.forest = FrozenEstimator(RandomForestClassifier(16, random_state=seed).fit(draw.X, draw.y))
    return model.fit(draw.X, draw.y, None if case.fault == "no groups" else draw.groups, draw.sample_weight)


def _outside_sets(case: Case, model: ConformalForestClassifier, draw: Draw) -> dict[str, np.ndarray]:
    """Whether each test row is missed, as (plain and smoothed, rows, levels)."""
    return {"": _true_label_p(model, draw)[:, :, None] <= np.multiply(ALPHAS, 1.2 if case.fault == "level" else 1)}


def _outside_intervals(case: Case, model: ConformalForestRegressor, draw: Draw) -> dict[str, np.ndarray]:
    """The same for each side, judged by the bounds that a user gets. Nothing is smoothed."""
    rows, y = model.fitted_.rows(draw.X_test), draw.y_test
    found = {side: [model.assess_rows(rows, alpha, side) for alpha in ALPHAS] for side in ("both", "lower", "upper")}
    return {f", {side}": np.dstack([(y < each.lower) | (y > each.upper) for each in found[side]]) for side in found}


def _true_label_p(model: ConformalForestClassifier, draw: Draw) -> np.ndarray:
    """Each test row's p-value for its own label, plain ([0]) and smoothed ([1]), from one pass over the rows."""
    rows = model.fitted_.rows(draw.X_test)
    ranks, draws = model.calibration_.rank(rows), uniform_draws(rows, len(model.classes_), model.fitted_.seed)
    p = np.array([p_values(ranks, each, None, rows.amounts) for each in (None, np.where(ranks.size > 0, draws, 1))])
    return p[:, np.arange(len(rows)), model.classes_.searchsorted(draw.y_test)]


def _pools(case: Case, draw: Draw) -> dict[str, np.ndarray]:
    """For each pool that has a promise, the weight of each test row in its error."""
    if case.regression:
        pools = {"all rows": np.ones(len(draw.y_test))}
    elif case.marginal:
        pools = {"all rows": (draw.priors / np.bincount(draw.y_test))[draw.y_test]}
    else:
        pools = {f"class {label}": 1.0 * (draw.y_test == label) for label in np.unique(draw.y_test)}
    if "weight" in case.settings:
        pools = {name: weights * draw.X_test[:, case.settings["weight"]] for name, weights in pools.items()}
    if "segments" not in case.settings:
        return pools
    segments = draw.X_test[:, np.atleast_1d(case.settings["segments"])]
    return {
        f"{name} in segment {values.tolist()}": weights * (segments == values).all(axis=1)
        for name, weights in pools.items()
        for values in np.unique(segments, axis=0)
    }
