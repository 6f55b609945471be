from pathlib import Path

import polars as pl
import pytest

from hedgerow import ConformalForestClassifier, KProx, RandomForest
from hedgerow.analysis.comparison import compare as compare_in_python
from hedgerow.analysis.splits import random_splits


@pytest.fixture
def compare(run, claims):
    return lambda options, data=claims.train, target="label": run(
        "compare", data, "--target", target, "--drop", "id", "--trees", 10, *options.split()
    )


def test_the_papers_tables_are_printed_saved_and_drawn(compare):
    result = compare("--repeats 2 -o figures.csv --plot figures.svg")
    assert result.stdout.startswith("Means over 2 splits with 120 test rows. The positive class is fraud.")
    assert "error in fraud" in result.stdout and "G-mean" in result.stdout
    saved = pl.read_csv("figures.csv")
    methods = ["rfP", "kProx", "relProx", "numProx", "numProxShare", "default", "plain forest"]
    assert saved["method"].unique(maintain_order=True).to_list() == methods
    assert saved["alpha"].head(5).to_list() == [0.01, 0.025, 0.05, 0.1, 0.2]
    printed = next(line for line in result.stdout.splitlines() if line.startswith("rfP"))
    assert printed.split()[:3] == ["rfP", "1%", f"{saved['single'][0]:.1%}"]
    assert "<svg" in Path("figures.svg").read_text()


def test_the_figures_are_those_of_the_library(compare, claims):
    options = "--measure rfp --measure kprox --k 3 --alpha 0.1 --positive ok --credibility 0.3 --conditional class"
    found = compare(f"{options} --smoothing --repeats 2 --test-share 0.4 --holdout 0.5 --seed 7 -o -").table
    table = pl.read_csv(claims.train)
    model = ConformalForestClassifier(RandomForest(10), KProx(3), "split", smoothing=True)
    splits = random_splits(table["label"], 2, test_share=0.4, holdout=0.5, random_state=7)
    comparison = compare_in_python({"kProx": model}, table.drop("id", "label"), table["label"], splits, positive="ok")
    expected = comparison.table([0.1], 0.3).row(0)
    assert [float(cell) for cell in found.filter(method="kProx").row(0)[1:]] == pytest.approx(expected[1:])


@pytest.mark.parametrize(
    ("options", "opening"),
    [
        ("--calibration transductive --test-rows 6", "One split with 6 test rows, sampled by class"),
        ("--calibration local --cluster-column city --test-rows 6", "One split with 6 test rows, sampled by class"),
        ("--online --test-rows 5", "One split with 5 test rows. "),
        ("--forest local-clusters --clusters 2 --repeats 1", "One split with 120 test rows. "),
    ],
)
def test_the_second_papers_methods_are_reached(compare, options, opening):
    assert compare(f"--measure kProx --alpha 0.1 {options}").stdout.startswith(opening)


def test_groups_are_tested_whole(compare, make_claims):
    make_claims(400).with_columns(shop=pl.int_range(400) // 80).write_csv("shops.csv")
    result = compare("--measure rfP --group shop --repeats 1", "shops.csv")
    assert result.stdout.startswith("One split with 160 test rows")


def test_every_class_has_its_error(compare):
    columns = compare("--measure relProx --repeats 1 -o -", target="city").table.columns
    assert {"error_Lyon", "error_Orléans", "error_Paris"} < set(columns)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--measure near", "measure='near'"),
        ("--measure rfP --k 3", "--k applies only"),
        ("--alpha 5", "alpha=5"),
        ("--credibility 2", "credibility=2"),
        ("--positive theft", "no label 'theft'"),
        ("--plot figures.gif", ".png, .svg or .pdf"),
        ("--plot nowhere/figures.png", "does not exist"),
        ("--online --group age", "cannot keep groups apart"),
    ],
)
def test_mistakes_are_one_line(compare, options, words):
    assert words in compare(options).error
