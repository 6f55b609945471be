"""All that a fitted model knows. The tools, Dask and the model file work through this."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hedgerow.conformal.measures import resolve_measure
from hedgerow.conformal.pvalues import p_values
from hedgerow.conformal.schemes import find_scheme
from hedgerow.conformal.schemes.base import Calibration
from hedgerow.conformal.schemes.stages import Staged
from hedgerow.core.errors import require
from hedgerow.core.hashing import uniform_draws
from hedgerow.core.parts import Layout, Part, expect
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.settings import MAX_CLASSES
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.encoding.containers import view
from hedgerow.encoding.schema import Schema
from hedgerow.estimators.base import require_same_length
from hedgerow.estimators.prediction import Prediction
from hedgerow.estimators.roles import Roles, Segments
from hedgerow.models.precomputed import GivenScores
from hedgerow.tables.labels import group_codes, label_codes


@dataclass(frozen=True)
class Fitted(Part):
    schema: Schema
    roles: Roles
    calibration: Calibration
    class_counts: Ints
    seed: int
    grouped: bool
    # The fitted steps of a user's pipeline, which a table passes through first.
    steps: Any = None

    @property
    def classes(self) -> Array:
        return self.calibration.scoring.classes

    @property
    def segments(self) -> Segments:
        return self.roles.segments

    @property
    def weight(self) -> str | None:
        """The name of the column of whose total alpha is a share."""
        return None if self.roles.weight is None else self.schema.feature_names[self.roles.weight]

    @cached_property
    def precomputed(self) -> GivenScores | None:
        """How the table's own scores are read, if the model has no forest."""
        predictor = self.calibration.stages[0].predictor if isinstance(self.calibration, Staged) else None
        return predictor if isinstance(predictor, GivenScores) else None

    def transformed(self, X: Any) -> Any:
        """A table as the schema expects it."""
        for step in self.steps or ():
            X = step.transform(X)
        return view(X, allow_one_column=self.schema.n_columns == 1) if self.precomputed else X

    def rows(self, X: Any) -> Rows:
        """A table as the calibration takes it."""
        return self.roles.assign(self.schema.rows(self.transformed(X)), self.schema)

    def sample(self, X: Any, y: Any, groups: Any = None) -> Sample:
        """The same with its labels, which must be among the model's classes."""
        rows, labels = self.rows(X), label_codes(self.classes, y)
        numbers = None if groups is None else group_codes(groups)
        require_same_length(len(rows), y=labels, groups=numbers)
        return Sample(rows, labels, len(self.classes), numbers)

    def calibrated_on(self, sample: Sample, afresh: bool, threads: int) -> Self:
        """This model with more calibration rows or, ``afresh``, with these alone."""
        grouped = sample.groups is not None
        require(grouped or not self.grouped, "this model was fitted with groups, so new rows need theirs")
        require(len(sample) or not afresh, "there are no rows to calibrate on")
        self.segments.note_unknown(sample.rows, "they calibrate nothing")
        if afresh:
            calibration = self.calibration.afresh(sample, self.seed, threads)
            return replace(self, calibration=calibration, class_counts=sample.class_sizes(), grouped=grouped)
        calibration = self.calibration.extend(sample, self.seed, threads)
        return replace(self, calibration=calibration, class_counts=self.class_counts + sample.class_sizes())

    def assess(self, rows: Rows, alphas: Floats, smoothing: bool, delta: float | None, threads: int) -> Prediction:
        classes = len(self.classes)
        p, scores = np.empty((2, len(rows), classes))
        plain_p = np.empty_like(p) if smoothing else p

        def fill(block: slice) -> None:
            part = rows.take(block)
            ranks = self.calibration.rank(part)
            plain_p[block], scores[block] = p_values(ranks, None, delta, part.amounts), ranks.score
            if smoothing:
                draws = np.where(ranks.size > 0, uniform_draws(part, classes, self.seed), 1)
                p[block] = p_values(ranks, draws, None, part.amounts)

        self.segments.note_unknown(rows, "their sets hold every label")
        self.calibration.in_blocks(fill, len(rows), threads, "Scoring")
        segments = rows.segments if self.segments.features else None
        return Prediction(self.classes, p, scores, alphas, segments, rows.amounts, plain_p if smoothing else None)

    def check(self) -> None:
        classes = self.classes
        self.schema.check()
        require(self.schema.strict, "the schema is for another library's model")
        require(classes.ndim == 1 and 2 <= len(classes) <= MAX_CLASSES, "the number of classes is out of range")
        require(len(set(classes.tolist())) == len(set(map(str, classes))) == len(classes), "a class is repeated")
        expect("class counts", self.class_counts, "int64", classes.shape, 2**50)
        require(0 <= self.seed < 2**31, "the seed is out of range")
        layout = Layout(len(classes), self.schema.categorical)
        self.roles.check(layout)
        require(self.steps is None, "a model file cannot hold a pipeline's steps")
        require(self.calibration.n_segments == len(self.segments), "the pools do not match the segments")
        self.calibration.check(layout)
        for name in self.calibration.schemes:
            find_scheme(name)
        resolve_measure(self.calibration.scoring.measure)
