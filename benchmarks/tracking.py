"""Misses and false alarms on seven tables in time order, and what tracking costs in time.

Each table is fitted on its first 30% and replayed in 200 batches, with labels one batch late and 14 refits. crepes
gets the scores of the same refitted models, in its online mode: class by class, every arrived label joins its pool.
"""

import argparse
import time
import warnings
from itertools import count, pairwise
from pathlib import Path

import numpy as np
from crepes import ConformalClassifier

from benchmarks.tables import ORDERED_TABLES, ordered_table
from benchmarks.timing import describe_machine, print_table
from hedgerow import ConformalForestClassifier, HedgerowWarning, Tracker, backtest
from hedgerow.analysis.tracking.schedule import Schedule

ALPHA = 0.05


def refitted_scores(X, y, schedule):
    """For each period: the model's calibration scores, and its scores of the period. Also the seconds taken."""
    start, periods = time.perf_counter(), []
    for begin, end in pairwise(schedule.periods):
        known = schedule.known[begin]
        model = ConformalForestClassifier(random_state=0).fit(X.iloc[:known], y[:known])
        periods.append((model.calibration_, model.assess(X.iloc[schedule.edges[begin] : schedule.edges[end]]).scores))
    seconds = time.perf_counter() - start
    return [(calibration.examples(), scores) for calibration, scores in periods], seconds


def crepes_online(periods, y, schedule, restart):
    """crepes' sets. Its pool starts from the first model's calibration scores or, with ``restart``, from each one's."""
    edges, first, sets = schedule.edges, schedule.edges[0], []
    scores = np.vstack([own for _, own in periods])
    true_scores = scores[np.arange(len(scores)), y[first:]]
    for (examples, _), (begin, end) in zip(periods, pairwise(schedule.periods), strict=True):
        if restart or not begin:
            base, since = examples, max(first, schedule.known[begin])
        for at in range(begin, end):
            arrived = np.arange(since, schedule.known[at])
            pool, bins = np.append(base.scores, true_scores[arrived - first]), np.append(base.labels, y[arrived])
            # Its own online call takes each label at once, so the pool is grown here, with the delay.
            peer, new = ConformalClassifier().fit(pool, bins=bins), scores[edges[at] - first : edges[at + 1] - first]
            p = [peer.predict_p(new[:, [c]], bins=np.full(len(new), c), seed=0)[:, 0] for c in (0, 1)]
            sets.append(np.column_stack(p) > ALPHA)
    return np.vstack(sets)


def figures(sets, y):
    """The rare class missed, the common one missed, and false alarms."""
    return 1 - sets[y == 1, 1].mean(), 1 - sets[y == 0, 0].mean(), sets[y == 0, 1].mean()


def compare(name, folder):
    X, y = ordered_table(name, folder)
    schedule = Schedule.of(len(y), None, 0.3, None, 1, None)
    ConformalForestClassifier().fit(X.iloc[: schedule.known[0]], y[: schedule.known[0]]).assess(X[:9])  # Loads kernels.
    periods, plain_seconds = refitted_scores(X, y, schedule)
    start = time.perf_counter()
    result = backtest(ConformalForestClassifier(random_state=0), X, y)
    seconds = time.perf_counter() - start
    rare_scores = np.vstack([own for _, own in periods])[:, 1]
    threshold = np.quantile(rare_scores[result.codes == 1], 1 - ALPHA)
    sets = result.sets | {
        "crepes online": crepes_online(periods, y, schedule, False),
        "crepes online, restarted at each refit": crepes_online(periods, y, schedule, True),
        "one threshold, in hindsight": np.column_stack([rare_scores > threshold, rare_scores <= threshold]),
    }
    found = {method: figures(own, result.codes) for method, own in sets.items()}
    return found, result.standing[1].bound, (name, plain_seconds, seconds, seconds / plain_seconds)


def one_row(folder):
    """Median milliseconds for one row of flights: the model alone, the tracker, and learning its label."""
    X, y = ordered_table("flights", folder)
    model = ConformalForestClassifier(random_state=0).fit(X.iloc[:30_000], y[:30_000])
    tracker, ids, times = Tracker(model), count(60_000), []
    tracker.predict_set(X.iloc[30_000:60_000], range(30_000, 60_000))
    tracker.learn(range(30_000, 60_000), y[30_000:60_000])
    for row, each in zip(X.iloc[60_000:62_000].to_dict("records"), ids, strict=False):
        model.predict_set(row)  # Both timed calls then find the row's trees in the cache.
        clock = [time.perf_counter()]
        model.predict_set(row)
        clock.append(time.perf_counter())
        tracker.predict_set(row, [each])
        clock.append(time.perf_counter())
        tracker.learn([each], y[each : each + 1])
        times.append(np.diff([*clock, time.perf_counter()]))
    alone, tracked, learning = (1000 * np.median(times, axis=0)).tolist()
    print_table("One row, in ms", ("model", "tracker", "added", "learn"), [(alone, tracked, tracked - alone, learning)])


def reviewed_only(seed, audit):
    """100 days of 1,000 given scores, 5% of them rare, whose gap from the rest has halved. Only reviews give labels."""
    random = np.random.default_rng(seed)

    def draw(rows, gap):
        y = (random.random(rows) < 0.05).astype(int)
        return random.normal(gap * y)[:, None], y

    tracker, missed = Tracker(ConformalForestClassifier("precomputed").fit(*draw(10_000, 3)), random_state=seed), []
    for ids in np.split(np.arange(100_000), 100):
        X, y = draw(len(ids), 1.5)
        result = tracker.triage(X, ids, audit=audit)
        reviewed = result.decisions != "accept"
        tracker.learn(ids[reviewed], y[reviewed])
        missed += (~reviewed | result.audited)[y == 1].tolist()
    own = tracker.standing[1]
    return np.mean(missed), own.miss_rate, own.sampling_error, own.bound is not None


def audits(seeds=20):
    lines = []
    for audit in (None, 0.05):
        true, shown, errors, bounded = np.array([reviewed_only(seed, audit) for seed in range(seeds)]).T
        shares = (true.mean(), true.std(ddof=1), shown.mean(), errors.mean())
        lines.append((audit, *(f"{share:.1%}" for share in shares), f"{bounded.sum():.0f} of {seeds}"))
    header = (
        "audit",
        "truly missed",
        "its standard deviation",
        "tracker's figure",
        "its sampling error",
        "has a bound",
    )
    print_table("Labels only for reviewed rows", header, lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of .csv.gz tables")
    parser.add_argument(
        "--tables", nargs="*", default=list(ORDERED_TABLES), help="default: all; with none, only one row is timed"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore", HedgerowWarning)
    print(describe_machine())
    one_row(options.data)
    if not options.tables:
        return
    audits()
    found, bounds, seconds = zip(*(compare(name, options.data) for name in options.tables), strict=True)
    for place, title in enumerate(("Rare class missed", "Common class missed", "False alarms")):
        methods = list(found[0])[: -1 if place == 1 else None]  # The one threshold is for the rare class alone.
        shares = {method: [own[method][place] for own in found] for method in methods}
        lines = [(method, *(f"{share:.1%}" for share in (*own, np.mean(own)))) for method, own in shares.items()]
        bound = [("tracked: proven bound", *(f"{share:.1%}" for share in bounds), "")] * (place == 0)
        print_table(title, ("method", *options.tables, "mean"), lines + bound)
    print_table("Seconds", ("table", "fits and scoring", "backtest", "ratio"), seconds)


if __name__ == "__main__":
    main()
