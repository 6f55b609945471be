from dataclasses import replace
from typing import cast

import numpy as np

from hedgerow.conformal.calibrator import Calibrator
from hedgerow.conformal.pools.base import Examples, Pool
from hedgerow.conformal.pools.paired import paired_kind
from hedgerow.conformal.pools.scores import ScorePool
from hedgerow.conformal.schemes.base import Calibration, Plan, Scheme, Unseen
from hedgerow.conformal.schemes.choosing import MOST_PAIRED, at_most, calibrating, choose_anchors, hold_out, pool_keys
from hedgerow.conformal.schemes.held_out import Split
from hedgerow.conformal.schemes.stages import Stage, Staged
from hedgerow.conformal.units.weights import weights_of
from hedgerow.core.rows import Sample, members
from hedgerow.core.types import Bools, Ints
from hedgerow.models.similar import SimilarRowsLearner
from hedgerow.models.trees.binning import MOST_SPARSE_COLUMNS
from hedgerow.models.trees.learners import BaggedLearner, DefaultLearner

# With fewer, the bins would be too coarse, so a small table goes without them and without the proof.
_FEWEST_ANCHORS = 30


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
        anchors = self.anchors(plan, sample, plentiful)
        usable = np.flatnonzero(held | ~(plentiful[sample.labels] if anchors is None else anchors))
        chosen = usable[calibrating(sample.take(usable), scoring, random)]
        paired, training = chosen[~held[chosen]], np.flatnonzero(~held)
        pools = pool_keys(sample.take(paired), scoring)
        paired = paired[at_most(pools, MOST_PAIRED, plan.n_segments * sample.n_classes, random)]
        growing, held_out = replace(sample, anchors=anchors).take(training), sample.take(chosen[held[chosen]])
        bagged, own = self.grow(plan, growing, training.searchsorted(paired))
        stage = Stage(bagged.predictor, Calibrator(scoring, own)).extend(held_out, plan.threads)
        plan.unseen.extend([bagged, Unseen(bagged.predictor, held_out)])
        schemes = tuple(Split.name if plenty else self.name for plenty in plentiful)
        return Staged(scoring, plan.n_segments, schemes, (stage,), anchored=anchors is not None)

    def anchors(self, plan: Plan, sample: Sample, plentiful: Bools) -> Bools | None:
        """The anchors that the proof needs, unless it would fail anyway or cost much."""
        if not isinstance(plan.learner, DefaultLearner) or sample.groups is not None or not provable(plan, sample):
            return None
        anchors = choose_anchors(sample, plentiful, plan.random)
        return anchors if anchors.sum() >= _FEWEST_ANCHORS else None

    def grow(self, plan: Plan, sample: Sample, paired: Ints) -> tuple[Unseen, tuple[Pool, ...]]:
        """The forest with the ``paired`` rows and their bags, and for each segment a pool of them."""
        forest, out_of_bag = cast(BaggedLearner, plan.learner).grow_with_masks(sample, paired, plan.seed, plan.threads)
        own, kind = sample.take(paired), paired_kind(plan.scoring)
        support, unit = kind.measured(forest, own, out_of_bag, plan.scoring, plan.threads)
        examples, nothing = Examples(support, own.labels, weights_of(own)), ScorePool.empty(sample.n_classes)
        segments = members(own.rows.segments, plan.n_segments)
        pools = tuple(kind.of(examples.take(rows), out_of_bag[:, rows], unit, nothing) for rows in segments)
        return Unseen(forest, own, out_of_bag), pools

    def bound(self, alpha: float, rows: int, folds: int) -> float:
        """Twice alpha, for a random number of bags that know no row outside them (Kim, Xu and Barber, 2020)."""
        return min(1.0, 2 * alpha)


def provable(plan: Plan, sample: Sample) -> bool:
    """Whether bags can treat all rows of a pool alike, and keep every column without a look at those rows."""
    weightless = sample.growing_weights is not None and not sample.growing_weights.all()
    too_wide = sample.rows.is_sparse and len(sample.rows.categorical) > MOST_SPARSE_COLUMNS
    return not (plan.scoring.marginal or weightless or too_wide)
