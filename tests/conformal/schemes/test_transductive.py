import numpy as np
import pytest

from hedgerow import RandomForest
from tests.estimators.examples import claims, fitted

MEASURES = ["probability", "rfP", "kProx", "relProx", "numProx", "numProxShare", "outlier"]
pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.HedgerowWarning")


def rotated_ranks(X, y, **settings):
    """Each row's greater, equal and pool size for its own label, from a model fitted on all the other rows."""
    found = []
    for row in range(len(y)):
        model = fitted(X.drop(index=row), np.delete(y, row), calibration="transductive", **settings)
        ranks = model.calibration_.rank(model.fitted_.rows(X.iloc[[row]]))
        found.append([part[0, model.classes_.tolist().index(y[row])] for part in ranks[:3]])
    return np.array(found).T


def assert_one_ranking(greater, equal, size):
    """Ranks of one shared list of scores tile it exactly, which makes the smoothed p-value uniform."""
    assert (size == len(size) - 1).all()
    np.testing.assert_array_equal(greater, (greater[None] < greater[:, None]).sum(axis=1))
    np.testing.assert_array_equal(equal + 1, (greater[None] == greater[:, None]).sum(axis=1))


@pytest.mark.parametrize("conditional", ["class", "marginal"])
@pytest.mark.parametrize(("measure", "balanced"), [(m, i % 2 == 0) for i, m in enumerate(MEASURES)])
def test_ranks_are_the_same_whichever_row_is_the_new_one(measure, balanced, conditional):
    X, y = claims((13, 7, 4))
    X.loc[8, "city"], X.loc[[9, 10], "city"] = "Bern", "Riga"
    forest = RandomForest(15, balanced=balanced)
    ranks = rotated_ranks(X, y, forest=forest, measure=measure, conditional=conditional)
    for pool in [y == label for label in set(y)] if conditional == "class" else [slice(None)]:
        assert_one_ranking(*ranks[:, pool])
    assert len(set(ranks[0])) > 3


def test_ranks_rotate_within_segments():
    X, y = claims((16, 12))
    X, y = X[:22].assign(region=np.arange(22) % 2), y[:22]
    ranks = rotated_ranks(X, y, segments="region")
    for rows in X.groupby(["region", y]).indices.values():
        assert_one_ranking(*ranks[:, rows])


def test_the_order_of_training_rows_does_not_matter():
    (X, y), new = claims(), claims((6, 6), 1)[0]
    first, second = (fitted(X[::step], y[::step], calibration="transductive") for step in (1, -1))
    np.testing.assert_array_equal(first.predict_p(new), second.predict_p(new))


@pytest.mark.parametrize("measure", MEASURES)
def test_scores_are_out_of_bag_so_a_wrong_label_is_left_out(measure):
    y = np.arange(60) % 2
    X = np.random.default_rng(0).normal(8.0 * y[:, None], size=(60, 2))
    model = fitted(X, y, forest=RandomForest(40, min_samples_leaf=3), calibration="transductive", measure=measure)
    assert model.predict_set([[0, 0], [8, 8]]).tolist() == [[True, False], [False, True]]
