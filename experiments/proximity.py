"""Tables 2 to 5 and Figures 2 to 4 of Bhattacharyya's paper on conformal prediction with forest proximities.

Each run tests on 30% of the rows and calibrates on 30% of the rest, with marginal pools and smoothing. The paper's
two private sets have public stand-ins, whose figures can match its own only in direction.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.tables import load_table
from experiments.results import SEED, panels, parser, published, save_table, timed
from hedgerow import ConformalForestClassifier, NumProx, NumProxShare, RandomForest
from hedgerow.analysis.comparison import compare, with_measures
from hedgerow.analysis.splits import Split, random_splits
from hedgerow.report.comparison import plot_comparison

POSITIVE = {"spambase": 1, "waveform": 0, "splice": "EI", "bank_marketing": "yes", "vehicle_claim_fraud": 1}
PUBLIC = ["spambase", "waveform", "splice"]
STANDS_FOR = {"bank_marketing": "dmef", "vehicle_claim_fraud": "ccfraud"}
DMEF_ROWS, DMEF_TEST_ROWS, DMEF_POSITIVES = 14_500, 2_500, 0.27
CCFRAUD_TRAINING_POSITIVES = 0.25

TABLES = {2: ["single"], 3: ["corr+", "corr-"], 4: ["err"], 5: ["acc", "tpr", "prec", "tnr", "tna"]}
FIGURES = {2: ["single"], 3: ["corr+", "corr-"], 4: ["acc", "tpr", "tnr"]}
PUBLISHED_FIGURES = ["single", "corr+", "corr-", "err"]


def thinned(rows: np.ndarray, y: np.ndarray, positives: int, share: float, seed: int) -> np.ndarray:
    """A random choice of ``rows`` in which ``positives`` positive rows make up ``share``."""
    random = np.random.default_rng(seed)
    counts = {"positive": positives, "negative": round(positives * (1 - share) / share)}
    chosen = [random.choice(rows[y[rows] == label], count, replace=False) for label, count in counts.items()]
    return np.sort(np.concatenate(chosen))


def prepare(name: str, folder: Path, repeats: int) -> tuple[object, np.ndarray, list[Split]]:
    """A two-class table and its splits."""
    X, labels = load_table(name, folder)
    y, test_share = np.where(labels == POSITIVE[name], "positive", "negative"), 0.3
    if STANDS_FOR.get(name) == "dmef":
        kept = thinned(np.arange(len(y)), y, round(DMEF_ROWS * DMEF_POSITIVES), DMEF_POSITIVES, SEED)
        X, y, test_share = X.iloc[kept], y[kept], DMEF_TEST_ROWS / DMEF_ROWS
    splits = random_splits(y, repeats, test_share=test_share, random_state=SEED)
    if STANDS_FOR.get(name) == "ccfraud":
        for place, split in enumerate(splits):
            frauds = np.count_nonzero(y[split.growing] == "positive")
            growing = thinned(split.growing, y, frauds, CCFRAUD_TRAINING_POSITIVES, split.seed)
            splits[place] = replace(split, growing=growing)
    return X, y, splits


def figures_on(X: object, y: np.ndarray, splits: list[Split], trees: int, theta: float) -> pl.DataFrame:
    forest = RandomForest(trees)
    model = ConformalForestClassifier(forest, calibration="split", conditional="marginal", smoothing=True)
    measures = with_measures(model, ["rfP", "kProx", "relProx", NumProx(theta), NumProxShare(theta)])
    # The plain forest is the one under the measures, so it does not learn from the calibration rows.
    growing_only = [replace(split, calibrating=split.calibrating[:0]) for split in splits]
    runs = [(measures, splits), ({"plain forest": forest}, growing_only)]
    return pl.concat(compare(methods, X, y, own, positive="positive").table() for methods, own in runs)


def beside_the_paper(ours: pl.DataFrame) -> pl.DataFrame:
    """Our figures with the paper's as ``<figure> paper``. Both forms of numProx stand beside its numProx rows."""
    keys = [pl.col("data").replace(STANDS_FOR), pl.col("method").replace({"numProxShare": "numProx"}), "alpha"]
    ours, theirs = ours.select("data", "method", "alpha", *PUBLISHED_FIGURES), published("proximity")
    both = ours.join(theirs, left_on=keys, right_on=["data", "method", "alpha"], suffix=" paper", maintain_order="left")
    return both.select("data", "method", "alpha", *(name + end for name in PUBLISHED_FIGURES for end in ("", " paper")))


def mean_gaps(both: pl.DataFrame) -> pl.DataFrame:
    """Each measure's mean absolute gap to the paper, in points, over the public sets and all levels."""
    gaps = [(pl.col(name) - pl.col(f"{name} paper")).abs().mean() * 100 for name in PUBLISHED_FIGURES]
    return both.filter(pl.col("data").is_in(PUBLIC)).group_by("method", maintain_order=True).agg(gaps)


def claims(ours: pl.DataFrame) -> pl.DataFrame:
    """The figures that test the paper's claims: validity, finding the minority, and accuracy at high confidence."""
    alpha = pl.col("alpha")
    return ours.group_by("data", "method", maintain_order=True).agg(
        (pl.col("error") - alpha).max().alias("most error above alpha"),
        pl.col("error_positive").filter(alpha.eq(0.05)).max().alias("positives missed at 95%"),
        pl.col("corr+").mean().alias("mean corr+"),
        pl.col("acc").filter(alpha.eq(0.01) | alpha.is_null()).max().alias("acc at 99%"),
    )


def write_results(ours: pl.DataFrame, folder: Path) -> None:
    save_table(ours, folder / "all.csv")
    for number, columns in TABLES.items():
        save_table(ours.select("data", "method", "alpha", *columns), folder / f"table{number}.csv")
    both = beside_the_paper(ours)
    save_table(both, folder / "beside-the-paper.csv")
    save_table(both.filter(alpha=0.05), folder / "at-95.csv", "Beside the paper at 95% confidence")
    save_table(mean_gaps(both), folder / "gaps.csv", "Mean absolute gaps on the public sets, in points")
    save_table(claims(ours), folder / "claims.csv", "The paper's claims")
    tables = ours.partition_by("data")
    for number, columns in FIGURES.items():
        with panels(len(columns), [table["data"][0] for table in tables], folder / f"figure{number}.png") as axes:
            for (row, column), ax in np.ndenumerate(axes):
                plot_comparison(tables[column].drop("data"), columns[row], ax)


def main() -> None:
    options = parser(__doc__, "proximity", repeats=10)
    options.add_argument("--trees", type=int, default=200, help="the paper does not say; default: %(default)s")
    given, tables = options.parse_args(), []
    with timed("In all"):
        for name in POSITIVE:
            with timed(name):
                theta = 0.0 if name == "splice" else 0.1
                table = figures_on(*prepare(name, given.data, given.repeats), given.trees, theta)
            tables.append(table.select(pl.lit(name).alias("data"), pl.all()))
        write_results(pl.concat(tables), given.output)


if __name__ == "__main__":
    main()
