"""How well novelty p-values tell unfamiliar rows from new ones of the same source, beside scikit-learn's detectors.

Each is fitted on 70% of a shuffled table, and the figure is the AUC between the other 30% and the unfamiliar rows. The
peers get standardised columns, with 0/1 columns for categories and medians for gaps.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import StandardScaler

from benchmarks.tables import ORDERED_TABLES, load_table, one_hot, ordered_table, text_columns
from benchmarks.timing import print_table
from hedgerow import ConformalForestClassifier, RandomForest

MOST_ROWS = 6000
ALTERED = ["spambase", "mammography", "thyroid_sick", "bank_marketing", "caravan", "wdbc", "vowel0", "mlc_churn"]
WITH_CLASSES = ["shuttle", "tep", "waveform", "splice", "digits"]


def split(name, folder, random):
    X, y = load_digits(return_X_y=True, as_frame=True) if name == "digits" else load_table(name, folder)
    rows = random.permutation(len(y))[:MOST_ROWS]
    return [(X.iloc[own], np.asarray(y)[own]) for own in np.split(rows, [int(0.7 * len(rows))])]


def held_out_classes(name, folder, random):
    (X, y), (new, labels) = split(name, folder, random)
    classes, counts = np.unique(labels, return_counts=True)
    held = random.permutation(classes[(counts >= 30) & (counts < len(labels) / 2)])[: max(1, len(classes) // 5)]
    known, familiar = ~np.isin(y, held), ~np.isin(labels, held)
    return X[known], y[known], new[familiar], new[~familiar]


def scaled_columns(name, folder, random):
    """A fifth of the numeric columns are three times what they were."""
    (X, y), (new, _) = split(name, folder, random)
    numeric = [column for column in X if column not in text_columns(X) and X[column].nunique() > 2]
    chosen = random.permutation(numeric)[: max(1, len(numeric) // 5)]
    return X, y, new, new.assign(**{column: 3 * new[column] for column in chosen})


def broken_correlations(name, folder, random):
    """Each column is shuffled by itself."""
    (X, y), (new, _) = split(name, folder, random)
    return X, y, new, pd.DataFrame({column: random.permutation(new[column]) for column in new})


def other_molecules(name, folder, random):
    (X, y), (new, _) = split(name, folder, random)
    return X, y, new, load_table("bbbp", folder)[0]


TASKS = {
    "held-out classes": (held_out_classes, WITH_CLASSES),
    "scaled columns": (scaled_columns, ALTERED),
    "broken correlations": (broken_correlations, ALTERED),
    "bbbp molecules": (other_molecules, ["bace"]),
}


def trial(X, y, familiar, unfamiliar, seed):
    """Three AUCs, and the share of the familiar rows with a p-value of at most 0.01 and of at most 0.05."""
    tested, truth = pd.concat([familiar, unfamiliar]), np.repeat([0, 1], [len(familiar), len(unfamiliar)])
    p = ConformalForestClassifier(check_feed=False, random_state=seed).fit(X, y).predict_novelty(tested)
    training, new = np.split(one_hot(pd.concat([X, tested])), [len(X)])
    scaler = StandardScaler().fit(training)
    peers = [IsolationForest(random_state=seed), LocalOutlierFactor(novelty=True)]
    familiarity = [p, *(peer.fit(scaler.transform(training)).score_samples(scaler.transform(new)) for peer in peers)]
    return [roc_auc_score(truth, -own) for own in familiarity] + [np.mean(p[truth == 0] <= at) for at in (0.01, 0.05)]


def in_the_forest(folder):
    """Where unrelated molecules land in a forest, and what credibility makes of them."""
    X, y, familiar, unfamiliar = other_molecules("bace", folder, np.random.default_rng(0))
    forest, truth = RandomForest(random_state=0).fit(X, y), np.repeat([0, 1], [len(familiar), len(unfamiliar)])
    trained, empty, rows = forest.apply(X), forest.apply(0 * X[:1]), []
    for name, table in (("bace", familiar), ("bbbp", unfamiliar)):
        leaves = forest.apply(table)
        near = np.array([(trained == own).mean(axis=1) for own in leaves])
        medians = np.median([near.max(axis=1), np.square(near).sum(axis=1)], axis=1)
        rows.append([name, (leaves == empty).mean(), near.sum(axis=1).mean(), *medians])
    header = ["molecules", "in the leaf of no bits", "rows in the leaf", "largest proximity", "sum of squares"]
    print_table("A forest of bace", header, rows)
    for measure in ("outlier", "probability"):
        model = ConformalForestClassifier(RandomForest(), measure, "split", check_feed=False, random_state=0).fit(X, y)
        credibility = model.predict_p(pd.concat([familiar, unfamiliar])).max(axis=1)
        print(f"AUC of credibility under {measure}: {roc_auc_score(truth, -credibility):.2f}")


def later_rows(folder):
    rows = []
    for table in ORDERED_TABLES:
        X, y = ordered_table(table, folder)
        first = int(0.6 * len(y))
        model = ConformalForestClassifier(check_feed=False, random_state=0).fit(X[:first], y[:first])
        rows.append([table, np.mean(model.predict_novelty(X[first:]) <= 0.01)])
    print_table("Fitted on the first 60% of a table in time order", ["table", "later rows flagged at 1%"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real tables")
    parser.add_argument("--splits", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    header, seeds = (
        ["hedgerow", "IsolationForest", "LocalOutlierFactor", "flagged at 1%", "at 5%"],
        range(options.splits),
    )
    means = {}
    for task, (make, tables) in TASKS.items():
        found = [[trial(*make(t, options.data, np.random.default_rng(s)), s) for s in seeds] for t in tables]
        print_table(
            task, ["table", *header], [[t, *np.mean(own, axis=0)] for t, own in zip(tables, found, strict=True)]
        )
        means[task] = np.mean(found, axis=(0, 1))
    means["mean"] = np.mean(list(means.values()), axis=0)
    print_table("Mean AUC", ["unfamiliar rows", *header], [[task, *own] for task, own in means.items()])
    in_the_forest(options.data)
    later_rows(options.data)


if __name__ == "__main__":
    main()
