"""The experiments' protocols and outputs, on small made-up tables."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from experiments import local_clustering, proximity
from experiments.local_clustering import Problem
from experiments.results import published
from hedgerow.analysis.generators import make_simplex


def test_the_stand_in_for_ccfraud_grows_on_a_quarter_fraud_and_keeps_the_natural_rate_elsewhere(tmp_path):
    table = pd.DataFrame({"PolicyNumber": range(2000), "x": 0, "label": np.repeat([0, 1], [1900, 100])})
    table.to_csv(tmp_path / "vehicle_claim_fraud.csv.gz", index=False)
    _, y, (split,) = proximity.prepare("vehicle_claim_fraud", tmp_path, 1)
    rates = [np.mean(y[part] == "positive") for part in (split.growing, split.calibrating, split.test)]
    assert rates == pytest.approx([0.25, 0.05, 0.05])


def test_gaps_set_both_forms_of_numprox_against_the_papers_and_count_public_sets_only():
    theirs = published("proximity").filter(method="numProx")
    ours = theirs.with_columns(
        pl.col("data").replace({"dmef": "bank_marketing", "ccfraud": "vehicle_claim_fraud"}),
        method=pl.lit("numProxShare"),
        single=pl.col("single") - pl.when(data="dmef").then(0.5).otherwise(0.02),
    )
    both = proximity.beside_the_paper(ours)
    assert both.height == 25
    assert proximity.mean_gaps(both).row(0) == ("numProxShare", pytest.approx(2), 0, 0, 0)


def test_the_split_by_time_tests_on_the_end_of_each_run():
    problem = Problem(np.zeros((40, 1)), np.repeat(np.arange(4), 10)).at_ratio(2)
    assert problem.split_by_time().test.tolist() == [7, 8, 9, 17, 18, 19, 27, 28, 29]
    assert np.count_nonzero(problem.y == "majority") == 20


def test_the_second_papers_tables_have_every_method(tmp_path, monkeypatch):
    monkeypatch.setattr(local_clustering, "RATIOS", {"tep": (2,)})
    comparisons = local_clustering.run({"tep": Problem(*make_simplex(60, random_state=0))}, repeats=1, rows=4)
    local_clustering.write_tables(local_clustering.tabulate(comparisons), tmp_path)
    favourites = pl.read_csv(tmp_path / "table1.csv")
    assert favourites["paper LCCP"].to_list() == [0.77, 0.46, 0.34]
    assert set(local_clustering.PLOTTED) < set(favourites.columns)
    assert set(pl.read_csv(tmp_path / "errors.csv")["data"]) == {"tep", "tep online", "tep by time"}
