"""The commands that a reviewer and an operator add: reasons, policies, validation and help."""

import json

import numpy as np
import polars as pl

from hedgerow import load, reasons, triage


def test_fit_and_info_show_the_columns_that_matter_and_one_that_leaks(run, make_claims):
    make_claims(600).write_csv("train.csv")
    result = run("fit", "train.csv", "--target", "label", "--drop", "id", "-o", "model")
    assert "Columns that matter most: 'amount'" in result.stdout and "away" not in result.stderr
    assert json.loads(run("info", "model", "--json").stdout)["importances"]["amount"] > 0.7
    make_claims(600).with_columns(refund=pl.col("label") == "fraud").write_csv("train.csv")
    assert "'refund' alone" in run("fit", "train.csv", "--target", "label", "--drop", "id", "-o", "model").stderr
    assert "'refund' alone" in run("info", "model").stdout


def test_each_command_writes_the_librarys_reasons_beside_its_own_rows(run, claims):
    expected = reasons(load(claims.model), pl.read_csv(claims.test), 2)
    for command in ("predict", "triage", "shortlist"):
        table = run(
            command, claims.model, claims.test, "--reasons", 2, *("--fdr", 0.4) * (command == "shortlist")
        ).table
        own = expected[table["row"].cast(int) - 1] if command == "shortlist" else expected
        assert table.height and table["reason_1"].equals(own["reason_1"]) and table["value_2"].equals(own["value_2"])
        np.testing.assert_allclose(table["effect_1"].cast(float), own["effect_1"])


def test_a_policy_gives_one_row_its_decision(run, claims):
    batch = run("triage", claims.model, claims.test, "--budget", 0.2, "--policy", "fixed")
    assert "Wrote fixed" in batch.stderr and "triage policy" in run("info", "fixed").stdout
    expected = triage(load("fixed"), pl.read_csv(claims.test)).decisions.tolist()
    assert run("predict", "fixed", claims.test).table["decision"].to_list() == expected
    row = expected.index("review")
    pl.read_csv(claims.test)[row].write_csv("one.csv")
    assert run("triage", "fixed", "one.csv").table["decision"].to_list() == ["review"]
    assert "decision" not in run("predict", claims.model, "one.csv").table
    assert "input" in run("triage", claims.model, "one.csv", "--policy", "one.csv").error


def test_what_triage_wrote_is_not_learnt_from(run, claims):
    kept = [part for name in ("amount", "age", "label") for part in ("--keep", name)]
    assert run("triage", claims.model, claims.test, "--reasons", 2, *kept, "-o", "decided.csv").status == 0
    assert run("fit", "decided.csv", "--target", "label", "-o", "again").status == 0
    assert load("again").feature_names_in_.tolist() == ["amount", "age"]


def test_validate_prints_each_level_and_writes_the_answers_and_the_report(run, claims, tmp_path):
    command = ("validate", claims.train, "--target", "label", "--drop", "id", "--cv", 3)
    result = run(*command, "-o", "answers.csv", "--report", "page.html", "--strict")
    assert result.status == 0 and "400 rows in 3 random folds" in result.stdout and "20%    fraud" in result.stdout
    answers, figures = pl.read_csv("answers.csv"), json.loads(run(*command, "--json").stdout)
    frauds = answers.filter(truth="fraud")["p_fraud"]
    assert figures["levels"]["0.2"]["classes"]["fraud"]["missed"] == (frauds <= 0.2).sum()
    assert answers["row"].to_list() == list(range(1, 401)) and "train.csv" in (tmp_path / "page.html").read_text()
    assert "need groups" in run(*command, "--by", "grouped").error


def test_the_help_of_fit_opens_with_a_few_options(run):
    first, rest = run("fit", "--help").stdout.split("Options:")[1].split("\n\n", 1)
    assert "--target" in first and first.count("\n  -") <= 8
    assert "--theta" in rest.split("The papers' forests and measures:")[1].split("\n\n")[0]
