"""Reasons beside a twin that walks one row down one tree, and importances on tables whose causes are known."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression

from hedgerow import (
    ConformalForestClassifier,
    ConformalForestRegressor,
    HedgerowError,
    HedgerowWarning,
    LocalClusters,
    RandomForest,
    explain,
    load,
    reasons,
)
from hedgerow.kernels.types import COLUMN_AT, COLUMN_MASK, LINEAR_UNIT, LOG_ODDS, SHIFT_AT, STEP_AT
from hedgerow.models.trees.learners import DefaultLearner

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.HedgerowWarning")
CAUSES, NOISE = ["size", "left", "right", "kind"], ["n0", "n1", "n2", "shop", "id"]


def world(rows, seed=0):
    """A main effect, an interaction and a category; beside noise, a noise category of 1,000 levels and an id."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 6)), columns=["size", "left", "right", "n0", "n1", "n2"])
    X["kind"], X["shop"] = random.choice(list("abcd"), rows), [f"s{n}" for n in random.integers(1000, size=rows)]
    X["id"] = [f"{seed}-{row}x" for row in range(rows)]
    return X, 1.5 * X["size"] + 1.3 * X["left"] * X["right"] + 2 * (X["kind"] == "a") + random.logistic(0, 0.7, rows)


def fit(kind, rows=5000, **settings):
    X, value = world(rows)
    estimator = ConformalForestRegressor if kind == "values" else ConformalForestClassifier
    y = {"values": value, "two": value > 3.5, "three": np.digitize(value, [1, 3]), "six": np.digitize(value, range(5))}
    return estimator(random_state=0, **settings).fit(X, y[kind])


def path_credits(forest, tree, bins, values):
    """For each column that the tree's nodes read, the changes in the mean on one row's path; and the root's mean."""

    def mean(node):
        step, right = int(forest.nodes[node]) >> STEP_AT, forest.turns[node] / 255
        return (
            (1 - right) * mean(node + step) + right * mean(node + step + 1) if step else values[forest.leaf_rows[node]]
        )

    credits, node = np.zeros(len(bins)), int(forest.roots[tree])
    while step := (word := int(forest.nodes[node])) >> STEP_AT:
        column = word >> COLUMN_AT & COLUMN_MASK
        child = node + step + ((int(bins[column]) + (word >> SHIFT_AT & 255)) % 256 > word & 255)
        credits[column] += mean(child) - mean(node)
        node = child
    return np.append(credits, mean(int(forest.roots[tree])))


def naive_effects(forest, row, wanted):
    """Effects by feature, for two classes, for many without boosting, and for values."""
    bins, own = forest._columns(row)[0][:, 0], forest.projections
    plain = [*forest.binning.columns, *forest.binning.category_columns.repeat(forest.n_bags)]
    effects = np.zeros(len(row.categorical))
    for bag in range(forest.n_bags):
        trees = np.flatnonzero(forest.tree_bags == bag)
        voters, others = trees[trees < forest.voters], trees[trees >= forest.voters]

        def total(trees, values):
            return sum(path_credits(forest, tree, bins, values) for tree in trees)

        if len(others):
            held = own.scores[bag, np.arange(own.inputs.shape[1]), bins[own.inputs[bag]]].astype(float)
        if not len(others):
            unit = 1 / forest.unit if len(wanted) == 1 else forest.bag_unit(False)
            credits = total(voters, forest.values @ wanted) / unit
        elif len(wanted) == 2:
            boosted, linear = total(others, forest.values @ [-1.0, 1]), own.linear[bag, 1] - own.linear[bag, 0]
            terms, start = held * linear[:-1] / 256, boosted[-1] + linear[-1]
            ends = np.array([start, start + boosted[:-1].sum() + terms.sum()])
            slope = 2 / 3 * np.diff([softmax([0, end / 2 / LOG_ODDS]) @ wanted for end in ends])[0] / np.diff(ends)[0]
            credits, terms = (
                total(voters, forest.values @ wanted) / forest.bag_unit(False) + slope * boosted,
                slope * terms,
            )
        else:
            boosted, linear = total(others[: -forest.finishers], forest.values[:, 0]), own.linear[bag, 0]
            terms, start = held * linear[:-1] / 256 / LINEAR_UNIT, boosted[-1] + linear[-1] / LINEAR_UNIT
            ends, (centre, scale, shift, stretch, *limits) = (
                start + np.array([0, boosted[:-1].sum() + terms.sum()]),
                forest.transforms[bag],
            )
            slope = np.diff(np.clip(centre + scale * np.sinh(ends * stretch + shift), *limits))[0] / np.diff(ends)[0]
            finished = total(others[-forest.finishers :], forest.values[:, 0]) / forest.finishers
            credits = (slope * boosted + finished) * forest.unit
            first = len(plain) + bag * own.terms.shape[1]
            terms = terms * (slope * forest.unit + credits[first] * terms.sum() / (terms.sum() ** 2 + 1 / 16))
            credits[first] = 0
        np.add.at(effects, plain, credits[: len(plain)])
        if len(others):
            features = np.take(plain, own.inputs[bag])
            np.add.at(effects, features, terms)
            for picks, slopes, credit in zip(
                own.terms[bag], own.slopes[bag], credits[len(plain) + bag * own.terms.shape[1] :], strict=False
            ):
                parts = held[picks] * slopes / 256 / 36
                shares = (parts * parts.sum() + 0.25 * parts**2 / (parts @ parts or 1)) / (parts.sum() ** 2 + 0.25)
                np.add.at(effects, features[picks], credit * shares)
    return effects / forest.n_bags


