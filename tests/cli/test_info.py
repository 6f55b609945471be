import json

import numpy as np
import polars as pl

from hedgerow import ConformalForestClassifier, KProx, RandomForest


def test_it_repeats_what_fit_promised(run, claims):
    fitted = run("fit", claims.train, "--target", "label", "--drop", "id", "--calibration", "transductive", "-o", "m")
    shown = run("info", "m").stdout
    assert shown.endswith(fitted.stdout.split("\n", 1)[1])
    assert ["format", "version", "2"] in [line.split() for line in shown.splitlines()]
    assert json.loads(run("info", "m", "--json").stdout)["holds_training_rows"] is True


def test_json_has_the_settings_columns_and_promises(run, claims):
    facts = json.loads(run("info", claims.model, "--json").stdout)
    assert facts["columns"] == {"amount": "number", "age": "number", "city": "category"}
    assert facts["metadata"] == {"target": "label", "data": "train.csv"}
    assert (facts["settings"]["alpha"], facts["holds_training_rows"]) == (0.05, False)
    assert sum(own["rows"] for own in facts["classes"].values()) == 400
    assert facts["classes"]["fraud"]["bound"] == 0.1


def test_a_model_of_an_array_with_numbers_as_labels(run):
    X, y = np.random.default_rng(0).random((200, 2)), np.arange(200) % 2
    ConformalForestClassifier(RandomForest(10), KProx(k=3), "split", alpha={1: 0.2}).fit(X, y).save("m")
    facts = json.loads(run("info", "m", "--json").stdout)
    assert facts["settings"]["measure"] == {"name": "kProx", "k": 3}
    assert list(facts["columns"]) == ["x0", "x1"]
    assert "kProx(k=3)" in run("info", "m").stdout


def test_users_text_is_printed_as_text(run, make_claims):
    names = {"fraud": "[bold]x[/red]", "ok": "a\x1b[2Jb"}
    make_claims().with_columns(pl.col("label").replace(names)).write_csv("odd.csv")
    run("fit", "odd.csv", "--target", "label", "-o", "m")
    shown = run("info", "m").stdout
    assert "[bold]x[/red]" in shown
    assert "a\\x1b[2Jb" in shown
    assert "\x1b" not in shown
