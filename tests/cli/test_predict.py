import io
import shutil
import sys
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_array_equal

from hedgerow import load
from hedgerow.cli import jobs
from hedgerow.tables.reading import read_table

COLUMNS = ["prediction", "prediction_set", "confidence", "credibility", "p_fraud", "p_ok", "novelty"]


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(jobs, "_BATCH_RESULTS", 64)


def test_it_writes_the_librarys_answers_in_input_order(run, claims, small_batches):
    table = run("predict", claims.model, claims.test, "--keep", "ID", "--alpha", "fraud=0.3").table
    rows = pl.read_csv(claims.test)
    expected = load(claims.model).assess(rows, {"fraud": 0.3})
    assert table.columns == ["id", *COLUMNS]
    assert table["id"].equals(rows["id"])
    assert_array_equal(table["p_fraud", "p_ok"].cast(pl.Float64), expected.p)
    assert_array_equal(table["prediction_set"].str.contains("fraud"), expected.p[:, 0] > 0.3)


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.parquet", "out.xlsx"])
@pytest.mark.parametrize("rows", [0, 100])
def test_every_format_holds_the_same_rows(run, claims, make_claims, small_batches, name, rows):
    make_claims().head(rows).write_csv("new.csv")
    expected = run("predict", claims.model, "new.csv").table
    assert run("predict", claims.model, "new.csv", "-o", name)[:2] == (0, "")
    written = read_table(name)
    assert (written.columns, written.height) == (COLUMNS, rows)
    assert written["prediction_set"].to_list() == expected["prediction_set"].to_list()


def test_it_reads_standard_input(run, claims, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(claims.test).read_bytes())))
    assert run("predict", claims.model, "-").table.equals(run("predict", claims.model, claims.test).table)


def test_kept_names_that_clash_are_renamed(run, claims, make_claims):
    make_claims(5).with_columns(prediction=pl.lit("old"), input_prediction=pl.lit("older")).write_csv("new.csv")
    kept = ["--keep", "prediction", "--keep", "input_prediction", "--keep", "prediction"]
    result = run("predict", claims.model, "new.csv", *kept)
    assert result.table.columns == ["input_input_prediction", "input_prediction", *COLUMNS]
    assert result.table.row(0)[:2] == ("old", "older")
    assert "written as 'input_input_prediction'" in result.stderr


def test_notes_count_over_the_whole_file(run, claims, make_claims, small_batches):
    run("fit", claims.train, "--target", "label", "--drop", "id", "--segment", "city", "--alpha", "0.2", "-o", "m")
    make_claims(100).with_columns(city=pl.lit("Nice")).write_csv("new.csv")
    result = run("predict", "m", "new.csv", "--alpha", "0.001")
    notes = [line for line in result.stderr.splitlines() if line.startswith("Note: ")]
    assert len(notes) == 3
    assert "needs 999" in notes[0]
    assert "100 cell(s) hold a category never seen in training" in notes[1]
    assert "100 row(s) are in a segment that training did not have" in notes[2]


def test_a_late_mistake_names_its_row_and_spares_the_old_output(run, claims, make_claims, small_batches):
    table = make_claims(100).cast({"amount": pl.String})
    table[89, "amount"] = "12kg"
    table.write_csv("new.csv")
    Path("out.csv").write_text("old")
    assert "row 90" in run("predict", claims.model, "new.csv", "-o", "out.csv").error
    assert Path("out.csv").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["new.csv", "out.csv"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("m new.csv -o m", "would change the input m"),
        ("m new.csv -o ./new.csv", "would change the input new.csv"),
        ("m new.csv -o out.pdf", "end its name in"),
        ("m new.csv --keep nothing", "'nothing' is missing"),
        ("m new.csv --alpha 0", "is not allowed"),
        ("m absent.csv", "Cannot read absent.csv"),
        ("new.csv m", "Cannot load new.csv"),
        ("m new.csv --category city", "No such option"),
    ],
)
def test_a_mistake_is_named_before_any_output(run, claims, arguments, cause):
    shutil.copy(claims.model, "m")
    shutil.copy(claims.test, "new.csv")
    result = run("predict", *arguments.split())
    assert cause in result.error
    assert not result.stdout


def test_a_scheduler_without_dask_names_the_extra(run, claims, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "hedgerow.distributed", raising=False)
    assert "hedgerow[dask]" in run("predict", claims.model, claims.test, "--scheduler", "unused").error
