"""Misses on tables in time order, and false alarms on tables that are only shuffled or sorted."""

import argparse
import warnings
from pathlib import Path

import numpy as np

from benchmarks.recipes import hold_out
from benchmarks.tables import ORDERED_TABLES, RARE_EVENT_TABLES, load_table, ordered_table
from benchmarks.timing import geometric_mean, print_table
from hedgerow import ConformalForestClassifier, HedgerowWarning

CUTS = (0.3, 0.6)


def outcome(model, X, y, rare=1):
    """The shares of the rare and of the common class that are missed, and the false alarms."""
    sets, column, is_rare = model.predict_set(X), model.classes_.tolist().index(rare), y == rare
    return 1 - sets[is_rare, column].mean(), 1 - sets[~is_rare, 1 - column].mean(), sets[~is_rare, column].mean()


def in_time_order(folder, seeds):
    rows, found = [], []
    for name in ORDERED_TABLES:
        X, y = ordered_table(name, folder)
        for cut in CUTS:
            end, runs = int(cut * len(y)), []
            for seed in range(seeds):
                models = [ConformalForestClassifier(time=time, random_state=seed) for time in (None, False)]
                runs.append([outcome(model.fit(X.iloc[:end], y[:end]), X.iloc[end:], y[end:]) for model in models])
            found.append(np.mean(runs, axis=0).ravel())
            rows.append([name, f"{cut:.0%}", "yes" if models[0].fitted_.ordered else "no", *found[-1]])
    figures = [
        f"{figure}{way}" for way in ("", ", time=False") for figure in ("rare missed", "common missed", "alarms")
    ]
    rows.append(["mean", "", "", *np.mean(found, axis=0)])
    print_table("Fitted on the first rows, tested on the rest", ["table", "first", "order seen", *figures], rows)


def not_in_time_order(folder, splits):
    """Each split's training rows are shuffled, sorted by class, or sorted by a feature that is drawn at random."""
    ways = ("shuffled", "by class", "by a feature")
    alarms, seen = np.zeros((2, len(RARE_EVENT_TABLES), len(ways), 2))
    for at, name in enumerate(RARE_EVENT_TABLES):
        X, y = load_table(name, folder)
        labels, counts = np.unique(y, return_counts=True)
        for seed in range(splits):
            random = np.random.default_rng(seed)
            train, test = hold_out(np.arange(len(y)), y, seed)
            train = random.permutation(train)
            keys = (np.zeros(len(train)), y[train], X.iloc[train, random.integers(X.shape[1])].rank().to_numpy())
            for way, key in enumerate(keys):
                rows = train[np.argsort(key, kind="stable")]
                for declared, time in enumerate((None, False)):
                    model = ConformalForestClassifier(time=time, random_state=seed).fit(X.iloc[rows], y[rows])
                    alarms[at, way, declared] += (
                        outcome(model, X.iloc[test], y[test], labels[counts.argmin()])[2] / splits
                    )
                    seen[at, way, declared] += model.fitted_.ordered
    rows = [
        [way, f"{seen[:, at, 0].sum():.0f} of {splits * len(seen)}", *map(geometric_mean, alarms[:, at].T)]
        for at, way in enumerate(ways)
    ]
    print_table("Seven rare-event tables", ["rows", "order seen", "false alarms", "with time=False"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real tables")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--splits", type=int, default=10)
    options = parser.parse_args()
    warnings.simplefilter("ignore", HedgerowWarning)
    in_time_order(options.data, options.seeds)
    not_in_time_order(options.data, options.splits)


if __name__ == "__main__":
    main()
