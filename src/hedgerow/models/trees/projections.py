"""Each bag's oblique columns and linear model, learnt from the bag alone."""

from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Self

import numpy as np
import scipy

from hedgerow.core.errors import require
from hedgerow.core.parts import expect
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.kernels.projecting import BINS_PER_DEVIATION, SCORE_UNIT, TERMS, moments, normal_scores, project
from hedgerow.kernels.types import LINEAR_UNIT, LOG_ODDS
from hedgerow.kernels.vectors import LANES

MOST_INPUTS = 96
MOST_OBLIQUES = 64
_MOST_ROWS = 4096
_FIXED_POINT = 256


@dataclass(frozen=True)
class Projections:
    """For each bag: the columns that it reads (``inputs``), the ``scores`` of their bins, and two uses of those.

    An oblique column is the sum of three ``terms`` times their ``slopes``. ``linear`` holds each class's log-odds, or a
    regression's transformed target.
    """

    inputs: Array
    scores: Array
    terms: Array
    slopes: Array
    linear: Array

    @classmethod
    def learn(
        cls,
        bins: Array,
        inputs: Ints,
        obliques: int,
        labels: Array,
        weights: Array,
        n_classes: int,
        trust: float,
        seed: int,
        targets: Floats | None = None,
    ) -> Self:
        """One bag's projections. Its linear model is scaled down by ``trust``.

        A regression gives ``targets``, of about mean 0 and deviation 1.
        """
        size, width = len(bins), len(inputs)
        priors = np.bincount(labels, weights, n_classes) / max(1, weights.sum())
        inputs, scores = inputs.astype(np.uint32), np.empty((width, 256), np.int8)
        normal_scores(bins, inputs, weights, _quantiles(), np.zeros((width, 256), np.int64), np.empty(256), scores)
        # Every few rows are enough for the moments, but a small class keeps all of its own.
        every = -(-size // _MOST_ROWS)
        counts = np.bincount(labels, minlength=n_classes)
        kept = np.flatnonzero((np.arange(size) % every == 0) | (counts[labels] * n_classes < _MOST_ROWS))
        kept_weights = (priors / np.maximum(1, np.bincount(labels[kept], minlength=n_classes)))[labels[kept]]
        held, gram = np.split(np.zeros((32 + width, -(-width // LANES) * LANES), np.float32), [32])
        sums = np.zeros((n_classes, width))
        moments(
            bins,
            kept,
            inputs,
            scores,
            labels[kept],
            np.ones(len(kept), np.float32) if targets is None else targets[kept].astype(np.float32),
            kept_weights.astype(np.float32),
            held,
            gram,
            sums,
        )
        total = gram[:, :width].astype(np.float64) / SCORE_UNIT**2
        sums, ridge = sums.T.copy() / SCORE_UNIT, np.eye(width) * (width / max(1, size) + 1e-3)
        if targets is None:
            linear = _discriminant(total, sums, priors, ridge, trust)
        else:
            fitted = np.linalg.solve(total + ridge, sums[:, 0]) * (trust * _FIXED_POINT / SCORE_UNIT)
            linear = np.append(fitted, (weights * targets).sum() / max(1, weights.sum()))[None] * LINEAR_UNIT

        random = np.random.default_rng(seed)
        terms = random.random((obliques, width)).argsort(axis=1)[:, np.arange(TERMS) % width]
        signs = random.choice([-1.0, 1.0], terms.shape)
        signs[:, 2:] *= targets is None  # Pairs serve a regression better.
        variances = np.einsum("oi,oij,oj->o", signs, total[terms[:, :, None], terms[:, None, :]], signs)
        slopes = (
            signs * (BINS_PER_DEVIATION * _FIXED_POINT / SCORE_UNIT) / np.sqrt(np.maximum(variances, 1e-2))[:, None]
        )
        whole = [np.rint(array).clip(-(2**30), 2**30).astype(np.int32, order="C")[None] for array in (slopes, linear)]
        return cls(inputs[None], scores[None], terms.astype(np.uint8, order="C")[None], *whole)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def renumbered(self, columns: Ints) -> Self:
        return replace(self, inputs=columns[self.inputs].astype(np.uint32))

    @property
    def width(self) -> int:
        """The oblique columns of all bags."""
        return int(self.terms.shape[0] * self.terms.shape[1])

    def apply(self, bins: Array, margins: Array) -> None:
        """Fill the last columns of ``bins``, in one piece by rows or by columns, and ``margins[bag, row, class]``."""
        shape, first = (MOST_INPUTS, LANES), bins.shape[1] - self.width
        work = np.zeros(shape, np.uint8), np.empty(shape, np.int32), np.empty(LANES)
        parts = self.inputs, self.scores, self.terms, self.slopes, self.linear
        project(bins.ravel("K"), bins.strides[0], bins.strides[1], *parts, first, *work, margins)

    def check(self, bags: int, columns: int, models: int) -> None:
        expect("projection inputs", self.inputs, np.uint32, (bags, None), columns)
        width = self.inputs.shape[1]
        require(0 < width <= MOST_INPUTS, "a projection has too many inputs")
        expect("projection scores", self.scores, np.int8, (bags, width, 256))
        expect("projection terms", self.terms, np.uint8, (bags, None, TERMS), width)
        require(0 < self.terms.shape[1] <= MOST_OBLIQUES, "a projection has no oblique columns, or too many")
        expect("projection slopes", self.slopes, np.int32, self.terms.shape)
        expect("linear models", self.linear, np.int32, (bags, models, width + 1))


@cache
def _quantiles() -> Floats:
    return np.asarray(scipy.special.ndtri((np.arange(1024) + 0.5) / 1024))


def _discriminant(total: Floats, sums: Floats, priors: Floats, ridge: Floats, trust: float) -> Floats:
    """Each class's slopes and intercept by shrunken linear discriminant analysis, in the kernel's units."""
    means = sums / np.maximum(priors, 1e-12)
    # A fifth of the spread between classes stays in, which bounds the log-odds when they are far apart.
    within = total - 0.8 * np.einsum("ik,jk->ij", means, sums) + ridge
    directions = np.linalg.solve(within, means)
    intercepts = np.log(np.maximum(priors, 1e-6)) - trust * (directions * means).sum(axis=0) / 2
    return np.column_stack([directions.T * (trust * _FIXED_POINT / SCORE_UNIT), intercepts]) * LOG_ODDS
