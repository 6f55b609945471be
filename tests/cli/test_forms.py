"""Tables as people really save them, through the command."""

import gzip
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from hedgerow import load


def write_folder(table, path):
    path.mkdir()
    table[:100].write_parquet(path / "part2.parquet")
    table[100:].write_parquet(path / "part10.parquet")


def text_form(change=str, encoding="utf-8", **options):
    return lambda table, path: path.write_bytes(change(table.write_csv(**options)).encode(encoding))


FORMS = {
    "tabs": text_form(separator="\t"),
    "german": text_form(encoding="cp1252", separator=";", decimal_comma=True, date_format="%d.%m.%Y"),
    "american": text_form(date_format="%m/%d/%Y", quote_style="always"),
    "thousands": lambda table, path: table.with_columns(
        pl.Series("amount", [None if x is None else f"{x:,}" for x in table["amount"]])
    ).write_csv(path),
    "byte-order mark": text_form(encoding="utf-8-sig", line_terminator="\r\n"),
    "utf-16": text_form(encoding="utf-16", separator="\t"),
    "title and empty rows": text_form(lambda text: "Claims\n\n" + text.replace("\n", "\n\n", 3)),
    "spaces": text_form(lambda text: text.replace(",", ", ")),
    "spellings": text_form(lambda text: text.replace("true", "Yes").replace("false", "No"), null_value="N/A"),
    "headers": lambda table, path: table.rename(str.upper).write_csv(path),
    "gzip": lambda table, path: path.write_bytes(gzip.compress(table.write_csv().encode())),
    "parquet": lambda table, path: table.write_parquet(path),
    "parquet folder": write_folder,
    "xlsx": lambda table, path: table.write_excel(path.with_suffix(".xlsx")) and path.with_suffix(".xlsx").rename(path),
}


@pytest.fixture
def table(make_claims):
    random = np.random.default_rng(1)
    return make_claims(240).with_columns(
        amount=pl.when(pl.col("age") > 20).then((pl.col("amount") * 37.3).round(2)),
        filed=pl.Series([date(2023, 1, 1) + timedelta(int(days)) for days in random.integers(0, 700, 240)]),
        insured=random.random(240) < 0.5,
    )


@pytest.fixture
def fit(run):
    def fit(data, *options):
        return run("fit", data, "--target", "label", "--forest", "breiman", "--trees", "20", "-o", "m", *options)

    return fit


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_output_of_the_clean_file(run, fit, table, form):
    table.write_csv("clean.csv")
    FORMS[form](table, Path("other"))
    fitted, predicted = fit("clean.csv", "--drop", "id").stdout, run("predict", "m", "clean.csv").table
    assert run("predict", "m", "other").table.equals(predicted)
    assert fit("other", "--drop", "id").stdout.lower() == fitted.lower()
    assert run("predict", "m", "clean.csv").table.equals(predicted)


def test_columns_are_matched_by_name(run, claims):
    rows = pl.read_csv(claims.test)
    rows.select(reversed(rows.columns)).with_columns(extra=1).write_csv("moved.csv")
    rows.drop("age").write_csv("short.csv")
    assert run("predict", claims.model, "moved.csv").table.equals(run("predict", claims.model, claims.test).table)
    assert "'age' is missing" in run("predict", claims.model, "short.csv").error


def test_one_row_gets_the_answer_it_has_in_the_whole_file(run, claims):
    rows = pl.read_csv(claims.test)
    place = rows["city"].to_list().index("Paris")
    rows[place].write_csv("one.csv")
    assert run("predict", claims.model, "one.csv").table.equals(run("predict", claims.model, claims.test).table[place])


def test_new_categories_and_gaps_get_an_answer(run, claims):
    Path("new.csv").write_text("amount,age,city\n,30,Nice\n50,,\n70,40,Rome\n")
    result = run("predict", claims.model, "new.csv")
    assert result.table.drop_nulls().height == 3
    assert result.stderr.count("2 cell(s) hold a category never seen") == 1


@pytest.mark.parametrize("labels", [("NA", "None"), ("01", "1"), ("no", "yes")])
def test_labels_are_kept_as_written(run, fit, table, labels):
    table.with_columns(pl.col("label").replace(["fraud", "ok"], labels)).write_csv("t.csv")
    assert fit("t.csv").status == run("evaluate", "m", "t.csv").status == 0
    assert set(run("predict", "m", "t.csv").table["prediction"]) == set(labels)


@pytest.mark.parametrize(
    ("column", "cell", "named"),
    [("label", "OK", ["'ok'", "'OK'"]), ("label", None, ["row 31"]), ("amount", "12kg", ["row 31", "'amount'"])],
)
def test_a_stray_cell_is_named(fit, table, column, cell, named):
    table = table.cast(pl.String)
    table[30, column] = cell
    table.write_csv("t.csv")
    error = fit("t.csv").error
    assert all(part in error for part in named), error


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("x,label\n1,a\n2,b,3\n3,a\n4,b\n", "Line 3"),
        ("x,y,label\n1,2,a\n2,3,b\n3,a\n4,5,b\n", "Line 4"),
        ("x,x,label\n1,2,a\n2,3,b\n", "Columns 1 and 2"),
    ],
)
def test_a_malformed_table_is_refused_with_its_place(fit, text, place):
    Path("t.csv").write_text(text)
    assert place in fit("t.csv", "--separator", ",").error


def test_a_fraction_after_many_whole_numbers_is_kept(run, fit):
    Path("t.csv").write_text("x,label\n" + "1,a\n2,a\n" * 15_000 + "1.5,b\n" * 100)
    Path("new.csv").write_text("x\n1\n1.5\n2\n")
    fit("t.csv")
    assert run("predict", "m", "new.csv").table["prediction"].to_list() == ["a", "b", "a"]


def test_a_name_is_not_a_pattern(run, claims, make_claims):
    make_claims(3).write_csv("b[1].csv")
    make_claims(5).write_csv("b1.csv")
    assert run("predict", claims.model, "b[1].csv").table.height == 3


def test_a_late_text_label_in_a_workbook_is_kept(fit):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", *(row % 7 for row in range(1501))])
        sheet.write_column(0, 1, ["label", *(row % 2 for row in range(1500)), "other"])
    fit("t.xlsx")
    assert load("m").classes_.tolist() == ["0", "1", "other"]


def test_an_id_fits_with_a_note(fit, claims):
    result = fit(claims.train)
    assert result.status == 0
    assert "column 'id', like an id" in result.stderr


def test_reading_options_settle_what_is_ambiguous(fit):
    rows = "".join(f"1.{200 + row}~0{1 + row % 9}/02/2024~{row % 5}~{'ab'[row % 2]}\n" for row in range(60))
    Path("t.csv").write_bytes(("сумма~day~code~label\n" + rows).encode("cp1251"))
    options = ["--separator", "~", "--encoding", "cp1251", "--category", "code"]
    assert "--decimal" in fit("t.csv", *options, "--dates", "day-first").error
    assert "--dates" in fit("t.csv", *options, "--decimal", ".").error
    assert fit("t.csv", *options, "--decimal", ".", "--dates", "day-first").status == 0
    schema = load("m").schema_
    assert (schema.names[0], [column.kind for column in schema.columns]) == ("сумма", ["number", "date", "category"])
