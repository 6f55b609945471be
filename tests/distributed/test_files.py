import os
import signal
import socket
import subprocess
import sys

import dask
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from hedgerow import ConformalForestClassifier, HedgerowError, RandomForest
from hedgerow.cli.running import run
from hedgerow.distributed import fit_files, parquet, predict_files
from hedgerow.tables.reading import ReadOptions, read_table, reading_with


@pytest.fixture
def address(client):
    return client.scheduler.address


@pytest.fixture
def closed_address():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as reserved, dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        reserved.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def table(make_payments):
    return pl.from_pandas(make_payments(1200, seed=2))


def write_parts(table, folder, rows=100):
    folder.mkdir(parents=True, exist_ok=True)
    for number, part in enumerate(table.iter_slices(rows)):
        part.write_parquet(folder / f"part-{number}.parquet")
    return folder


def files(source, **options):
    return parquet.ParquetTable(source, ReadOptions(**options))


def scored(model, source, address, keep=(), **options):
    return predict_files(model, files(source, **options), alpha=None, keep=keep, scheduler=address)


def test_the_command_gives_the_same_output_with_a_scheduler(address, table, tmp_path, capsys):
    def outputs(*arguments):
        assert run(list(map(str, arguments))) == 0
        out, err = capsys.readouterr()
        return out, [line for line in err.splitlines() if line.startswith("Note")]

    labels = pl.col("label").replace_strict({"fraud": 10, "ok": 2})
    table = table.with_columns(
        labels, confidence=pl.int_range(pl.len()), fee=pl.format("{}.125", pl.col("age").cast(int))
    )
    for shop, rows in {"1": table[:1100], "east": table[1100:]}.items():
        write_parts(rows, tmp_path / "train" / f"shop={shop}")
    new = write_parts(
        table.with_columns(city=pl.col("city").replace("Nice", "Oslo"), shop=pl.lit("1")), tmp_path / "new"
    )
    table.clear().with_columns(shop=pl.lit("1")).write_parquet(new / "part-3a.parquet")
    saved = tmp_path / "model.hedgerow"
    fit = ("fit", tmp_path / "train", "--target", "LABEL", "--drop", "confidence", "--smoothing", "-o", saved)
    predict = ("predict", saved, new, "--alpha", "10=0.001", "--keep", "confidence", "--keep", "City")

    expected = outputs(*fit), saved.read_bytes(), outputs(*predict)
    assert expected[2][0].count("\n") == 1201 and len(expected[2][1]) == 2
    saved.unlink()
    assert outputs(*fit, "--scheduler", address) == expected[0]
    assert saved.read_bytes() == expected[1]
    out, notes = outputs(*predict, "--scheduler", address)
    assert (out, sorted(notes)) == (expected[2][0], sorted(expected[2][1]))


