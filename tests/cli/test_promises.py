"""The options that change what a model promises, from ``fit`` to ``evaluate``."""

import json

import numpy as np
import polars as pl
import pytest

from hedgerow import ConformalForestClassifier, load


def words(result):
    assert result.status == 0, result.stderr
    return " ".join(result.stdout.split())


@pytest.fixture
def fit(run, make_claims):
    """Fit "model" on 800 claims, after ``change`` has been made to them."""

    def fit(*options, change=lambda table: table):
        change(make_claims(800).drop("id")).write_csv("train.csv")
        change(make_claims(400, 1).drop("id")).write_csv("test.csv")
        return run("fit", "train.csv", "--target", "label", "-o", "model", *options)

    return fit


@pytest.mark.parametrize("scores", ["amount", "fraud=amount"])
def test_a_column_of_scores_is_calibrated_and_serves_every_command(run, fit, scores):
    assert "This is proven" in words(fit("--scores", scores))
    train, test = pl.read_csv("train.csv"), pl.read_csv("test.csv")
    expected = ConformalForestClassifier("precomputed").fit(train["amount"].to_numpy(), train["label"] == "fraud")
    test.select("amount").write_csv("scores.csv")
    found = run("predict", "model", "scores.csv").table["p_fraud"].cast(float)
    np.testing.assert_allclose(found, expected.predict_p(test["amount"].to_numpy())[:, 1], atol=1e-5)
    for command in (["triage"], ["shortlist"], ["probabilities"], ["evaluate", "--report", "page.html"]):
        assert run(command[0], "model", "test.csv", *command[1:]).status == 0


def test_with_a_weight_everything_speaks_of_amounts(run, fit):
    assert "5% of the total 'amount'" in words(fit("--weight", "amount"))
    assert "shares of each class's total 'amount'" in words(run("evaluate", "model", "test.csv"))
    assert "'amount'" in run("triage", "model", "test.csv").stderr
    test, figures = pl.read_csv("test.csv"), json.loads(run("evaluate", "model", "test.csv", "--json").stdout)
    fraud = test.with_columns(held=load("model").predict_set(test)[:, 0]).filter(label="fraud")
    share = fraud.filter(~pl.col("held"))["amount"].sum() / fraud["amount"].sum()
    assert figures["classes"]["fraud"]["error"] == pytest.approx(share)


@pytest.mark.parametrize("amount", [-1.0, None, np.inf])
def test_a_bad_weight_is_named_with_its_row(fit, amount):
    error = fit("--weight", "amount", change=lambda table: table.with_columns(table["amount"].scatter(4, amount))).error
    assert "'amount'" in error and "row 5" in error


def test_segments_of_two_columns_are_each_judged(run, fit):
    said = words(
        fit("--segment", "city", "--segment", "old", change=lambda table: table.with_columns(old=pl.col("age") > 45))
    )
    assert "each of the 6 combinations of columns 'city', 'old'" in said
    assert len(json.loads(run("evaluate", "model", "test.csv", "--json").stdout)["segments"]) == 6


def _with_days(table):
    return table.with_columns(day=pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(pl.len())))


def test_a_time_column_makes_alpha_an_estimate(run, fit):
    said = words(fit("--time", "day", change=_with_days))
    assert "out of time" in said and "in the last one" in said and "proven" not in said
    assert "The estimate held" in words(run("evaluate", "model", "test.csv"))
    assert "--independent" in fit("--time", "day", "--independent", change=_with_days).error


def test_rows_can_be_declared_independent(fit):
    def drifting(table):
        return table.with_columns(pl.col("amount") + pl.int_range(pl.len()) / 10)

    assert "depend on their order" in fit(change=drifting).stderr
    assert "proven" in words(fit("--independent", change=drifting))


def test_strict_evaluation_fails_a_broken_promise_with_status_3(run, fit):
    fit()
    pl.read_csv("test.csv").with_columns(pl.col("label").reverse()).write_csv("broken.csv")
    assert run("evaluate", "model", "test.csv", "--strict").status == run("evaluate", "model", "broken.csv").status == 0
    failed = run("evaluate", "model", "broken.csv", "--strict")
    assert failed.status == 3 and "The promise is broken" in failed.stdout


def test_false_alarms_have_one_meaning(run, fit):
    fit()
    said = words(run("evaluate", "model", "test.csv"))
    assert said.lower().count("false alarms") == 1


def test_update_skips_what_the_model_has_seen(run, fit):
    fit()
    update = ("update", "model", "test.csv", "-o", "model")
    assert "Added 400 rows" in words(run(*update))
    again = run(*update)
    assert "Added 0 rows" in words(again) and "400 row(s) were skipped" in again.stderr
    assert "has seen all 800" in run("update", "model", "train.csv", "-o", "model", "--replace").error
    assert "has seen all 800" in run("probabilities", "model", "test.csv", "--labelled", "train.csv").error


def test_the_wanted_class_and_its_prevalence_are_kept_in_the_file(run, fit):
    fit("--wanted", "ok", "--prevalence", "fraud=0.01")
    run("update", "model", "test.csv", "-o", "model", "--replace")
    model = load("model")
    assert (model.wanted_, model.class_ratio_.tolist()) == (["ok"], pytest.approx([0.01, 0.99]))


def test_the_columns_that_suggest_adds_are_no_features(run, fit):
    fit()
    run("suggest", "model", "test.csv", "--count", 300, "-o", "picked.csv")
    assert run("fit", "picked.csv", "--target", "label", "-o", "second").status == 0
    assert load("second").schema_.feature_names == load("model").schema_.feature_names


def test_blank_labels_are_left_out_of_an_evaluation(run, fit):
    fit()
    test = pl.read_csv("test.csv")
    test.with_columns(test["label"].scatter(range(30), None)).write_csv("partly.csv")
    result = run("evaluate", "model", "partly.csv", "--json")
    assert "30 row(s) have a blank label" in result.stderr and json.loads(result.stdout)["overall"]["rows"] == 370
