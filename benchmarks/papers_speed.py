"""Time exact proximity p-values beside SciPy, and transductive prediction beside a loop over scikit-learn."""

import argparse
import itertools
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator

from benchmarks.timing import describe_machine, in_new_process, median_seconds, memory_mb, print_table
from hedgerow import ConformalForestClassifier, RandomForest
from hedgerow.analysis.generators import make_waveform


def generate(rows, **settings):
    return make_classification(rows, 20, n_informative=10, random_state=0, **settings)


def waveform(rows):
    X, y = make_waveform(rows, random_state=0)
    return X, (y == 0).astype(int)


# From large leaves to small ones. SciPy's work shrinks with the leaves faster than ours does.
TABLES = {
    "5% rare": partial(generate, weights=[0.95]),
    "waveform": waveform,
    "balanced, noisy": partial(generate, flip_y=0.1),
}


def scipy_neighbours(new_leaves, stored, offsets, k=10):
    """The k rows that share most leaves with each new row, by a sparse product and a selection."""
    shared = indicator(new_leaves, offsets) @ stored
    nearest = []
    for start, end in itertools.pairwise(shared.indptr):
        counts = shared.data[start:end]
        top = np.argpartition(-counts, k)[:k] if len(counts) > k else slice(None)
        nearest.append(shared.indices[start:end][top])
    return nearest


def indicator(leaves, offsets):
    rows, trees = leaves.shape
    columns = (leaves + offsets[:-1]).ravel().astype(np.int32)
    starts = np.arange(rows + 1, dtype=np.int32) * trees
    return sparse.csr_array((np.ones(leaves.size, np.int16), columns, starts), (rows, offsets[-1]))


def proximity(make):
    X, y = make(55_000)
    forest = RandomForest(100, random_state=0).fit(X[:25_000], y[:25_000])
    calibration, new = slice(25_000, 50_000), X[50_000:]
    leaves = forest.apply(X[25_000:]).astype(np.int64)
    offsets = np.append(0, np.cumsum(leaves.max(axis=0) + 1))
    stored = indicator(leaves[:25_000], offsets).T.tocsr()
    theirs = median_seconds(lambda: scipy_neighbours(leaves[25_000:], stored, offsets))[0]
    cells = [1e6 * theirs / len(new)]
    for measure, pool in (("kProx", "class"), ("kProx", "marginal"), ("relProx", "class"), ("relProx", "marginal")):
        model = ConformalForestClassifier(FrozenEstimator(forest), measure, conditional=pool)
        model.fit(X[calibration], y[calibration]).predict_p(new[:10])
        ours = median_seconds(lambda model=model: model.predict_p(new))[0]
        cells.append(f"{1e6 * ours / len(new):.1f} ({theirs / ours:.0f}x)")
    return cells


def growth(rows):
    X, y = generate(rows + 100_000, weights=[0.95])
    ConformalForestClassifier(RandomForest(2), "kProx").fit(X[:1000], y[:1000]).predict_p(X[:9])
    model = ConformalForestClassifier(RandomForest(100), "kProx", "split", random_state=0)
    fitting = median_seconds(lambda: model.fit(X[:rows], y[:rows]), most=1)[0]
    scoring = median_seconds(lambda: model.predict_p(X[rows:]), most=1)[0]
    pool = sum(promise.calibration_rows for promise in model.guarantees_.values())
    return [f"{rows:,}", f"{pool:,}", fitting, scoring, f"{memory_mb('VmHWM'):.0f}"]


def sklearn_transductive(X, y, row, n_jobs):
    p = []
    for label in (0, 1):
        labels = np.append(y, label)
        forest = RandomForestClassifier(100, oob_score=True, n_jobs=n_jobs, random_state=0)
        shares = forest.fit(np.vstack([X, row]), labels).oob_decision_function_[labels == label, label]
        p.append(np.mean(shares <= shares[-1]))
    return p


def transductive(make):
    X, y = make(1040)
    X, y, new = X[:1000], y[:1000], X[1000:]
    model = ConformalForestClassifier(RandomForest(100), calibration="transductive", random_state=0).fit(X, y)
    model.predict_p(new[:2])
    ours = median_seconds(lambda: model.predict_p(new))[0] / len(new)
    theirs = min(median_seconds(lambda n=n: sklearn_transductive(X, y, new[0], n))[0] for n in (1, -1))
    return [1000 * ours, 1000 * theirs, theirs / ours]


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(describe_machine())
    header = ["table", "SciPy", "kProx", "kProx, marginal", "relProx", "relProx, marginal"]
    rows = ([name, *proximity(make)] for name, make in TABLES.items())
    print_table("Microseconds per row, 25,000 calibration rows and 100 trees", header, rows)
    header = ["table", "hedgerow", "scikit-learn loop", "ratio"]
    rows = ([name, *transductive(make)] for name, make in TABLES.items())
    print_table("Transductive milliseconds per row, 1,000 rows and 100 trees", header, rows)
    header = ["rows", "calibration rows", "fit, s", "100,000 more, s", "peak MB"]
    print_table("kProx as the table grows", header, (in_new_process(growth, n) for n in (10**4, 10**5, 10**6)))


if __name__ == "__main__":
    main()
