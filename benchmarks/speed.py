"""Time the whole job (fit, calibrate, predict sets) beside MAPIE and crepes over two forests.

Every stack gets the same numeric matrix, the same 70:30 split and all cores, holds out 30% of the training rows, and
grows 100 full trees. Each runs in a process of its own, after a small warm-up. Our default is also timed, beside the
two recipes nearest to it in false alarms.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score

from benchmarks.recipes import ALPHA, hold_out
from benchmarks.tables import load_table, text_columns
from benchmarks.timing import (
    describe_machine,
    geometric_mean,
    in_new_process,
    median_seconds,
    memory_mb,
    print_table,
    restart_peak,
)

REAL = ["splice", "spambase", "mammography", "vehicle_claim_fraud", "bank_marketing", "shuttle", "bace"]
REAL += ["lending_club", "nassCDS", "HI"]
REAL += ["caravan", "electricity", "mlc_churn", "bbbp"]  # No code was tuned on these.
GENERATED = {"generated 200,000 x 50": (200_000, 50)}


def load_matrix(name, folder):
    if name in GENERATED:
        return make_classification(*GENERATED[name], n_informative=10, weights=[0.95], random_state=0)
    features, labels = load_table(name, folder)
    codes = {column: features[column].astype("category").cat.codes for column in text_columns(features)}
    return np.ascontiguousarray(features.assign(**codes), float), np.unique(labels, return_inverse=True)[1]


def peer_forest(library):
    if library == "CatBoost":
        from catboost import CatBoostClassifier

        return CatBoostClassifier(random_seed=0, verbose=False, allow_writing_files=False)
    if library == "oneDAL":
        from sklearnex.ensemble import RandomForestClassifier
    else:
        from sklearn.ensemble import RandomForestClassifier
    if library == "out of bag":
        return RandomForestClassifier(300, oob_score=True, n_jobs=-1, random_state=0)
    return RandomForestClassifier(100, n_jobs=-1, random_state=0)


# A stack fits and calibrates, and returns two functions of new rows: their sets, and their class scores.


def mapie_stack(library, X, y):
    from mapie.classification import SplitConformalClassifier

    proper, calibration = hold_out(np.arange(len(y)), y, 0)
    forest = peer_forest(library).fit(X[proper], y[proper])
    model = SplitConformalClassifier(forest, confidence_level=1 - ALPHA).conformalize(X[calibration], y[calibration])
    return model.predict_set, forest.predict_proba


def crepes_stack(library, X, y):
    from crepes import WrapClassifier

    oob = library == "out of bag"
    proper, calibration = [slice(None)] * 2 if oob else hold_out(np.arange(len(y)), y, 0)
    model = WrapClassifier(peer_forest(library))
    model.fit(X[proper], y[proper])
    model.calibrate(X[calibration], y[calibration], oob=oob, class_cond=True)
    return partial(model.predict_set, labels=False, confidence=1 - ALPHA, smoothing=False), model.predict_proba


def our_stack(like_for_like, threads, X, y):
    from hedgerow import ConformalForestClassifier, RandomForest

    settings = {"forest": RandomForest(100), "calibration": "split"} if like_for_like else {}
    model = ConformalForestClassifier(**settings, n_jobs=threads, random_state=0).fit(X, y)
    return model.predict_set, lambda rows: 1 - model.assess(rows).scores


OURS, ONE_THREAD, DEFAULT = "hedgerow", "hedgerow, 1 thread", "hedgerow default"
PEERS = {
    f"{name}, {library}": partial(stack, library)
    for library in ("scikit-learn", "oneDAL")
    for name, stack in (("MAPIE", mapie_stack), ("crepes", crepes_stack))
}
# The recipes of benchmarks.efficiency that come nearest to the default in false alarms.
NEAREST = {f"crepes, {library}": partial(crepes_stack, library) for library in ("CatBoost", "out of bag")}
STACKS = {
    OURS: partial(our_stack, True, -1),
    ONE_THREAD: partial(our_stack, True, 1),
    DEFAULT: partial(our_stack, False, -1),
    **PEERS,
    **NEAREST,
}


def measure(stack, table, folder):
    warnings.simplefilter("ignore")
    X, y = load_matrix(table, folder)
    train, test = hold_out(np.arange(len(y)), y, 0)
    X_train, y_train, X_test = X[train], y[train], X[test]
    STACKS[stack](X[:400], np.arange(400) % 2)[0](X[:10])

    def job():
        sets, scores = STACKS[stack](X_train, y_train)
        sets(X_test)
        return sets, scores

    before = restart_peak()
    seconds, (sets, scores) = median_seconds(job, budget=3)
    peak = memory_mb("VmHWM")
    return {
        "rows": len(y),
        "seconds": seconds,
        "added": peak - before,
        "peak": peak,
        "auc": mean_auc(y[test], scores(X_test)),
        "row": 1000 * median_seconds(lambda: sets(X_test[:1]), budget=0.3, most=200)[0],
    }


def paired_auc(table, folder):
    """Our forest's AUC and scikit-learn's on the same rows, over 10 splits, since one is mostly noise."""
    from hedgerow import RandomForest

    X, y = load_matrix(table, folder)
    found = []
    for seed in range(10):
        train, test = hold_out(np.arange(len(y)), y, seed)
        proper = hold_out(train, y, seed)[0]
        forests = [forest.set_params(random_state=seed) for forest in (RandomForest(100), peer_forest("scikit-learn"))]
        found.append([mean_auc(y[test], f.fit(X[proper], y[proper]).predict_proba(X[test])) for f in forests])
    return np.mean(found, axis=0)


def mean_auc(labels, scores):
    return float(np.mean([roc_auc_score(labels == label, scores[:, label]) for label in np.unique(labels)]))


def report(results, folder):
    def column(figure, stacks):
        return {table: [found[stack][figure] for stack in stacks] for table, found in results.items()}

    def with_ratios(figure, stacks, ratios):
        rows = [[table, *cells, *ratios(results[table])] for table, cells in column(figure, stacks).items()]
        real = [row[1:] for row in rows if row[0] in REAL]
        return (
            [*rows, ["geometric mean of the real ones", *map(geometric_mean, zip(*real, strict=True))]]
            if real
            else rows
        )

    def lead(figure, ours, peers=PEERS):
        return lambda found: [min(found[peer][figure] for peer in peers) / found[ours][figure]]

    like = [OURS, *PEERS]
    print_table("Seconds", ["table", *like, "fastest peer / ours"], with_ratios("seconds", like, lead("seconds", OURS)))
    rows = with_ratios("seconds", [ONE_THREAD], lead("seconds", OURS, [ONE_THREAD]))
    print_table("Threads", ["table", "seconds on 1 thread", "gain from all"], rows)
    rivals = ["MAPIE, scikit-learn", "MAPIE, oneDAL", *NEAREST]
    rows = with_ratios("seconds", [DEFAULT], lambda found: [lead("seconds", DEFAULT, [r])(found)[0] for r in rivals])
    print_table("The default job, and how many times as long others take", ["table", "seconds", *rivals], rows)
    rows = with_ratios("row", [DEFAULT, *PEERS], lead("row", DEFAULT))
    print_table("One row, in ms", ["table", DEFAULT, *PEERS, "fastest peer / ours"], rows)
    aucs = column("auc", [OURS, "MAPIE, scikit-learn"]) | {t: paired_auc(t, folder) for t in results if t in REAL}
    rows = [[table, *(f"{auc:.4f}" for auc in cells)] for table, cells in aucs.items()]
    print_table("AUC, averaged over classes", ["table", OURS, "scikit-learn"], rows)
    rows = [[table, *("{added:.0f} ({peak:.0f})".format(**found[s]) for s in like)] for table, found in results.items()]
    print_table("MB that the job adds at its peak (and the whole process)", ["table", *like], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of real tables; without it, only generated ones run")
    parser.add_argument("--tables", nargs="+", choices=[*REAL, *GENERATED])
    options = parser.parse_args()
    tables = options.tables or [*(REAL if options.data else []), *GENERATED]
    print(describe_machine())
    report(
        {t: {stack: in_new_process(measure, stack, t, options.data) for stack in STACKS} for t in tables}, options.data
    )


if __name__ == "__main__":
    main()
