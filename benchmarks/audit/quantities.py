"""What the audit runs for the regressor."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge

from benchmarks.audit.scenarios import Draw
from benchmarks.audit.trials import Case
from benchmarks.tables import load_table
from hedgerow import Precomputed, RandomForest

REAL_TABLES = ("concrete", "california_housing", "bike_hire", "protein")
Quantity = partial(Case, regression=True)


@dataclass(frozen=True)
class Values:
    """``target(X, random)`` gives values for four normal columns, which are rounded if ``coarse``."""

    target: Callable[[np.ndarray, np.random.Generator], np.ndarray]
    rows: int = 300
    test_rows: int = 400
    coarse: bool = False

    def __call__(self, random: np.random.Generator) -> Draw:
        X = random.normal(size=(self.rows + self.test_rows, 4))
        X = np.sign(X) if self.coarse else X
        y = self.target(X, random)
        return Draw(X[: self.rows], y[: self.rows], X[self.rows :], y[self.rows :])


def uneven_noise(X, random):
    return 2 * X[:, 0] + np.exp(X[:, 1]) * random.normal(size=len(X))


def heavy_tails(X, random):
    return X[:, 0] + random.standard_cauchy(len(X))


def skewed(X, random):
    return np.exp(X[:, 0] + 1.5 * random.normal(size=len(X)))


def mostly_zero(X, random):
    return skewed(X, random) * (random.normal(X[:, 1]) > 1.2)


def counts(X, random):
    return random.poisson(np.exp(X[:, 0] / 2))


def capped(X, random):
    return uneven_noise(X, random).clip(-1, 2)


def nearly_counts(X, random):
    """A small table often holds none of the rare refunds and fractions, which break the limits that it shows."""
    return counts(X, random) - 3.0 * (random.random(len(X)) < 0.025) + 0.25 * (random.random(len(X)) < 0.025)


def pure_noise(X, random):
    return random.normal(size=len(X))


def copies(random: np.random.Generator, noise: float = 0) -> Draw:
    draw = Values(uneven_noise)(random)
    rows = random.permutation(np.arange(len(draw.y)).repeat(1 + random.integers(3, size=len(draw.y))))
    X, y = (random.normal(each[rows], noise) for each in (draw.X, draw.y))
    return draw._replace(X=X, y=y)


def customers(random: np.random.Generator) -> Draw:
    """Five near-identical rows for each customer, and one row for each new one."""
    draw, groups = Values(uneven_noise, 150)(random), np.arange(150).repeat(5)
    return draw._replace(
        X=random.normal(draw.X[groups], 0.2), y=random.normal(draw.y[groups], 0.1), groups=groups
    )._replace(X_test=random.normal(draw.X_test, 0.2), y_test=random.normal(draw.y_test, 0.1))


def regions(random: np.random.Generator) -> Draw:
    """Column 0 is a region, and the rarer one is five times as noisy."""
    X = random.normal(size=(1200, 4))
    X[:, 0] = X[:, 0] > 0.6
    y = random.normal(X[:, 1], 1 + 4 * X[:, 0])
    return Draw(X[:500], y[:500], X[500:], y[500:])


def amounts(random: np.random.Generator) -> Draw:
    """Column 0 is a heavy-tailed amount, and large ones are the hardest to predict."""
    X = random.normal(size=(2500, 4))
    X[:, 0] = np.exp(X[:, 0])
    y = random.normal(X[:, 1], X[:, 0])
    return Draw(X[:800], y[:800], X[800:], y[800:])


def unevenly_weighted(random: np.random.Generator) -> Draw:
    draw = Values(uneven_noise)(random)
    return draw._replace(sample_weight=np.exp(draw.X[:, 1]))


@dataclass(frozen=True)
class RandomRows:
    """A random 70:30 split of at most ``most`` rows of a table."""

    X: Any
    y: np.ndarray
    most: int = 1000

    def __call__(self, random: np.random.Generator) -> Draw:
        rows = random.permutation(len(self.y))[: self.most]
        train, test = np.split(rows, [int(0.7 * len(rows))])
        return Draw(self.X.iloc[train], self.y[train], self.X.iloc[test], self.y[test])


HARD = {
    "noise that varies by row": Values(uneven_noise),
    "heavy tails": Values(heavy_tails),
    "skewed values": Values(skewed),
    "mostly zero": Values(mostly_zero),
    "counts": Values(counts),
    "counts of few kinds of row": Values(counts, coarse=True),
    "capped values": Values(capped),
    "limits that new values break": Values(nearly_counts, 39),
    "values of pure noise": Values(pure_noise),
    "copied values": copies,
    "nearly copied values": partial(copies, noise=1e-4),
    "values in groups": customers,
}


def quantity_controls() -> list[Case]:
    ignored = {"forest": RandomForest(16), "time": False}
    return [Quantity("groups of values ignored", customers, 30, "plain", ignored, fault="no groups")]


def quantities(folder: Path | None) -> Iterator[Case]:
    seen = Values(uneven_noise)(np.random.default_rng(0))
    rivals: list[tuple[str, dict[str, Any]]] = [("default", {"calibration": "split"})]
    rivals += [("plain", {"forest": RandomForest(16), "calibration": scheme}) for scheme in ("split", "cross", "oob")]
    rivals += [
        ("plain", {"forest": RandomForest(16), "measure": "proximity", "calibration": s}) for s in ("split", "cross")
    ]
    rivals += [
        ("ridge", {"forest": Ridge()}),
        ("frozen ridge", {"forest": FrozenEstimator(Ridge().fit(seen.X, seen.y))}),
    ]
    rivals += [("precomputed", {"forest": Precomputed({"lower": 0, "upper": 1})})]
    sources = {name: (draw, {}) for name, draw in HARD.items()} | {"values in segments": (regions, {"segments": 0})}
    for name, (draw, more) in sources.items():
        yield Quantity(name, draw, 200, settings=more)
        # Equal predictions are taken for ties, so copies cannot be found among precomputed ones.
        able = [rival for rival in rivals if not (rival[0] == "precomputed" and "copied" in name)]
        yield from (Quantity(name, draw, 100, forest, settings | more) for forest, settings in able)
    yield Quantity("many values", Values(uneven_noise, 6000, 2000), 40)
    yield Quantity("heavy tails", HARD["heavy tails"], 60, settings={"calibration": "cross"})
    others = {"forest": ExtraTreesRegressor(6), "measure": "proximity"}
    yield Quantity("noise that varies by row", Values(uneven_noise), 60, "scikit-learn", others)
    for scheme in ("auto", "split"):
        yield Quantity("values by a share of money", amounts, 100, settings={"weight": 0, "calibration": scheme})
        yield Quantity("values with sample weights", unevenly_weighted, 100, settings={"calibration": scheme})
    tables = {"diabetes": load_diabetes(return_X_y=True, as_frame=True)}
    for name, (X, y) in (tables | {name: load_table(name, folder) for name in (REAL_TABLES if folder else ())}).items():
        yield Quantity(name, RandomRows(X, np.asarray(y)), 60)
