from datetime import datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from hedgerow.core.errors import HedgerowError
from hedgerow.encoding.column_parsing import read_column
from hedgerow.encoding.options import ReadOptions, reading_with
from hedgerow.encoding.schema import Schema
from hedgerow.encoding.values import cells_of

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=["short list", "long polars column"])
def table(request):
    """Long polars columns take a vectorised path, which must agree with the plain one."""
    if request.param == "short list":
        return lambda *cells: {"x": list(cells)}
    return lambda *cells: pl.DataFrame({"x": cells * 200})


def encode(X):
    return Schema.learn(X).encode(X)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([" 1.5 ", "1e3", "-inf", "+.5"], [1.5, 1000, -np.inf, 0.5]),
        (["1,5", "1,234", "1.234"], [1.5, 1.234, 1234]),
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["1\u00a0234,5", "1'000"], [1234.5, 1000]),
        (["(2.5)", "2.5-", "\u22122.5", "$1.5", "2 €", "7%"], [-2.5, -2.5, -2.5, 1.5, 2, 0.07]),
        (["1", "", "NA", "n/a", "NULL", "None", "?", "-", "NaN"], [1] + [np.nan] * 8),
        (["Yes", "no", "TRUE", "0", ""], [1, 0, 1, 0, np.nan]),
        (["t", "f"], [1, 0]),
        (["01:30", "1:00:05 pm"], [5400, 46805]),
    ],
)
def test_numbers_and_booleans(table, cells, values):
    assert_array_equal(encode(table(*cells))[: len(cells), 0], values)


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31 15:04:00",
        "2024-01-31T16:34:00.000+01:30",
        "2024-01-31T15:04Z",
        "2024/1/31 15:04",
        "31/01/2024 15:04",
        "1/31/24 3:04 PM",
        "31.01.2024 15:04",
        "31-Jan-2024 15:04",
        "Wednesday, January 31st, 2024 3:04 pm",
    ],
)
def test_dates(table, cell):
    assert_array_equal(encode(table(cell))[:1], encode({"x": [datetime(2024, 1, 31, 15, 4)]}))


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "more than 5"],
        ["1", "2", "3", "4"] * 10 + ["5+"],
        ["01234", "75001", "10115"],
        [str(75001 + offset) for offset in range(30)] + ["SW1A 1AA"],
        ["yes", "no", "unknown"],
        ["T", "N"],
        ["1.2.10", "1.3.11"],
    ],
)
def test_codes_and_levels_stay_categories(table, cells):
    assert Schema.learn(table(*cells)).categorical.tolist() == [True]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "12kg", "4"], "column 'x', row 3 holds '12kg'"),
        (["1.5", "heavy", "2.5"], "column 'x', row 2 holds 'heavy'"),
        ([str(age) for age in range(30)] + ["unknown"] * 10, "row 31 holds 'unknown'"),
        (["2024-01-01", "2024-02-30", "2024-03-01"], "row 2 holds '2024-02-30', which is not a date"),
        ([f"{weight}.5 kg" for weight in range(30)], "have a unit"),
        (["5", "1,234"], "row 2 is ambiguous: '1,234'.*--decimal"),
        (["1.234"], "--decimal"),
        (["1.5", "1,5", "1,234"], "row 3 is ambiguous"),
        (["01/02/2024", "03/04/2024"], "row 1 is ambiguous.*--dates"),
    ],
)
def test_doubtful_columns_are_refused(cells, message):
    with pytest.raises(HedgerowError, match=message):
        Schema.learn({"x": cells})


def test_the_whole_column_decides():
    whole = ["1", "2", "3"] * 10_000
    assert encode(pl.DataFrame({"x": [*whole, "1.5"]}))[-1, 0] == 1.5
    with pytest.raises(HedgerowError, match="row 30001 holds '12kg'"):
        Schema.learn(pl.DataFrame({"x": [*whole, "12kg"]}))


def test_the_schema_decides_afterwards(table):
    with pytest.raises(HedgerowError, match="column 'x', row 1 holds '12kg'"):
        Schema.learn({"x": [1, 2]}).encode(table("12kg"))
    assert np.isnan(Schema.learn({"x": ["", ""]}).encode(table("anything"))[0, 0])


def test_options_and_other_columns_settle_doubts():
    X = {"n": ["1,234"], "d": ["01/02/2024"], "zip": ["75001"]}
    with reading_with(ReadOptions(decimal=",", dates="month-first", categories=("ZIP",))):
        schema = Schema.learn(X)
    assert schema.encode(X)[0, [0, 2]].tolist() == [1.234, 1]
    assert schema.categorical[-1]
    assert encode({"a": ["1,234"], "b": ["0.5"]})[0, 0] == 1234


def test_one_row_is_read_by_each_columns_remembered_convention():
    X = {"a": ["1.234", "1.234,5"], "b": ["0.5", "1.234"], "d": ["01/02/2024", "01/13/2024"]}
    schema = Schema.learn(X)
    row = schema.encode({name: cells[0] for name, cells in X.items()})
    assert_array_equal(row, schema.encode(X)[:1])
    assert row[0, [0, 1, 3]].tolist() == [1234, 0.5, 1]


def test_a_later_table_may_show_another_convention():
    schema = Schema.learn({"a": ["1.5"], "b": ["2.5"]})
    assert schema.encode({"a": ["1,234", "7"], "b": ["1", "2,5"]})[0, 0] == 1.234
    with pytest.raises(HedgerowError, match="ambiguous"):
        schema.encode({"a": "1,234", "b": "1"})


@pytest.mark.parametrize(("kind", "alphabet"), [("number", "0011259..,,-+e "), ("date", "0123569")])
def test_the_vectorised_readers_agree_with_the_plain_ones(kind, alphabet):
    rng = np.random.default_rng(0)
    cells = ["".join(row[: rng.integers(1, 8)]) for row in rng.choice(list(alphabet), (10_000, 7))]
    if kind == "date":
        cells = [
            f"2024-0{c[0]}-{c[-1]}{c[0]} {c[-1]}{c[0]}:{c[0]}0:{c[-1]}1.{c}"[: rng.choice([10, 19, 30])] for c in cells
        ]
    plain, bulk = read_column(cells_of(cells), kind), read_column(cells_of(pl.Series(cells)), kind)
    assert 0 < plain.unreadable.sum() < len(cells)
    for field in ("first", "second", "unreadable"):
        assert_array_equal(getattr(bulk, field), getattr(plain, field))
