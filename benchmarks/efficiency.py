"""Compare false alarms at alpha 0.05 with crepes and MAPIE, on the same 70:30 splits."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.recipes import RECIPES, run_recipe
from benchmarks.tables import MANY_CLASS_TABLES, RARE_EVENT_TABLES, UNSEEN_TABLES, load_table
from benchmarks.timing import geometric_mean, print_table

OURS = "hedgerow"


def shares(recipe, table, splits, options):
    """``[smoothing on or off, true class, label]``: the share of the class's test rows whose set holds the label.

    Classes are numbered from the commonest to the rarest.
    """
    features, labels = load_table(table, options.data)
    labels = np.unique(labels, return_inverse=True)[1]
    runs = []
    for seed in range(splits):
        keep = options.keep and recipe != OURS
        saved = options.keep / f"{table}-{RECIPES[recipe].__name__}-{seed}.npy" if keep else None
        runs.append(run_recipe(recipe, features, labels, seed, saved))
    truth, sets = np.concatenate([run[0] for run in runs]), np.concatenate([run[1] for run in runs], axis=1)
    order = [label for label in np.argsort(-np.bincount(labels), kind="stable") if label in truth]
    # Half a row stands in for none, so that geometric means exist.
    counts = [
        np.maximum(sets[:, truth == label][:, :, order].sum(axis=1), 0.5) / (truth == label).sum() for label in order
    ]
    return np.stack(counts, axis=1)


def two_classes(title, tables, options):
    found = {recipe: np.array([shares(recipe, t, options.splits, options) for t in tables]) for recipe in RECIPES}
    for position, smoothing in enumerate(["on", "off"]):
        cells = {recipe: values[:, position] for recipe, values in found.items()}
        alarms = {recipe: geometric_mean(values[:, 0, 1]) for recipe, values in cells.items()}
        rows = [
            [
                recipe,
                alarms[recipe],
                alarms[recipe] / alarms[OURS],
                *(1 - v[:, [1, 0], [1, 0]].mean(axis=0)),
                geometric_mean(v[:, 1, 0]),
            ]
            for recipe, v in cells.items()
        ]
        header = ["recipe", "false alarms", "over ours", "rare missed", "majority missed", "rare holding majority"]
        print_table(f"{title}, smoothing {smoothing}", header, rows)
        rows = [
            [table, *(f"{v[i, 0, 1]:.3f} ({1 - v[i, 1, 1]:.3f}, {1 - v[i, 0, 0]:.3f})" for v in cells.values())]
            for i, table in enumerate(tables)
        ]
        print_table("False alarms (rare missed, majority missed)", ["table", *RECIPES], rows)


def many_classes(options):
    for table in MANY_CLASS_TABLES:
        rows = []
        for recipe in RECIPES:
            found = shares(recipe, table, min(options.splits, 3), options)
            errors = 1 - np.diagonal(found, axis1=1, axis2=2)
            rows.append([recipe, *found.sum(axis=2).mean(axis=1), *errors.mean(axis=1)])
        print_table(table, ["recipe", "set size, smoothed", "unsmoothed", "error, smoothed", "unsmoothed"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real tables")
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--keep", type=Path, help="a folder in which the peers' sets are kept between runs")
    options = parser.parse_args()
    two_classes("Seven rare-event tables", RARE_EVENT_TABLES, options)
    two_classes("Unseen tables", UNSEEN_TABLES, options)
    many_classes(options)


if __name__ == "__main__":
    main()
