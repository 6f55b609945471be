"""Compare false alarms at alpha 0.05 with crepes and MAPIE, on the same 70:30 splits."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks import tables
from benchmarks.recipes import RECIPES, TEXT_RECIPES, run_recipe
from benchmarks.timing import geometric_mean, print_table

OURS = "hedgerow"
# Each group's tables, recipes and number of splits.
GROUPS = {
    "rare": (tables.RARE_EVENT_TABLES, RECIPES, 10),
    "unseen": (tables.UNSEEN_TABLES, RECIPES, 10),
    "noisy": (list(tables.NOISY_TABLES), RECIPES, 5),
    "fingerprints": (tables.FINGERPRINT_TABLES, RECIPES, 10),
    "text": (["sms"], TEXT_RECIPES, 10),
    # CatBoost fits a tree with a value for every class, and takes many minutes a split.
    "classes": ([*tables.MANY_CLASS_TABLES, "tep"], {n: r for n, r in RECIPES.items() if "CatBoost" not in n}, 3),
}


def shares(name, recipe, table, splits, options):
    """``[split, smoothing on or off, true class, label]``: the share of the class's rows whose set holds the label.

    Classes are numbered from the commonest to the rarest, and the share is NaN if the split tests none of a class.
    """
    features, labels = tables.load_table(table, options.data)
    labels = np.unique(labels, return_inverse=True)[1]
    order, found = np.argsort(-np.bincount(labels), kind="stable"), []
    for seed in range(splits):
        keep = options.keep and not name.startswith(OURS)
        saved = options.keep / f"{table}-{recipe.__name__}-{seed}.npy" if keep else None
        truth, sets = run_recipe(recipe, features, labels, seed, saved)
        members = truth == order[:, None]
        with np.errstate(invalid="ignore"):
            # Half a row in all splits stands in for none, so that geometric means exist.
            found.append(np.maximum(1.0 * members @ sets[:, :, order], 0.5 / splits) / members.sum(axis=1)[:, None])
    return np.array(found)


def two_classes(title, names, found):
    means = {recipe: np.mean(by_table, axis=1) for recipe, by_table in found.items()}
    alarms = {recipe: np.array([geometric_mean(each) for each in own[:, :, 0, 1].T]) for recipe, own in means.items()}
    rows = [
        [
            recipe,
            _pair(100 * alarms[recipe]),
            _pair(alarms[recipe] / alarms[OURS], 2),
            *(_pair(100 - 100 * own[:, :, label, label].mean(axis=0)) for label in (1, 0)),
            _pair([100 * geometric_mean(each) for each in own[:, :, 1, 0].T]),
        ]
        for recipe, own in means.items()
    ]
    header = ["recipe", "false alarms", "over ours", "rare missed", "majority missed", "rare holding majority"]
    print_table(f"{title}: % with smoothing / without", header, rows)
    for (truth, label), what in (((0, 1), "False alarms"), ((1, 0), "Rare rows holding the majority label")):
        cells = {recipe: 100 * np.array(own)[:, :, 0, truth, label] for recipe, own in found.items()}
        rows = [[name, *(_beside(own[i], cells[OURS][i]) for own in cells.values())] for i, name in enumerate(names)]
        print_table(f"{what}: % with smoothing, and the standard error of the gap to ours", ["table", *found], rows)


def many_classes(names, found):
    for place, name in enumerate(names):
        means = {recipe: np.nanmean(own[place], axis=0) for recipe, own in found.items()}
        rows = [
            [
                recipe,
                _pair(np.nanmean(own.sum(axis=2), axis=1), 2),
                _pair(100 - 100 * np.nanmean(own.diagonal(0, 1, 2), 1)),
            ]
            for recipe, own in means.items()
        ]
        print_table(f"{name}: with smoothing / without", ["recipe", "set size", "% missed"], rows)


def _pair(values, digits=1):
    return " / ".join(f"{value:.{digits}f}" for value in values)


def _beside(own, ours):
    error = np.std(own - ours, ddof=1) / len(own) ** 0.5
    return f"{own.mean():.1f}" + f" ± {error:.1f}" * bool(error)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real tables")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS), help="the groups of tables to run")
    parser.add_argument("--keep", type=Path, help="a folder in which the peers' sets are kept between runs")
    options = parser.parse_args()
    for group in options.only:
        names, recipes, splits = GROUPS[group]
        found = {name: [shares(name, recipe, t, splits, options) for t in names] for name, recipe in recipes.items()}
        if group == "classes":
            many_classes(names, found)
        else:
            two_classes(group, names, found)


if __name__ == "__main__":
    main()
