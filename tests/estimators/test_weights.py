import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hedgerow.analysis.probabilities import Probabilities
from hedgerow.analysis.shortlist import shortlist
from hedgerow.analysis.triage import triage
from hedgerow.core.errors import HedgerowError
from hedgerow.estimators.local_clusters import LocalClusters
from hedgerow.estimators.random_forest import RandomForest
from hedgerow.metrics.evaluation import evaluate
from hedgerow.modelfile import load
from tests.estimators.examples import blobs, claims, fitted, small_model

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.HedgerowWarning")


def payments(rows, seed):
    """Amounts are heavy-tailed, and the larger a fraud is, the more it looks like the rest."""
    random = np.random.default_rng(seed)
    y, size = (random.random(rows) < 0.25).astype(int), random.normal(size=rows)
    return pd.DataFrame({"risk": random.normal(y * (2.5 - size)), "amount": np.exp(1.3 * size)}), y


def test_a_p_value_is_a_share_of_the_total_amount():
    (X, y), new = payments(60, 0), payments(9, 1)[0]
    X.loc[:5, "amount"] = 0
    p = fitted(X, y, forest="precomputed", weight="amount").predict_p(new)
    for row, (risk, amount) in new.iterrows():
        for label, stranger in enumerate([X.risk >= risk, X.risk <= risk]):
            pool = X.amount[y == label]
            assert p[row, label] == pytest.approx((pool[stranger].sum() + amount) / (pool.sum() + amount))


def test_alpha_bounds_the_money_missed_and_the_verdict_and_triage_agree():
    lost, counted, broken, over = [], [], 0, []
    for seed in range(150):
        (X, y), (new, truth) = payments(2000, seed), payments(2000, 1000 + seed)
        model, amounts = fitted(X, y, forest="precomputed", weight="amount"), new.amount * truth
        result = evaluate(model, new, truth)
        lost.append((amounts[~model.predict_set(new)[:, 1]].sum(), amounts.sum()))
        assert result.classes[1].error == pytest.approx(lost[-1][0] / lost[-1][1])
        counted.append(
            amounts[~fitted(X.risk, y, forest="precomputed").predict_set(new.risk)[:, 1]].sum() / amounts.sum()
        )
        broken += "broken" in result.verdicts
        decided = triage(model, new, budget=0.2)
        over.append(amounts[decided.decisions == "accept"].sum() / amounts.sum() - decided.miss_rate)
    missed, total = np.transpose(lost)
    assert 0.03 < missed.sum() / total.sum() < 0.05 + 3 * stats.sem(missed) / total.mean()
    assert np.mean(counted) > 0.15
    assert broken <= 4
    assert np.mean(over) < 3 * stats.sem(over)
    assert "of the total 'amount' of '1' is accepted" in str(decided)


@pytest.mark.parametrize("settings", [{}, {"forest": None}, {"measure": "kProx"}, {"measure": "APS"}], ids=str)
def test_equal_amounts_change_nothing_and_unequal_ones_survive_a_file(settings, tmp_path):
    X, y = payments(300, 0)
    settings = {"calibration": "split" if settings.get("measure") == "kProx" else "oob"} | settings
    even = X.assign(amount=8.0)
    np.testing.assert_array_equal(*(fitted(even, y, **settings, weight=w).predict_p(even) for w in ("amount", None)))
    model = fitted(X, y, weight="AMOUNT", **settings)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_p(X), model.predict_p(X))
    assert model.guarantees_[1].weight == "amount"


def test_tools_that_count_rows_ignore_the_amounts():
    (X, y), new = payments(900, 0), payments(300, 1)[0]
    weighted, plain = fitted(X, y, weight="amount"), fitted(X, y)
    np.testing.assert_array_equal(shortlist(weighted, new).q_values, shortlist(plain, new).q_values)
    np.testing.assert_array_equal(*(Probabilities.calibrate(model).predict(new) for model in (weighted, plain)))
    with pytest.raises(HedgerowError, match="give the table itself"):
        shortlist(weighted, weighted.assess(new))


