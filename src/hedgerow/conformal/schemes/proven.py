from typing import cast

import numpy as np

from hedgerow.conformal.pools.base import Examples, Pool
from hedgerow.conformal.pools.paired import PairedPool, paired_kind
from hedgerow.conformal.pools.scores import ScorePool
from hedgerow.conformal.pools.summed import SummedPool, Voting
from hedgerow.conformal.schemes.base import Calibration, Plan, Unseen
from hedgerow.conformal.schemes.choosing import choose_anchors, plentiful_classes, unit_counts
from hedgerow.conformal.schemes.held_out import Split
from hedgerow.conformal.schemes.oob import OutOfBag, provable
from hedgerow.conformal.units.weights import weights_of
from hedgerow.core.rows import Sample, members
from hedgerow.core.threads import cut_evenly, run_each
from hedgerow.core.types import Bools, Floats, Ints
from hedgerow.models.trees.learners import BaggedLearner

# If even the rarest class has this many rows, holding some out costs less than the votes that totals lack.
_ENOUGH_TO_HOLD_OUT = 200
_MOST_REFERENCES = 1_000


class Proven(OutOfBag):
    """The error is at most alpha itself, while every row of a scarce class both trains and calibrates.

    Classes with many rows, and whatever our own bags cannot serve, are calibrated on held-out rows, which prove the
    same bound.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, Proven, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> promise = ConformalForestClassifier(calibration=Proven()).fit(X, y).guarantees_[0]
    >>> promise.bound, promise.proven
    (0.05, True)
    """

    name = "proven"

    def refusal(self, plan: Plan, sample: Sample) -> None:
        return None

    def calibrate(self, plan: Plan, sample: Sample) -> Calibration:
        sizes = unit_counts(sample)
        served = not OutOfBag().refusal(plan, sample) and paired_kind(plan.scoring) is PairedPool
        if not served or not provable(plan, sample) or sizes.min() >= _ENOUGH_TO_HOLD_OUT or sizes.sum() < 2:
            return Split().calibrate(plan, sample)
        # Groups with a scarce row all train, so held-out groups would not be a fair sample of the other classes.
        return self.fit_holding_out(plan, sample, plentiful_classes(sizes) & (sample.groups is None))

    def anchors(self, plan: Plan, sample: Sample, plentiful: Bools) -> Bools:
        return choose_anchors(sample, plentiful, plan.random)

    def grow(self, plan: Plan, sample: Sample, paired: Ints) -> tuple[Unseen, tuple[Pool, ...]]:
        hard, classes, anchors = plan.scoring.hard, sample.n_classes, cast(Bools, sample.anchors)
        # A bag's scale for a class may come from any row that does not calibrate that class, nor belong with one.
        references = plan.random.permutation(np.flatnonzero(anchors | (sample.groups is None)))[:_MOST_REFERENCES]
        references = references[: max(100, _MOST_REFERENCES * 20 // classes)]
        allowed = anchors[references, None] | (sample.labels[references, None] != np.arange(classes))
        learner = cast(BaggedLearner, plan.learner).for_sums()
        forest, masks = learner.grow_with_masks(sample, np.append(paired, references), plan.seed, plan.threads)
        out_of_bag, unit, own = masks[:, : len(paired)], forest.bag_unit(hard), sample.take(paired)
        voting = Voting.learn(
            forest.bag_sums(sample.rows.take(references), hard), masks[:, len(paired) :, None] & allowed, unit
        )

        def measure(block: slice) -> Floats:
            labels, counted = own.labels[block], out_of_bag[:, block]
            sums = forest.bag_sums(own.rows.take(block), hard)[:, np.arange(len(labels)), labels]
            shares = (sums * counted).sum(axis=0) / (unit * np.maximum(counted.sum(axis=0), 1))
            return np.array([-voting.totals(sums, labels, counted), 1 - shares])

        found = np.hstack(run_each(measure, cut_evenly(len(own), forest.bag_block, plan.threads, 64), plan.threads))
        examples = [Examples(scores, own.labels, weights_of(own)) for scores in found]

        def pool(rows: Ints) -> Pool:
            totals, usual = (ScorePool.of(each.take(rows), classes) for each in examples)
            return SummedPool(voting, totals, usual, ScorePool.empty(classes))

        return Unseen(forest, own, out_of_bag), tuple(map(pool, members(own.rows.segments, plan.n_segments)))

    def bound(self, alpha: float, rows: int, folds: int) -> float:
        return alpha
