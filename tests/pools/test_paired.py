from fractions import Fraction

import numpy as np
import pytest

from hedgerow import Probability, RandomForest, RfP
from hedgerow.core.rows import Rows, Sample
from hedgerow.forests.blended import BlendedSource
from hedgerow.pools import Scoring
from hedgerow.pools.paired import PairedPool
from tests.classifier.examples import blobs

SOURCES = {
    "one tree": RandomForest(1).source(),
    "eight trees": RandomForest(8).source(),
    "impure leaves": RandomForest(21, min_samples_leaf=4, balanced=True).source(),
    "default": BlendedSource(),
}


def sample_of(sizes, seed):
    X, y = blobs(sizes, seed)
    return Sample(Rows(X.round(), np.zeros(3, bool)), y, 3)


@pytest.mark.parametrize("marginal", [False, True])
@pytest.mark.parametrize("measure", [Probability(), RfP()], ids=repr)
@pytest.mark.parametrize("source", SOURCES)
def test_both_rows_are_scored_by_the_bags_that_left_the_calibration_row_out(source, measure, marginal):
    training, held_out, new = sample_of((20, 9, 1), 0), sample_of((6, 0, 2), 1), sample_of((3, 3, 2), 2)
    forest, left_out = SOURCES[source].grow_watching(training, np.arange(30), 0, 1)
    scoring = Scoring(measure, marginal, np.arange(3))
    ranks = PairedPool.build(forest, training, left_out, held_out, scoring, 1).rank(forest, new.rows, scoring)

    def score(sums, bags):
        return -Fraction(int(sums[bags].sum()), max(1, int(bags.sum())))

    expected, new_sums = np.zeros((3, len(new), 3), int), forest.bag_sums(new.rows, measure.hard)
    for sample, unseen in ((training, left_out), (held_out, np.ones((len(left_out), len(held_out)), bool))):
        sums = forest.bag_sums(sample.rows, measure.hard)
        for i, y in enumerate(sample.labels):
            for row, label in np.ndindex(len(new), 3):
                if marginal or y == label:
                    theirs, own = score(sums[:, i, y], unseen[:, i]), score(new_sums[:, row, label], unseen[:, i])
                    expected[:, row, label] += (theirs > own, theirs == own, 1)
    np.testing.assert_array_equal(ranks[:3], expected)
