import datetime
import subprocess
import sys
import zipfile
from decimal import Decimal
from enum import Enum, IntEnum
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.cluster import Birch
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from benchmarks.corrupt_models import KINDS, example_model, example_table
from hedgerow import HedgerowError, KProx, LocalClusters, NumProx, RandomForest, load
from hedgerow.conformal.measures import MEASURES
from tests.estimators.examples import blobs, claims, fitted

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.HedgerowWarning")
VERSION_1 = Path(__file__).parent / "version_1"
Level, Colour = IntEnum("Level", "LOW HIGH"), Enum("Colour", "RED BLUE")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.hedgerow"


def assert_round_trip(model, X, path):
    model.save(path)
    again = load(path)
    np.testing.assert_array_equal(again.predict_p(X), model.predict_p(X))
    assert again.predict(X).tolist() == model.predict(X).tolist()
    assert again.classes_.dtype == model.classes_.dtype
    assert (again.guarantees_, again.metadata) == (model.guarantees_, model.metadata)
    return again


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_comes_back_whole(kind, path):
    model, (X, y) = example_model(kind), example_table(9, 1)
    again, first_bytes = assert_round_trip(model, X, path), path.read_bytes()
    again.save(path)
    assert path.read_bytes() == first_bytes
    np.testing.assert_array_equal(again.add_calibration(X, y).predict_p(X), model.add_calibration(X, y).predict_p(X))
    assert_round_trip(again, X, path)


def test_models_with_gaps_give_the_same_p_values_in_a_new_process(tmp_path):
    (X, _), models = example_table(9, 1), {kind: example_model(kind) for kind in KINDS}
    for kind, model in models.items():
        model.save(tmp_path / kind)
    script = f"""
from math import nan
from hedgerow import load
for kind in {list(KINDS)}:
    print(load(kind).predict_p({X}).tolist())
"""
    output = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert output.stdout.splitlines() == [str(model.predict_p(X).tolist()) for model in models.values()]


@pytest.mark.parametrize(
    "settings",
    [
        *({"measure": name} for name in MEASURES),
        {"measure": NumProx(np.array([0.1, 0.3]))},
        {"forest": RandomForest(np.int64(3), 0.5, random_state=np.random.RandomState(0)), "alpha": np.float32(0.1)},
        {"forest": LocalClusters(clusterer=Birch(), forest=RandomForest(3), majority="ok")},
        {"forest": LocalClusters(clusters=np.arange(130) % 3, forest=RandomForest(3))},
        {"forest": FrozenEstimator(RandomForest(3).fit(*claims(seed=1)))},
        {"measure": "kProx", "calibration": "split", "holdout": 0.001},
        {"groups": np.arange(130) // 2},
    ],
    ids=lambda settings: "+".join(settings),
)
def test_every_own_part_is_saved(settings, path):
    X, y = claims()
    assert assert_round_trip(fitted(X, y, **settings), X, path).fitted_.grouped == ("groups" in settings)


def test_sparse_and_dated_tables(path):
    X, y = blobs()
    dated = pd.DataFrame({"day": pd.Timestamp("2020") + pd.to_timedelta((X[:, 0] * 50).round(), "D")})
    for table in (sparse.csr_array(X * (X > 0)), dated):
        assert_round_trip(fitted(table, y), table, path)


@pytest.mark.parametrize(
    "labels",
    [
        (False, True),
        (-3, 2**70),
        (1.0, 2.0),
        ("a b", "é\n"),
        (b"a", b"\xff"),
        (1, "a"),
        tuple(Level),
        (Decimal(1), Decimal(2)),
        (datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)),
        (datetime.time(1), datetime.time(2)),
        (np.datetime64("2020-01-01", "ns"), np.datetime64("2021-01-01", "ns")),
    ],
    ids=repr,
)
def test_labels_of_every_type(labels, path):
    X, y = blobs()
    again = assert_round_trip(fitted(X, [labels[label] for label in y], alpha={labels[1]: 0.2}), X, path)
    assert sorted(again.alphas()) == [0.05, 0.2]


@pytest.mark.parametrize("calibration", ["split", "oob", "cross", "transductive", "local"])
def test_training_rows_are_saved_only_where_the_scheme_needs_them(calibration, path):
    X, y = blobs()
    model = fitted(X, y, calibration=calibration)
    model.save(path)
    with zipfile.ZipFile(path) as archive:
        arrays = [np.load(archive.open(name)).ravel() for name in archive.namelist()[1:]]
    stored = np.isin(X, np.concatenate([array for array in arrays if array.dtype.kind == "f"]))
    assert stored.all(axis=1).any() == model.calibration_.keeps_rows == (calibration in ("transductive", "local"))


def test_metadata_is_text_and_fit_empties_it(path):
    X, y = blobs()
    model = fitted(X, y)
    model.metadata["rows"] = 3
    with pytest.raises(HedgerowError, match="text to text"):
        model.save(path)
    assert model.fit(X, y).metadata == {}


class Mine(KProx):
    pass


@pytest.mark.parametrize(
    ("settings", "labels", "message"),
    [
        ({"forest": LogisticRegression()}, (0, 1), "LogisticRegression.*joblib.dump"),
        ({"measure": Mine()}, (0, 1), "Mine.*joblib.dump"),
        ({}, tuple(Colour), "labels of type Colour"),
        ({}, ((1, 2), (1, 3)), "labels of type tuple"),
    ],
)
def test_what_needs_code_is_refused_and_the_old_file_stays(settings, labels, message, path):
    X, y = blobs()
    path.write_text("old")
    with pytest.raises(HedgerowError, match=message):
        fitted(X, pd.Series([labels[label] for label in y]), **settings).save(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


@pytest.mark.parametrize("kind", sorted(file.stem for file in VERSION_1.glob("*.hedgerow")))
def test_files_of_version_1_keep_their_p_values(kind):
    model, X = load(VERSION_1 / f"{kind}.hedgerow"), pd.read_csv(VERSION_1 / "expected.csv").query("model == @kind")
    expected = X[["p_fraud", "p_ok"]]
    assert len(expected) == 8
    np.testing.assert_allclose(model.predict_p(X), expected, rtol=1e-12)
    assert model.metadata == {"target": "label"}
