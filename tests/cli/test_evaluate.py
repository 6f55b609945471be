import json
from pathlib import Path

import polars as pl

from hedgerow import load
from hedgerow.cli import jobs
from hedgerow.metrics import evaluate


def test_json_is_the_librarys_evaluation(run, claims, monkeypatch):
    monkeypatch.setattr(jobs, "_BATCH_RESULTS", 64)
    rows = pl.read_csv(claims.test)
    printed = json.loads(run("evaluate", claims.model, claims.test, "--json", "--alpha", "0.1").stdout)
    assert printed == evaluate(load(claims.model), rows, rows["label"], 0.1).to_dict()


def test_it_says_whether_each_promise_was_kept(run, claims, make_claims):
    assert "The promise is kept for classes 'fraud', 'ok'" in run("evaluate", claims.model, claims.test).stdout
    make_claims(300, 2).filter(label="ok").with_columns(label=pl.lit("fraud")).write_csv("shifted.csv")
    text = run("evaluate", claims.model, "shifted.csv").stdout
    assert "The promise is broken for class 'fraud'" in text
    assert "no rows of class 'ok'" in text
    assert "nan" not in text


def test_target_overrides_the_recorded_column(run, claims):
    pl.read_csv(claims.test).rename({"label": "truth"}).write_csv("renamed.csv")
    assert "'label' is missing" in run("evaluate", claims.model, "renamed.csv").error
    expected = run("evaluate", claims.model, claims.test).stdout
    assert run("evaluate", claims.model, "renamed.csv", "--target", "truth")[:2] == (0, expected)


def test_a_model_from_python_asks_for_the_target(run, claims):
    model = load(claims.model)
    model.metadata = {}
    model.save("m")
    assert "--target" in run("evaluate", "m", claims.test).error


def test_the_recorded_groups_temper_the_verdict(run, claims, make_claims):
    run("fit", claims.train, "--target", "label", "--group", "id", "-o", "m")
    one_customer = make_claims(1).with_columns(amount=20.0, age=75, label=pl.lit("fraud"))
    copies = pl.concat([one_customer] * 30 + [make_claims(100, 3)], how="vertical_relaxed")
    copies.write_csv("grouped.csv")
    copies.drop("id").write_csv("plain.csv")
    grouped, plain = (json.loads(run("evaluate", "m", name, "--json").stdout) for name in ("grouped.csv", "plain.csv"))
    assert (grouped["classes"]["fraud"]["verdict"], plain["classes"]["fraud"]["verdict"]) == ("kept", "broken")


def test_training_rows_get_a_note(run, claims):
    assert "400 row(s) are not new" in run("evaluate", claims.model, claims.train).stderr
    assert "training rows" not in run("evaluate", claims.model, claims.test).stderr


def test_unknown_labels_and_empty_tables_are_refused(run, claims, make_claims):
    table = make_claims(20)
    table[6, "label"] = "unsure"
    table.write_csv("odd.csv")
    table.clear().write_csv("empty.csv")
    assert "'unsure' in row 7" in run("evaluate", claims.model, "odd.csv").error
    assert "no rows in empty.csv" in run("evaluate", claims.model, "empty.csv").error


def test_the_report_is_written_beside_the_figures(run, claims):
    result = run("evaluate", claims.model, claims.test, "--json", "--report", "page.html")
    assert json.loads(result.stdout)["overall"]["rows"] == 200
    assert "fraud" in Path("page.html").read_text(encoding="utf-8")


def test_the_report_is_checked_before_any_work(run):
    assert "does not exist" in run("evaluate", "absent", "absent.csv", "--report", "nowhere/page.html").error
    assert ".html" in run("evaluate", "absent", "absent.csv", "--report", "page.pdf").error
