"""Time every feature, through the library and the command, at its usual size and at ten times that."""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks import shapes
from benchmarks.timing import describe_machine, median_seconds, print_table, run_command
from hedgerow import (
    ConformalForestClassifier,
    ConformalForestRegressor,
    LocalClusters,
    RandomForest,
    Tracker,
    load,
    reasons,
    validate,
)
from hedgerow.analysis.drift import Monitor
from hedgerow.analysis.explain import explain
from hedgerow.analysis.labelling import suggest
from hedgerow.analysis.probabilities import Probabilities
from hedgerow.analysis.proximity import proximity_map
from hedgerow.analysis.shortlist import shortlist
from hedgerow.analysis.triage import triage
from hedgerow.conformal.measures import MEASURES
from hedgerow.metrics import evaluate
from hedgerow.report.page import write_report
from hedgerow.tables.reading import read_table
from hedgerow.tables.writing import write_batches

ROWS = 10_000
SHAPES = {
    "tall": (shapes.numeric, 100_000),
    "5,000 columns": (shapes.wide, 1000),
    "100 classes": (shapes.many_classes, 5000),
    "50,000 categories": (shapes.many_categories, ROWS),
    "sparse, 50,000 columns": (shapes.words, 5000),
    "0.1% rare": (shapes.very_rare, 50_000),
}


def halves(make, rows):
    """A training table and a test table, each of ``rows`` rows."""
    X, y = make(2 * rows)
    return X[:rows], y[:rows], X[rows:], y[rows:]


def quantity(X, y):
    return X["x0"].to_numpy() * (1 + X["x1"].to_numpy() ** 2) + 3 * np.asarray(y)


def whole_job(tables, scored=None, **settings):
    X, y, new, _ = tables
    return lambda: ConformalForestClassifier(random_state=0, **settings).fit(X, y).predict_set(new[:scored])


def shape_jobs(scale, folder):
    for name, (make, rows) in SHAPES.items():
        tables = halves(make, rows * scale)
        yield f"{name}, {rows:,} rows: default", whole_job(tables)
        yield f"{name}, {rows:,} rows: Breiman", whole_job(tables, forest=RandomForest())


def method_jobs(scale, folder):
    tables = halves(shapes.mixed, ROWS * scale)
    yield "default", whole_job(tables)
    for forest in (RandomForest(balanced=True), LocalClusters(), HistGradientBoostingClassifier()):
        yield repr(forest), whole_job(tables, forest=forest)
    for scheme in ("split", "oob", "cross"):
        yield f"Breiman, {scheme}", whole_job(tables, forest=RandomForest(), calibration=scheme)
    for scheme in ("transductive", "local"):
        yield f"{scheme}, 20 rows among 1,000", whole_job(halves(shapes.mixed, 1000 * scale), 20, calibration=scheme)
    for measure in MEASURES:
        yield (
            f"Breiman, split, {measure}",
            whole_job(tables, forest=RandomForest(), calibration="split", measure=measure),
        )
    yield "proven, 0.1% rare", whole_job(halves(shapes.very_rare, ROWS * scale), calibration="proven")
    yield "default, a column of sentences", whole_job(halves(shapes.sentences, ROWS * scale))
    X, y, new, _ = tables
    yield (
        "default regressor",
        lambda: ConformalForestRegressor(random_state=0).fit(X, quantity(X, y)).predict_interval(new),
    )
    yield "Breiman, smoothing, segments", whole_job(tables, forest=RandomForest(), smoothing=True, segments="c4")


def tracked(model, new, truth):
    live = Tracker(model)
    live.predict_set(new, ids=np.arange(len(new)))
    live.learn(np.arange(len(new)), truth)


