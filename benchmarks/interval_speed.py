"""Time the whole regression job (fit, calibrate, predict intervals) beside MAPIE and crepes over two forests.

Every stack gets the same numeric matrix, the same 70:30 split and all cores, holds out 30% of the training rows, and
grows 100 full trees that try every column. Each runs in a process of its own, after a small warm-up.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.interval_recipes import ALPHA, hold_out
from benchmarks.tables import VALUE_TABLES, load_table, numeric_matrix
from benchmarks.timing import describe_machine, geometric_mean, in_new_process, median_seconds, print_table

TABLES = [*VALUE_TABLES, "ccpp", "puma32h", "winequality_red"]


def peer_forest(library, seed=0):
    if library == "oneDAL":
        from sklearnex.ensemble import RandomForestRegressor
    else:
        from sklearn.ensemble import RandomForestRegressor
    return RandomForestRegressor(100, n_jobs=-1, random_state=seed)


# A stack fits and calibrates, and returns the function that gives new rows their intervals.


def mapie_stack(library, X, y):
    from mapie.regression import SplitConformalRegressor

    proper, calibration = hold_out(np.arange(len(y)), 0)
    model = SplitConformalRegressor(peer_forest(library).fit(X[proper], y[proper]), 1 - ALPHA)
    return model.conformalize(X[calibration], y[calibration]).predict_interval


def crepes_stack(library, X, y):
    from crepes import WrapRegressor

    proper, calibration = hold_out(np.arange(len(y)), 0)
    model = WrapRegressor(peer_forest(library))
    model.fit(X[proper], y[proper])
    model.calibrate(X[calibration], y[calibration])
    return partial(model.predict_int, confidence=1 - ALPHA)


def our_stack(like_for_like, X, y):
    from hedgerow import ConformalForestRegressor, RandomForest

    settings = {"forest": RandomForest(100), "calibration": "split", "holdout": 0.3} if like_for_like else {}
    return ConformalForestRegressor(**settings, random_state=0).fit(X, y).predict_interval


OURS, DEFAULT = "hedgerow", "hedgerow default"
PEERS = {
    f"{name}, {library}": partial(stack, library)
    for library in ("scikit-learn", "oneDAL")
    for name, stack in (("MAPIE", mapie_stack), ("crepes", crepes_stack))
}
STACKS = {OURS: partial(our_stack, True), DEFAULT: partial(our_stack, False), **PEERS}


def load_matrix(table, folder):
    features, values = load_table(table, folder)
    return numeric_matrix(features), values.astype(float)


def measure(stack, table, folder):
    """The seconds of the job, and the milliseconds of one row."""
    warnings.simplefilter("ignore")
    X, y = load_matrix(table, folder)
    train, test = hold_out(np.arange(len(y)), 0)
    X_train, y_train, X_test = X[train], y[train], X[test]
    STACKS[stack](X_train[:400], y_train[:400])(X[:10])

    def job():
        intervals = STACKS[stack](X_train, y_train)
        intervals(X_test)
        return intervals

    seconds, intervals = median_seconds(job, budget=3)
    return seconds, 1000 * median_seconds(lambda: intervals(X_test[:1]), budget=0.3, most=200)[0]


def error_ratio(table, folder):
    """Our trees' squared error over scikit-learn's, when both are grown on the same rows."""
    from hedgerow.core.rows import Rows, Sample
    from hedgerow.estimators.random_forest import RandomForest

    X, y = load_matrix(table, folder)
    rows, errors = Rows(X, np.zeros(X.shape[1], bool)), []
    for seed in range(2 if len(y) > 5000 else 10):
        train, test = hold_out(np.arange(len(y)), seed)
        proper = hold_out(train, seed)[0]
        sample = Sample(rows.take(proper), np.zeros(len(proper), np.int64), 1, targets=y[proper])
        ours = RandomForest(100).learner().grow(sample, seed, 2).estimates(rows.take(test))[:, 0]
        theirs = peer_forest("scikit-learn", seed).fit(X[proper], y[proper]).predict(X[test])
        errors.append([np.mean((own - y[test]) ** 2) for own in (ours, theirs)])
    return np.divide(*np.mean(errors, axis=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real tables")
    parser.add_argument("--tables", nargs="+", default=TABLES)
    options = parser.parse_args()
    print(describe_machine())
    jobs, single = [], []
    for table in options.tables:
        seconds, row = np.transpose([in_new_process(measure, stack, table, options.data) for stack in STACKS])
        ratios = [seconds[2:].min() / seconds[0], seconds[2] / seconds[1], error_ratio(table, options.data)]
        jobs.append([table, *seconds, *ratios])
        single.append([table, *row])
    ratios = ["fastest peer / ours", "MAPIE over scikit-learn / default", "squared error, ours / scikit-learn's"]
    for title, header, rows in (("Seconds", [*STACKS, *ratios], jobs), ("One row, in ms", STACKS, single)):
        means = [geometric_mean(cells) for cells in list(zip(*rows, strict=True))[1:]]
        print_table(title, ["table", *header], [*rows, ["geometric mean", *means]])


if __name__ == "__main__":
    main()
