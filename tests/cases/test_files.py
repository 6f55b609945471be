"""Files as people really save them give the result of a clean one, or a message that names the cause."""

import bz2
import io
import lzma
import tarfile
import zipfile
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

from hedgerow import ConformalForestClassifier, HedgerowError, RandomForest, load
from hedgerow.encoding.schema import Schema
from hedgerow.tables import delimited
from hedgerow.tables.labels import group_codes
from hedgerow.tables.reading import read_table
from tests.cases.claims import NEW, TRAIN, make_claims

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.core.errors.HedgerowWarning")


@pytest.fixture
def scores_as_clean(run, model):
    """Check that a file gets the answers of ``NEW``, and give the notes."""

    def check(path):
        printed = run("predict", model, path)
        assert_array_equal(pl.read_csv(io.StringIO(printed.out))["p_fraud", "p_ok"], load(model).predict_p(NEW))
        return printed.err

    return check


def write_book(path, rows, hidden=None):
    with xlsxwriter.Workbook(path) as book:
        sheets = [book.add_worksheet() for _ in range(2 if hidden else 1)]
        for sheet, content in zip(sheets, [hidden, rows] if hidden else [rows], strict=True):
            for number, row in enumerate(content):
                sheet.write_row(number, 0, row)
        if hidden:
            sheets[1].activate()
            sheets[0].hide()


def features(cells):
    return Schema.learn({"x": cells}).encode({"x": cells})


@pytest.mark.parametrize("spelling", ["1.0", "1.00", "+1"])
def test_a_label_in_two_spellings_is_one_class(fit, spelling):
    labels = np.where(TRAIN["label"] == "ok", "0", np.resize(["1", spelling], TRAIN.height))
    TRAIN.with_columns(label=labels).write_csv("t.csv")
    fitted = fit("t.csv")
    assert (fitted.classes_.tolist(), fitted.class_counts_[1]) == (["0", "1"], (TRAIN["label"] == "fraud").sum())
    with pytest.raises(HedgerowError, match="are the same number"):
        ConformalForestClassifier().fit(TRAIN.drop("label"), labels)


SUMS = (round(NEW["amount"].sum(), 2), NEW["age"].sum())
FEET = [
    [("Total", *SUMS, None)],
    [(None, *SUMS, "Grand total")],
    [(None, SUMS[0], None, None)],
    [("Yhteensä", *SUMS, None)],
    [("Total", *SUMS, "Total"), ("Average", round(NEW["amount"].mean(), 1), None, None)],
]


@pytest.mark.parametrize("foot", FEET)
def test_a_totals_row_is_never_scored_and_never_a_class(scores_as_clean, fit, foot):
    Path("t.csv").write_text(NEW.write_csv() + pl.DataFrame(foot, orient="row").write_csv(include_header=False))
    write_book("t.xlsx", [NEW.columns, *NEW.rows(), [], *foot])
    for path in ("t.csv", "t.xlsx"):
        assert f"Skipped the last {len(foot)} row(s)" in scores_as_clean(path)
    assert fit("t.csv").classes_.tolist() == ["fraud", "ok"]


@pytest.mark.parametrize(
    "text", ["Total,1,\nShell,2,5\nBP,3,5\nTotal,4,\n", "Shell,1,5\nBP,2,6\nEsso,3,7\nTotal,4,1\n"]
)
def test_a_category_named_total_is_data(tmp_path, text):
    (tmp_path / "t.csv").write_text("brand,a,b\n" + text)
    assert read_table(tmp_path / "t.csv").height == 4


