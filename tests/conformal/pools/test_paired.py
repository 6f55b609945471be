from fractions import Fraction

import numpy as np
import pytest

from hedgerow import Probability, RandomForest, RfP
from hedgerow.conformal.calibrator import Calibrator
from hedgerow.conformal.pools.base import Examples, Scoring
from hedgerow.conformal.pools.paired import PairedPool
from hedgerow.conformal.schemes.stages import Stage
from hedgerow.core.rows import Rows, Sample
from hedgerow.models.trees.learners import DefaultLearner
from tests.estimators.examples import blobs

LEARNERS = {
    "one tree": RandomForest(1).learner(),
    "eight trees": RandomForest(8).learner(),
    "impure leaves": RandomForest(21, min_samples_leaf=4, balanced=True).learner(),
    "default": DefaultLearner(),
}


def sample_of(sizes, seed):
    X, y = blobs(sizes, seed)
    return Sample(Rows(X.round(), np.zeros(3, bool)), y, 3)


@pytest.mark.parametrize("marginal", [False, True])
@pytest.mark.parametrize("measure", [Probability(), RfP()], ids=repr)
@pytest.mark.parametrize("learner", LEARNERS)
def test_both_rows_are_scored_by_the_bags_that_left_the_calibration_row_out(learner, measure, marginal):
    training, held_out, new = sample_of((20, 9, 1), 0), sample_of((6, 0, 2), 1), sample_of((3, 3, 2), 2)
    forest, out_of_bag = LEARNERS[learner].grow_with_masks(training, np.arange(30), 0, 1)
    scoring = Scoring(measure, marginal, np.arange(3))
    (apart,) = Stage(forest, Calibrator.empty(scoring)).extend(held_out, 1).calibrator.pools
    examples = Examples(forest.masked_sums(training.rows, out_of_bag, measure.hard, 1), training.labels)
    pool = PairedPool.of(examples, out_of_bag, forest.bag_unit(measure.hard), apart)
    ranks = Stage(forest, Calibrator(scoring, (pool,))).rank(new.rows)

    def score(sums, bags):
        return -Fraction(int(sums[bags].sum()), max(1, int(bags.sum())))

    expected, new_sums = np.zeros((3, len(new), 3), int), forest.bag_sums(new.rows, measure.hard)
    for sample, unseen in ((training, out_of_bag), (held_out, np.ones((len(out_of_bag), len(held_out)), bool))):
        sums = forest.bag_sums(sample.rows, measure.hard)
        for i, y in enumerate(sample.labels):
            for row, label in np.ndindex(len(new), 3):
                if marginal or y == label:
                    theirs, own = score(sums[:, i, y], unseen[:, i]), score(new_sums[:, row, label], unseen[:, i])
                    expected[:, row, label] += (theirs > own, theirs == own, 1)
    np.testing.assert_array_equal(ranks[:3], expected)