def tool_jobs(scale, folder):
    X, y, new, truth = halves(shapes.mixed, ROWS * scale)
    model = ConformalForestClassifier(random_state=0).fit(X, y)
    for suffix in ("csv", "csv.gz", "parquet", "xlsx"):
        path, table = folder / f"table.{suffix}", X.head(len(X) // 10) if suffix == "xlsx" else X
        size = ", a tenth of the rows" if suffix == "xlsx" else ""
        yield f"write {suffix}{size}", lambda path=path, table=table: write_batches([table], path)
        yield f"read and encode {suffix}{size}", lambda path=path: model.schema_.encode(read_table(path))
    yield "fit and save", lambda: ConformalForestClassifier(random_state=0).fit(X, y).save(folder / "model")
    yield "save again", lambda: model.save(folder / "model")
    yield "load", lambda: load(folder / "model")
    yield "predict_set", lambda: model.predict_set(new)
    yield "reasons", lambda: reasons(model, new)
    yield "predict_novelty", lambda: model.predict_novelty(new)
    yield "validate", lambda: validate(model, X, y)
    yield "track and learn", lambda: tracked(model, new, truth)
    yield "predict_frame", lambda: model.predict_frame(new)
    yield "evaluate", lambda: evaluate(model, new, truth)
    yield "report", lambda: write_report(model, model.assess(new), truth, folder / "report.html")
    yield "triage", lambda: triage(model, new, budget=0.2)
    yield "shortlist", lambda: shortlist(model, new, fdr=0.2)
    yield "probabilities", lambda: Probabilities.calibrate(model).predict(new)
    yield "explain", lambda: explain(model, new[:1], X, y)
    yield "proximity map", lambda: proximity_map(model, X, y)
    yield "monitor", lambda: Monitor(model).update(new, truth)
    yield "suggest", lambda: suggest(model, new, count=50)
    yield "load and add_calibration", lambda: load(folder / "model").add_calibration(new, truth)


def command_jobs(scale, folder):
    X, y, new, truth = halves(shapes.mixed, ROWS * scale)
    train, test, model, out = (folder / name for name in ("train.csv", "test.csv", "model", "out.csv"))
    X.with_columns(label=y).write_csv(train)
    new.with_columns(label=truth).write_csv(test)
    commands = {
        "fit": [train, "--target", "label", "-o", model],
        "info": [model],
        "predict": [model, test],
        "predict --reasons": [3, model, test],
        "validate": [train, "--target", "label"],
        "evaluate": [model, test, "--report", folder / "report.html"],
        "compare": [train, "--target", "label", "--repeats", 2],
        "triage": [model, test],
        "shortlist": [model, test, "--fdr", 0.2],
        "probabilities": [model, test],
        "explain": [model, test, "--row", 1, "--labelled", train],
        "monitor": [model, test, "--state", folder / f"state-{scale}.json"],
        "suggest": [model, test, "-o", out],
        "update": [model, test, "-o", folder / "updated"],
    }
    for name, arguments in commands.items():
        yield name, lambda name=name, arguments=arguments: run_command(*name.split(), *arguments)


GROUPS = {
    "shapes": ("Fit and score as many rows, by shape of table", shape_jobs),
    "methods": (f"Fit and score as many rows, by method, on {ROWS:,} rows of 30 mixed columns", method_jobs),
    "tools": ("Files and tools in the library, on the same table", tool_jobs),
    "commands": ("Commands on the same table, start-up included", command_jobs),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(describe_machine())
    for title, jobs in (GROUPS[name] for name in options.only):
        usual, larger = {}, {}
        with tempfile.TemporaryDirectory() as folder:
            for scale, seconds in ((1, usual), (10, larger)):
                for name, job in jobs(scale, Path(folder)):
                    if jobs is not command_jobs:
                        job()  # Loads kernels, of which a large table may need others. A command pays every time.
                    seconds[name] = median_seconds(job, budget=0.5)[0]
        rows = [[name, seconds, larger[name], larger[name] / seconds] for name, seconds in usual.items()]
        print_table(title, ["job", "seconds", "at 10 times the rows", "growth"], rows)


if __name__ == "__main__":
    main()
