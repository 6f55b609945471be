import pickle
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from hedgerow.core.errors import HedgerowError, HedgerowWarning, collected_notes
from hedgerow.encoding.cells import category_code
from hedgerow.encoding.column import Column
from hedgerow.encoding.frames import take_rows
from hedgerow.encoding.schema import Schema

pytestmark = pytest.mark.filterwarnings("error")

COLUMNS = {
    "amount": [1.5, None, -3.0, np.inf],
    "count": [1, 2, None, 4],
    "city": ["Paris", None, "Oslo", "Paris"],
    "active": [True, False, None, True],
    "day": [date(2024, 2, 29), None, date(1969, 12, 31), date(2000, 1, 1)],
    "seen": [datetime(2024, 3, 1, 0, 30, tzinfo=timezone(timedelta(hours=1)))] * 3 + [None],
    "wait": [timedelta(minutes=1), timedelta(days=1), None, timedelta(0)],
    "price": [Decimal("0.10"), None, Decimal("2.50"), Decimal("7.00")],
}
ROWS = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]
CONTAINERS = {
    "dict": lambda: COLUMNS,
    "records": lambda: ROWS,
    "lists": lambda: [list(row.values()) for row in ROWS],
    "objects": lambda: np.array([list(row.values()) for row in ROWS], dtype=object),
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "pandas objects": lambda: pd.DataFrame(COLUMNS, dtype=object),
    "pandas nullable": lambda: pd.DataFrame(COLUMNS).convert_dtypes().astype({"city": "category"}),
    "pandas arrow": lambda: pa.table(COLUMNS).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "polars categorical": lambda: pl.DataFrame(COLUMNS).cast({"city": pl.Categorical}),
    "pyarrow": lambda: pa.table(COLUMNS),
}


def test_each_kind_of_column_becomes_the_documented_features():
    schema = Schema.learn(COLUMNS)
    seen = datetime(2024, 2, 29, 23, 30, tzinfo=UTC).timestamp() / 86_400
    expected = [1.5, 1, category_code("Paris"), 1, 19782, 2, 29, 3, 0, seen, 2, 29, 3, 23, 60, 0.1]
    assert schema.encode(COLUMNS)[0].tolist() == expected
    assert np.flatnonzero(schema.categorical).tolist() == [2]
    assert schema.source_column.tolist() == [0, 1, 2, 3, *[4] * 5, *[5] * 5, 6, 7]
    assert schema.feature_names[4:6] == ("day (time)", "day (month)")
    assert schema.feature_of(" WAIT") == schema.feature_of(6) == 14


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_features_whole_or_row_by_row(container):
    X, expected = CONTAINERS[container](), Schema.learn(COLUMNS).encode(COLUMNS)
    schema = pickle.loads(pickle.dumps(Schema.learn(X)))
    schema.check()
    assert_array_equal(schema.encode(X), expected)
    assert_array_equal(np.vstack([schema.encode(take_rows(X, [row])) for row in range(4)]), expected)
    assert_array_equal(schema.encode(ROWS[2]), expected[2:3])
    assert schema.encode(take_rows(X, [])).shape == (0, 16)


def test_date_parts_agree_with_pandas():
    moments = pd.to_datetime(np.random.default_rng(0).integers(-4 * 10**9, 5 * 10**9, 5000), unit="s")
    X = {"at": moments.to_numpy()}
    expected = np.transpose([moments.month, moments.day, moments.day_of_week, moments.hour])
    assert_array_equal(Schema.learn(X).encode(X)[:, 1:], expected)


def test_category_codes_are_stable_and_ignore_the_container():
    assert category_code("Paris") == 194905534715765
    assert len({category_code(one) for one in (1, 1.0, "1", " 1.0", np.int8(1), Decimal("1.00"))}) == 1
    assert category_code("01") != category_code("1")
    assert category_code("Zu\u0308rich") == category_code("Zürich")


def test_a_long_integer_category_survives_a_one_row_frame_of_numbers():
    X = pd.DataFrame({"card": [2**60 + 1, 2**60 + 2], "amount": [0.5, 1.5]})
    schema = Schema.learn(X.astype({"card": "category"}))
    assert_array_equal(schema.encode(X[:1]), schema.encode(X)[:1])