@pytest.mark.parametrize(
    "text",
    [
        "state,a,b\ngood,1,5\npoor,2,6\nnew,3,7\naverage,4,\n",
        "a,b\n" + "1,5\n-1,6\n" * 10 + "0,7\n",
        "0.5,0.25,label\n1.5,2.5,ok\n2.5,1.5,ok\n",
    ],
)
def test_rows_that_only_resemble_totals_or_data_keep_their_roles(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    assert read_table(tmp_path / "t.csv").height == text.count("\n") - 1


@pytest.mark.parametrize("block", [2**23, 16])
def test_a_repeated_header_is_skipped(scores_as_clean, monkeypatch, block):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", block)
    Path("t.csv").write_text("".join(part.write_csv(include_bom=True) for part in NEW.iter_slices(55)) + "Total,9,,\n")
    write_book("t.xlsx", [NEW.columns, *NEW[:50].rows(), NEW.columns, *NEW[50:].rows()])
    assert "2 row(s) of t.csv repeat its header" in scores_as_clean("t.csv")
    assert "1 row(s) of t.xlsx repeat its header" in scores_as_clean("t.xlsx")


def test_a_hidden_sheet_is_passed_over(scores_as_clean):
    write_book("t.xlsx", [NEW.columns, *NEW.rows()], hidden=[TRAIN.columns, *TRAIN.rows()])
    scores_as_clean("t.xlsx")


@pytest.mark.parametrize("layout", ["USD {}", "{} EUR", "R$ {}", "₩{}", " ${:,} ", "US${}", "{} zł", "Rs. {}"])
def test_money_is_a_number(scores_as_clean, layout):
    NEW.with_columns(amount=pl.Series(map(layout.format, NEW["amount"]))).write_csv("t.csv")
    scores_as_clean("t.csv")


def test_the_accounting_format_has_zeros_and_brackets():
    cells = [" $-   ", " $(1,234.50)", " -   € ", "-$ 2.5", "($3.5)", "-"]
    assert_array_equal(features(cells)[:, 0], [0, -1234.5, 0, -2.5, -3.5, np.nan])


@pytest.mark.parametrize(
    ("cell", "parts"),
    [
        ("11Jun2024", (6, 11)),
        ("11JUN2024:14:54:36", (6, 11, 14, 54, 36)),
        *((month, (6, 1)) for month in ("2024-06", "Jun-24", "June 2024", "06/2024", "2024M06")),
        (pd.Period("2024-06"), (6, 1)),
        ("2024-06-11 14:54:36 EST", (6, 11, 19, 54, 36)),
        ("2024-06-11 14:54:36 GMT+2", (6, 11, 12, 54, 36)),
    ],
)
def test_dates_are_dates(cell, parts):
    assert_array_equal(features([cell]), features([datetime(2024, *parts)]))


def test_durations_are_seconds():
    cells = ["1 days 14:13:20", "1 day, 14:13:20", "38:13:20", "P1DT14H13M20S", "-1 days +23:00:00", "3 days", "100:00"]
    assert features(cells)[:, 0].tolist() == [pd.Timedelta(cells[0]).total_seconds()] * 4 + [-3600, 259_200, 360_000]


@pytest.mark.parametrize("cell", ["2024-06-11 14:54:36 IST", "Tue Jun 11 14:54:36 2024"])
def test_a_date_that_cannot_be_read_is_named(run, cell):
    TRAIN.with_columns(filed=pl.lit(cell)).write_csv("t.csv")
    assert "dates in column 'filed'" in run("fit", "t.csv", "--target", "label", "-o", "m", status=1).err


@pytest.mark.parametrize(
    "codes",
    [
        [f"{number}xx" for number in range(840, 900)],
        [*map(str, range(86_001, 86_060)), "860xx"],
        [*(f"{number}.1" for number in range(200, 260)), "V57", "E850.1"],
        [f"{year}-{year + 1 - 2000:02}" for year in range(2003, 2015)],
    ],
)
def test_codes_are_categories(fit, codes):
    TRAIN.with_columns(code=np.resize(codes, TRAIN.height)).write_csv("t.csv")
    assert len(fit("t.csv").schema_.columns[-1].known) == len(codes)


def test_na_is_a_category_of_a_categorical_column_with_gaps(fit):
    table = TRAIN.with_columns(city=pl.Series(["NA", None, "ZA", "KE"] * 100))
    table.write_csv("t.csv")
    typed = Schema.learn(table.drop("label").to_pandas().astype({"city": "category"}))
    for schema in (fit("t.csv", "--category", "city").schema_, typed):
        codes = schema.encode(table)[:4, 0]
        assert np.isnan(codes).tolist() == [False, True, False, False] and len(set(codes)) == 4
        assert schema.encode(table[0])[0, 0] == codes[0]


def test_the_empty_string_is_a_group(fit):
    TRAIN.with_columns(shop=np.resize(["", *map(str, range(99))], TRAIN.height)).write_parquet("t.parquet")
    assert fit("t.parquet", "--group", "shop").class_counts_.sum() == TRAIN.height
    assert group_codes(["", "a", ""]).tolist() == [0, 1, 0]


def test_ids_stay_distinct(run, model):
    ids = {"part": ["1.1", "1.10", "2"], "card": [2**53, 2**53 + 1, None]}
    NEW[:3].hstack(pl.DataFrame(ids)).write_parquet("t.parquet")
    run("predict", model, "t.parquet", "--keep", "part", "--keep", "card", "-o", "out.xlsx")
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [cell.value for cell in sheet["A"][1:] + sheet["B"][1:3]] == [*ids["part"], *map(str, ids["card"][:2])]


@pytest.mark.parametrize("make", [list, pl.Series, pa.array, lambda cells: pd.Series(cells, dtype="Int64")])
def test_long_ids_beside_gaps_are_different_categories(make):
    cards = [2**53, 2**53 + 1, None]
    schema = Schema.learn({"card": pd.Categorical(pd.array(cards, "Int64"))})
    assert schema.encode({"card": make(cards)})[:2, 0].tolist() == [
        schema.encode({"card": n}).item() for n in cards[:2]
    ]


def test_parquet_of_unusual_types_is_read(run, fit, model, scores_as_clean):
    filed = pd.date_range("2024-01-01", periods=NEW.height, freq="7h", tz="+05:30")
    periods = {freq: pd.period_range("2024-01", periods=NEW.height, freq=freq) for freq in ("M", "Q", "W", "D", "Y")}
    frame = NEW.to_pandas().assign(filed=filed, **periods)
    wide = pa.array([Decimal("1.5")] * NEW.height, pa.decimal256(50, 2))
    pq.write_table(pa.table(frame).append_column("wide", wide), "t.parquet")
    scores_as_clean("t.parquet")
    schema, starts = fit("t.parquet", "--drop", "wide").schema_, {name: p.start_time for name, p in periods.items()}
    for table in (read_table("t.parquet"), pa.table(frame), frame):
        assert_array_equal(schema.encode(table), schema.encode(frame.assign(**starts)))
    assert Schema.learn({"wide": wide}).encode({"wide": wide})[0, 0] == 1.5
    pq.write_table(NEW.to_arrow().set_column(1, "amount", wide), "needed.parquet")
    assert "column 'amount', row 1" in run("predict", model, "needed.parquet", status=1).err


def test_parts_of_a_folder_may_differ_in_type_and_order(run, model, scores_as_clean):
    NEW[:50].write_parquet("parts/1.parquet", mkdir=True)
    NEW[50:].cast({"age": pl.Float64, "city": pl.Categorical})[:, ::-1].write_parquet("parts/2.parquet")
    scores_as_clean("parts")
    NEW.drop("age").write_parquet("parts/3.parquet")
    assert "3.parquet has the column(s) 'age'" in run("predict", model, "parts", status=1).err


@pytest.mark.parametrize(
    ("separator", "cell"),
    [("\t", '"Big" Joe'), ("\t", '"Big Joe'), (",", '"Big" Joe'), (",", '5" ' + "x" * 200_000)],
    ids=range(4),
)
def test_odd_cells_are_read_as_written(scores_as_clean, separator, cell):
    names = pl.Series([cell if row in (3, 110) else "Ann" for row in range(NEW.height)])
    NEW.select(name=names).hstack(NEW).write_csv("t.txt", separator=separator, quote_style="never")
    scores_as_clean("t.txt")
    assert read_table("t.txt")["name"].to_list() == names.to_list()


def write_zip(path, *names):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, NEW.write_csv())


