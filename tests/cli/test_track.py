import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

from hedgerow import HedgerowError, Tracker, load
from hedgerow.cli.commands import monitor, tracking
from hedgerow.cli.options import FileOptions, Inputs


@pytest.fixture
def track(run, claims):
    return lambda *options, model=claims.model: run("track", model, *options, "--state", "state")


def test_a_day_takes_labels_decides_rows_and_reports(track, claims, make_claims):
    first = track(claims.test, "--id", "id", "--audit", 0.3, "--keep", "label")
    decided = first.table
    assert decided.columns[:3] == ["id", "label", "decision"] and "none of its rows has a label" in first.stderr
    (checked := decided.filter(pl.col("decision") != "accept")).select("id", "label").write_csv("labels.csv")
    make_claims(100, 2).drop("label").write_csv("today.csv")
    second = track("today.csv", "--labels", "labels.csv", "-o", "out.csv")
    assert second.status == 0 and f"Counted {checked.height} new" in second.stdout and "No drift" in second.stdout
    assert set(pl.read_csv("out.csv")["review_chance"]) == {0.3, 1}
    frauds = checked.filter(label="fraud").with_columns(weight=1 / pl.col("review_chance").cast(float))
    missed = frauds.filter(~pl.col("prediction_set").str.contains("fraud"))["weight"].sum() / frauds["weight"].sum()
    saved = Path("state").read_bytes()
    assert json.loads(track("--json").stdout)["classes"]["fraud"]["miss_rate"] == pytest.approx(missed)
    assert Path("state").read_bytes() == saved and "Counted 0 new" in track("--labels", "labels.csv").stdout


def test_a_run_that_failed_to_write_its_answers_can_be_repeated(track, claims, monkeypatch):
    def fail(*_):
        raise HedgerowError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr("hedgerow.cli.jobs.write_batches", fail)
        assert "disk is full" in track(claims.test, "--id", "id", "--audit", 0.5).error
    assert track(claims.test).table.equals(track(claims.test).table)
    assert Tracker.load("state", load(claims.model)).counts["scored"] == 200


def test_bad_rows_leave_the_labels_uncounted_too(track, claims, make_claims):
    track(claims.test, "--id", "id")
    saved = Path("state").read_bytes()
    pl.concat([make_claims(5, 2)] * 2).write_csv("twice.csv")
    assert "row 6 is also in row 1" in track("twice.csv", "--labels", claims.test, "-o", "out.csv").error
    assert Path("state").read_bytes() == saved and not Path("out.csv").exists()


def test_an_alarm_names_its_column_once_and_a_refit_clears_it(run, track, claims, make_claims):
    track(claims.test, "--id", "id")
    make_claims(300, 2).with_columns(pl.col("amount") + 20).write_csv("moved.csv")
    result = track("moved.csv", "--labels", claims.test, "-o", "out.csv")
    assert result.status == 3 and "of moved.csv" in result.stdout and "moved: 'amount' (higher)." in result.stdout
    assert track().status == 0 and "Drift" in track().stdout
    run("fit", "moved.csv", "--target", "label", "--drop", "id", "-o", "new")
    assert "--refitted" in track(model="new").error
    assert "No drift" in track("--refitted", model="new").stdout
    assert json.loads(track("--json", model="new").stdout)["awaiting"] == 300


def test_labels_for_reviewed_rows_alone_give_no_bound(track, claims):
    decided = track(claims.test, "--id", "id", "--keep", "label").table
    decided.filter(pl.col("decision") != "accept").write_csv("labels.csv")
    result = track("--labels", "labels.csv")
    assert result.status == 3 and "No bound for 'fraud'" in result.stdout


@pytest.mark.parametrize("command", ["track", "monitor"])
def test_runs_at_the_same_time_lose_no_rows(run, claims, make_claims, command):
    def day(seed):
        make_claims(50, seed).drop("label").write_csv(f"{seed}.csv")
        # Typer's parser cannot run on several threads, so the commands are called past it.
        files = {"model_path": claims.model, "data": f"{seed}.csv"}
        if command == "track":
            tracking.track(**files, state="state", id_column="id", output=f"out{seed}.csv", reading=FileOptions())
        else:
            monitor.monitor(state="state", inputs=Inputs(**files))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(day, range(2, 6)))
    if command == "track":
        assert Tracker.load("state", load(claims.model)).counts["scored"] == 200
    else:
        assert json.loads(Path("state").read_text())["rows"] == 200


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["DATA"], "--id"),
        (["DATA", "--id", "claim"], "'claim' is missing"),
        (["DATA", "--id", "id", "--audit", "5"], "audit=5"),
        (["DATA", "--id", "id", "-o", "state"], "both --state and -o"),
        (["--labels", "DATA", "--id", "id"], "does not exist"),
        (["-o", "out.csv"], "only with a table"),
        ([], "does not exist"),
    ],
)
def test_mistakes_get_one_line_and_no_state(track, claims, options, cause):
    assert cause in track(*(claims.test if each == "DATA" else each for each in options)).error
    assert not Path("state").exists()


def test_backtest_prints_and_writes_the_same_figures(run, make_claims):
    make_claims(900).with_columns(pl.when(pl.int_range(900) < 880).then("label")).write_csv("history.csv")
    schedule = ("--start", 400, "--batch", 50, "--refit-every", 5, "--alpha", 0.1, "--forest", "balanced", "--trees", 8)
    files = ("-o", "periods.csv", "--report", "page.html")
    result = run("backtest", "history.csv", "--target", "label", "--drop", "id", *schedule, *files)
    table = pl.read_csv("periods.csv", schema_overrides={"period": pl.String})
    own = table.filter(pl.col("class") == "fraud", period="all", method="tracked").row(0, named=True)
    assert table.height == 3 * 3 * 2 and table.filter(period="all", method="fixed")["rows"].sum() == 480
    line = next(line for line in result.stdout.splitlines() if line.startswith("fraud") and "tracked" in line)
    assert f"{own['miss_rate']:.1%}" in line and "10%" in line and "<svg" in Path("page.html").read_text("utf-8")
