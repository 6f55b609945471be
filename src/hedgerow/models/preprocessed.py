"""Preprocessing that is fitted along with each model, and so never sees the rows that calibrate it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from hedgerow.core.errors import collected_notes, require
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.types import Array, Floats
from hedgerow.encoding.schema import Schema
from hedgerow.models.base import Learner, Predictor
from hedgerow.models.external import own_table, seeded


@dataclass(frozen=True)
class Preprocessed(Predictor):
    """Fitted ``steps``, the ``schema`` of what they give, and the model that reads that."""

    steps: tuple[Any, ...]
    schema: Schema
    inner: Predictor

    brings_threads = True

    def shares(self, rows: Rows, hard: bool) -> Floats:
        return self.inner.shares(self._transformed(rows), hard)

    def estimates(self, rows: Rows) -> Floats:
        return self.inner.estimates(self._transformed(rows))

    def leaves(self, rows: Rows) -> Array:
        return self.inner.leaves(self._transformed(rows))

    def _transformed(self, rows: Rows) -> Rows:
        table = own_table(rows)
        for step in self.steps:
            table = step.transform(table)
        with collected_notes():
            return self.schema.rows(table)


@dataclass(frozen=True)
class PreprocessedLearner(Learner):
    """Fits copies of some transformers and resamplers, and then ``inner``, which reads a ``strict`` schema or not."""

    steps: tuple[Any, ...]
    inner: Learner
    strict: bool

    def grow(self, sample: Sample, seed: int, threads: int) -> Predictor:
        table, fitted = own_table(sample.rows), []
        for step in (seeded(clone(each), seed) for each in self.steps):
            if hasattr(step, "fit_resample"):
                require(sample.growing_weights is None, f"{type(step).__name__} cannot be combined with sample_weight")
                require(sample.targets is None, f"{type(step).__name__} resamples classes, and a quantity has none")
                table, labels = step.fit_resample(table, sample.labels)
                sample = Sample(sample.rows, np.asarray(labels), sample.n_classes)
            else:
                table = step.fit_transform(table, sample.outcomes)
                fitted.append(step)
        with collected_notes():
            schema = Schema.learn(table, strict=self.strict)
        return Preprocessed(
            tuple(fitted), schema, self.inner.grow(replace(sample, rows=schema.rows(table)), seed, threads)
        )

    def one_of(self, folds: int) -> Self:
        return replace(self, inner=self.inner.one_of(folds))


def preprocessing_steps(preprocess: Any) -> tuple[Any, ...]:
    """The steps of a transformer, a resampler, or a pipeline or list of them."""
    if isinstance(preprocess, Pipeline | list | tuple):
        listed = [step for _, step in preprocess.steps] if isinstance(preprocess, Pipeline) else preprocess
        return tuple(step for each in listed if each not in (None, "passthrough") for step in preprocessing_steps(each))
    works = not isinstance(preprocess, type) and (
        hasattr(preprocess, "fit_transform") or hasattr(preprocess, "fit_resample")
    )
    require(works, f"preprocess={preprocess!r} is not allowed: give a scikit-learn transformer, or a pipeline of them")
    return (preprocess,)