def write_tar(path):
    NEW.write_csv("new.csv")
    with tarfile.open(path, "w:gz") as archive:
        archive.add("new.csv")


FORMATS = {
    "zip": lambda path: write_zip(path, "data/new.csv", "__MACOSX/data/._new.csv"),
    "bz2": lambda path: path.write_bytes(bz2.compress(NEW.write_csv().encode())),
    "xz": lambda path: path.write_bytes(lzma.compress(NEW.write_csv().encode())),
    "json lines": NEW.write_ndjson,
    "json": NEW.write_json,
    "feather": NEW.to_pandas().to_feather,
}
NOT_READ = {
    "zip archive of 'a.csv', 'b.csv'": lambda path: write_zip(path, "a.csv", "b.csv"),
    "tar archive": write_tar,
    "pickle": NEW.to_pandas().to_pickle,
    "HTML": NEW.to_pandas().to_html,
    "not an object for each row": NEW.to_pandas().to_json,
    "has no header row": lambda path: NEW.write_csv(path, include_header=False),
    "needs a header row": lambda path: NEW["city", "age"].write_csv(path, include_header=False),
}


@pytest.mark.parametrize("form", FORMATS)
def test_other_formats_are_read(scores_as_clean, form):
    FORMATS[form](Path("table"))
    scores_as_clean("table")


