"""Training tables that would make calibration rows look better than new ones."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from imblearn.over_sampling import ADASYN, SMOTE, SMOTENC, BorderlineSMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder

from hedgerow import HedgerowError, HedgerowWarning, RandomForest, RowsWarning, explain
from hedgerow.metrics.scorers import false_alarm_scorer
from tests.cases.worlds import counted, customers, default, missed, rare_events

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.HedgerowWarning")


@pytest.fixture(autouse=True)
def every_distinct_row_calibrates(monkeypatch):
    """Without anchors, the calibration rows are a count of the distinct ones."""
    monkeypatch.setattr("hedgerow.conformal.schemes.oob._FEWEST_ANCHORS", np.inf)


def _repeated(X, y, times):
    return X.repeat(times, axis=0), y.repeat(times)


def _with_copies(change):
    return lambda X, y, random: (np.vstack([X, change(X, random)]), np.tile(y, 2))


COPYING = {
    "every row twice": lambda X, y, random: _repeated(X, y, 2),
    "rare rows five times": lambda X, y, random: _repeated(X, y, 1 + 4 * y),
    "some rows up to four times": lambda X, y, random: _repeated(X, y, random.integers(1, 5, len(y))),
    "RandomOverSampler": lambda X, y, random: RandomOverSampler(random_state=0).fit_resample(X, y),
    "times 1.000001": _with_copies(lambda X, random: X * 1.000001),
    "through float32": _with_copies(lambda X, random: X.astype(np.float32)),
    "rounded": _with_copies(lambda X, random: X.round(3)),
    "with a little noise": _with_copies(lambda X, random: X + random.normal(0, 1e-3, X.shape)),
}


@pytest.mark.parametrize("copying", COPYING)
def test_copies_count_once_and_about_alpha_is_missed(copying):
    errors = []
    for seed in range(8):
        (X, y), random = rare_events(800, seed), np.random.default_rng(seed)
        X_copied, y_copied = COPYING[copying](X, y, random)
        order = random.permutation(len(y_copied))
        model = default(seed).fit(X_copied[order], y_copied[order])
        np.testing.assert_allclose(counted(model), np.bincount(y), rtol=0.02)
        errors.append(missed(model, *rare_events(1500, 100 + seed, 0.5)))
    assert (np.mean(errors, axis=0) < 0.07).all()
    assert (np.mean(errors, axis=0) > 0.02).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"calibration": "split"},
        {"calibration": "cross"},
        {"measure": "kProx", "forest": RandomForest(10)},
        {"forest": RandomForestClassifier(5)},
        {"conditional": "marginal"},
    ],
    ids=str,
)
def test_a_table_given_twice_gives_the_model_of_the_table(settings):
    (X, y), (new, _) = rare_events(300, 0, 0.3), rare_events(50, 1)
    with pytest.warns(RowsWarning, match="300 row.* are copies"):
        twice = default(**settings).fit(np.tile(X, (2, 1)), np.tile(y, 2))
    assert_array_equal(twice.predict_p(new), default(**settings).fit(X, y).predict_p(new))


def test_a_few_much_copied_rows_do_not_make_the_others_count_for_too_little():
    X, y = rare_events(400, 0, 0.25)
    scores, errors = FrozenEstimator(LogisticRegression().fit(X, y)), []
    for seed in range(1, 200):
        X, y = rare_events(400, seed, 0.25)
        rows = np.random.default_rng(seed).permutation(np.arange(400).repeat(np.where(np.arange(400) < 16, 25, 1)))
        errors.append(missed(default(forest=scores).fit(X[rows], y[rows]), *rare_events(400, 500 + seed, 0.9))[1])
    assert np.mean(errors) < 0.05


def test_copies_are_found_under_new_ids_and_in_sparse_rows():
    X, y = rare_events(300, 0, 0.3)
    frame = pd.DataFrame(np.tile(X, (2, 1))).add_prefix("x").assign(id=[f"row-{at}z" for at in range(600)])
    for table in (frame, sparse.csr_array(np.tile(X, (2, 1)))):
        assert counted(default().fit(table, np.tile(y, 2))) == np.bincount(y).tolist()


@pytest.mark.parametrize(
    "stamp",
    [
        lambda random, rows: random.integers(10**9, size=rows),
        lambda random, rows: np.datetime64("2024-01-01") + random.integers(10**7, size=rows).astype("m8[s]"),
        lambda random, rows: np.repeat(["january.csv", "both.csv"], rows // 2),
    ],
    ids=["numeric id", "time of loading", "name of the file"],
)
def test_copies_and_seen_rows_are_known_under_a_new_stamp(stamp):
    (X, y), random = rare_events(300, 0, 0.3), np.random.default_rng(0)
    table = pd.DataFrame(np.tile(X, (2, 1))).add_prefix("x")
    model = default().fit(table.assign(stamp=stamp(random, 600)), np.tile(y, 2))
    assert counted(model) == np.bincount(y).tolist()
    assert (
        counted(model.add_calibration(table[:100].assign(stamp=stamp(random, 100)), y[:100])) == np.bincount(y).tolist()
    )


def test_a_date_tells_rows_apart_where_the_other_columns_repeat_by_chance():
    random = np.random.default_rng(0)
    weather, hours = random.normal(size=(300, 3))[random.integers(300, size=1000)], random.permutation(1000)
    table = (
        pd.DataFrame(weather)
        .add_prefix("x")
        .assign(at=np.datetime64("2024-01-01") + hours.astype("m8[h]").astype("m8[s]"))
    )
    assert sum(counted(default().fit(table, hours % 24 < 6))) == 1000


@pytest.mark.parametrize(
    "sampler", [SMOTE, ADASYN, partial(RandomOverSampler, shrinkage=0.1)], ids=["SMOTE", "ADASYN", "smoothed"]
)
@pytest.mark.parametrize("kind", [pd.DataFrame, sparse.csr_array])
def test_made_rows_at_the_end_are_refused_in_whole_numbers_and_sparse_tables(sampler, kind):
    X, y = rare_events(600, 0, columns=12)
    with pytest.raises(HedgerowError, match="class 1 are interpolated"):
        default().fit(*sampler(random_state=0).fit_resample(kind((X * 5).astype(int)), y))


def test_real_rows_of_one_class_may_end_a_table():
    (X, y), (more, labels) = rare_events(600, 0), rare_events(400, 1, 1.0)
    assert sum(counted(default().fit(np.vstack([X, more]), np.append(y, labels)))) == 1000


def test_rows_that_are_equal_by_chance_all_count():
    def draw(rows, seed):
        X, y = rare_events(rows, seed, 0.3, 3)
        return X.round().clip(-1, 2), y

    X, y = draw(1500, 0)
    assert counted(default().fit(X, y)) == np.bincount(y).tolist()


def test_a_common_row_keeps_its_share_of_its_class():
    def draw(rows, seed):
        X, y = rare_events(rows, seed, 0.3)
        X[(np.random.default_rng(seed + 50).random(rows) < 0.4) & (y == 0)] = 0
        return X, y

    errors = [missed(default(seed).fit(*_repeated(*draw(700, seed), 2)), *draw(2000, 20 + seed)) for seed in range(8)]
    np.testing.assert_allclose(np.mean(errors, axis=0), 0.05, atol=0.015)


@pytest.mark.parametrize("sampler", [SMOTE, BorderlineSMOTE, ADASYN])
@pytest.mark.parametrize(
    "written", [np.asarray, np.float32, lambda X: X.round(4)], ids=["as made", "float32", "rounded"]
)
def test_interpolated_rows_are_refused_with_the_way_out(sampler, written):
    X, y = sampler(random_state=0).fit_resample(*rare_events(600, 0))
    order = np.random.default_rng(0).permutation(len(y))
    with pytest.raises(HedgerowError, match=r"class 1 are interpolated.*SMOTE.*original rows.*preprocess="):
        default().fit(written(X[order]), y[order])


def test_interpolated_rows_are_refused_in_a_pipeline_beside_categories_and_in_updates():
    X, y = rare_events(600, 0)
    frame = pd.DataFrame(X).add_prefix("x").assign(city=np.where(X[:, 0] > 0, "Oslo", "Rome"))
    for attempt in (
        lambda: make_sampling_pipeline(SMOTE(random_state=0), default()).fit(X, y),
        lambda: make_sampling_pipeline(StandardScaler(), SMOTE(random_state=0), default()).fit(X, y),
        lambda: default().fit(*SMOTENC(["city"], random_state=0).fit_resample(frame, y)),
        lambda: default().fit(*rare_events(300, 1)).add_calibration(*SMOTE(random_state=0).fit_resample(X, y)),
    ):
        with pytest.raises(HedgerowError, match="interpolated"):
            attempt()


def test_a_fault_that_moves_along_a_smooth_path_is_not_taken_for_interpolation():
    X, y = rare_events(1000, 0, 0.3, 8)
    random = np.random.default_rng(0)
    X[y == 1] = random.uniform(0, 100, (y.sum(), 1)) * random.uniform(1, 2, 8) + 0.05 * X[y == 1]
    assert counted(default().fit(X, y)) == np.bincount(y).tolist()


def test_resampling_inside_the_model_misses_about_alpha():
    models = [
        default(seed, forest=RandomForest(20), preprocess=SMOTE()).fit(*rare_events(600, seed)) for seed in range(6)
    ]
    assert (np.mean([missed(model, *rare_events(1500, 9, 0.5)) for model in models], axis=0) < 0.07).all()


@pytest.mark.parametrize(("forest", "calibration"), [(None, "auto"), (LogisticRegression(), "split")])
def test_selection_inside_the_model_keeps_the_bound_on_noise(forest, calibration):
    errors = []
    for seed in range(6):
        X, y = np.random.default_rng(seed).normal(size=(600, 3000)), np.arange(600) % 2
        model = default(seed, forest=forest, calibration=calibration, preprocess=SelectKBest(k=20))
        errors.append(missed(model.fit(X[:200], y[:200]), X[200:], y[200:]))
    assert np.mean(errors) < 0.07


def test_target_encoding_inside_the_model_keeps_the_bound():
    def draw(rows, seed):
        X, y = rare_events(rows, seed, 0.3, 2)
        shops = np.random.default_rng(seed).integers(300, size=rows)
        return pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "shop": [f"s{shop}" for shop in shops]}), y

    encoder = make_column_transformer((TargetEncoder(), ["shop"]), remainder="passthrough")
    errors = [missed(default(seed, preprocess=encoder).fit(*draw(500, seed)), *draw(1500, 9)) for seed in range(4)]
    assert (np.mean(errors, axis=0) < 0.07).all()


def test_preprocessing_never_sees_the_rows_that_calibrate_it():
    class Spy(FunctionTransformer):
        def fit(self, X, y=None):
            self.seen_ = set(np.asarray(X)[:, 0])
            return super().fit(X, y)

        def transform(self, X):
            met.append(len(self.seen_ & set(np.asarray(X)[:, 0])) / len(self.seen_))
            return X

    met = []
    default(preprocess=Spy()).fit(*rare_events(300, 0, 0.3))
    assert sorted(met) == [0] * 5 + [1] * 5


def test_a_search_refits_its_winner_with_the_groups_of_a_column():
    X, y = customers(300, 0)
    grid = {"forest": [RandomForest(10), RandomForest(20)]}
    search = GridSearchCV(default(groups="customer"), grid, scoring=false_alarm_scorer(), cv=GroupKFold(2))
    winner = search.fit(X, y, groups=X.customer).best_estimator_
    by_hand = default(forest=winner.forest).fit(X.drop(columns="customer"), y, X.customer)
    new = customers(20, 1, first=1000)[0]
    assert winner.guarantees_[1].grouped and sum(counted(winner)) == 300
    assert_array_equal(winner.predict_p(new), by_hand.predict_p(new))
    assert_array_equal(winner.predict_p(new.drop(columns="customer")), by_hand.predict_p(new))


def test_an_alpha_with_rounding_noise_gives_the_same_sets():
    X, y = rare_events(200, 0, 0.3)
    kept = np.flatnonzero((y == 0) | (np.cumsum(y) <= 9))
    sets = [default(alpha=alpha).fit(X[kept], y[kept]).predict_set(X) for alpha in (0.1, 1 - 0.9)]
    assert not sets[0][:, 1].all()
    assert_array_equal(*sets)


@pytest.mark.parametrize(
    "kind", [pd.DataFrame, pl.DataFrame, pa.table, lambda columns: pd.DataFrame(columns).to_numpy()]
)
@pytest.mark.parametrize(
    "settings",
    [
        {"preprocess": StandardScaler(), "forest": RandomForest(10)},
        {"forest": make_pipeline(StandardScaler(), RandomForestClassifier(10))},
    ],
    ids=["preprocess", "pipeline"],
)
def test_row_numbers_do_not_reach_a_model_that_reads_the_table_itself(kind, settings):
    def table(X):
        return kind({"index": np.arange(len(X)), "a": X[:, 0], "b": X[:, 1]})

    (X, y), new = rare_events(400, 0, 0.3), rare_events(100, 1)[0]
    order = np.argsort(y, kind="stable")
    with pytest.warns(HedgerowWarning, match="only number the rows"):
        model = default(calibration="split", **settings).fit(table(X[order]), y[order])
    assert_array_equal(model.predict_p(table(new[::-1]))[::-1], model.predict_p(table(new)))


@pytest.mark.parametrize("kind", [lambda frame: frame, pl.from_pandas, pa.table])
def test_a_row_is_explained_beside_preprocessing_and_a_column_of_groups(kind):
    X, y = customers(100, 0)
    X = X[["customer", "c", "d", "a", "b"]]
    model = default(forest=RandomForest(20), preprocess=StandardScaler(), groups="customer", calibration="split")
    top = explain(model.fit(kind(X), y), kind(X[:1].assign(a=3.5)), kind(X), y).influences
    assert [each.value for each in top if each.column == "a"] == ["3.5"]
