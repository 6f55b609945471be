import csv
import os
import subprocess
import sys
from datetime import date, datetime

import openpyxl
import polars as pl
import pytest

from hedgerow.core.errors import HedgerowError
from hedgerow.tables.atomic import discard_unfinished, refuse_overwrite, whole_file
from hedgerow.tables.reading import read_table
from hedgerow.tables.writing import check_destination, write_batches

NAMES = ["out.csv", "out.tsv", "out.csv.gz", "out.parquet", "OUT.XLSX"]
TABLE = pl.DataFrame({"id": [f"00{row}" for row in range(10)], "text": ['a, "b"\tü', None] * 5})
RISKY = ["=1+1", "+A1", "-x", "@SUM(A1)", "-1+cmd", "{=A1}", "<r>x</r>"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and devices")


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("rows", [0, 10])
def test_batches_come_back_in_order(tmp_path, name, rows):
    write_batches(TABLE.iter_slices(3) if rows else [TABLE.clear()], tmp_path / name)
    table = read_table(tmp_path / name)
    assert (table.columns, table.rows()) == (TABLE.columns, TABLE.head(rows).rows())
    assert os.listdir(tmp_path) == [name]


def test_standard_output_gets_csv(capsys):
    write_batches(TABLE.iter_slices(3), None)
    assert capsys.readouterr().out == TABLE.write_csv()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("failure", [HedgerowError, KeyboardInterrupt])
def test_a_failure_midway_leaves_the_old_file(tmp_path, name, failure):
    def batches():
        yield from [TABLE] * 5
        raise failure

    (tmp_path / name).write_text("old")
    with pytest.raises(failure):
        write_batches(batches(), tmp_path / name)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("name", NAMES)
def test_a_full_disk_is_named(tmp_path, name):
    (tmp_path / name).symlink_to("/dev/full")
    with pytest.raises(HedgerowError, match=r"Cannot write .*No space left"):
        write_batches([TABLE] * 100, tmp_path / name)


def test_csv_text_is_no_formula_and_numbers_are_untouched(tmp_path):
    cells = [*RISKY[:5], "-1", "+2.5", "-1e-3"]
    write_batches([pl.DataFrame({"=name": cells, "number": -1.5})], tmp_path / "out.csv")
    first, second = zip(*csv.reader((tmp_path / "out.csv").read_text().splitlines()), strict=True)
    assert list(first) == ["'=name", *("'" + cell for cell in RISKY[:5]), *cells[5:]]
    assert set(second[1:]) == {"-1.5"}


def test_xlsx_text_is_no_formula_and_numbers_are_numbers(tmp_path):
    texts = [*RISKY, "01", "1234567890123456789"]
    table = pl.DataFrame({"=name": [*texts, "-1", "12.50"], "day": date(2024, 1, 31), "p": float("nan")})
    write_batches([table], tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    expected = [(text, "s") for text in ["=name", *texts]] + [(-1, "n"), (12.5, "n")]
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == expected
    assert (sheet["B2"].value, sheet["C2"].value) == (datetime(2024, 1, 31), None)


def test_too_many_rows_for_xlsx_are_refused(tmp_path):
    with pytest.raises(HedgerowError, match="1,048,575 rows"):
        write_batches([pl.DataFrame({"a": pl.zeros(2**19, eager=True)})] * 2, tmp_path / "out.xlsx")
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "message"), [("out.json", "end its name"), ("no/out.csv", "does not exist"), ("", "folder")]
)
def test_a_bad_destination_is_refused_in_advance(tmp_path, name, message):
    with pytest.raises(HedgerowError, match=message):
        check_destination(tmp_path / name)


@posix_only
def test_an_input_is_never_overwritten(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("a")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    for name in ("in.csv", "soft.csv", "hard.csv"):
        with pytest.raises(HedgerowError, match="would change the input"):
            write_batches([TABLE], tmp_path / name, inputs=[source])
    with pytest.raises(HedgerowError, match="would change the input"):
        refuse_overwrite(tmp_path / "part.parquet", [tmp_path])
    assert source.read_text() == "a"


@posix_only
def test_a_replaced_file_keeps_its_permissions_and_links(tmp_path):
    (tmp_path / "model").touch(mode=0o600)
    (tmp_path / "latest").symlink_to(tmp_path / "model")
    with whole_file(tmp_path / "latest") as file:
        file.write(b"new")
    assert (tmp_path / "model").read_bytes() == b"new"
    assert (tmp_path / "model").stat().st_mode & 0o777 == 0o600


@posix_only
def test_unfinished_files_can_be_discarded(tmp_path):
    with pytest.raises(HedgerowError), whole_file(tmp_path / "out"):
        assert len(os.listdir(tmp_path)) == 1
        discard_unfinished()
        assert not os.listdir(tmp_path)


def test_a_lock_keeps_every_update_of_several_processes(tmp_path):
    code = """
import sys, time
from pathlib import Path
from hedgerow.tables.atomic import locked, whole_file
for _ in range(20):
    with locked(sys.argv[1]), locked(sys.argv[1]), whole_file(sys.argv[1]) as file:
        file.write(Path(sys.argv[1]).read_bytes() + b"x")
        time.sleep(0.005)
"""
    (tmp_path / "state").touch()
    processes = [subprocess.Popen([sys.executable, "-c", code, tmp_path / "state"]) for _ in range(3)]
    assert [process.wait(120) for process in processes] == [0] * 3
    assert (tmp_path / "state").read_text() == "x" * 60