@pytest.mark.parametrize("cause", NOT_READ)
def test_what_is_not_read_is_named(run, model, cause):
    NOT_READ[cause](Path("table"))
    assert cause in run("predict", model, "table", status=1).err


@pytest.mark.parametrize("header", ["0,1,2", "2021,2022,label", "id,400.5,401.5", "0,1,label", "5,2,9"])
def test_numbers_may_be_names(tmp_path, header):
    (tmp_path / "t.csv").write_text(header + "\n1.5,2.5,1\n")
    assert read_table(tmp_path / "t.csv").columns == header.split(",")


def test_the_columns_that_suggest_adds_are_not_features(run, fit, model):
    make_claims(400, 2).write_csv("pool.csv")
    run("suggest", model, "pool.csv", "--count", "300", "-o", "picked.csv")
    assert fit("picked.csv").schema_.feature_names == ("city", "amount", "age")
    NEW.write_csv("new.csv")
    assert run("predict", "fitted", "new.csv").out.count("\n") == NEW.height + 1


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, 3)])
def test_the_index_of_a_sorted_frame_is_not_a_feature(run, fit, rows):
    frame = make_claims(1200, 3).sort("label").to_pandas()[rows]
    frame.to_csv("indexed.csv")
    frame.to_csv("plain.csv", index=False)
    NEW.to_pandas().to_csv("new.csv")
    fit("plain.csv")
    expected = run("predict", "fitted", "new.csv").out
    fit("indexed.csv")
    assert run("predict", "fitted", "new.csv").out == expected


@pytest.mark.parametrize("make", [np.asarray, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("settings", [{}, {"forest": RandomForest(n_estimators=20), "smoothing": True}])
def test_float32_and_float64_get_the_same_answers(make, settings):
    random = np.random.default_rng(0)
    X = random.normal(size=(1200, 4)).round(2)
    y = X[:, 0] + random.normal(size=1200) > 1
    answers = []
    for fitted_on in (np.float32, np.float64):
        fitted = ConformalForestClassifier(**settings, random_state=0).fit(make(X[:400].astype(fitted_on)), y[:400])
        answers += [fitted.predict_p(make(X[400:].astype(given))) for given in (np.float32, np.float64)]
    for answer in answers[1:]:
        assert_array_equal(answer, answers[0])
