"""Check that the same scores give the same p-values as in crepes, and the same APS sets as in MAPIE."""

import warnings

import numpy as np
from crepes import ConformalClassifier
from mapie.classification import SplitConformalClassifier
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.timing import print_table
from hedgerow import ConformalForestClassifier, HedgerowWarning

ALPHA = 0.1
TABLES = {
    "simulated, 3 rare classes": make_classification(
        9000, n_informative=6, n_classes=4, weights=[0.85, 0.05, 0.05], random_state=0
    ),
    "digits": load_digits(return_X_y=True),
    "simulated, 8 classes": make_classification(15_000, n_informative=10, n_classes=8, random_state=0),
}
MODELS = {
    "forest": RandomForestClassifier(50, random_state=0),
    "logistic": make_pipeline(StandardScaler(), LogisticRegression(C=0.05)),
}


def against_crepes(shares, y, new_shares):
    ours = ConformalForestClassifier("precomputed").fit(shares, y).predict_p(new_shares)
    peer = ConformalClassifier().fit(-shares[np.arange(len(y)), y], bins=y)
    theirs = [
        peer.predict_p(-new_shares, bins=np.full(len(new_shares), label), smoothing=False)[:, label]
        for label in range(shares.shape[1])
    ]
    return float(np.abs(ours - np.transpose(theirs)).max())


def against_mapie(model, X, y, X_new, y_new):
    """Both draw a random part of the last label's share, so MAPIE is also set against itself with another seed."""
    ours = ConformalForestClassifier("precomputed", "APS", conditional="marginal", alpha=ALPHA, random_state=0)
    sets = [ours.fit(model.predict_proba(X), y).predict_set(model.predict_proba(X_new))]
    for seed in (0, 1):
        peer = SplitConformalClassifier(model, 1 - ALPHA, "aps", random_state=seed).conformalize(X, y)
        sets.append(peer.predict_set(X_new, conformity_score_params={"include_last_label": "randomized"})[1][:, :, 0])
    sizes, covered = np.sum(sets, axis=2).mean(axis=1), np.array(sets)[:, np.arange(len(y_new)), y_new].mean(axis=1)
    return np.mean(sets[0] == sets[1]), np.mean(sets[2] == sets[1]), *sizes[:2], *covered[:2]


def main():
    warnings.simplefilter("ignore", HedgerowWarning)
    rows = []
    for table, (X, y) in TABLES.items():
        train, held, new = np.array_split(np.random.default_rng(0).permutation(len(y)), 3)
        for name, model in MODELS.items():
            model.fit(X[train], y[train])
            gap = against_crepes(model.predict_proba(X[held]), y[held], model.predict_proba(X[new]))
            rows.append([table, name, gap, *against_mapie(model, X[held], y[held], X[new], y[new])])
    header = ["table", "model", "largest gap to crepes", "cells equal to MAPIE's", "MAPIE against itself"]
    print_table("Agreement", [*header, "set size", "MAPIE's", "coverage", "MAPIE's"], rows)


if __name__ == "__main__":
    main()
