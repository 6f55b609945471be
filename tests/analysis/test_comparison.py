from dataclasses import replace

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_auc_score

from hedgerow import ConformalForestClassifier, HedgerowError, HedgerowWarning, KProx, LocalClusters, RandomForest
from hedgerow.analysis.comparison import compare, with_measures
from hedgerow.analysis.definite import definite_figures
from hedgerow.analysis.generators import make_waveform
from hedgerow.analysis.online import predict_online
from hedgerow.analysis.splits import random_splits
from hedgerow.core.errors import RowsWarning, collected_notes, note

X, CLASSES = make_waveform(600, random_state=0)
Y = np.where(CLASSES == 0, "rare", "common")
SPLITS = random_splits(Y, 2, random_state=0)
MODEL = ConformalForestClassifier(RandomForest(20), calibration="split", conditional="marginal")


def by_hand(split, measure, trees=20):
    forest = RandomForest(trees, random_state=split.seed).fit(X[split.growing], Y[split.growing])
    model = ConformalForestClassifier(FrozenEstimator(forest), measure, conditional="marginal")
    return model.fit(X[split.calibrating], Y[split.calibrating])


def test_measures_share_each_splits_forest_unless_its_settings_differ(monkeypatch):
    grown, fit = [], RandomForest.fit
    monkeypatch.setattr(RandomForest, "fit", lambda self, *table: grown.append(self.n_estimators) or fit(self, *table))
    small = ConformalForestClassifier(RandomForest(5), "rfP", "split", "marginal")
    trials = compare(with_measures(MODEL, ["rfp", "kprox"]) | {"small": small}, X, Y, SPLITS).trials
    assert grown == [20, 5, 20, 5]
    for name, settings in {"rfP": ("rfP",), "kProx": ("kProx",), "small": ("rfP", 5)}.items():
        for trial, split in zip(trials[name], SPLITS, strict=True):
            assert np.array_equal(trial.prediction.p, by_hand(split, *settings).predict_p(X[split.test]))
    assert not hasattr(small.forest, "trees_")


def test_the_table_holds_means_over_the_splits():
    comparison = compare({"ours": MODEL}, X, Y, SPLITS)
    table = comparison.table([0.05, 0.2], credibility=0.3)
    assert comparison.positive == "rare"
    assert table.select("method", "alpha").rows() == [("ours", 0.05), ("ours", 0.2)]
    each = [definite_figures(trial.at(0.2), "rare", 0.3)["corr+"] for trial in comparison.trials["ours"]]
    assert each[0] != each[1]
    assert table["corr+"][1] == pytest.approx(np.mean(each))


def test_the_plain_forest_learns_from_all_training_rows_and_always_answers():
    split = SPLITS[0]
    (row,) = compare({"plain": RandomForest(20)}, X, Y, [split], positive="common").table().to_dicts()
    forest = RandomForest(20, random_state=split.seed).fit(X[split.training], Y[split.training])
    assert (row["alpha"], row["single"]) == (None, 1)
    assert row["acc"] == pytest.approx(forest.score(X[split.test], Y[split.test]))
    shares = forest.predict_proba(X[split.test])[:, 0]
    assert row["rank AUC"] == pytest.approx(roc_auc_score(Y[split.test] == "common", shares), abs=1e-3)


def test_given_clusters_follow_their_rows():
    def local(clusters):
        forest = LocalClusters(clusters=clusters, forest=RandomForest(10))
        return ConformalForestClassifier(forest, calibration="local", random_state=split.seed)

    split = SPLITS[0].sampled(Y, 6)
    (trial,) = compare({"local": local(CLASSES)}, X, Y, [split]).trials["local"]
    model = local(CLASSES[split.training]).fit(X[split.training], Y[split.training])
    assert np.array_equal(trial.prediction.p, model.predict_p(X[split.test]))
    assert trial.weights.sum() == pytest.approx(len(SPLITS[0].test))


def test_online_methods_learn_the_test_rows():
    split = SPLITS[0].sampled(Y, 8, by_class=False)
    (trial,) = compare({"ours": MODEL}, X, Y, [split], online=True).trials["ours"]
    expected = predict_online(by_hand(split, "probability"), X[split.test], Y[split.test])
    assert np.array_equal(trial.prediction.p, expected.prediction.p)


def test_each_group_gives_the_pool_one_row():
    groups = np.arange(600) // 6
    splits = random_splits(Y, 1, groups=groups, random_state=0)
    p = compare({"ours": MODEL}, X, Y, splits, groups=groups).trials["ours"][0].prediction.p
    assert p.min() == 1 / (len(set(groups[splits[0].calibrating])) + 1)


def test_one_measure_with_two_settings_gets_two_names():
    assert list(with_measures(MODEL, [KProx(3), KProx(5), "rfp"])) == ["KProx(k=3)", "KProx(k=5)", "rfP"]


def test_notes_on_one_topic_are_given_once_and_their_counts_add_up():
    with pytest.warns(HedgerowWarning) as said, collected_notes(note) as notes:
        for warning in ("Plain.", RowsWarning(4, "are new."), "Plain.", RowsWarning(1200, "are new.")):
            note(warning)
    assert [str(each.message) for each in said] == ["Plain.", "4 row(s) are new."]
    assert [str(each) for each in notes.values()] == ["Plain.", "1,204 row(s) are new."]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"methods": {}}, "at least one method"),
        ({"methods": {"mine": "rfP"}}, "mine is neither"),
        ({"positive": "theft"}, "no label 'theft'"),
        ({"X": X[:10]}, "X has 10 rows"),
        ({"splits": [replace(SPLITS[0], growing=np.flatnonzero(Y == "common"))]}, "no rows of class .*rare"),
        ({"methods": {"local": ConformalForestClassifier(LocalClusters(clusters=[1, 2]))}}, "clusters has 2"),
    ],
)
def test_mistakes_are_named(changes, words):
    with pytest.raises(HedgerowError, match=words):
        compare(**{"methods": {"ours": MODEL}, "X": X, "y": Y, "splits": SPLITS} | changes)
