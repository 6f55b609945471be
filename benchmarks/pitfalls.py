"""The rare class's misses at alpha 0.05 when a common mistake is made, and when it is not.

Where hedgerow would stop a mistake, the wrong way hides it: scikit-learn's forest is given the faulty rows, and
hedgerow only its scores.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from imblearn.over_sampling import SMOTE, RandomOverSampler
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from benchmarks.audit.scenarios import Customers, Simulation, amounts
from benchmarks.recipes import hold_out
from benchmarks.tables import load_table
from benchmarks.timing import print_table
from hedgerow import ConformalForestClassifier, HedgerowError, HedgerowWarning, RandomForest, recalibrate, triage

QUICK = RandomForest(8, max_depth=6)


def missed(model, X, y, weights=1):
    absent = ~model.predict_set(X)[:, 1]
    return np.average(absent, weights=weights * (y == 1))


def halves(table, seed):
    X, y = table
    train, test = hold_out(np.arange(len(y)), y, seed)
    return (X.iloc[train], y[train]), (X.iloc[test], y[test])


def by_scores(make, training, calibrating, test):
    forest = RandomForestClassifier(50, n_jobs=-1, random_state=0).fit(*training)
    model = make(forest="precomputed").fit(forest.predict_proba(calibrating[0]), calibrating[1])
    return missed(model, forest.predict_proba(test[0]), test[1])


def oversampled(make, table, seed):
    train, test = halves(table, seed)
    more = RandomOverSampler(random_state=seed).fit_resample(*train)
    return by_scores(make, *halves(more, seed), test), missed(make().fit(*more), *test)


def interpolated(make, table, seed):
    train, test = halves(table, seed)
    wrong = by_scores(make, *halves(SMOTE(random_state=seed).fit_resample(*train), seed), test)
    return wrong, missed(make(preprocess=SMOTE()).fit(*train), *test)


def training_rows(make, table, seed):
    train, test = halves(table, seed)
    growing, held = halves(train, seed)
    forest = FrozenEstimator(RandomForestClassifier(50, n_jobs=-1, random_state=0).fit(*growing))
    return [missed(make(forest=forest).fit(*rows), *test) for rows in (growing, held)]


def selection(make, table, seed):
    X, y = np.random.default_rng(seed).normal(size=(1200, 3000)), np.arange(1200) % 2
    outside = make_pipeline(SelectKBest(k=20), make()).fit(X[:200], y[:200])
    inside = make(preprocess=SelectKBest(k=20)).fit(X[:200], y[:200])
    return missed(outside[-1], outside[0].transform(X[200:]), y[200:]), missed(inside, X[200:], y[200:])


def groups(make, table, seed):
    random = np.random.default_rng(seed)
    draw = Customers(400)(random)
    rows = random.permutation(len(draw.y))
    models = [make().fit(draw.X[rows], draw.y[rows], own) for own in (None, draw.groups[rows])]
    return [missed(model, draw.X_test, draw.y_test) for model in models]


def reviewed_only(make, table, seed):
    train, test = halves(table, seed)
    (X, y), first = halves(train, seed)
    model = make().fit(*first)
    chances = np.where(triage(model, X, budget=0.05).decisions == "accept", 0.2, 1)
    reviewed, audited = chances == 1, np.random.default_rng(seed).random(len(y)) < chances
    wrong = recalibrate(model, X[reviewed], y[reviewed], review_chance=1)
    right = recalibrate(model, X[audited], y[audited], review_chance=chances[audited])
    return missed(wrong, *test), missed(right, *test)


def money(make, table, seed):
    draw = Simulation(amounts, (4000, 1000), 5000)(np.random.default_rng(seed))
    models = [make(weight=weight).fit(draw.X, draw.y) for weight in (None, 0)]
    return [missed(model, draw.X_test, draw.y_test, draw.X_test[:, 0]) for model in models]


def marginal(make, table, seed):
    train, test = halves(table, seed)
    return [missed(make(conditional=conditional).fit(*train), *test) for conditional in ("marginal", "class")]


PITFALLS = {
    "oversampling before the split": oversampled,
    "SMOTE before the split": interpolated,
    "calibrating on training rows": training_rows,
    "labels of reviewed rows only": reviewed_only,
    "one bound over all rows": marginal,
    "selecting columns first (noise)": selection,
    "ignoring groups (simulated)": groups,
    "counting rows, not money (simulated)": money,
}


def refusals(folder, splits):
    """How often sound rows are refused, at ``fit`` or in an update, on random splits of every table with classes."""
    rows = []
    for name in sorted(path.name.removesuffix(".csv.gz") for path in folder.glob("*.csv.gz")):
        X, y = load_table(name, folder)
        # A continuous target is cut at its top fifth.
        y = y if len(np.unique(y)) < 30 else y > np.quantile(y, 0.8)
        refused, copies, skipped = 0, [], []
        for seed in range(splits):
            train, test = np.split(
                np.random.default_rng(seed).permutation(len(y))[:30_000], [min(len(y), 30_000) * 7 // 10]
            )
            test = test[np.isin(y[test], y[train])]
            try:
                model = ConformalForestClassifier(forest=QUICK, calibration="oob", random_state=seed)
                before = model.fit(X.iloc[train], y[train]).class_counts_.sum()
                copies.append(1 - model.fitted_.trained.count / len(train))
                skipped.append(
                    1 - (model.add_calibration(X.iloc[test], y[test]).class_counts_.sum() - before) / len(test)
                )
            except HedgerowError:
                refused += 1
        rows.append([name, f"{refused} of {splits}", np.mean(copies), np.mean(skipped)])
    print_table("Sound tables", ["table", "refused", "rows taken for copies", "new rows skipped as seen"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real tables")
    parser.add_argument("--splits", type=int, default=20)
    options = parser.parse_args()
    warnings.simplefilter("ignore", HedgerowWarning)
    X, y = load_table("mammography", options.data)
    table, rows = (X, (y == 1).astype(int)), []
    for name, pitfall in PITFALLS.items():
        makers = (partial(ConformalForestClassifier, random_state=seed) for seed in range(options.splits))
        rows.append([name, *np.mean([pitfall(make, table, seed) for seed, make in enumerate(makers)], axis=0)])
    print_table("Rare class missed, on mammography unless stated", ["pitfall", "wrong way", "right way"], rows)
    refusals(options.data, options.splits)


if __name__ == "__main__":
    main()
