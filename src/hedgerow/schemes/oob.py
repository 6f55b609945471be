from typing import cast

import numpy as np

from hedgerow.core.rows import Sample
from hedgerow.core.types import Bools
from hedgerow.forests.growth import BaggedSource
from hedgerow.measures import VoteMeasure
from hedgerow.pools.paired import PairedPool
from hedgerow.schemes.base import Calibration, Plan, Scheme
from hedgerow.schemes.choosing import at_most, calibrating, hold_out
from hedgerow.schemes.split import Split
from hedgerow.schemes.stages import Stage, Staged

# A new row is compared with every paired row, so this keeps the cost of scoring from growing with the table.
MOST_PAIRED = 5_000


class OutOfBag(Scheme):
    """A calibration row and the new row are both scored by the bags that left the first out."""

    name = "oob"

    def refusal(self, plan: Plan, sample: Sample) -> str | None:
        measure = plan.scoring.measure
        if plan.needs_split():
            return plan.needs_split()
        if not isinstance(plan.source, BaggedSource):
            return "needs the default forest or a RandomForest, in which every choice is made within a bag"
        if not (isinstance(measure, VoteMeasure) and measure.pairs):
            return f"serves only the measures 'probability' and 'rfP', not {measure.title}"
        return None

    def fit(self, plan: Plan, sample: Sample) -> Calibration:
        return self.fit_holding_out(plan, sample, np.zeros(sample.n_classes, bool))

    def fit_holding_out(self, plan: Plan, sample: Sample, plentiful: Bools) -> Calibration:
        """Calibrate the ``plentiful`` classes on held-out rows, and the others out of bag."""
        scoring, random = plan.scoring, plan.random
        held = hold_out(sample, plan.holdout, False, random, plentiful)
        usable = np.flatnonzero(held | ~plentiful[sample.labels])
        paired, apart = [], []
        for inside in plan.segments.members(sample.rows.take(usable)):
            rows = usable[inside][calibrating(sample.take(usable[inside]), scoring, random)]
            trained = rows[~held[rows]]
            paired.append(
                trained[at_most(sample.labels[trained], MOST_PAIRED, sample.n_classes, scoring.marginal, random)]
            )
            apart.append(rows[held[rows]])
        training = np.flatnonzero(~held)
        watched = training.searchsorted(np.concatenate(paired))
        source = cast(BaggedSource, plan.source)
        forest, left_out = source.grow_watching(sample.take(training), watched, plan.seed, plan.threads)
        masks = np.split(left_out, np.cumsum([len(rows) for rows in paired])[:-1], axis=1)
        pools = tuple(
            PairedPool.build(forest, sample.take(trained), mask, sample.take(others), scoring, plan.threads)
            for trained, mask, others in zip(paired, masks, apart, strict=True)
        )
        schemes = tuple(Split.name if plenty else self.name for plenty in plentiful)
        return Staged(scoring, plan.segments, schemes, (Stage(forest, pools),))

    def bound(self, alpha: float, rows: int, folds: int) -> float:
        """Twice alpha, proven for a random number of bags (Kim, Xu and Barber, 2020)."""
        return min(1.0, 2 * alpha)
