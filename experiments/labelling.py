"""Does labelling the least credible rows give a better model than labelling rows at random?

Both ways start from the same 600 random labels and buy 300 more, in two rounds. Picked rows may not calibrate, so both
forests are then calibrated on the same 1,000 further random rows. Two more ways show what the picking costs: random
labels may all go to an ordinary fit, and picked ones that do so void the bound.
"""

import warnings

import numpy as np
import polars as pl

from experiments.rare_events import rare_event_splits
from experiments.results import parser, save_table
from hedgerow import ConformalForestClassifier, HedgerowWarning
from hedgerow.analysis.labelling import recalibrate, suggest

TABLES = ["mammography", "thyroid_sick", "caravan", "vehicle_claim_fraud", "spambase"]
START, CALIBRATING, ROUNDS, EACH_ROUND = 600, 1000, 2, 150


def one_split(X, rare, split) -> list[dict]:
    shuffled = np.random.default_rng(split.seed).permutation(split.training)
    start, calibrating, unlabelled = np.split(shuffled, [START, START + CALIBRATING])

    def fit(*parts):
        rows = np.concatenate(parts)
        return ConformalForestClassifier(time=False, random_state=split.seed).fit(X.iloc[rows], rare[rows])

    def calibrated(model):
        return recalibrate(model, X.iloc[calibrating], rare[calibrating])

    first = fit(start)
    picker, picked, rest = first, start, unlabelled
    for _ in range(ROUNDS):
        chosen = suggest(picker, X.iloc[rest], EACH_ROUND)
        picked, rest = np.append(picked, rest[chosen]), np.delete(rest, chosen)
        # Rows that pick must not be those that calibrate in the end, so the picker keeps its own calibration.
        picker = fit(picked)
    drawn = np.append(start, unlabelled[: ROUNDS * EACH_ROUND])
    models = {
        "no new labels": calibrated(first),
        "random": calibrated(fit(drawn)),
        "credibility": calibrated(picker),
        "random, one fit": fit(drawn, calibrating),
        "credibility, one fit": fit(picked, calibrating),
    }
    results, truth = [], rare[split.test]
    for way, model in models.items():
        sets = model.predict_set(X.iloc[split.test])
        figures = {"false alarms": sets[~truth, 1].mean(), "rare missed": 1 - sets[truth, 1].mean()}
        results.append({"way": way, "seed": split.seed, **figures, "common missed": 1 - sets[~truth, 0].mean()})
    return results


def main() -> None:
    options, results = parser(__doc__, "labelling", 10).parse_args(), []
    warnings.simplefilter("ignore", HedgerowWarning)
    for name, X, rare, split in rare_event_splits(TABLES, options):
        results += [{"table": name} | figures for figures in one_split(X, rare, split)]
    table = pl.DataFrame(results)
    for figure in ("false alarms", "rare missed", "common missed"):
        gain = pl.col("credibility") - pl.col("random")
        means = (
            table.pivot("way", index=["table", "seed"], values=figure)
            .drop("seed")
            .group_by("table", maintain_order=True)
            .agg(
                pl.all().mean(), gain.mean().alias("credibility - random"), (gain.std() / pl.len().sqrt()).alias("s.e.")
            )
        )
        save_table(means, options.output / f"{figure.replace(' ', '_')}.csv", f"{figure} at alpha = 0.05")


if __name__ == "__main__":
    main()
