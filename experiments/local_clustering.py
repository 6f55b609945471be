"""Tables 1 and 2 and Figures 2 to 5 of the paper by Wang, Chen, Chen and Yang on local clustering.

Class 0 is the minority. At the ratio 1:J, classes 1 to J together are the majority, and each is one given cluster.
Random splits test on 30% of the rows; the split by time tests on the last 30% of each run of the process.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.tables import load_table
from experiments.results import SEED, panels, parser, published, save_table, timed
from hedgerow import ConformalForestClassifier, LocalClusters, RandomForest
from hedgerow.analysis.comparison import Comparison, compare
from hedgerow.analysis.generators import make_simplex
from hedgerow.analysis.splits import Split, random_splits
from hedgerow.report.curves import (
    plot_accuracy_against_confidence,
    plot_errors_against_rows,
    plot_favourite_against_confidence,
)

PLAIN, PRINTED = "plain conformal", "printed procedure"
PLOTTED = (PLAIN, PRINTED, "LocalClusters", "default")
RATIOS = {"simplex": (2, 3), "tep": tuple(range(2, 14))}
RATIOS_BY_TIME = (2, 3, 13)
LEVELS = (0.15, 0.05, 0.01)
FORCED = ["recall", "precision", "F", "G-mean", "AUC"]
ONLINE_FIGURES = {2: ("simplex", (2, 3)), 3: ("tep", (2, 3))}
FAVOURITE_FIGURES = {4: ("simplex", (2, 3)), 5: ("tep", (2, 13))}


@dataclass(frozen=True)
class Problem:
    """A table at one ratio. ``origins`` holds each row's original class."""

    X: np.ndarray
    origins: np.ndarray

    @property
    def y(self) -> np.ndarray:
        return np.where(self.origins == 0, "minority", "majority")

    def at_ratio(self, ratio: int) -> "Problem":
        kept = self.origins <= ratio
        return Problem(self.X[kept], self.origins[kept])

    def methods(self) -> dict[str, ConformalForestClassifier]:
        """The paper's two methods, then ours, and two controls that show what the given clusters contribute."""
        as_printed = {"measure": "kProx", "conditional": "marginal"}
        plain_clusters = LocalClusters(clusters=self.origins, forest=RandomForest())
        return {
            PLAIN: ConformalForestClassifier(RandomForest(), calibration="transductive", **as_printed),
            PRINTED: ConformalForestClassifier(plain_clusters, calibration="local", **as_printed),
            "LocalClusters": ConformalForestClassifier(LocalClusters(clusters=self.origins)),
            "default": ConformalForestClassifier(),
            "k-means": ConformalForestClassifier(LocalClusters()),
            # Cross calibration is what "auto" gives LocalClusters.
            "no clusters": ConformalForestClassifier(RandomForest(balanced=True), calibration="cross"),
        }

    def split_by_time(self) -> Split:
        """Each original class is one run, whose rows are in the order of time."""
        runs = [np.flatnonzero(self.origins == origin) for origin in np.unique(self.origins)]
        early, late = map(np.concatenate, zip(*(np.split(run, [round(0.7 * len(run))]) for run in runs), strict=True))
        return Split(early, early[:0], late, SEED)

    def compare(self, splits: list[Split], test_rows: dict[str, int]) -> Comparison:
        """A method named in ``test_rows`` regrows forests for each row, so it gets a sample of the first split."""
        trials = {}
        for name, method in self.methods().items():
            own = [splits[0].sampled(self.y, test_rows[name])] if name in test_rows else splits
            trials |= compare({name: method}, self.X, self.y, own).trials
        return Comparison(np.unique(self.y), "minority", trials, frozenset())

    def compare_online(self, rows: int) -> Comparison:
        # Without smoothing, tied scores keep the errors far below the line that these figures are about.
        methods = {name: self.methods()[name].set_params(smoothing=True) for name in PLOTTED}
        split = random_splits(self.y, 1, random_state=SEED)[0].sampled(self.y, rows, by_class=False)
        return compare(methods, self.X, self.y, [split], online=True)


