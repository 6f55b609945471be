import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator

from hedgerow import HedgerowError, HedgerowWarning, RandomForest
from hedgerow.conformal.schemes.held_out import Split
from hedgerow.metrics.evaluation import evaluate
from hedgerow.modelfile import load
from hedgerow.models.trees.learners import BaggedLearner, DefaultLearner
from tests.estimators.examples import blobs, claims, fitted


@pytest.fixture
def grown(monkeypatch):
    """For each forest grown: its training rows, and which of them each bag left out."""
    grow, found = BaggedLearner.grow_with_masks, []

    def spy(self, sample, masked, *rest):
        forest, out_of_bag = grow(self, sample, np.arange(len(sample)), *rest)
        found.append((sample.rows.places(), out_of_bag))
        return forest, out_of_bag[:, masked]

    monkeypatch.setattr(BaggedLearner, "grow_with_masks", spy)
    return found


@pytest.mark.parametrize("forest", [None, RandomForest(12), RandomForest(12, balanced=True)], ids=repr)
@pytest.mark.parametrize("calibration", ["split", "cross", "oob"])
def test_a_customer_stays_on_one_side_of_every_split_fold_and_bag(grown, calibration, forest):
    (X, y), customers = blobs((240, 60)), np.arange(300) % 60
    model = fitted(X, y, [f"c{number}" for number in customers], forest=forest, calibration=calibration)
    for rows, out_of_bag in grown:
        for seen in (rows, *(rows[~mask] for mask in out_of_bag)):
            assert set(np.bincount(customers[seen])) <= {0, 5}
    calibrating = np.setdiff1d(np.arange(300), grown[0][0]) if calibration == "split" else np.arange(300)
    for label, promise in model.guarantees_.items():
        assert promise.calibration_rows == len(set(customers[calibrating][y[calibrating] == label]))


def test_a_plentiful_class_is_also_calibrated_on_groups_that_hold_rare_rows():
    """Those groups' common rows look rare. Calibrating on held-out groups alone would miss all of them."""
    random, customers = np.random.default_rng(0), np.arange(3000).repeat(2)
    risky = customers < 600
    y = (risky & (np.arange(6000) % 2 == 0)).astype(int)
    model = fitted(random.normal(6.0 * risky[:, None], size=(6000, 2)), y, customers)
    new = random.normal(6.0 * (np.arange(2000) < 400)[:, None], size=(2000, 2))
    assert 1 - model.predict_set(new)[:, 0].mean() < 0.08


def test_a_huge_class_is_thinned_unless_rows_have_groups(monkeypatch):
    monkeypatch.setattr(DefaultLearner, "enough_rows", 50)
    X, y = blobs()
    thinned, grouped = (fitted(X, y, groups, forest=None) for groups in (None, np.arange(130)))
    assert [model.guarantees_[0].calibration_rows for model in (thinned, grouped)] == [50, 90]
    assert thinned.class_counts_.tolist() == [90, 40]


def test_a_grouped_model_needs_the_groups_of_added_rows():
    X, y = blobs()
    model = fitted(X, y, np.arange(130) // 2)
    before = model.guarantees_[1].calibration_rows
    with pytest.raises(HedgerowError, match="fitted with groups"):
        model.add_calibration(X, y)
    assert model.add_calibration(X[:6] + 1, [1] * 6, list("aaabbc")).guarantees_[1].calibration_rows == before + 3


@pytest.mark.parametrize("measure", ["probability", "kProx"])
def test_a_segment_is_calibrated_on_its_own_rows_alone(measure):
    forest, (X, y) = FrozenEstimator(RandomForest(10, random_state=0).fit(*claims(seed=1))), claims((200, 100))
    p = fitted(X, y, forest=forest, measure=measure, segments="city").predict_p(X)
    for rows in X.groupby("city").indices.values():
        alone = fitted(X.iloc[rows], y[rows], forest=forest, measure=measure)
        np.testing.assert_array_equal(p[rows], alone.predict_p(X.iloc[rows]))


@pytest.mark.parametrize("calibration", ["oob", "cross", "transductive"])
def test_guarantees_count_each_segment_and_a_gap_is_one(calibration):
    X, y = claims()
    X.loc[:19, "city"] = None
    segments = fitted(X, y, segments="city", calibration=calibration).guarantees_["fraud"].segments
    expected = X["city"][y == "fraud"].fillna("(missing)").value_counts().to_dict()
    assert {name: promise.calibration_rows for name, promise in segments.items()} == expected


@pytest.mark.parametrize("calibration", ["split", "oob", "cross", "transductive"])
def test_an_unknown_segment_gets_every_label_but_still_a_sensible_prediction(calibration):
    X, y = blobs(gap=8)
    X[:, 0] = np.arange(130) % 2
    model = fitted(X, y, segments=0, calibration=calibration, smoothing=True)
    with pytest.warns(HedgerowWarning, match="2 row.s. are in a segment that training did not have"):
        result = model.assess([[5, 0, 0], [5, 8, 8]])
    assert (result.p == 1).all()
    assert result.labels.tolist() == [0, 1]


@pytest.mark.filterwarnings("ignore:.*not new to the model")
def test_several_columns_make_the_segments_of_their_combinations():
    X, y = claims((600, 300))
    X, y = X[:894].assign(web=np.arange(894) % 2 == 0), y[:894]
    forest = FrozenEstimator(RandomForest(10, random_state=0).fit(*claims(seed=1)))
    X["amount paid"] += np.arange(894) / 1000
    both = fitted(X, y, forest=forest, segments=["city", "web"])
    joined = X.assign(key=X.city + X.web.astype(str))
    np.testing.assert_array_equal(both.predict_p(X), fitted(joined, y, forest=forest, segments="key").predict_p(joined))
    result, rows = evaluate(both, X, y), (X.city == "Oslo") & X.web & (y == "fraud")
    assert list(result.segments) == list(both.guarantees_["ok"].segments)
    own = result.segments["city=Oslo, web=True"]["fraud"]
    assert (len(result.segments), own.rows, own.missed) == (6, rows.sum(), (~both.predict_set(X[rows])[:, 0]).sum())


def test_a_broken_segment_is_found_although_its_class_is_not():
    X, y = blobs((4000, 4000), gap=2)
    X[:, 0] = np.arange(8000) % 50 == 0
    model = fitted(X[:4000, :2], y[:4000], forest="precomputed", segments=0)
    result = evaluate(model, X[4000:, :2] - [0, 1.6] * X[4000:, :1], y[4000:])
    assert (result.classes[1].verdict, result.segments["1"][1].verdict) == ("kept", "broken")


def test_a_scheme_may_be_given_as_an_object_and_is_saved(tmp_path):
    fitted(*blobs(), calibration=Split()).save(tmp_path / "model")
    assert load(tmp_path / "model").guarantees_[0].scheme == "split"
