"""Novelty p-values, what triage does about them, and a triage level that is fixed in the model."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.stats import multivariate_normal

from hedgerow import (
    ConformalForestClassifier,
    ConformalForestRegressor,
    HedgerowError,
    RandomForest,
    Tracker,
    fix_policy,
    load,
    recalibrate,
    triage,
)

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.HedgerowWarning")


def orders(rows, seed=0):
    """Price and tax follow each other, some ages are blank, and the dates move on from table to table."""
    random = np.random.default_rng(seed)
    y, price = random.random(rows) < 0.1, random.normal(size=rows)
    columns = {
        "price": 50 + 10 * price,
        "tax": 10 + 2 * price + random.normal(0, 0.2, rows),
        "risk": random.normal(2 * y),
        "age": np.where(random.random(rows) < 0.1, np.nan, random.integers(18, 80, rows)),
        "city": random.choice(["Oslo", "Rome", "Graz"], rows),
        "day": np.datetime64("2020-01-01") + 400 * seed + random.integers(365, size=rows),
    }
    return pd.DataFrame(columns), y


@pytest.fixture(scope="module")
def model():
    return ConformalForestClassifier(random_state=0).fit(*orders(3000))


def test_the_p_value_is_the_rank_of_the_density_that_its_definition_gives(model):
    novelty, rows = model.fitted_.novelty.value(), model.fitted_.rows(orders(40, 1)[0])
    density, terms, expected = novelty.density, novelty.density.terms, []
    cells = rows.values()[:, terms.features]
    cells = np.where(
        np.isnan(terms.codes), cells, np.where(np.isinf(terms.codes), np.isnan(cells), cells == terms.codes)
    )
    scores = np.nan_to_num((cells - terms.centres) * terms.scales)
    for point in np.where(abs(scores) > 3, np.sign(scores) * 3 * (1 + np.log(abs(scores).clip(3) / 3)), scores):
        logs = []
        for near in np.argsort(np.square(point - density.means.T).sum(axis=1))[:2]:
            axes, (*along, across) = density.axes[near], 1 / density.precisions[near]
            covariance = across * np.eye(len(point)) + axes * np.subtract(along, across) @ axes.T
            normal = multivariate_normal(density.means[:, near], covariance)
            logs.append(density.offsets[near] - 2 * (normal.logpdf(point) - normal.logpdf(normal.mean)))
        expected.append(min(logs))
    np.testing.assert_allclose(density.strangeness(rows), expected, atol=0.01)
    pool = novelty.pool.scores
    naive = ((pool >= density.strangeness(rows)[:, None]).sum(axis=1) + 1) / (len(pool) + 1)
    np.testing.assert_allclose(model.predict_novelty(orders(40, 1)[0]), naive, atol=1e-3)


@pytest.mark.parametrize("table", ["plain", "copies", "groups"])
def test_it_holds_its_level_on_new_rows_of_the_same_source(table):
    shares, new = [], orders(1000, 99)[0]
    for seed in range(25):
        (X, y), rows = orders(400, seed), np.arange(400 if table == "plain" else 1600) % 400
        X = X.iloc[rows].assign(risk=lambda own: own["risk"] + (table == "groups") * np.arange(len(own)) / 8000)
        one = ConformalForestClassifier(RandomForest(2), time=False, random_state=seed)
        p = one.fit(X, y[rows], rows if table == "groups" else None).predict_novelty(new)
        shares.append((p[:, None] <= [0.01, 0.05, 0.2]).mean(axis=0))
    assert (np.mean(shares, axis=0) <= [0.014, 0.06, 0.22]).all() and np.mean(shares, axis=0)[2] > 0.17


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X.assign(price=100 * X["price"]),
        lambda X: X.assign(price=70.0, tax=6.0),
        lambda X: X.assign(price=np.inf),
        lambda X: X.assign(city="Atlantis"),
    ],
    ids=["scaled", "against the correlation", "infinite", "new category"],
)
def test_unfamiliar_rows_are_novel_and_never_accepted(model, change):
    X = orders(2000, 1)[0]
    mixed = pd.concat([X[50:], change(X[:50])])
    assert (model.predict_novelty(change(X)) <= 0.01).mean() > 0.9
    for result in (triage(model, mixed), triage(model, mixed, budget=0.1), Tracker(model).triage(mixed, range(2000))):
        assert result.novel[-50:].mean() > 0.9 and "accept" not in result.decisions[result.novel]
        assert result.within_budget and "unlike the training rows" in str(result)
    assert "accept" in triage(model, mixed, novelty=0).decisions[-50:]
    assert "budget cannot be met" in str(triage(model, mixed, budget=0.005))


def test_every_container_and_kind_of_model_has_it_with_one_answer_for_a_row(tmp_path):
    X, y = orders(600)
    numbers = X[["price", "tax", "risk"]].to_numpy()
    regressor = ConformalForestRegressor(RandomForest(3), random_state=0).fit(numbers, X["tax"])
    regressor.save(tmp_path / "model")
    p = regressor.predict_frame(numbers)["novelty"].to_numpy()
    for same in (numbers.astype(np.float32), csr_array(numbers)):
        np.testing.assert_array_equal(load(tmp_path / "model").predict_novelty(same), p)
    assert regressor.predict_novelty(numbers[5:6]) == p[5] and regressor.predict_novelty(numbers[:0]).shape == (0,)
    scores = ConformalForestClassifier("precomputed").fit(X[["risk"]], y)
    assert "novelty" not in scores.predict_frame(X[["risk"]]) and not triage(scores, X[["risk"]]).novel.any()
    with pytest.raises(HedgerowError, match="only scores"):
        scores.predict_novelty(X[["risk"]])


def test_calibrating_afresh_makes_the_new_rows_the_familiar_ones(model):
    (X, y), later = orders(1000, 1), orders(500, 2)[0].assign(city="Atlantis")
    assert (recalibrate(model, X.assign(city="Atlantis"), y).predict_novelty(later) <= 0.01).mean() < 0.03


def test_a_policy_decides_each_row_alone_and_keeps_its_budget_and_its_miss_rate(model, tmp_path):
    first, (X, y) = triage(model, orders(5000, 1)[0], budget=0.1, false_flags=0.005), orders(8000, 2)
    fix_policy(model, first).save(tmp_path / "model")
    fixed = load(tmp_path / "model")
    result = triage(fixed, X)
    assert result.counts["review"] == pytest.approx(800, rel=0.15) and result.false_flags == 0.005
    assert result.miss_rate == first.miss_rate == pytest.approx((result.decisions[y] == "accept").mean(), abs=0.1)
    assert [triage(fixed, X[at : at + 1]).decisions[0] for at in range(40)] == result.decisions[:40].tolist()
    assert model.fitted_.policy is None and triage(fixed, X, miss_rate=0.05).level == 0.05
    assert triage(fix_policy(fixed, None), X).level == 0.05
    with pytest.raises(HedgerowError, match="tracker"):
        fix_policy(model, Tracker(model).triage(X[:5], range(5)))
