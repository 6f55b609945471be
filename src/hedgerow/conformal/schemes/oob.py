from typing import cast

import numpy as np

from hedgerow.conformal.calibrator import Calibrator
from hedgerow.conformal.pools.base import Examples
from hedgerow.conformal.pools.paired import paired_kind
from hedgerow.conformal.pools.scores import ScorePool
from hedgerow.conformal.schemes.base import Calibration, Plan, Scheme
from hedgerow.conformal.schemes.choosing import at_most, calibrating, hold_out, pool_keys
from hedgerow.conformal.schemes.held_out import Split
from hedgerow.conformal.schemes.stages import Stage, Staged
from hedgerow.conformal.units.weights import weights_of
from hedgerow.core.rows import Sample, members
from hedgerow.core.types import Bools
from hedgerow.models.similar import SimilarRowsLearner
from hedgerow.models.trees.learners import BaggedLearner

# A new row is compared with every paired row, so this keeps the cost of scoring from growing with the table.
MOST_PAIRED = 5_000


class OutOfBag(Scheme):
    """A calibration row and the new row are both scored by the bags that left the first out.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, OutOfBag, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> ConformalForestClassifier(calibration=OutOfBag()).fit(X, y).guarantees_[0].bound
    0.1
    """

    name = "oob"

    def refusal(self, plan: Plan, sample: Sample) -> str | None:
        measure = plan.scoring.measure
        if plan.needs_split():
            return plan.needs_split()
        if isinstance(plan.learner, SimilarRowsLearner):
            return "cannot serve measure='proximity', since a row would be among its own neighbours"
        if not isinstance(plan.learner, BaggedLearner):
            return "needs the default forest or a RandomForest, in which every choice is made within a bag"
        if plan.scoring.by_leaves:
            return f"serves only measures that score a row alone, not {measure.title}"
        return None

    def calibrate(self, plan: Plan, sample: Sample) -> Calibration:
        return self.fit_holding_out(plan, sample, np.zeros(sample.n_classes, bool))

    def fit_holding_out(self, plan: Plan, sample: Sample, plentiful: Bools) -> Calibration:
        """Calibrate the ``plentiful`` classes on held-out rows, and the others out of bag."""
        scoring, random = plan.scoring, plan.random
        held = hold_out(sample, plan.holdout, False, random, plentiful)
        usable = np.flatnonzero(held | ~plentiful[sample.labels])
        chosen = usable[calibrating(sample.take(usable), scoring, random)]
        paired, training = chosen[~held[chosen]], np.flatnonzero(~held)
        pools = pool_keys(sample.take(paired), scoring)
        paired = paired[at_most(pools, MOST_PAIRED, plan.n_segments * sample.n_classes, random)]
        forest, out_of_bag = cast(BaggedLearner, plan.learner).grow_with_masks(
            sample.take(training), training.searchsorted(paired), plan.seed, plan.threads
        )
        stage = Stage(forest, Calibrator.empty(scoring, plan.n_segments))
        apart = stage.extend(sample.take(chosen[held[chosen]]), plan.threads).calibrator.pools
        own, kind = sample.take(paired), paired_kind(scoring)
        support, unit = kind.measured(forest, own, out_of_bag, scoring, plan.threads)
        examples = Examples(support, own.labels, weights_of(own))
        joined = tuple(
            kind.of(examples.take(rows), out_of_bag[:, rows], unit, cast(ScorePool, pool))
            for rows, pool in zip(members(own.rows.segments, plan.n_segments), apart, strict=True)
        )
        schemes = tuple(Split.name if plenty else self.name for plenty in plentiful)
        return Staged(scoring, plan.n_segments, schemes, (Stage(forest, Calibrator(scoring, joined)),))

    def bound(self, alpha: float, rows: int, folds: int) -> float:
        """Twice alpha, proven for a random number of bags (Kim, Xu and Barber, 2020)."""
        return min(1.0, 2 * alpha)