@pytest.mark.parametrize(
    ("kind", "forest"),
    [("two", None), ("six", None), ("values", None), ("three", RandomForest(5)), ("values", RandomForest(5))],
)
def test_effects_are_those_of_walking_each_row_down_each_tree(kind, forest, monkeypatch):
    monkeypatch.setattr("hedgerow.estimators.learners.DefaultLearner", lambda: DefaultLearner(4))
    model = fit(kind, 300, forest=forest, calibration="split")
    rows, trees = model.fitted_.rows(world(5, 1)[0]), model.calibration_.stages[0].predictor
    wanted = np.eye(len(model.fitted_.classes))[-1]
    expected = [naive_effects(trees, rows.take(slice(at, at + 1)), wanted) for at in range(5)]
    np.testing.assert_allclose(trees.effects(rows, wanted).by_feature, expected, atol=2e-3 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("kind", "settings", "slack"),
    [
        ("two", {}, 1e-3),
        ("three", {"calibration": "cross"}, 1e-3),
        ("six", {}, 1e-9),
        ("two", {"forest": LocalClusters(forest=RandomForest(9))}, 1e-9),
        ("values", {"forest": RandomForest(9), "measure": "proximity"}, 1e-9),
        ("values", {}, 0.1),
    ],
)
def test_reasons_add_up_to_the_score_with_little_left_to_share_out(kind, settings, slack):
    model, new = fit(kind, 600, **settings), world(200, 1)[0]
    found = reasons(model, new, count=4)
    wanted = np.ones(1) if kind == "values" else 1.0 * np.isin(model.classes_, model.wanted_)
    score = model.predict(new) if kind == "values" else (1 - model.assess(new).scores) @ wanted
    np.testing.assert_allclose(found["score"], score, atol=1e-12)
    np.testing.assert_allclose(found["baseline"] + found.filter(like="effect").sum(axis=1), score, atol=1e-12)
    assert (np.diff(found.filter(regex=r"effect_\d").abs()) <= 0).all()
    by_feature, baseline = model.calibration_.effects(model.fitted_.rows(new), wanted)
    assert np.abs(score - baseline - by_feature.sum(axis=1)).mean() <= slack * score.std()
    assert reasons(model, new[7:8], count=4).to_csv() == found[7:8].to_csv()


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("two", {}),
        ("two", {"calibration": "proven"}),
        ("six", {}),
        ("values", {}),
        ("two", {"forest": RandomForest()}),
        ("two", {"forest": ExtraTreesClassifier(30, max_features=0.5), "calibration": "split"}),
        ("values", {"forest": ExtraTreesRegressor(10)}),
    ],
    ids=str,
)
def test_importance_finds_the_causes_and_gives_ids_and_many_levels_nothing(kind, settings):
    shares = pd.Series(fit(kind, **settings).feature_importances_, world(1)[0].columns)
    assert shares.sum() == pytest.approx(1) and shares.idxmax() == "size"
    assert shares[CAUSES].min() > 0.03 > 0.02 > shares[NOISE].max() and shares["id"] == 0


@pytest.mark.parametrize("kind", ["two", "values"])
def test_reasons_name_what_was_planted_in_a_row_and_rank_many_levels_with_the_noise(kind):
    model, new = fit(kind, check_feed=False), world(1000, 1)[0]
    calm = new[:200].assign(size=0.0, left=0.1, right=0.1, kind="b")
    for column, value in (("size", 2.5), ("kind", "a")):
        found = reasons(model, calm.assign(**{column: value}), count=1)
        assert (found["reason_1"] == column).mean() > 0.9 and found["value_1"].mode()[0] == str(value)
    sizes = np.abs(model.calibration_.effects(model.fitted_.rows(new), np.eye(2 - (kind == "values"))[-1])[0]).mean(0)
    sizes = pd.Series(sizes, new.columns)
    assert sizes["shop"] < 1.3 * sizes[["n0", "n1", "n2"]].max() < sizes[CAUSES].min() and sizes["id"] == 0


