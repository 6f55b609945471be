from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from hedgerow import ConformalForestClassifier, load

SMALL = "--forest breiman --trees 20"


@pytest.fixture
def fit(run, claims):
    def fit(options="", data=claims.train):
        return run("fit", data, "--target", "label", "--drop", "id", "-o", "m", *options.split())

    return fit


def test_defaults_give_the_librarys_model_with_seed_0(claims):
    train, test = pl.read_csv(claims.train), pl.read_csv(claims.test)
    expected = ConformalForestClassifier(random_state=0).fit(train.drop("id", "label"), train["label"])
    assert_array_equal(load(claims.model).predict_p(test), expected.predict_p(test))


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        (
            "--forest balanced --trees 12 --max-features 0.5 --min-leaf 3 --max-depth 4 --seed 7 --smoothing",
            {
                "forest__balanced": True,
                "forest__n_estimators": 12,
                "forest__max_features": 0.5,
                "forest__min_samples_leaf": 3,
                "forest__max_depth": 4,
                "random_state": 7,
                "smoothing": True,
            },
        ),
        (f"{SMALL} --max-features all", {"forest__max_features": None, "forest__balanced": False}),
        (f"{SMALL} --alpha 0.1 --alpha fraud=0.2", {"alpha": {"fraud": 0.2, "ok": 0.1}}),
        (f"{SMALL} --measure KPROX --k 3 --calibration cross --folds 2", {"measure__k": 3, "folds": 2}),
        (f"{SMALL} --measure numProx --theta fraud=0.3", {"measure__theta": {"fraud": 0.3}}),
        (f"{SMALL} --delta 0.1 --holdout 0.5 --segment CITY", {"delta": 0.1, "holdout": 0.5, "segments": "city"}),
        (
            "--forest local-clusters --trees 10 --clusters 2 --majority ok",
            {"forest__n_clusters": 2, "forest__majority": ["ok"], "forest__forest__n_estimators": 10},
        ),
    ],
)
def test_options_reach_the_estimator(fit, options, settings):
    assert fit(options).status == 0
    saved = load("m").get_params()
    assert {name: saved[name] for name in settings} == settings


def test_columns_with_a_role_are_not_features(fit):
    assert fit("--group AGE --forest local-clusters --trees 10 --cluster-column city").status == 0
    model = load("m")
    assert model.schema_.names == ("amount",)
    assert model.metadata == {"target": "label", "group": "age", "data": "train.csv"}
    assert model.fitted_.grouped
    assert len(model.calibration_.stages[0].predictor.forests) == 3


@pytest.mark.parametrize(
    ("options", "said", "unsaid"),
    [
        ("--calibration split", "on average, at most 5% of rows are missed. This is proven.", "in practice"),
        ("--calibration proven", "on average, at most 5% of rows are missed. This is proven.", "in practice"),
        ("--calibration oob", "about 5% of rows or fewer are missed. No proof covers this model.", "is proven"),
        ("--calibration cross", "are missed. What is proven is at most 1", "This is proven"),
        ("--calibration local", "no bound", "This holds"),
        ("--calibration transductive", "holds the training rows", "no bound"),
        ("--conditional marginal", "Nothing is promised for any one class", "Class 'fraud'"),
        ("--delta 0.2 --alpha 0.2", "with probability 80%, this very model misses at most 20%", "on average"),
        ("--alpha fraud=0.001", "'fraud': too few calibration rows (alpha 0.1% needs 999)", "training rows, which"),
        ("--alpha fraud=0.001 --smoothing", "left out of a set only at random", "in every set"),
        ("--segment city --calibration split", "In segment(s) 'Lyon'", "new groups"),
        ("--group age", "rows of new groups (column 'age')", "segment"),
    ],
)
def test_it_ends_by_saying_what_is_promised(fit, options, said, unsaid):
    result = fit(f"{SMALL} {options}")
    assert result.status == 0, result.stderr
    assert said in result.stdout
    assert unsaid not in result.stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--k 3", "--k applies only with --measure kProx or relProx"),
        ("--measure kProx --theta 0.2", "--theta applies only"),
        ("--trees 10", "--trees applies only"),
        ("--forest breiman --clusters 2", "--clusters applies only"),
        ("--calibration split --folds 3", "--folds applies only"),
        (f"{SMALL} --holdout 0.4", "--holdout applies only with --calibration split, and this model is calibrated by"),
        ("--forest local-clusters --clusters 2 --cluster-column city", "cannot be combined"),
        ("--delta 0.1 --smoothing", "cannot be combined"),
        ("--forest breiman --max-features many", "'many' is not allowed"),
        ("--forest oak", "choose from default, breiman"),
        ("--measure kProx --calibration oob", "use calibration="),
        ("--alpha 95", "95.0 is not allowed"),
        ("--alpha five", "'five' is not allowed"),
        ("--alpha 0.1 --alpha 0.2", "given twice"),
        ("--alpha frod=0.1", "no label 'frod'"),
        ("--drop amout", "did you mean 'amount'"),
        ("--drop label", "is the target"),
        ("--drop age --drop city --drop amount", "No column is left"),
        ("--segment id", "--segment must be one of the columns that the model learns from"),
        ("--seed -1", "--seed"),
        ("--group age --scheduler unused", "cannot be combined with --scheduler"),
    ],
)
def test_a_mistake_is_named_and_no_model_is_written(fit, options, cause):
    assert cause in fit(options).error
    assert not Path("m").exists()


def test_the_output_is_checked_before_the_table_is_read(run):
    assert "does not exist" in run("fit", "absent.csv", "--target", "label", "-o", "nowhere/m").error
    assert "standard output" in run("fit", "absent.csv", "--target", "label", "-o", "-").error


def test_the_table_is_never_overwritten(fit):
    Path("m").write_text("id,x,label\n")
    assert "would change the input" in fit(data="m").error
    assert Path("m").read_text() == "id,x,label\n"


def test_a_quantity_is_refused_as_classes(fit, make_claims):
    make_claims().with_columns(label=np.linspace(0, 1, 400)).write_csv("prices.csv")
    assert "continuous" in fit("--task classification", data="prices.csv").error


def test_a_table_without_rows_is_refused(fit, make_claims):
    make_claims().clear().write_csv("empty.csv")
    assert "no rows in empty.csv" in fit(data="empty.csv").error
