"""The commands on a target that is a quantity."""

import json

import numpy as np
import polars as pl
import pytest

from hedgerow import ConformalForestRegressor, load


def losses(rows, seed):
    random = np.random.default_rng(seed)
    size, city = random.lognormal(size=rows).round(3), random.choice(["Paris", "Lyon"], rows)
    loss = (size * (1000 + 800 * (city == "Paris")) * random.lognormal(0, 0.3, rows)).round(2)
    return pl.DataFrame({"id": [f"c{seed}-{row}" for row in range(rows)], "size": size, "city": city, "loss": loss})


@pytest.fixture
def fitted(run):
    losses(400, 0).write_csv("train.csv")
    losses(300, 1).write_csv("new.csv")
    result = run("fit", "train.csv", "--target", "loss", "--drop", "id", "-o", "model")
    assert result.status == 0 and result.stdout.startswith("Fitted a regressor on 400 rows"), result
    return load("model")


def test_predict_writes_what_the_library_gives(run, fitted):
    new, own = losses(300, 1), ConformalForestRegressor(random_state=0)
    own.fit(losses(400, 0).select("size", "city"), losses(400, 0)["loss"])
    table = run("predict", "model", "new.csv", "--keep", "id", "--quantile", 0.9, "--above", 2000).table
    expected = [own.predict(new), *own.predict_interval(new).T, own.predict_quantile(new, 0.9)]
    assert table.columns[:4] == ["id", "prediction", "lower", "upper"]
    np.testing.assert_allclose(
        table.drop("id", "novelty").cast(float).to_numpy().T, [*expected, 1 - own.predict_cdf(new, 2000)]
    )
    upper = run("predict", "model", "new.csv", "--side", "upper", "--alpha", 0.2).table["upper"].cast(float)
    np.testing.assert_allclose(upper, own.predict_interval(new, 0.2, "upper")[:, 1])


def test_evaluate_info_update_track_and_backtest_work(run, fitted):
    assert "The promise is kept" in run("evaluate", "model", "new.csv", "--report", "page.html").stdout
    assert json.loads(run("evaluate", "model", "new.csv", "--json").stdout)["overall"]["rows"] == 300
    assert json.loads(run("info", "model", "--json").stdout)["quantity"]["bound"] == 0.2
    assert "Added 300 rows" in run("update", "model", "new.csv", "-o", "updated").stdout
    assert load("updated").guarantee_.calibration_rows == fitted.guarantee_.calibration_rows + 300
    assert run("track", "model", "new.csv", "--state", "state", "--id", "id").table.height == 300
    assert "300" in run("track", "model", "--state", "state", "--labels", "new.csv").stdout
    assert "tracked" in run("backtest", "train.csv", "--target", "loss", "--drop", "id", "--batch", 40).stdout


@pytest.mark.parametrize("command", ["triage", "shortlist", "probabilities", "suggest"])
def test_a_command_for_classes_says_so_in_one_line(run, fitted, command):
    assert "regressor" in run(command, "model", "new.csv").error


@pytest.mark.parametrize(
    ("target", "options", "regressor", "noted"),
    [
        (lambda loss: loss.round(0).cast(int), (), True, "--task classification"),
        (lambda loss: loss.rank().cast(int) % 3, (), False, None),
        (lambda loss: loss.rank().cast(int) % 3, ("--task", "regression"), True, None),
        (lambda loss: loss.rank().cast(int) % 15, (), False, "--task regression"),
        (lambda loss: loss.rank().cast(int) % 30, (), False, "--task regression"),
    ],
)
def test_whole_numbers_are_settled_by_their_look_or_by_an_option(run, target, options, regressor, noted):
    losses(400, 0).with_columns(target(pl.col("loss"))).write_csv("train.csv")
    result = run("fit", "train.csv", "--target", "loss", "--drop", "id", "-o", "model", *options)
    assert isinstance(load("model"), ConformalForestRegressor) == regressor
    assert noted in result.stderr if noted else "--task" not in result.stderr


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_model(run, fitted):
    losses(400, 0).write_csv("saved.csv", separator=";", decimal_comma=True, include_bom=True)
    assert run("fit", "saved.csv", "--target", "LOSS", "--drop", "id", "-o", "other").status == 0
    assert run("predict", "other", "new.csv").stdout == run("predict", "model", "new.csv").stdout


@pytest.mark.parametrize(("cell", "said"), [("", "row 6"), ("inf", "row 6"), ("lots", "'lots'")])
def test_a_bad_target_is_named(run, cell, said):
    table = losses(100, 0).cast({"loss": str})
    table[5, "loss"] = cell
    table.write_csv("train.csv")
    assert said in run("fit", "train.csv", "--target", "loss", "--drop", "id", "-o", "model").error
