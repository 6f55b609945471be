import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from hedgerow import ConformalForestClassifier, HedgerowError
from hedgerow.analysis.explain import explain
from hedgerow.analysis.proximity import proximity_map
from tests.analysis.worlds import draw, fitted

RARE_ROW = np.array([[4.0, 1.5, 0.3, -0.3]])


def test_the_words_follow_the_p_values():
    result = explain(fitted(), RARE_ROW, *draw(0, 300))
    assert result.prediction == 1 and result.p == dict(enumerate(fitted().predict_p(RARE_ROW)[0]))
    assert "every other class is ruled out" in result.sentences[0]
    assert result.sentences[1].startswith("1 stays in the set") and result.sentences[2].startswith("0 is ruled out")


@pytest.mark.parametrize("container", [np.asarray, csr_array, lambda X: pd.DataFrame(X, [7] * len(X), list("abcd"))])
@pytest.mark.parametrize("frozen", [False, True])
def test_the_deciding_column_comes_first(container, frozen):
    X, y = draw(0, 600)
    forest = FrozenEstimator(RandomForestClassifier(10, random_state=0).fit(container(X), y)) if frozen else None
    X, y = draw(1, 600)
    model = ConformalForestClassifier(forest, random_state=0).fit(container(X), y)
    first, *rest = explain(model, container(RARE_ROW), container(X), y).influences
    assert first.column in ("x0", "a") and float(first.value) == 4 and first.effect > 0.3
    assert all(abs(each.effect) < 0.2 for each in rest if each.column in ("x2", "x3", "c", "d"))


def test_neighbours_and_map_match_the_forests_own_leaves():
    X, y = draw(0, 400)
    forest = RandomForestClassifier(25, random_state=0).fit(*draw(1, 400))
    model, leaves = ConformalForestClassifier(FrozenEstimator(forest)).fit(X, y), forest.apply(X)
    near = (leaves[:, None] == leaves).mean(axis=2)
    neighbours = explain(model, X[:1], X, y, neighbours=4).neighbours
    assert all(each.label == y[each.position] and each.proximity == near[0, each.position] for each in neighbours)
    for label in (0, 1):
        expected = np.sort(near[0, y == label])[::-1][:4]
        assert [each.proximity for each in neighbours if each.label == label] == expected[expected > 0].tolist()
    # Three points fit a plane exactly.
    layout = proximity_map(model, X[:3], y[:3])
    assert np.allclose(pdist(layout.points) ** 2, 1 - near[[0, 0, 1], [1, 2, 2]]) and layout.shown == pytest.approx(1)


def test_the_map_samples_classes_evenly_and_puts_a_row_among_its_like():
    X, y = draw(0, 3000)
    layout = proximity_map(fitted(), X, y, RARE_ROW, most_rows=200)
    assert np.bincount(layout.labels).tolist() == [100, 100] and np.array_equal(y[layout.positions], layout.labels)
    assert layout.labels[np.argsort(np.square(layout.points - layout.marked).sum(axis=1))[:10]].mean() > 0.8


def test_refusals_name_their_cause():
    X, y = draw(0, 300)
    with pytest.raises(HedgerowError, match="no leaves"):
        explain(ConformalForestClassifier(LogisticRegression(), random_state=0).fit(X, y), X[:1], X, y)
    with pytest.raises(HedgerowError, match="keeps no forest"):
        explain(fitted((40, 20), calibration="transductive"), X[:1], X, y)
    with pytest.raises(HedgerowError, match="one row at a time"):
        explain(fitted(), X[:2], X, y)
    with pytest.raises(HedgerowError, match="inconsistent numbers"):
        proximity_map(fitted(), X, y[:10])
