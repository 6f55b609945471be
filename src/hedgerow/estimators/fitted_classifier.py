"""All that a fitted classifier knows, and what it answers for encoded rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from hedgerow.conformal.measures import resolve_measure
from hedgerow.conformal.pvalues import p_values
from hedgerow.core.errors import HedgerowError, collected_notes, require
from hedgerow.core.hashing import uniform_draws
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.settings import MAX_CLASSES
from hedgerow.core.types import Floats, Ints
from hedgerow.estimators.fitted import Fitted
from hedgerow.estimators.prediction import Prediction
from hedgerow.estimators.records import Policy
from hedgerow.estimators.samples import partial_codes, picking_shown
from hedgerow.models.precomputed import GivenScores

_RATHER_NOVEL = 0.05


@dataclass(frozen=True)
class FittedClassifier(Fitted):
    # Whether ties are broken by a row's values as float32, so that their type does not matter.
    rounds_draws: bool = False
    policy: Policy | None = None

    @cached_property
    def precomputed(self) -> GivenScores | None:
        return cast(GivenScores | None, super().precomputed)

    def outcomes(self, y: Any) -> tuple[Ints, None]:
        return partial_codes(self.classes, y), None

    def assess(self, rows: Rows, alphas: Floats, smoothing: bool, delta: float | None, threads: int) -> Prediction:
        classes = len(self.classes)
        p, scores = np.empty((2, len(rows), classes))
        plain_p = np.empty_like(p) if smoothing else p

        def fill(block: slice) -> None:
            part = rows.take(block)
            ranks = self.calibration.rank(part)
            plain_p[block], scores[block] = p_values(ranks, None, delta, part.amounts), ranks.score
            if smoothing:
                draws = np.where(
                    ranks.size > 0,
                    uniform_draws(_as_float32(part) if self.rounds_draws else part, classes, self.seed),
                    1,
                )
                p[block] = p_values(ranks, draws, None, part.amounts)

        self.segments.note_unknown(rows, "their sets hold every label")
        self.calibration.in_blocks(fill, len(rows), threads, "Scoring")
        segments = rows.segments if self.segments.features else None
        return Prediction(
            self.classes, p, scores, alphas, segments, rows.amounts, plain_p if smoothing else None, days=rows.days
        )

    def picking_shown(self, prediction: Prediction, labels: Ints) -> str | None:
        """A sentence, if labelled rows with this prediction were picked by their scores."""
        commonest = int(self.class_ratio.argmax())
        # Triage sends novel rows to review whatever their scores, and they must not pass for an audit sample.
        usual = (labels == commonest) & (prediction.novelty is None or prediction.novelty > _RATHER_NOVEL)
        pool = 0 if self.calibration.scoring.mixes_classes else self.calibration.class_sizes()[:, commonest].sum()
        return picking_shown(prediction.p[usual, commonest], max(1, pool), self.classes.tolist()[commonest])

    def _refuse_picked(self, sample: Sample, threads: int) -> None:
        if sample.label_weights is None and not self.calibration.keeps_rows:
            some = sample.take(slice(None, None, 1 + len(sample) // 2000))
            with collected_notes():
                found = self.assess(replace(some.rows, all_amounts=None), self.class_ratio, False, None, threads)
            if picking := self.picking_shown(replace(found, novelty=self.novelty_p(some.rows, threads)), some.labels):
                raise HedgerowError(picking)

    def answers(self, rows: Rows, wanted: Floats, threads: int) -> Floats:
        return np.asarray((self.calibration.shares(rows, threads, hard=False) * wanted).sum(axis=1))

    def _feed_answers(self, rows: Rows) -> Floats:
        return self.assess(rows, self.class_ratio, False, None, 1).p

    def check(self) -> None:
        classes = self.classes
        require(classes.ndim == 1 and 2 <= len(classes) <= MAX_CLASSES, "the number of classes is out of range")
        require(len(set(classes.tolist())) == len(set(map(str, classes))) == len(classes), "a class is repeated")
        super().check()
        if self.policy is not None:
            self.policy.check(len(classes))
        resolve_measure(self.calibration.scoring.measure)


def _as_float32(rows: Rows) -> Rows:
    with np.errstate(over="ignore"):
        return Rows(rows.values().astype(np.float32).astype(np.float64), rows.categorical)