def tabulate(comparisons: dict[tuple[str, int], Comparison]) -> pl.DataFrame:
    return pl.concat(
        comparison.table(LEVELS).select(pl.lit(data).alias("data"), pl.lit(ratio, pl.Int64).alias("ratio"), pl.all())
        for (data, ratio), comparison in comparisons.items()
    )


def write_tables(figures: pl.DataFrame, folder: Path) -> None:
    save_table(figures, folder / "all.csv")

    def by_method(data: str, figure: str) -> pl.DataFrame:
        return figures.filter(data=data).pivot("method", index=["ratio", "alpha"], values=figure)

    favourites = published("favourites").join(by_method("tep", "favourite"), ["ratio", "alpha"], maintain_order="left")
    save_table(favourites, folder / "table1.csv", "Table 1: favourite rates on TEP")
    at_95 = figures.filter(alpha=0.05)
    theirs = published("forced").with_columns(method=pl.lit("paper"))
    forced = pl.concat(table.select("data", "ratio", "method", *FORCED) for table in (theirs, at_95))
    save_table(forced.sort("data", "ratio", maintain_order=True), folder / "table2.csv", "Table 2: forced predictions")
    errors = at_95.select("data", "ratio", "method", "favourite", "error", "error_minority", "error_majority")
    save_table(errors, folder / "errors.csv", "Errors in each class at 95% confidence")


def draw_figures(comparisons: dict[tuple[str, int], Comparison], folder: Path) -> None:
    for number, (data, ratios) in ONLINE_FIGURES.items():
        with panels(2, [f"{data} 1:{ratio}, online" for ratio in ratios], folder / f"figure{number}.png") as axes:
            for (upper, lower), ratio in zip(axes.T, ratios, strict=True):
                plot_errors_against_rows(comparisons[f"{data} online", ratio].trials, 0.05, upper)
                plot_accuracy_against_confidence(comparisons[f"{data} online", ratio].trials, lower)
    for number, (data, ratios) in FAVOURITE_FIGURES.items():
        with panels(1, [f"{data} 1:{ratio}" for ratio in ratios], folder / f"figure{number}.png") as axes:
            for ax, ratio in zip(axes[0], ratios, strict=True):
                plot_favourite_against_confidence({name: comparisons[data, ratio].trials[name] for name in PLOTTED}, ax)


def run(tables: dict[str, Problem], repeats: int, rows: int) -> dict[tuple[str, int], Comparison]:
    # The printed procedure grows on two clusters' rows and plain conformal on all, which takes several times longer.
    comparisons, test_rows = {}, {PLAIN: max(2, rows // 2), PRINTED: rows}
    for data, ratios in RATIOS.items():
        for ratio in ratios:
            problem = tables[data].at_ratio(ratio)
            with timed(f"{data} 1:{ratio}"):
                splits = random_splits(problem.y, repeats, random_state=SEED)
                comparisons[data, ratio] = problem.compare(splits, test_rows)
                if any(data == name and ratio in shown for name, shown in ONLINE_FIGURES.values()):
                    comparisons[f"{data} online", ratio] = problem.compare_online(rows)
                if data == "tep" and ratio in RATIOS_BY_TIME:
                    comparisons["tep by time", ratio] = problem.compare([problem.split_by_time()], test_rows)
    return comparisons


def main() -> None:
    options = parser(__doc__, "local-clustering", repeats=5)
    options.add_argument(
        "--test-rows",
        type=int,
        default=160,
        help="rows tested online and by the printed procedure; plain conformal gets half; default: %(default)s",
    )
    given = options.parse_args()
    with timed("In all"):
        tep, faults = load_table("tep", given.data)
        tables = {"simplex": Problem(*make_simplex(random_state=SEED)), "tep": Problem(tep.to_numpy(), faults)}
        comparisons = run(tables, given.repeats, given.test_rows)
        write_tables(tabulate(comparisons), given.output)
        draw_figures(comparisons, given.output)


if __name__ == "__main__":
    main()
