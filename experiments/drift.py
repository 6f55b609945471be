"""When the monitor fires on bank_marketing, and how often it does so without drift.

The model is the default one, fitted on 8,000 rows. In the first two streams they are the file's first; in the others
they are drawn at random. The shift gives rows of the rare class the features of common rows, half of the time.
"""

import warnings

import numpy as np
import polars as pl

from benchmarks.tables import load_table
from experiments.results import SEED, parser, save_table, timed
from hedgerow import ConformalForestClassifier, HedgerowWarning
from hedgerow.analysis.drift import Monitor
from hedgerow.analysis.drift.martingales import TAILS, tail_cuts

TRAINING, QUIET, SMALL_MODELS = 8000, 20_000, 100


def first_alarm(model, X, y, stream: str, start: int = 0) -> dict:
    """Which tests fired, how many rows after ``start`` the first did, and the columns that it named."""
    alarms = sorted(Monitor(model).update(X, y).alarms, key=lambda alarm: alarm.alarm_row)
    delay, columns = (alarms[0].alarm_row - start, list(alarms[0].columns)) if alarms else (None, [])
    return {"stream": stream, "delay": delay, "watches": [alarm.name for alarm in alarms], "columns": columns}


def bank_streams(X, y, seed: int) -> list[dict]:
    random = np.random.default_rng([SEED, seed])

    def fit(rows):
        return ConformalForestClassifier(random_state=seed).fit(X.iloc[rows], y[rows])

    def shifted(rows, start):
        disguised = (y[rows] == "yes") & (np.arange(len(rows)) >= start) & (random.random(len(rows)) < 0.5)
        return X.iloc[np.where(disguised, random.choice(rows[y[rows] == "no"], len(rows)), rows)]

    early, later = np.split(np.arange(len(y)), [TRAINING])
    training, rest = np.split(random.permutation(len(y)), [TRAINING])
    in_order, at_random = fit(early), fit(training)
    older = X.iloc[rest].assign(age=X["age"].to_numpy()[rest] + 15 * (np.arange(len(rest)) >= QUIET))
    return [
        first_alarm(in_order, X.iloc[later], y[later], "file order, labelled"),
        first_alarm(in_order, X.iloc[later], None, "file order, unlabelled"),
        first_alarm(at_random, X.iloc[rest], y[rest], "shuffled, labelled"),
        first_alarm(at_random, X.iloc[rest], None, "shuffled, unlabelled"),
        first_alarm(at_random, shifted(rest, 0), y[rest], "rare class shifted from the first row"),
        first_alarm(at_random, shifted(rest, QUIET), y[rest], f"rare class shifted after {QUIET:,} rows", QUIET),
        first_alarm(at_random, older, None, f"age raised by 15 after {QUIET:,} rows, unlabelled", QUIET),
    ]


def small_model_stream(seed: int) -> dict:
    """A model with 30 rare rows, out of bag, on 10,000 rows of each kind that are drawn just like its own."""
    random = np.random.default_rng([SEED, seed])

    def draw(y):
        return random.normal(size=(len(y), 4)) + y[:, None] * np.array([1.5, 1, 0, 0])

    y = np.repeat([0, 1], [570, 30])
    model, y = ConformalForestClassifier(random_state=seed).fit(draw(y), y), random.integers(0, 2, 10_000)
    monitor = Monitor(model).update(X := draw(y), y).update(draw(random.random(len(y)) < 0.05))
    # If more than a tail of a class lies beyond its cut, a long enough stream fires for certain. Each cut is given
    # this risk by a monitor of two classes with a false-alarm probability of 1%.
    cuts, p = tail_cuts(np.array([570, 30]), 0.0015 / 8), model.predict_p(X)
    beyond = np.array([(p[y == label, label, None] <= cuts[label]).mean(axis=0) for label in (0, 1)])
    return {"alarms": bool(monitor.alarms), "models with a cut that is too loose": bool((beyond > TAILS).any())}


def main() -> None:
    options = parser(__doc__, "drift", 10).parse_args()
    warnings.simplefilter("ignore", HedgerowWarning)
    X, y = load_table("bank_marketing", options.data)
    with timed("bank_marketing"):
        runs = pl.DataFrame([run for seed in range(options.repeats) for run in bank_streams(X, y, seed)])
    summary = runs.group_by("stream", maintain_order=True).agg(
        pl.len().alias("runs"),
        pl.col("delay").count().alias("fired"),
        pl.col("delay").median().alias("median delay"),
        pl.col("watches").explode().drop_nulls().unique().sort().str.join("; "),
        (pl.col("columns").list.len() > 0).sum().alias("named columns"),
        pl.col("columns").explode().drop_nulls().unique().sort().str.join("; "),
    )
    with pl.Config(fmt_str_lengths=300):
        save_table(summary, options.output / "bank_marketing.csv", "bank_marketing")
    with timed("small models"):
        quiet = pl.DataFrame([small_model_stream(seed) for seed in range(SMALL_MODELS)])
    save_table(quiet.select(pl.len().alias("models"), pl.all().sum()), options.output / "quiet.csv", "Without drift")


if __name__ == "__main__":
    main()
