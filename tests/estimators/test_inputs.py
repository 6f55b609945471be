import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression

from hedgerow import HedgerowError, LocalClusters, RandomForest
from tests.estimators.examples import assert_well_formed, blobs, claims, fitted, small_model

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.HedgerowWarning")
SCHEMES = ["split", "oob", "cross", "transductive", "local"]
X, Y = blobs((30, 10))
ODD_TABLES = {
    "two rows": (X[:2], [0, 1]),
    "a class for each row": (X[:3], [0, 1, 2]),
    "a class of one row": (X, [1] + [0] * 39),
    "constant": (np.ones((40, 2)), Y),
    "all missing": (np.full((40, 2), np.nan), Y),
    "infinite": (np.where(np.abs(X) > 1, X * np.inf, X), Y),
    "huge": (X * 1e307, Y),
    "only an id": (pd.DataFrame({"id": [f"k{row}z" for row in range(40)]}), Y),
}
MODELS = [
    {"forest": None},
    *({"calibration": scheme} for scheme in SCHEMES),
    {"measure": "outlier", "conditional": "marginal"},
    {"measure": "relProx", "calibration": "transductive"},
    {"forest": LocalClusters(forest=RandomForest(3)), "measure": "numProxShare"},
    {"forest": ExtraTreesClassifier(2), "measure": "kProx", "calibration": "split"},
    {"forest": LogisticRegression(max_iter=2)},
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore::RuntimeWarning:(sklearn|numpy)")
@pytest.mark.parametrize("settings", MODELS, ids=lambda settings: "+".join(map(str, settings.values())))
@pytest.mark.parametrize("table", ODD_TABLES)
def test_odd_tables_give_well_formed_answers(table, settings):
    X, y = ODD_TABLES[table]
    model, classes = fitted(X, y, folds=2, **settings), len(set(y))
    assert_well_formed(model.predict_p(X[:2]), 2, classes)
    assert_well_formed(model.predict_p(X[:0]), 0, classes)
    assert model.predict_frame(X[:0]).shape == (0, 4 + classes + (model.fitted_.novelty is not None))
    assert ((model.predict_novelty(X[:2]) > 0) if model.fitted_.novelty else np.ones(1)).all()
    assert np.isfinite(getattr(model, "feature_importances_", 0)).all()


@pytest.mark.parametrize("calibration", SCHEMES)
def test_every_container_gives_the_same_answers(calibration):
    (table, y), new = claims(), claims((4, 4), 1)[0]
    expected = fitted(table, y, calibration=calibration, smoothing=True).predict_p(new)
    for convert in (pl.from_pandas, lambda t: t.to_dict("list"), lambda t: t.to_dict("records"), pd.DataFrame.to_numpy):
        model = fitted(convert(table), list(y), calibration=calibration, smoothing=True)
        frame = model.predict_frame(convert(new))
        assert isinstance(frame, pl.DataFrame if convert is pl.from_pandas else pd.DataFrame)
        np.testing.assert_array_equal(frame[["p_fraud", "p_ok"]].to_numpy(), expected)


@pytest.mark.parametrize("calibration", SCHEMES)
def test_sparse_rows_are_scored_like_dense_ones(calibration):
    dense = X * (X > 0)
    regrows = calibration in ("transductive", "local")
    if regrows:
        with pytest.raises(HedgerowError, match="needs a dense table"):
            fitted(sparse.csr_array(dense), Y, calibration=calibration)
    model = fitted(dense if regrows else sparse.csc_matrix(dense), Y, calibration=calibration, smoothing=True)
    assert model.predict_frame(sparse.coo_array(dense[:6])).equals(model.predict_frame(dense[:6].tolist()))


def test_the_frame_agrees_with_the_p_values_and_keeps_the_index():
    table, y = claims((60, 40, 30))
    table.index = table.index[::-1] * 2
    model = fitted(table, y, alpha=0.3)
    p, frame = model.predict_p(table), model.predict_frame(table[table.columns[::-1]], {"ok": 0.6})
    leading = ["prediction", "prediction_set", "confidence", "credibility"]
    assert list(frame) == [*leading, "p_error", "p_fraud", "p_ok", "novelty"]
    assert frame.index.equals(table.index)
    for (_, row), values in zip(frame.iterrows(), p, strict=True):
        assert row.prediction_set == model.classes_[values > [0.3, 0.3, 0.6]].tolist()
        assert row[f"p_{row.prediction}"] == row.credibility == max(values)
        assert row.confidence == 1 - sorted(values)[1]


def test_sets_as_text_quote_labels_that_could_be_misread():
    X, y = blobs((3,) * 9)
    result = fitted(X, np.array([*"abcdefgh", "x,y"])[y]).assess(X[:1])
    assert result.columns(sets_as_text=True)["prediction_set"].tolist() == ['{a, b, c, d, e, f, g, h, "x,y"}']


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *(("forest", value) for value in ("rf", RandomForest, LinearRegression(), KMeans())),
        ("calibration", "jackknife"),
        ("conditional", True),
        ("alpha", 95),
        ("alpha", [0.1, 0.2]),
        ("smoothing", "no"),
        ("n_jobs", 0),
        ("random_state", -1),
        ("segments", True),
        ("delta", 1),
        ("holdout", 30),
        ("folds", 1),
    ],
    ids=str,
)
def test_a_bad_option_is_named_and_leaves_the_model_unfitted(option, value):
    model = small_model(**{option: value})
    with pytest.raises(HedgerowError, match=f"^{option}="):
        model.fit(X, Y)
    with pytest.raises(NotFittedError):
        model.predict_set(X)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda model: model.fit(X, Y[1:]), "X has 40 rows, y has 39"),
        (lambda model: model.fit(X, Y, Y[1:]), "groups has 39"),
        (lambda model: model.fit(X, X[:, 0]), "continuous"),
        (lambda model: model.fit(X, Y * 0), "only 1 class"),
        (lambda model: model.predict_p(X[:, :2]), "2 features"),
        (lambda model: model.predict_set(X, {2: 0.1}), "no label 2"),
        (lambda model: model.add_calibration(X, Y + 1), "not one of the model's classes"),
    ],
)
def test_bad_input_is_named_and_leaves_a_fitted_model_as_it_was(use, message):
    model = fitted(X, Y)
    expected = model.predict_p(X)
    with pytest.raises(HedgerowError, match=message):
        use(model)
    np.testing.assert_array_equal(model.predict_p(X), expected)
