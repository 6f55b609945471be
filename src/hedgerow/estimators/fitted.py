"""All that a fitted model knows. The tools, Dask and the model file work through this."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hedgerow.conformal.measures import resolve_measure
from hedgerow.conformal.pvalues import p_values
from hedgerow.conformal.schemes import find_scheme
from hedgerow.conformal.schemes.base import Calibration
from hedgerow.core.errors import require
from hedgerow.core.hashing import uniform_draws
from hedgerow.core.parts import Layout, Part, expect
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.settings import MAX_CLASSES
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.encoding.schema import Schema
from hedgerow.estimators.base import require_same_length
from hedgerow.estimators.segments import Segments
from hedgerow.tables.labels import group_codes, label_codes


@dataclass(frozen=True)
class Fitted(Part):
    schema: Schema
    segments: Segments
    calibration: Calibration
    class_counts: Ints
    seed: int
    grouped: bool

    @property
    def classes(self) -> Array:
        return self.calibration.scoring.classes

    def rows(self, X: Any) -> Rows:
        """A table as the calibration takes it."""
        return self.segments.assign(self.schema.rows(X))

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

    def p_and_scores(self, rows: Rows, smoothing: bool, delta: float | None, threads: int) -> tuple[Floats, Floats]:
        """The p-value and the score of each row under each label."""
        classes = len(self.classes)
        p, scores = np.empty((2, len(rows), classes))

        def fill(block: slice) -> None:
            part = rows.take(block)
            ranks = self.calibration.rank(part)
            draws = np.where(ranks.size > 0, uniform_draws(part, classes, self.seed), 1) if smoothing else None
            p[block], scores[block] = p_values(ranks, draws, delta), ranks.score

        self.segments.note_unknown(rows, "their sets hold every label")
        self.calibration.in_blocks(fill, len(rows), threads, "Scoring")
        return p, scores

    def check(self) -> None:
        classes = self.classes
        self.schema.check()
        require(self.schema.strict, "the schema is for another library's model")
        require(classes.ndim == 1 and 2 <= len(classes) <= MAX_CLASSES, "the number of classes is out of range")
        require(len(set(classes.tolist())) == len(set(map(str, classes))) == len(classes), "a class is repeated")
        expect("class counts", self.class_counts, "int64", classes.shape, 2**50)
        require(0 <= self.seed < 2**31, "the seed is out of range")
        layout = Layout(len(classes), self.schema.categorical)
        self.segments.check(layout)
        require(self.calibration.n_segments == len(self.segments), "the pools do not match the segments")
        self.calibration.check(layout)
        for name in self.calibration.schemes:
            find_scheme(name)
        resolve_measure(self.calibration.scoring.measure)