def test_columns_are_matched_by_name():
    schema = Schema.learn({"a": [1, 2], "A": [3, 4], "Total cost": [5, 6]})
    assert schema.encode({"extra": "x", " total  COST": 5, "A": 3, "a": 1}).tolist() == [[1, 3, 5]]
    with pytest.raises(HedgerowError, match="'A' is missing"):
        schema.encode({"a": 1, "Total cost": 5})
    with pytest.raises(HedgerowError, match="did you mean 'total_cost'"):
        schema.encode({"a": 1, "A": 3, "total_cost": 5})


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_select_reorders_and_keeps_the_container(make):
    X = make({"extra": [0], "B": ["x"], "a": [1]})
    selected = Schema.learn({"a": [1], "b": ["x"]}).select(X)
    assert type(selected) is type(X)
    assert list(pl.DataFrame(selected).to_dict(as_series=False).items()) == [("a", [1]), ("b", ["x"])]


def test_unseen_categories_are_counted_in_one_note():
    schema = Schema.learn({"city": ["Paris", "Oslo"], "paid": ["yes", "no"]})
    new = {"city": ["Rome", "Rome", None, "Oslo"], "paid": ["maybe", "no", "", "TRUE"]}
    with pytest.warns(HedgerowWarning, match="2 in 'city', 1 in 'paid'") as notes:
        assert_array_equal(schema.encode(new)[:, 1], [np.nan, 0, np.nan, 1])
    assert len(notes) == 1
    with collected_notes() as notes:
        schema.encode(new)
        schema.encode({"city": "Bern", "paid": "maybe"})
    (total,) = notes.values()
    unseen = total.cells
    assert unseen == {"city": 3, "paid": 2}
    assert str(total).startswith("5 cell")


def test_an_id_gets_a_note_and_is_not_stored():
    with pytest.warns(HedgerowWarning, match="'ref', like an id.*dropping"):
        schema = Schema.learn({"ref": [f"C{row}" for row in range(200)], "price": np.arange(200) ** 2})
    assert len(schema.columns[0].known) == 0
    assert schema.encode({"ref": "new", "price": 1}).shape == (1, 2)


@pytest.mark.parametrize("container", CONTAINERS)
def test_unused_columns_become_no_features(container):
    X, expected = CONTAINERS[container](), np.delete(Schema.learn(COLUMNS).encode(COLUMNS), [0, 4, 5, 6, 7, 8], axis=1)
    schema = Schema.learn(X, unused=[0, 4])
    schema.check()
    assert_array_equal(schema.encode(X), expected)
    assert_array_equal(schema.encode(take_rows(X, [2])), expected[2:3])
    assert len(schema.feature_names) == len(schema.categorical) == 10 and schema.feature_of(2) == 1


def test_an_unused_column_is_not_read_and_may_be_absent():
    schema = Schema.learn({"weight": ["1.5", "2.5", "12kg"], "age": [1, 2, 3]}, unused=["Weight"])
    assert schema.encode({"age": 7}).tolist() == schema.encode([["x", 7]]).tolist() == [[7]]
    assert schema.select({"age": [7]}) == {"weight": [None], "age": [7]}
    with pytest.raises(HedgerowError, match="does not use column 'weight'"):
        schema.feature_of("weight")
    with pytest.raises(HedgerowError, match="expecting 2 features"):
        schema.encode([[7]])
    with pytest.raises(HedgerowError, match="No column is left"):
        Schema.learn({"a": [1]}, unused=["a"])


