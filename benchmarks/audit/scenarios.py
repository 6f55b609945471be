"""Sources of training and test rows: hard simulations, and random splits of real tables."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hedgerow import RandomForest
from hedgerow.models.trees.learners import BreimanLearner


class Draw(NamedTuple):
    """One trial's rows. ``priors`` is each class's chance in training, if labels there were drawn at random."""

    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    priors: np.ndarray | None = None
    groups: np.ndarray | None = None
    sample_weight: np.ndarray | None = None


@dataclass(frozen=True)
class Simulation:
    """``features(labels, random)`` gives rows for labels. With ``exact``, ``sizes`` are the classes' very sizes.

    Test rows come equally from each class unless ``test_sizes`` says otherwise, to measure the rare ones well.
    """

    features: Callable[[np.ndarray, np.random.Generator], Any]
    sizes: tuple[int, ...]
    test_sizes: tuple[int, ...] | int = 200
    exact: bool = False

    def __call__(self, random: np.random.Generator) -> Draw:
        classes, priors = np.arange(len(self.sizes)), np.array(self.sizes) / sum(self.sizes)
        y = random.permutation(
            classes.repeat(self.sizes if self.exact else random.multinomial(sum(self.sizes), priors))
        )
        y_test = classes.repeat(self.test_sizes)
        return Draw(self.features(y, random), y, self.features(y_test, random), y_test, None if self.exact else priors)


def overlap(labels, random):
    """Class 0 lies in four clumps around the others."""
    X = random.normal(size=(len(labels), 4))
    X[:, :2] += (labels == 0)[:, None] * random.choice([-1.5, 1.5], (len(labels), 2))
    X[:, 2] += 0.7 * labels
    return X


def noise(labels, random):
    return random.normal(size=(len(labels), 6))


def wide_noise(labels, random):
    return random.normal(size=(len(labels), 500))


def separated(labels, random):
    return noise(labels, random) + 12.0 * labels[:, None] * (np.arange(6) < 2)


def few_values(labels, random):
    """Only eight different rows."""
    return (random.random((len(labels), 3)) < 0.3 + 0.3 * labels[:, None]).astype(float)


def on_a_circle(labels, random):
    X = noise(labels, random)
    X[:, :2] += 3 * np.column_stack([np.cos(labels), np.sin(labels)])
    return X


def id_like(labels, random):
    """A unique id, and an account that gives the label away but has only a row or two in training."""
    accounts = random.integers(150, size=len(labels)) * 2 + (labels ^ (random.random(len(labels)) < 0.1))
    return {
        "id": [f"r{number:x}z" for number in random.integers(2**60, size=len(labels))],
        "account": [f"a{number}z" for number in accounts],
        "amount": random.normal(0.5 * labels),
    }


def regions(labels, random):
    """Column 0 is a region. The classes are far apart in the common one, and swap sides in the other."""
    region = random.random(len(labels)) < 0.25
    shift = np.where(region, -0.5, 2.5) * labels
    return np.column_stack([region, noise(labels, random)[:, :3] + shift[:, None]])


def channels(labels, random):
    """Column 0 is a region and column 1 a channel. The classes swap sides in one of their four combinations."""
    kinds = random.random((len(labels), 2)) < 0.4
    return np.column_stack(
        [kinds, noise(labels, random)[:, :3] + (np.where(kinds.all(axis=1), -0.5, 2) * labels)[:, None]]
    )


def amounts(labels, random):
    """Column 0 is a heavy-tailed amount. Large ones are usual in class 0 and seldom in class 1, which they disguise."""
    sizes = random.normal(1.5 * (labels == 0))
    return np.column_stack(
        [np.exp(1.2 * sizes), noise(labels, random)[:, :3] + (np.clip(1.5 - sizes, 0, 3) * labels)[:, None]]
    )


def vendor_score(labels, random):
    """One column that is no probability, with ties."""
    return (600 + 50 * random.normal(labels))[:, None].round(-1)


@dataclass(frozen=True)
class Copied:
    """A source whose training rows of each class occur up to ``most`` times, with some ``noise`` on every copy."""

    source: Callable[[np.random.Generator], Draw]
    most: tuple[int, ...]
    noise: float = 0

    def __call__(self, random: np.random.Generator) -> Draw:
        draw = self.source(random)
        rows = random.permutation(np.arange(len(draw.y)).repeat(1 + random.integers(np.array(self.most)[draw.y])))
        return draw._replace(X=draw.X[rows] + random.normal(0, self.noise, draw.X[rows].shape), y=draw.y[rows])


def unevenly_weighted(random: np.random.Generator) -> Draw:
    draw = SMALL(random)
    return draw._replace(sample_weight=np.exp(draw.X[:, 0]))


@dataclass(frozen=True)
class Customers:
    """Near-identical rows for each customer. One in five is risky: half their rows are rare, and all look it."""

    customers: int
    rows_each: int = 5
    test_customers: int = 500

    def __call__(self, random: np.random.Generator) -> Draw:
        X, y, groups = self._rows(self.customers, random)
        X_test, y_test, test_groups = self._rows(self.test_customers, random)
        # The promise is about one row of each class from each new customer.
        firsts = np.unique(2 * test_groups + y_test, return_index=True)[1]
        return Draw(X, y, X_test[firsts], y_test[firsts], groups=groups)

    def _rows(self, customers, random):
        risky, groups = random.random(customers) < 0.2, np.arange(customers).repeat(self.rows_each)
        habits = random.normal(size=(customers, 4)) + risky[:, None]
        y = risky[groups] & (random.random(len(groups)) < 0.5)
        return habits[groups] + random.normal(0, 0.05, (len(groups), 4)), y.astype(int), groups


@dataclass(frozen=True)
class RandomSplit:
    """70:30 splits of each class of a table, of at most ``most`` random rows from each."""

    X: Any
    y: np.ndarray
    most: int | None = None

    def __call__(self, random: np.random.Generator) -> Draw:
        train, test = [], []
        for label in np.unique(self.y):
            rows = random.permutation(np.flatnonzero(self.y == label))[: self.most]
            cut = max(1, int(0.7 * len(rows)))
            train.append(rows[:cut])
            test.append(rows[cut:])
        train, test = np.concatenate(train), np.concatenate(test)
        return Draw(self.X.iloc[train], self.y[train], self.X.iloc[test], self.y[test])


OVERLAP = Simulation(overlap, (1000, 400), 500)
SMALL = Simulation(overlap, (240, 80))
SMALL_OVERLAP = Simulation(overlap, (50, 25), 5)
ONE_TO_TEN = Simulation(overlap, (300, 30), 10, exact=True)
REGIONS = Simulation(regions, (400, 200), 400)
HARD = {
    "pure noise": Simulation(noise, (240, 80)),
    "perfect separation": Simulation(separated, (240, 80)),
    "10 rare rows": Simulation(overlap, (300, 10), exact=True),
    "20 rare rows": Simulation(overlap, (300, 20), exact=True),
    "30 rare rows": Simulation(overlap, (300, 30), exact=True),
    "heavy ties": Simulation(few_values, (240, 80)),
    "long tail of classes": Simulation(on_a_circle, (160, 80, 40, 20, 10, 5, 3, 2), 60, exact=True),
    "id-like categories": Simulation(id_like, (240, 120)),
    "class ratio reversed": Simulation(overlap, (380, 40), (40, 380), exact=True),
    "copies": Copied(SMALL, (3, 3)),
    "oversampled": Copied(SMALL, (1, 8)),
    "near copies": Copied(SMALL, (3, 3), 1e-4),
}


def messages(random: np.random.Generator) -> Draw:
    """Sentences of mostly rare words, which a model can remember, and a few that lean toward the rare class."""
    y = np.repeat([0, 1, 0, 1], [240, 60, 200, 200])
    numbers = random.integers(1500, size=(len(y), 8)) // np.where(random.random((len(y), 8)) < 0.15 * y[:, None], 50, 1)
    X = np.array([[" ".join("".join(chr(97 + int(d)) for d in f"{n:04}") for n in row)] for row in numbers], object)
    return Draw(X[:300], y[:300], X[300:], y[300:])


class _ChaoticLearner(BreimanLearner):
    def grow_with_masks(self, sample, masked, seed, threads):
        forest, masks = super().grow_with_masks(sample, masked, seed, threads)
        random, sizes = np.random.default_rng(seed), np.diff(forest.roots)
        powers = np.exp(2 * random.normal(size=(len(sizes), sample.n_classes))).repeat(sizes, axis=0)
        values = (forest.share_unit * random.random(powers.shape) ** powers).astype(np.int16)
        return replace(forest, values=values, leaf_rows=np.arange(len(values), dtype=np.uint32)), masks


class ChaoticForest(RandomForest):
    """As unstable as a forest can be: every leaf holds noise, on a scale that differs wildly from tree to tree."""

    def learner(self):
        return _ChaoticLearner(**vars(super().learner()))
