from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.exceptions import DataConversionWarning

from hedgerow.core.errors import HedgerowError
from hedgerow.tables.labels import file_labels, group_codes, known_labels, label_codes, learn_labels


@pytest.mark.parametrize("make", [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array])
@pytest.mark.parametrize(
    "classes", [(-1, 10), (False, True), (0.0, 2.0), ("NA", "None"), (date(2020, 1, 1), date(2021, 1, 1))]
)
def test_labels_of_any_type_are_sorted_and_coded(make, classes):
    y = make([classes[1], classes[0], classes[1]])
    found, codes = learn_labels(y)
    assert [(label, type(label)) for label in found.tolist()] == [(label, type(label)) for label in classes]
    assert codes.tolist() == label_codes(found, y).tolist() == [1, 0, 1]
    assert codes.dtype == np.int64


def test_mixed_labels_keep_their_types():
    classes, codes = learn_labels(["other", 2, 1])
    assert (classes.tolist(), codes.tolist()) == ([1, 2, "other"], [2, 1, 0])


@pytest.mark.parametrize("y", [np.array([[1], [0]]), [[1], [0]], pd.DataFrame({"y": [1, 0]})])
def test_a_column_vector_warns(y):
    with pytest.warns(DataConversionWarning, match="A column-vector y was passed"):
        assert learn_labels(y)[1].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", "b", " "], "row 3 is missing"),
        ([1, None, 0], "row 2 is missing"),
        (np.array([1, 0, np.nan]), "row 3 is missing"),
        (pd.Series(["a", None, "b"], dtype="category"), "row 2 is missing"),
        ([0.5, 1.5], "Unknown label type: continuous"),
        ([0, np.inf], "Unknown label type: continuous"),
        (np.arange(500), "Unknown label type: continuous"),
        ([f"c{number}" for number in range(2001)], "2,001 classes"),
        (["a", "a"], "1 class"),
        ([1, "1"], "differ only in type"),
        (np.ones((3, 2)), "y should be a 1d array"),
        (None, "requires y to be passed"),
    ],
)
def test_unusable_labels_are_refused(y, message):
    with pytest.raises(HedgerowError, match=message):
        learn_labels(y)


def test_known_classes_match_by_value_and_then_by_text():
    assert label_codes(np.array([0, 1]), ["1", "0.0"]).tolist() == [1, 0]
    assert label_codes(np.array(["01", "1", "1.0"]), ["1.0", "01", "1"]).tolist() == [2, 0, 1]
    assert label_codes(np.array([False, True]), ["TRUE", "false"]).tolist() == [1, 0]
    with pytest.raises(HedgerowError, match=r"'2' in row 2 .* '0', '1'"):
        label_codes(np.array([0, 1]), [1, 2])


@pytest.mark.parametrize(
    "y", [["a", None, "NA", " "], np.array([1, np.nan, 0, np.nan]), pl.Series(["a", "", "0", None])]
)
def test_blank_labels_are_not_known(y):
    assert known_labels(y).tolist() == [True, False, True, False]


def test_groups_are_numbered_alike_whatever_their_type():
    assert group_codes([9.5, 2, 9.5, 4]).tolist() == group_codes(["b", 1, "b", "a"]).tolist() == [0, 1, 0, 2]
    with pytest.raises(HedgerowError, match="group in row 2 is missing"):
        group_codes(["a", None])


def test_file_labels_stay_as_written():
    written = ["None", "NA", "01", "1", "yes", "no", "True", "ok"]
    assert file_labels(pl.Series([*written, "ok "])).to_list() == [*written, "ok"]
    assert file_labels(pl.Series([-1.0, 1.0])).to_list() == ["-1", "1"]
    assert file_labels(pl.Series([True, False])).to_list() == ["True", "False"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["ok", "OK", "ok "], "'ok', 'OK'.*row 2"),
        (["ok", None, "bad"], "row 2 is missing"),
        ([f"{number},5" for number in range(30)], "continuous"),
        ([str(100 * (number % 3000)) for number in range(20_000)], "continuous"),
    ],
)
def test_unusable_file_labels_are_refused(labels, message):
    with pytest.raises(HedgerowError, match=message):
        file_labels(pl.Series(labels))


@pytest.mark.parametrize(
    "y", [pd.Series(pd.date_range("2024-01-01", periods=2, tz="Asia/Tokyo")), pd.Series(pd.to_timedelta([1, 2], "D"))]
)
def test_times_with_a_zone_and_durations_come_back_as_given(y):
    classes, codes = learn_labels(y)
    assert list(classes) == list(y)
    assert label_codes(classes, y).tolist() == codes.tolist() == [0, 1]
