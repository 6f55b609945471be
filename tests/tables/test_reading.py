import gzip
import io
import sys
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

from hedgerow.core.errors import HedgerowError, HedgerowWarning
from hedgerow.encoding.containers import view
from hedgerow.encoding.frames import take_rows
from hedgerow.encoding.names import find_column
from hedgerow.encoding.options import ReadState
from hedgerow.encoding.schema import Schema
from hedgerow.tables import delimited
from hedgerow.tables.labels import file_labels
from hedgerow.tables.reading import ReadOptions, read_batches, read_table, reading_with

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.core.errors.HedgerowWarning")

rng = np.random.default_rng(0)
TABLE = pl.DataFrame(
    {
        "amount": rng.uniform(-500, 90_000, 240).round(2),
        "ratio": [None, *rng.uniform(1, 9, 239).round(3)],
        "city": rng.choice(["Zürich", "São Paulo", "Besançon", 'The "Hague", NL'], 240),
        "joined": [date(2023, 1, 1) + timedelta(int(days)) for days in rng.integers(0, 700, 240)],
        "active": rng.random(240) < 0.5,
        "label": rng.choice(["None", "NA", "01", "1"], 240),
    }
)
CSV = TABLE.write_csv()
GERMAN = TABLE.write_csv(separator=";", decimal_comma=True, date_format="%d.%m.%Y")
TEXTS = {
    "csv": CSV,
    "tabs": TABLE.write_csv(separator="\t"),
    "bars": TABLE.write_csv(separator="|"),
    "german": GERMAN,
    "american": TABLE.with_columns(pl.Series("amount", [f"{x:,}" for x in TABLE["amount"]])).write_csv(
        date_format="%m/%d/%Y"
    ),
    "all quoted": TABLE.write_csv(quote_style="always"),
    "windows": CSV.replace("\n", "\r\n"),
    "old mac": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "title": "Claims, 2024\n\n" + GERMAN,
    "padded title": "Claims,,,,,\nExported,today,,,,\n" + CSV,
    "separator line": "sep=;\n" + GERMAN,
    "empty rows": CSV.replace("\n", "\n\n  \n", 3) + ",,,,,\n\n",
    "trailing separator": CSV.replace("\n", ",\n"),
    "spaces": TABLE.write_csv(separator=";").replace(";", "; "),
    "spellings": TABLE.write_csv(null_value="N/A").replace("true", "Yes").replace("false", "No"),
    "headers": TABLE.rename(lambda name: f" {name.upper()}").write_csv(),
}
ENCODINGS = ["utf-8-sig", "utf-16", "cp1252"]
FORMS = {
    **{name: lambda path, text=text: path.write_bytes(text.encode()) for name, text in TEXTS.items()},
    **{name: lambda path, name=name: path.write_bytes(CSV.encode(name)) for name in ENCODINGS},
    "gzip": lambda path: path.write_bytes(gzip.compress(CSV.encode())),
    "parquet": TABLE.write_parquet,
    "parquet with a pandas index": lambda path: TABLE.to_pandas().set_axis([7] * 240).to_parquet(path),
    "parquet folder": lambda path: [
        part.write_parquet(path / f"part.{number}.parquet", mkdir=True)
        for number, part in enumerate(TABLE.iter_slices(20))
    ],
    "xlsx": lambda path: write_book(path, data=[["Claims"], [], TABLE.columns, *TABLE.rows()]),
}


def write_book(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(params=[2**23, 16], ids=["one block", "many blocks"])
def blocks(request, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", request.param)


def stream(schema, path, batch_rows, **options):
    with reading_with(ReadOptions(**options)):
        return np.vstack([schema.encode(batch) for batch in read_batches(path, batch_rows=batch_rows)])


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_features_and_labels(tmp_path, form):
    path = tmp_path / "table"
    FORMS[form](path)
    clean = Schema.learn(TABLE.drop("label"))
    with reading_with(ReadOptions()):
        table = read_table(path)
        target = find_column(table.columns, "label")
        learnt = Schema.learn(table.drop(target))
        assert_array_equal(learnt.encode(table), clean.encode(TABLE))
    assert file_labels(table[target]).to_list() == TABLE["label"].to_list()
    assert_array_equal(stream(clean, path, 50), clean.encode(TABLE))


@pytest.mark.parametrize("form", ["csv", "gzip", "parquet", "xlsx"])
def test_standard_input(tmp_path, monkeypatch, form):
    FORMS[form](tmp_path / "table")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((tmp_path / "table").read_bytes())))
    assert read_table("-").equals(read_table(tmp_path / "table"))


