import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from hedgerow.encoding.frames import column_text, count_rows, frame_like, take_rows

COLUMNS = {"size": [1.0, 2.5, 3.0], "city": ["Oslo", " Paris", None]}


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table, lambda X: pl.DataFrame(X).to_dicts()])
def test_rows_are_taken_in_the_same_container(make):
    X = make(COLUMNS)
    taken = take_rows(X, [2, 1])
    assert type(taken) is type(X)
    assert (count_rows(X), count_rows(taken)) == (3, 2)
    assert column_text(taken, "City", [0, 1]) == ["", "Paris"]
    assert column_text(taken, 0, [0, 1]) == ["3", "2.5"]


def test_rows_of_a_sparse_matrix():
    assert column_text(take_rows(sparse.coo_array(np.eye(3)), [2, 0]), 2, [0, 1]) == ["1", "0"]


def test_a_result_keeps_the_pandas_index():
    X = pd.DataFrame(COLUMNS, index=["c", "a", "a"])
    assert frame_like(X, {"p": np.arange(3)}).index.tolist() == ["c", "a", "a"]
    assert isinstance(frame_like(np.ones((3, 1)), {"p": np.arange(3)}), pd.DataFrame)


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_a_result_holds_labels_of_mixed_types(make):
    X = make(COLUMNS)
    result = frame_like(X, {"label": np.array([1, "a", 1], dtype=object)})
    assert type(result) is type(X)
    assert column_text(result, "label", [0, 1]) == ["1", "a"]


@pytest.mark.parametrize("labels", [(1, "a"), (pd.Interval(0, 1), pd.Interval(1, 2))])
def test_labels_that_arrow_cannot_type_become_text_in_sets_too(labels):
    sets = np.fromiter(([labels[0]], list(labels), []), object)
    frame = frame_like(pl.DataFrame(), {"set": sets})
    assert frame["set"].to_list() == [[str(labels[0])], list(map(str, labels)), []]
