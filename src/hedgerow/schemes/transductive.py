from typing import cast

from hedgerow.core.rows import Sample
from hedgerow.forests.breiman import BreimanSource
from hedgerow.schemes.base import Calibration, Plan, Scheme
from hedgerow.schemes.regrowing import Regrowing, regrowing_refusal


class Transductive(Scheme):
    """Full conformal prediction: regrow on all rows plus the new one. The error is at most alpha."""

    name = "transductive"
    regrows = True

    def refusal(self, plan: Plan, sample: Sample) -> str | None:
        ours = isinstance(plan.source, BreimanSource)
        return regrowing_refusal(plan, sample) or (None if ours else "needs forest=None or a RandomForest")

    def fit(self, plan: Plan, sample: Sample) -> Calibration:
        schemes, source = (self.name,) * sample.n_classes, cast(BreimanSource, plan.source)
        return Regrowing(
            plan.scoring, plan.segments, schemes, source, sample.rows.values().copy(), sample.labels, plan.seed
        )