@pytest.mark.parametrize("encoding", ["utf-8", *ENCODINGS])
@pytest.mark.parametrize("size", [4000, 4002])
def test_a_file_longer_than_the_sample_is_decoded(file, monkeypatch, encoding, size):
    monkeypatch.setattr(delimited, "SAMPLE_BYTES", size)
    monkeypatch.setattr("hedgerow.tables.reading.SAMPLE_BYTES", size)
    assert read_table(file(CSV.encode(encoding)))["city"].equals(TABLE["city"])


def test_a_wrong_guess_at_the_encoding_is_refused_and_can_be_overruled(file):
    path = file(("a,b\n" + "1,plain\n" * 140_000 + "2,Köln\n").encode("cp1252"))
    with pytest.raises(HedgerowError, match="--encoding"):
        read_table(path)
    with reading_with(ReadOptions(encoding="cp1252")):
        assert read_table(path)[-1, "b"] == "Köln"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("word", ["Łódź", "ÄÖÜ", "北京", "✅ 39 ℃"])
def test_unicode_is_never_taken_for_another_encoding(file, encoding, word):
    assert read_table(file(("city,n\n" + f"{word},1\n" * 50).encode(encoding)))[0, 0] == word


def test_other_encodings_get_a_note_or_a_refusal(file):
    with pytest.warns(HedgerowWarning, match="as cp1252.*--encoding"):
        assert read_table(file("city,n\nKöln,1\n".encode("cp1252")))[0, 0] == "Köln"
    with pytest.raises(HedgerowError, match="--encoding utf-16-le"):
        read_table(file(CSV.encode("utf-16-le")))


def test_cells_are_kept_as_written(file, blocks):
    rows = [("007", "two\nlines, here"), ("1.50", 'say "hi"'), ("NA", None)] * 60
    text = pl.DataFrame(rows, schema=["a", "b"], orient="row").write_csv()
    assert read_table(file(text + '5" pipe, x\n')).rows() == [*rows, ('5" pipe', " x")]


def test_one_column_keeps_its_gaps(file):
    assert read_table(file("a\n1\n\n2\n"))["a"].to_list() == ["1", None, "2"]


def test_a_separator_within_a_column_does_not_mislead(file):
    assert read_table(file("id,tags\n" + "1,a;b\n" * 150)).shape == (150, 2)