def test_one_file_is_shared_out_by_row_groups(address, model, table, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH_ROWS", 500)
    table.write_parquet(tmp_path / "new", row_group_size=200)
    batches = list(scored(model, tmp_path / "new", address, ["amount"]))
    assert [batch.height for batch in batches] == [400, 400, 400]
    assert_frame_equal(pl.concat(batches)[["amount"]], table[["amount"]])


def test_a_table_without_rows_gives_the_header(address, model, table, tmp_path):
    table.write_parquet(tmp_path / "some.parquet")
    table.clear().write_parquet(tmp_path / "none.parquet")
    (some,), (none,) = (scored(model, tmp_path / f"{name}.parquet", address, ["age"]) for name in ("some", "none"))
    assert_frame_equal(none, some.clear())


def test_few_partitions_are_in_flight_and_a_killed_worker_loses_none(own_client, model, table, tmp_path):
    batches = scored(model, write_parts(table, tmp_path, 50), own_client.scheduler.address)
    first = next(batches)
    tasks = own_client.run_on_scheduler(lambda dask_scheduler: list(map(str, dask_scheduler.tasks)))
    assert 1 <= sum("work_at" in task for task in tasks) <= 5
    holders = own_client.run(lambda dask_worker: (any("Scorer" in str(key) for key in dask_worker.data), os.getpid()))
    holds_model, worker = max(holders.values())
    assert holds_model
    os.kill(worker, signal.SIGKILL)
    np.testing.assert_array_equal(pl.concat([first, *batches])["p_fraud", "p_ok"].to_numpy(), model.predict_p(table))


def test_read_options_reach_the_workers_and_misread_dates_are_refused(address, table, tmp_path):
    days = pl.format("{}/03/2024", pl.int_range(pl.len()) % 28 + 1)
    train = write_parts(table.with_columns(day=days), tmp_path / "train", 600)
    model = ConformalForestClassifier(RandomForest(n_estimators=30), random_state=0)
    fit_files(model, files(train, categories=("age",)), target="label", drop=(), scheduler=address)
    assert model.schema_.columns[1].kind == "category"

    new = write_parts(table[:4].with_columns(day=pl.Series(["03/04/2024"] * 3 + ["03/25/2024"])), tmp_path / "new", 2)
    with pytest.raises(HedgerowError, match=r"'day', ambiguous dates were read as 'day-first'.*--dates"):
        list(scored(model, new, address))
    results = pl.concat(scored(model, new, address, dates="month-first"))
    with reading_with(ReadOptions(dates="month-first")):
        np.testing.assert_array_equal(results["p_fraud", "p_ok"].to_numpy(), model.predict_p(read_table(new)))


@pytest.mark.parametrize(("label", "cause"), [(None, "label in row 1000 is missing"), ("OK", r"\(see row 1000\)")])
def test_a_bad_label_is_found_by_its_row_in_the_whole_table(address, table, tmp_path, label, cause):
    table[999, "label"] = label
    with pytest.raises(HedgerowError, match=cause):
        fit_files(
            ConformalForestClassifier(),
            files(write_parts(table, tmp_path, 400)),
            target="label",
            drop=(),
            scheduler=address,
        )


def test_a_bad_cell_is_found_by_its_row_in_the_whole_table(address, model, table, tmp_path):
    table = table.with_columns(pl.col("amount").cast(pl.String))
    table[999, "amount"] = "lots"
    with pytest.raises(HedgerowError, match=r"^In column 'amount', row 1000 holds 'lots'"):
        list(scored(model, write_parts(table, tmp_path, 400), address))


def test_files_that_disagree_or_are_damaged_are_named(address, model, table, tmp_path):
    last = write_parts(table, tmp_path, 600) / "part-1.parquet"
    table.drop("age").write_parquet(last)
    with pytest.raises(HedgerowError, match="age"):
        list(scored(model, tmp_path, address))
    last.write_bytes(b"PAR1 cut short")
    with pytest.raises(HedgerowError, match=r"Cannot read .*part-1\.parquet"):
        list(scored(model, tmp_path, address))


def test_only_parquet_is_taken(closed_address, model, table, tmp_path):
    table.write_csv(tmp_path / "new.csv")
    for source, cause in {tmp_path / "new.csv": "is neither", "-": "standard input", tmp_path / "x": "No such"}.items():
        with pytest.raises(HedgerowError, match=cause):
            list(scored(model, source, closed_address))


def test_an_unreachable_scheduler_is_one_line(closed_address, model, table, tmp_path):
    with pytest.raises(HedgerowError, match=rf"\ACannot reach a Dask scheduler at {closed_address}: .*\Z"):
        list(scored(model, write_parts(table, tmp_path, 600), closed_address))


def test_a_missing_extra_is_one_line():
    code = "import sys; sys.modules['dask'] = None; import hedgerow.distributed"
    last_line = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.splitlines()[-1]
    assert "HedgerowError" in last_line and "pip install 'hedgerow[dask]'" in last_line