@pytest.mark.parametrize("make", [np.array, sparse.csr_array, pd.DataFrame, list])
def test_another_librarys_model_is_not_given_unused_columns(make):
    X = make([[1, 2, 3], [4, 5, 6]])
    rows = Schema.learn(X, strict=False, unused=[1]).rows(X)
    for table in (rows.matrix, rows.original):
        assert_array_equal(table.toarray() if sparse.issparse(table) else table, [[1, 3], [4, 6]])
    named = pd.DataFrame({"a": [1], "b": [2], "c": [3]})
    assert list(Schema.learn(named, strict=False, unused=["b"]).select(named[["c", "a"]])) == ["a", "c"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_float_array_passes_through(dtype):
    X = np.ones((3, 2), dtype=dtype)
    assert Schema.learn(X).encode(X) is X
    assert Schema.learn(pd.DataFrame(X, columns=["a", "b"])).encode(X) is X


@pytest.mark.parametrize("make", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_learning_numbers_copies_nothing(make):
    X = make(np.random.default_rng(0).random((200_000, 4)))
    Schema.learn(X[:5])
    tracemalloc.start()
    Schema.learn(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
def test_sparse_input_stays_sparse(layout):
    dense = np.array([[0, 2, 0], [1, 0, 3]])
    X = sparse.csr_matrix(dense).asformat(layout)
    encoded = Schema.learn(dense).encode(X)
    assert isinstance(encoded, sparse.csr_array) and encoded.dtype == np.float64 and encoded.has_canonical_format
    assert_array_equal(encoded.toarray(), Schema.learn(X).encode(dense))


def test_sparse_input_is_made_canonical_on_a_copy_and_checked():
    X = sparse.csr_array(([1.0, 2.0, 4.0], [2, 0, 2], [0, 3]), shape=(1, 1_000_000))
    schema = Schema.learn(X)
    assert schema.encode(X).data.tolist() == [2, 5]
    assert X.indices.tolist() == [2, 0, 2]
    X.indices[0] = 1_000_000
    with pytest.raises(HedgerowError, match="malformed"):
        schema.encode(X)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.ones(3), "Reshape your data"),
        (np.ones((0, 3)), r"0 sample\(s\)"),
        (np.ones((12, 0)), r"0 feature\(s\) \(shape=\(12, 0\)\) while a minimum of 1 is required."),
        (np.ones((2, 2)) * 1j, "Complex data not supported"),
        (np.ones((1, 100_001)), "limit is 100,000"),
        ([[1, 2], [3]], "Row 2 has 1 values"),
        ({"a": [1, 2], "b": [1]}, "'b' has 1 rows"),
        (pd.DataFrame([[1, 2, 3]], columns=["a", "b", "a"]), "Columns 1 and 3 are both named 'a'"),
        (pl.LazyFrame({"a": [1]}), "collect"),
    ],
)
def test_what_is_no_table_is_refused(X, message):
    with pytest.raises(HedgerowError, match=message):
        Schema.learn(X)


def test_a_frame_may_have_columns_named_like_a_lazy_tables_methods():
    assert Schema.learn(pd.DataFrame({"collect": [1], "compute": [2]})).n_columns == 2


def test_the_wrong_width_is_refused_in_scikit_learns_words():
    with pytest.raises(HedgerowError, match=r"X has 1 features, but \w+ is expecting 2 features as input"):
        Schema.learn(np.ones((2, 2))).encode(np.ones((2, 1)))


def test_a_dict_in_a_cell_makes_categories_with_a_note():
    X = np.array([[1.5], [2.5], [{"a": 1}]], dtype=object)
    with pytest.warns(HedgerowWarning, match="dict in column 'x0'"):
        schema = Schema.learn(X)
    assert len(set(schema.encode(X)[:, 0])) == 3


def test_without_strictness_no_content_is_refused():
    X = {"weight": ["1.5", "2.5", "12kg"], "day": ["01/02/2024"] * 3, "age": [1, 2, 3]}
    schema = Schema.learn(X, strict=False)
    assert schema.categorical.tolist() == [True, True, False]
    assert np.isnan(schema.encode({"weight": "x", "day": "y", "age": "old"})[0, 2])
    documents = ["free money", "see you at noon"]
    assert Schema.learn(documents, strict=False).encode(pd.Series(documents)).shape == (2, 1)


@pytest.mark.parametrize(
    "change",
    [
        {"n_columns": 2},
        {"names": ("a", "b")},
        {"columns": ()},
        {"columns": (Column("colour"),)},
        {"columns": (Column("number", "day-first"),)},
        {"columns": (Column("category", known=np.array([2.0, 1.0])),)},
        {"columns": (Column("category", known=np.ones((1, 1))),)},
    ],
)
def test_check_finds_inconsistent_fields(change):
    with pytest.raises(HedgerowError):
        replace(Schema.learn({"a": [1]}), **change).check()


def test_arrays_need_no_frame_library():
    code = (
        "import sys; from hedgerow.tables import atomic, labels; from hedgerow.encoding import schema;"
        "schema.Schema.learn([[1, 'a']]).encode([[1, 'a']]); labels.learn_labels(['a', 'b']);"
        "sys.exit('polars' in sys.modules or 'pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
