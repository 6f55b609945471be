from fractions import Fraction

import numpy as np
import pytest

from hedgerow import Probability, RandomForest, RfP
from hedgerow.conformal.measures.votes import APS, RAPS, Margin
from hedgerow.conformal.pools.base import Scoring
from hedgerow.conformal.schemes.base import Plan
from hedgerow.conformal.schemes.oob import OutOfBag
from hedgerow.core.rows import Rows, Sample
from hedgerow.models.trees.learners import DefaultLearner
from tests.conformal.measures.twins import VOTE_TWINS
from tests.estimators.examples import blobs

LEARNERS = {
    "one tree": RandomForest(1).learner(),
    "eight trees": RandomForest(8).learner(),
    "impure leaves": RandomForest(21, min_samples_leaf=4, balanced=True).learner(),
    "default": DefaultLearner(),
}


def sample_of(sizes, seed, weighted):
    X, y = blobs(sizes, seed)
    amounts = np.random.default_rng(seed).integers(9, size=len(y)) / 4 if weighted else None
    return Sample(Rows(X.round(), np.zeros(3, bool), all_amounts=amounts), y, 3)


def twin_score(measure, sums, unit, label, draw):
    """A measure's score from one row's support in some bags, as an exact fraction where no draw enters."""
    shares = [Fraction(int(total), max(1, int(unit * len(sums)))) for total in sums.sum(axis=0)]
    if measure.name in ("probability", "rfP"):
        return -shares[label]
    return round(float(VOTE_TWINS[measure.name](shares, label, Fraction(draw))), 10)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("marginal", [False, True])
@pytest.mark.parametrize("measure", [Probability(), RfP(), Margin(), APS(), RAPS()], ids=repr)
@pytest.mark.parametrize("learner", LEARNERS)
def test_both_rows_are_scored_by_the_bags_that_left_the_calibration_row_out(learner, measure, marginal, weighted):
    training, held_out, new = (
        sample_of(sizes, seed, weighted) for seed, sizes in enumerate([(20, 9, 1), (6, 0, 2), (3, 3, 2)])
    )
    scoring = Scoring(measure, marginal, np.arange(3))
    plan = Plan(LEARNERS[learner], scoring, 1, 0.3, 5, False, 0, 1)
    calibration = OutOfBag().calibrate(plan, training).extend(held_out, 0, 1)
    forest, out_of_bag = LEARNERS[learner].grow_with_masks(training, np.arange(30), 0, 1)

    def scores(sample, row, bags):
        draws = scoring.draws(sample.rows)
        sums = forest.bag_sums(sample.rows, measure.hard)[bags, row]
        return [
            twin_score(measure, sums, forest.bag_unit(measure.hard), label, 0 if draws is None else draws[row, 0])
            for label in range(3)
        ]

    expected = np.zeros((3, len(new), 3))
    for sample, unseen in ((training, out_of_bag), (held_out, np.ones((len(out_of_bag), len(held_out)), bool))):
        for i, y in enumerate(sample.labels):
            theirs, weight = scores(sample, i, unseen[:, i])[y], sample.rows.amounts[i] if weighted else 1
            for row in range(len(new)):
                for label, own in enumerate(scores(new, row, unseen[:, i])):
                    if marginal or y == label:
                        expected[:, row, label] += np.multiply(weight, (theirs > own, theirs == own, 1))
    np.testing.assert_array_equal(calibration.rank(new.rows)[:3], expected)