def test_explain_uses_the_same_numbers():
    model, (X, value) = fit("two", 800), world(300, 1)
    row = X[:1].assign(size=4.0, kind="a")
    found, first = reasons(model, row), explain(model, row, X, value > 3.5).influences[0]
    assert (first.column, first.value, first.effect) == tuple(found.loc[0, ["reason_1", "value_1", "effect_1"]])


def test_dates_count_as_one_column_and_any_container_gets_its_own_kind_of_frame():
    X, value = world(600)
    table = pl.DataFrame(
        {"filed": np.datetime64("2024-01-01") + np.argsort(value.to_numpy()) % 700, "n0": X["n0"].to_numpy()}
    )
    model = ConformalForestClassifier(time=False, random_state=0).fit(table, table["filed"].dt.weekday() == 7)
    found = reasons(model, table.filter(pl.col("filed").dt.weekday() == 7), count=5)
    assert model.feature_importances_[0] > 0.98 and set(found["reason_1"]) == {"filed"} and "reason_3" not in found
    assert found["value_1"][0].startswith("202") and reasons(model, table[:0]).height == 0
    numbers = csr_array(X[["size", "n0"]].clip(0).to_numpy())
    sparse = reasons(ConformalForestClassifier(random_state=0).fit(numbers, X["size"] > 1), csr_array([[3.0, 0]]))
    assert sparse.loc[0, ["reason_1", "value_1"]].tolist() == ["x0", "3"]


def test_a_pickle_and_a_file_hold_the_importances_and_none_of_the_rows(tmp_path):
    model, X = fit("two", 600), world(600)[0]
    dumped = pickle.dumps(model)
    assert not any(cell.tobytes() in dumped for cell in X["n0"].to_numpy())
    model.save(tmp_path / "model")
    for other in (pickle.loads(dumped), load(tmp_path / "model")):
        np.testing.assert_array_equal(other.feature_importances_, model.feature_importances_)
        pd.testing.assert_frame_equal(reasons(other, X[:9]), reasons(model, X[:9]))


def test_trees_from_an_old_file_still_give_effects_that_add_up():
    model = fit("two", 600)
    trees, rows = replace(model.calibration_.stages[0].predictor, turns=None), model.fitted_.rows(world(50, 1)[0])
    by_feature, baseline = trees.effects(rows, np.array([0.0, 1]))
    np.testing.assert_allclose(baseline + by_feature.sum(axis=1), trees.shares(rows, False)[:, 1], atol=5e-3)


@pytest.mark.parametrize(
    "leak",
    [
        lambda y, X: np.where(y, "closed by audit", X["kind"]),
        lambda y, X: np.where(y, X["n0"], np.nan),
        lambda y, X: 9 * y + X["n0"],
    ],
)
def test_fit_names_a_column_that_gives_the_label_away(leak):
    X, value = world(1500)
    with pytest.warns(HedgerowWarning, match="'status' alone all but gives the target away"):
        ConformalForestClassifier(random_state=0).fit(X.assign(status=leak(value > 3.5, X)), value > 3.5)
    with pytest.warns(HedgerowWarning, match="'tax' alone"):
        ConformalForestRegressor(RandomForest(5)).fit(X.assign(tax=np.exp(value).round(2)), value)
    assert fit("two", 1500).fitted_.provenance.giveaway is fit("values", 300).fitted_.provenance.giveaway is None


def test_what_cannot_be_given_is_named():
    X = world(5)[0]
    with pytest.raises(HedgerowError, match="own trees"):
        reasons(fit("two", 300, forest=LogisticRegression()), X)
    with pytest.raises(HedgerowError, match="count"):
        reasons(fit("two", 300), X, count=0)
    with pytest.raises(HedgerowError, match="regressor"):
        reasons(fit("values", 100), X, wanted=1)
    assert not hasattr(fit("two", 100, calibration="transductive"), "feature_importances_")


def test_noise_gets_next_to_no_importance_from_the_oblique_columns_of_a_narrow_table():
    random = np.random.default_rng(0)
    y = random.random(8000) < 0.1
    X = random.normal(size=(8000, 4)) + np.outer(y, [2, 1.5, 1, 0])
    shares = ConformalForestClassifier(random_state=0).fit(X, y).feature_importances_
    assert shares[0] > shares[1] > shares[2] > 0.05 > 0.012 > shares[3]
