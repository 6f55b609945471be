"""Compare 90% intervals with those of MAPIE, crepes and quantile-forest, on the same shuffled 70:30 splits.

Widths and interval scores are in standard deviations of the table's target.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np

from benchmarks.interval_recipes import ALPHA, RECIPES, hold_out
from benchmarks.tables import UNSEEN_VALUE_TABLES, VALUE_TABLES, load_table
from benchmarks.timing import geometric_mean, print_table
from hedgerow import ConformalForestRegressor, RandomForest, backtest

OURS = "hedgerow"
FIFTHS = ["narrowest fifth", "second", "third", "fourth", "widest fifth"]


def intervals(recipe, table, features, values, seed, keep):
    """The test values and the recipe's intervals on split ``seed``. A peer's are kept in the folder ``keep``."""
    train, test = hold_out(np.arange(len(values)), seed)
    saved = keep / f"{table}-{RECIPES[recipe].__name__}-{seed}.npy" if keep and recipe != OURS else None
    if saved and saved.exists():
        return values[test], np.load(saved)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = RECIPES[recipe](features, values, train, test, seed)
    if saved:
        keep.mkdir(parents=True, exist_ok=True)
        np.save(saved, found)
    return values[test], found


def judge(truth, bounds, deviation):
    """Width, interval score, coverage, and coverage in each fifth of the rows by width."""
    lower, upper = bounds.T
    widths, missed_by = np.maximum(upper - lower, 0), np.maximum(np.maximum(lower - truth, truth - upper), 0)
    # Rounding alone must not rank equal widths, since it follows the size of the prediction.
    fifths = np.array_split((missed_by == 0)[np.argsort((widths / deviation).round(9), kind="stable")], 5)
    score = (widths + 2 / ALPHA * missed_by).mean()
    return [widths.mean() / deviation, score / deviation, (missed_by == 0).mean(), *(part.mean() for part in fifths)]


def measure(table, options):
    """For each recipe, the figures of ``judge``, averaged over splits. Small tables get more of those."""
    features, values = load_table(table, options.data)
    seeds = range(options.splits * (1 if len(values) > 5000 else 3))
    runs = [[intervals(recipe, table, features, values, seed, options.keep) for seed in seeds] for recipe in RECIPES]
    return [np.mean([judge(*run, values.std()) for run in each], axis=0) for each in runs]


def report(title, tables, options):
    found = np.array([measure(table, options) for table in tables]).swapaxes(0, 1)
    means = np.array([[geometric_mean(figures[:, place]) for place in (0, 1)] for figures in found])
    rows = [
        [recipe, own[0], own[0] / means[0, 0], own[1], own[1] / means[0, 1], *(100 * figures[:, 2:].mean(axis=0))]
        for recipe, own, figures in zip(RECIPES, means, found, strict=True)
    ]
    print_table(title, ["recipe", "width", "over ours", "interval score", "over ours", "% covered", *FIFTHS], rows)
    rows = [[t, *("{:.3f} / {:.3f}".format(*figures) for figures in found[:, i, :2])] for i, t in enumerate(tables)]
    print_table("Width / interval score", ["table", *RECIPES], rows)


def measures(options):
    """Breiman's forest with and without proximity as the measure of difficulty, beside the default."""
    rows = []
    for table in VALUE_TABLES:
        features, values = load_table(table, options.data)
        found = []
        for seed in range(options.splits):
            train, test = hold_out(np.arange(len(values)), seed)
            for forest, measure in ((RandomForest(), "absolute"), (RandomForest(), "proximity"), (None, "scaled")):
                model = ConformalForestRegressor(forest, measure, "split", alpha=ALPHA, random_state=seed)
                bounds = model.fit(features.iloc[train], values[train]).predict_interval(features.iloc[test])
                found.append(judge(values[test], bounds, values.std())[:3])
        means = np.reshape(found, (options.splits, 3, 3)).mean(axis=0)
        rows.append([table, *("{:.3f} / {:.3f} / {:.1%}".format(*own) for own in means)])
    print_table("Split: width / interval score / covered", ["table", "absolute", "proximity", "default"], rows)


def in_time(options):
    features, values = load_table("bike_hire", options.data)
    print(backtest(ConformalForestRegressor(alpha=ALPHA, time="datetime", random_state=0), features, values))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real tables")
    parser.add_argument("--splits", type=int, default=2, help="three times as many for tables of up to 5,000 rows")
    parser.add_argument("--keep", type=Path, help="a folder in which the peers' intervals are kept between runs")
    options = parser.parse_args()
    report("Four tables", VALUE_TABLES, options)
    report("Unseen tables", UNSEEN_VALUE_TABLES, options)
    measures(options)
    in_time(options)


if __name__ == "__main__":
    main()
