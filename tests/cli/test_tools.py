import io
import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from hedgerow import ConformalForestClassifier, load
from hedgerow.analysis.shortlist import shortlist
from hedgerow.analysis.triage import triage


def test_triage_writes_the_librarys_decisions(run, claims):
    result, table = run("triage", claims.model, claims.test, "--budget", 0.1, "--keep", "id"), pl.read_csv(claims.test)
    expected = triage(load(claims.model), table, budget=0.1)
    assert result.table.columns == ["id", "decision", "p_wanted", "p_other", "novelty"]
    assert result.table["decision"].to_list() == expected.decisions.tolist()
    assert result.table["id"].equals(table["id"]) and f"{expected.miss_rate:.1%} of 'fraud'" in result.stderr


def test_triage_says_when_both_cannot_be_met(run, claims):
    result = run("triage", claims.model, claims.test, "--budget", 0.01, "--miss-rate", 0.02)
    assert result.status == 3 and "cannot both be met" in result.stderr
    assert (pl.read_csv(io.StringIO(result.stdout))["decision"] == "review").sum() > 2


def test_shortlist_names_its_rows_or_says_why_there_are_none(run, claims):
    table = pl.read_csv(claims.test)
    listed = run("shortlist", claims.model, claims.test, "--fdr", 0.3, "--keep", "id").table
    positions = shortlist(load(claims.model), table, fdr=0.3).positions
    assert len(positions) and listed["id"].equals(table["id"][positions])
    assert listed["row"].cast(int).to_list() == (positions + 1).tolist()
    for keep in ((), ("--keep", "id")):
        empty = run("shortlist", claims.model, claims.test, "--fdr", 0.001, *keep)
        assert empty.table.height == 0 and "calibration rows" in empty.stderr


def test_lists_count_rows_for_a_model_with_a_weight(run, claims):
    train, table = pl.read_csv(claims.train), pl.read_csv(claims.test)
    model = ConformalForestClassifier(weight="amount", random_state=0).fit(train["amount", "age"], train["label"])
    model.save("model")
    listed = run("shortlist", "model", claims.test, "--fdr", 0.3).table
    assert listed["row"].cast(int).to_list() == (shortlist(model, table, fdr=0.3).positions + 1).tolist() != []
    assert run("suggest", "model", claims.test, "--count", 5).table.height == 5


def test_probabilities_sum_to_one_and_follow_the_prevalence(run, claims):
    def chances(*options):
        table = run("probabilities", claims.model, claims.test, *options).table
        return table["probability_fraud", "probability_ok"].cast(float).to_numpy()

    usual, rarer = chances(), chances("--labelled", claims.test, "--prevalence", "fraud=0.01")
    assert np.allclose(usual.sum(axis=1), 1) and rarer[:, 0].mean() < usual[:, 0].mean() / 1.5


def test_explain_finds_a_row_itself_and_draws_the_map(run, claims):
    asked = ("explain", claims.model, claims.test, "--row", 7, "--labelled", claims.test)
    answer = json.loads(run(*asked, "--json", "--show", "id").stdout)
    itself = max(answer["neighbours"], key=lambda each: each["proximity"])
    assert (itself["row"], itself["proximity"], itself["values"]) == (7, 1, {"id": "c1-6"})
    printed = run(*asked, "--map", "map.png").stdout
    assert answer["sentences"][0] in printed and "amount" in printed and Path("map.png").read_bytes()[1:4] == b"PNG"


def test_monitor_carries_its_state_and_keeps_an_alarm(run, claims, make_claims):
    def watch(data):
        result = run("monitor", claims.model, data, "--state", "state.json", "--json")
        return (
            result.status,
            {each["name"]: each["rows"] for each in json.loads(result.stdout)["watches"]},
            result.stderr,
        )

    make_claims(800, 2).with_columns(amount=pl.col("amount") - 25 * (pl.col("label") == "fraud")).write_csv("moved.csv")
    make_claims(50, 3).drop("label").write_csv("unlabelled.csv")
    status, rows, _ = watch(claims.test)
    assert status == 0 and rows["class mix"] == 200
    assert watch(claims.test) == (0, rows, "Note: 200 row(s) were skipped, because the monitor has seen them before.\n")
    assert watch("moved.csv")[0] == 3
    later = run("monitor", claims.model, "unlabelled.csv", "--state", "state.json")
    assert later.status == 3 and "Drift in class 'fraud'" in later.stdout and "unlabelled: credibility" in later.stdout
    assert (
        "cannot change"
        in run("monitor", claims.model, claims.test, "--state", "state.json", "--false-alarm", 0.1).error
    )


def test_monitor_ranks_unlabelled_rows_among_the_reference(run, claims, make_claims):
    make_claims(300, 2).with_columns(pl.col("amount") + 20, label=None).write_csv("moved.csv")
    assert run("monitor", claims.model, "moved.csv").status == 0
    assert run("monitor", claims.model, "moved.csv", "--reference", claims.test).status == 3


@pytest.mark.parametrize(("options", "rows"), [((), 536), (("--replace",), 200)])
def test_update_calibrates_in_place(run, claims, options, rows):
    shutil.copy(claims.model, "model")
    assert run("update", "model", claims.test, "-o", "model", *options).status == 0
    model = load("model")
    assert sum(each.calibration_rows for each in model.guarantees_.values()) in (rows - 1, rows)  # One is a copy.
    assert model.metadata["target"] == "label"


def test_suggested_rows_cannot_calibrate(run, claims):
    assert "not a random sample" in run("suggest", claims.model, claims.test, "--count", 30, "-o", "picked.csv").stderr
    picked, table = pl.read_csv("picked.csv"), pl.read_csv(claims.test)
    assert picked["id"].equals(table["id"][picked["row"] - 1])
    assert np.allclose(picked["credibility"], np.sort(load(claims.model).predict_p(table).max(axis=1))[:30])
    assert "picked these rows" in run("update", claims.model, "picked.csv", "-o", "new").error
    assert "picked these rows" in run("monitor", claims.model, "picked.csv").error
    assert not Path("new").exists()


@pytest.mark.parametrize(
    ("command", "options", "cause"),
    [
        ("triage", ["--budget", "5"], "budget=5"),
        ("shortlist", ["--wanted", "theft"], "no label 'theft'"),
        ("probabilities", ["--prevalence", "0.1"], "needs a label"),
        ("probabilities", ["--target", "label"], "only with --labelled"),
        ("explain", ["--labelled", "absent.csv", "--row", "201"], "no row 201"),
        ("explain", ["--labelled", "absent.csv", "--map", "map.doc"], ".png"),
        ("monitor", ["--target", "outcome"], "outcome"),
        ("monitor", ["--state", "absent/state.json"], "does not exist"),
    ],
)
def test_mistakes_get_one_line(run, claims, command, options, cause):
    assert cause in run(command, claims.model, claims.test, *options).error