@pytest.mark.parametrize("frame", [True, False])
def test_a_frozen_model_need_not_know_the_column_of_amounts(frame):
    X, y = payments(300, 0)
    table, features = (X, X[["risk"]]) if frame else (X.to_numpy(), X.to_numpy()[:, :1])
    model = fitted(table, y, forest=FrozenEstimator(LogisticRegression().fit(features, y)), weight=1)
    np.testing.assert_allclose(model.predict_p(table), fitted(X, y, forest="precomputed", weight=1).predict_p(X))


@pytest.mark.parametrize(("value", "words"), [(-3, r"negative \(-3\)"), (np.nan, "missing"), (np.inf, "infinite")])
def test_a_bad_weight_is_named_with_its_row(value, words):
    X, y = payments(100, 0)
    bad = X.assign(amount=X.amount.mask(X.index == 6, value))
    for work in (lambda: fitted(bad, y, weight="amount"), lambda: fitted(X, y, weight="amount").predict_p(bad)):
        with pytest.raises(HedgerowError, match=f"column 'amount', the weight of row 7 is {words}"):
            work()
    with pytest.raises(HedgerowError, match=f"sample_weight, the weight of row 7 is {words}"):
        small_model().fit(X, y, sample_weight=bad.amount)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"weight": "city"}, "'city' must hold numbers"),
        ({"weight": np.ones(130)}, "give the name or position"),
        ({"weight": "age", "delta": 0.1}, "cannot be combined with weight"),
        ({"weight": "fee", "calibration": "cross"}, "no proven bound on a share of amounts"),
        ({"weight": "fee", "calibration": "transductive"}, "takes no weights"),
    ],
)
def test_what_weights_cannot_do_is_refused(settings, message):
    X, y = claims()
    with pytest.raises(HedgerowError, match=message):
        fitted(X.assign(fee=2.0), y, **settings)


def test_sample_weights_move_a_leafs_shares():
    X, y = np.zeros((1000, 1)), np.repeat([0, 1], [900, 100])
    forest = RandomForest(random_state=0).fit(X, y, sample_weight=np.where(y, 27, 1))
    assert forest.leaf_shares(X[:1])[0] == pytest.approx([0.25, 0.75], abs=0.01)


@pytest.mark.parametrize(
    "forest",
    [
        None,
        RandomForest(9),
        LocalClusters(forest=RandomForest(5)),
        make_pipeline(StandardScaler(), LogisticRegression()),
    ],
)
def test_rows_of_weight_zero_teach_nothing_but_calibrate(forest):
    X, y = blobs((300, 150), gap=5)
    wrong = np.arange(450) % 3 > 0
    model = small_model(forest=forest).fit(X, np.where(wrong, 1 - y, y), sample_weight=~wrong)
    assert (model.assess(X).scores.argmin(axis=1) == y).mean() > 0.95
    assert sum(promise.calibration_rows for promise in model.guarantees_.values()) == 450


def test_fit_parameters_reach_another_librarys_model_cut_to_its_rows():
    class Spy(LogisticRegression):
        def fit(self, X, y, offsets, note):
            calls.append((np.array_equal(offsets, X[:, 0]), note))
            return super().fit(X, y)

    (X, y), calls = blobs(), []
    small_model(forest=Spy(), folds=2).fit(X, y, offsets=X[:, 0], note="x")
    assert calls == [(True, "x")] * 2
    with pytest.raises(HedgerowError, match="no parameter 'note'"):
        small_model().fit(X, y, note="x")
    with pytest.raises(HedgerowError, match="takes no sample_weight"):
        small_model(forest=KNeighborsClassifier()).fit(X, y, sample_weight=np.ones(130))
    with pytest.raises(HedgerowError, match="set weight"):
        small_model(forest="precomputed").fit(X[:, 0], y, sample_weight=np.ones(130))
