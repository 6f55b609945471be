"""A column that has broken since training stops the scoring, and an ordinary change does not."""

from pathlib import Path

import polars as pl
import pytest

from hedgerow import BrokenFeedError, load
from hedgerow.analysis.labelling import recalibrate
from hedgerow.cli import jobs
from tests.cases.claims import NEW, make_claims

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.core.errors.HedgerowWarning")


AMOUNT = pl.col("amount")
BREAKS = {
    "percent sign": (pl.format("{}%", AMOUNT), "times smaller"),
    "times 100": (AMOUNT * 100, "times larger"),
    "thousands": (AMOUNT / 1000, "times smaller"),
    "blank": (pl.lit(None), "was blank in no training rows"),
    "zero": (pl.lit(0), "was 0 in no training rows"),
}


@pytest.mark.parametrize("kind", BREAKS)
def test_a_broken_feed_stops_the_command_before_it_writes(run, model, kind):
    change, words = BREAKS[kind]
    NEW.with_columns(amount=change).write_csv("t.csv")
    for command in (["predict"], ["predict", "-o", "out.csv"], ["evaluate"], ["monitor"], ["update", "-o", "out"]):
        printed = run(*command, model, "t.csv", status=1)
        assert "column 'amount'" in printed.err and words in printed.err and printed.out == ""
    assert not list(Path().glob("out*"))
    assert run("predict", model, "t.csv", "--no-feed-check").out.count("\n") == NEW.height + 1


def test_a_break_in_a_later_batch_leaves_standard_output_empty(run, model, monkeypatch):
    monkeypatch.setattr(jobs, "_BATCH_RESULTS", 500)
    pl.concat([make_claims(1000, 2), make_claims(300, 3).with_columns(AMOUNT * 100)]).write_csv("t.csv")
    printed = run("predict", model, "t.csv", status=1)
    assert printed.out == "" and "from about row 1001 on" in printed.err


def test_the_library_raises_on_a_broken_feed_until_it_is_told_not_to(model):
    fitted, broken = load(model), NEW.with_columns(AMOUNT * 100)
    for use in (fitted.predict_set, lambda X: fitted.add_calibration(X, X["label"])):
        with pytest.raises(BrokenFeedError) as refusal:
            use(broken)
        assert refusal.value.column == "amount"
    fresh = recalibrate(fitted.set_params(check_feed=False), broken, broken["label"]).set_params(check_feed=True)
    assert fresh.predict_set(broken).shape == fitted.predict_set(broken).shape == (NEW.height, 2)


def test_calibrating_afresh_after_a_real_change_renews_the_profile(run, model):
    NEW.with_columns(AMOUNT * 100).write_csv("cents.csv")
    run("update", model, "cents.csv", "--replace", "--no-feed-check", "-o", "renewed")
    run("predict", "renewed", "cents.csv")
    assert load("renewed").check_feed and load("renewed").fitted_.profile.rows == NEW.height


def test_ordinary_changes_stop_nothing(run, fit):
    days = pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(pl.len()).shuffle(0) // 4 + AMOUNT // 20)
    make_claims(2000, 2).with_columns(filed=days, fee=5, note=1.5).write_csv("train.csv")
    fit("train.csv", "--drop", "note")
    new = NEW.with_columns(filed=days, fee=5, note=1.5)
    changes = [
        new.with_columns(pl.col("filed").dt.offset_by("5y")),
        new.with_columns(AMOUNT * 3),
        new.with_columns(AMOUNT * pl.Series([1000] + [1] * (NEW.height - 1))),
        new[:1].with_columns(amount=None),
        new.with_columns(note=0, fee=500),
        new.with_columns(city=pl.lit("Oslo")),
    ]
    for table in changes:
        table.write_csv("new.csv")
        run("predict", "fitted", "new.csv")