@pytest.mark.parametrize("good", ["1,2,3", '1,"2,5",3'])
@pytest.mark.parametrize("bad", ["1,2", "1,2,3,4", "1,2,3,", '"1,2",3', "1,2\n1,2,3,4", "1,2,3,4\n1,2", '1,2,"3'])
@pytest.mark.parametrize("before", [0, 120])
def test_a_ragged_row_is_named_by_line(file, blocks, good, bad, before):
    with pytest.raises(HedgerowError, match=f"Line {before + 2} of"):
        read_table(file("\n".join(["a,b,c", *[good] * before, bad, good, good, good, ""])))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,a \n1,2,3\n", "Columns 1 and 3 are both named 'a'"),
        ("a,,c\n1,2,3\n", "Column 2 .* no name"),
        ("a,b\n1,2,3,4,5\n1,2,3,4,5\n", "Line 2 .* 5 field"),
        ("a;b;c\n1;2\n1;2;3\n", "--separator"),
        ("", "is empty"),
        (gzip.compress(CSV.encode(), mtime=0)[:-20], "Cannot read"),
        (b"PAR1 and no more", "Cannot read"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        (bytes(range(256)) * 9, "not CSV, Parquet or xlsx"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_bad_file_is_refused_in_one_line(file, content, message):
    with pytest.raises(HedgerowError, match=message) as refusal:
        read_table(file(content))
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("write", [pl.DataFrame.write_csv, pl.DataFrame.write_parquet, pl.DataFrame.write_excel])
def test_a_table_without_rows_gives_one_empty_batch(tmp_path, write):
    write(TABLE.clear(), tmp_path / "empty.table")
    assert [batch.shape for batch in read_batches(tmp_path / "empty.table")] == [(0, 6)]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_name_is_not_a_pattern(tmp_path, kind):
    for name in ("b[1]", "b1"):
        with open(tmp_path / f"{name}.{kind}", "wb") as out:
            getattr(pl.DataFrame({"name": [name]}), f"write_{kind}")(out)
    assert read_table(tmp_path / f"b[1].{kind}").item() == "b[1]"
    with pytest.raises(HedgerowError, match="No such file"):
        read_table(tmp_path / f"*.{kind}")


def test_rows_are_counted_across_batches(file):
    with pytest.raises(HedgerowError, match="column 'a', row 8 holds '12kg'"):
        stream(Schema.learn({"a": [1]}), file("a\n" + "1\n" * 7 + "12kg\n1\n"), 3)


@pytest.mark.parametrize("batch_rows", [1, 2])
def test_a_convention_holds_across_batches(file, batch_rows):
    schema = Schema.learn({"d": ["13/01/2024"]})
    assert stream(schema, file("d\n01/13/2024\n\n01/02/2024\n"), batch_rows)[2, 1] == 1
    late = file("d\n01/02/2024\n\n01/13/2024\n")
    with pytest.raises(HedgerowError, match=r"read as 'day-first'.*row 3.*--dates"):
        stream(schema, late, batch_rows)
    assert stream(schema, late, batch_rows, dates="month-first")[0, 1] == 1


def test_a_point_is_decimal_between_commas_but_doubtful_between_semicolons(file):
    with reading_with(ReadOptions()):
        table = read_table(file("a,b\n1.234,5\n"))
        assert Schema.learn(table).encode(table)[0, 0] == 1.234
        with pytest.raises(HedgerowError, match="--decimal"):
            Schema.learn(read_table(file("a;b\n1.234;5\n")))


def test_a_view_carries_its_own_options_whatever_block_it_is_used_in(file):
    state = ReadState(ReadOptions(decimal=","))
    table = view(read_table(file("a;b\n1,234;5\n2,345;6\n"), state), state)
    with reading_with(ReadOptions(decimal=".")):
        assert Schema.learn(table).encode(take_rows(table, [1]))[0, 0] == 2.345


def test_a_workbook_keeps_late_text_and_every_digit(tmp_path):
    rows = [[1e-12, 1.234, row % 2] for row in range(1500)] + [["n/a", "n/a", "other"]]
    write_book(tmp_path / "book.xlsx", data=[["tiny", "plain", "label"], *rows])
    with reading_with(ReadOptions(decimal=",")):
        table = read_table(tmp_path / "book.xlsx")
        assert Schema.learn(table[:, :2]).encode(table)[0].tolist() == [1e-12, 1.234]
    assert file_labels(table["label"])[-3:].to_list() == ["0", "1", "other"]


def test_the_sheet_is_named_or_chosen(tmp_path):
    path = tmp_path / "book.xlsx"
    write_book(path, notes=[["Read me"]], old=[["a", "b"], [1, 2]], new=[["a", "b"], [3, 4]])
    with pytest.warns(HedgerowWarning, match="Read sheet 'old'"):
        assert read_table(path).row(0) == (1, 2)
    with reading_with(ReadOptions(sheet="New")):
        assert read_table(path).row(0) == (3, 4)
    with reading_with(ReadOptions(sheet="newer")), pytest.raises(HedgerowError, match="--sheet may be 'notes'"):
        read_table(path)


@pytest.mark.parametrize("option", ["separator", "decimal", "dates", "encoding"])
def test_a_bad_option_is_named(file, option):
    with pytest.raises(HedgerowError, match=f"--{option}"), reading_with(ReadOptions(**{option: "bad"})):
        read_table(file(CSV))
