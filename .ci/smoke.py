"""Use each dependency once through an installed wheel. It writes its files to the current folder."""

import numpy as np
import polars as pl
from distributed import Client

import hedgerow
from hedgerow.cli.running import run
from hedgerow.distributed import fit, predict_frame
from hedgerow.tables.atomic import locked
from hedgerow.tables.reading import read_table


def command(line: str) -> None:
    assert run(line.split()) == 0, line


def claims(seed: int) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    fraud = random.random(600) < 0.2
    amount, city = random.normal(50 + 20 * fraud, 10), random.choice(["Köln", "Orléans"], 600)
    return pl.DataFrame({"amount": amount, "city": city, "label": np.where(fraud, "fraud", "ok")})


assert "site-packages" in hedgerow.__file__
claims(0).write_excel("train.xlsx")
claims(1).write_csv("new.csv")
claims(1).write_parquet("new.parquet")
command("fit train.xlsx --target label -o model")
command("evaluate model new.csv --report report.html")
claims(2).with_row_index("id").write_csv("today.csv")
command("update model today.csv -o updated")
for options in ("--id id", "--labels today.csv"):
    command(f"track model today.csv --state state -o decisions.csv {options}")
command("backtest today.csv --target label --drop id --batch 50 --report backtest.html")
with locked("model"), locked("model"):
    model = hedgerow.load("model")
expected = model.predict_p(claims(1))[:, 0]
assert (model.predict(claims(1)) == claims(1)["label"].to_numpy()).mean() > 0.7

with Client(processes=False, host="127.0.0.1", dashboard_address=None, protocol="tcp") as client:
    command("predict model new.csv -o scores.xlsx")
    command(f"predict model new.parquet -o scores.parquet --scheduler {client.scheduler.address}")
    for scores in (
        read_table("scores.xlsx"),
        read_table("scores.parquet"),
        predict_frame(model, "new.parquet").compute(),
    ):
        np.testing.assert_allclose(scores["p_fraud"], expected)
    assert fit(hedgerow.ConformalForestClassifier(), "new.parquet", "label").class_counts_.sum() == 600
print("The wheel works at the declared floors.")
