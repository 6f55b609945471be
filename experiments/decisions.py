"""Triage, shortlists and probabilities on random 70:30 splits, each promise beside what happened."""

import warnings

import numpy as np
import polars as pl

from experiments.rare_events import rare_event_splits
from experiments.results import parser, save_table
from hedgerow import ConformalForestClassifier, HedgerowWarning
from hedgerow.analysis.probabilities import Probabilities
from hedgerow.analysis.shortlist import shortlist
from hedgerow.analysis.triage import triage
from hedgerow.core.threads import count_threads

TABLES = ["oil_spill", "mammography", "thyroid_sick", "vehicle_claim_fraud", "spambase"]
BUDGET, FDR = 0.05, 0.2


def calibration_gap(chances: np.ndarray, rare: np.ndarray) -> float:
    """The mean gap between probability and frequency, over ten equally large bins of rows."""
    bins = np.array_split(np.argsort(chances, kind="stable"), 10)
    return float(np.mean([abs(chances[rows].mean() - rare[rows].mean()) for rows in bins]))


def measure(model, X, rare) -> dict[str, float]:
    prediction = model.assess(X)
    sorted_out, listed = triage(model, prediction, budget=BUDGET), shortlist(model, prediction, fdr=FDR).positions
    chances = Probabilities.calibrate(model).predict(X)[:, 1]
    shares = model.calibration_.shares(model.fitted_.rows(X), count_threads(model.n_jobs))[:, 1]
    return {
        "reviewed": np.mean(sorted_out.decisions == "review"),
        "stated miss rate": sorted_out.miss_rate,
        "missed": np.mean(sorted_out.decisions[rare] == "accept"),
        "false flags": np.mean(sorted_out.decisions[~rare] == "flag"),
        "listed": len(listed),
        "false discoveries": np.sum(~rare[listed]) / max(1, len(listed)),
        "rare share": rare.mean(),
        "mean probability": chances.mean(),
        "gap": calibration_gap(chances, rare),
        "gap of raw shares": calibration_gap(shares, rare),
    }


def main() -> None:
    options, results = parser(__doc__, "decisions", 20).parse_args(), []
    warnings.simplefilter("ignore", HedgerowWarning)
    for name, X, rare, split in rare_event_splits(TABLES, options):
        model = ConformalForestClassifier(time=False, random_state=split.seed)
        model.fit(X.iloc[split.training], rare[split.training])
        results.append({"table": name} | measure(model, X.iloc[split.test], rare[split.test]))
    by_table = pl.DataFrame(results).group_by("table", maintain_order=True)
    excess = pl.col("missed") - pl.col("stated miss rate")
    errors = [(excess.std() / pl.len().sqrt()).alias("s.e. of missed - stated")]
    errors.append((pl.col("false discoveries").std() / pl.len().sqrt()).alias("s.e. of false discoveries"))
    save_table(by_table.agg(pl.all().mean(), *errors), options.output / "decisions.csv", "Means over the splits")


if __name__ == "__main__":
    main()
