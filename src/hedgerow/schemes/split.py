import numpy as np

from hedgerow.core.rows import Sample
from hedgerow.schemes.base import Calibration, Plan, Scheme
from hedgerow.schemes.choosing import hold_out
from hedgerow.schemes.stages import Stage, Staged


class Split(Scheme):
    """Rank among rows held out from training; with a frozen forest, among all rows. The error is at most alpha."""

    name = "split"

    def fit(self, plan: Plan, sample: Sample) -> Calibration:
        held = np.ones(len(sample), bool)
        if not plan.source.frozen:
            held = hold_out(sample, plan.holdout, plan.scoring.marginal, plan.random)
        stage = Stage.build(plan, sample.take(np.flatnonzero(~held)), sample.take(np.flatnonzero(held)))
        return Staged(plan.scoring, plan.segments, (self.name,) * sample.n_classes, (stage,))
