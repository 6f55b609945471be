"""Ways to get label sets from a table, ours and the peers'. Each gives sets with smoothing on and off."""

import warnings

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from benchmarks.tables import one_hot, text_columns

ALPHA = 0.05


def hold_out(rows, labels, seed):
    """A 70:30 split of ``rows``, by class where every class is large enough."""
    by_class = labels[rows] if np.unique(labels[rows], return_counts=True)[1].min() > 1 else None
    return train_test_split(rows, test_size=0.3, stratify=by_class, random_state=seed)


def as_categories(features):
    text = text_columns(features)
    return features.fillna(dict.fromkeys(text, "missing")).astype(dict.fromkeys(text, "category"))


def take(features, rows):
    return getattr(features, "iloc", features)[rows]


def crepes_sets(learner, features, labels, train, test, seed, oob=False):
    from crepes import WrapClassifier

    proper, calibration = (train, train) if oob else hold_out(train, labels, seed)
    # crepes cannot calibrate on a class that the learner never saw; that class is then in every set.
    calibration = calibration[np.isin(labels[calibration], labels[proper])]
    model = WrapClassifier(learner)
    model.fit(take(features, proper), labels[proper])
    model.calibrate(take(features, calibration), labels[calibration], oob=oob, class_cond=True, seed=seed)
    sets = np.ones((2, len(test), labels.max() + 1), dtype=bool)
    for position, smoothing in enumerate([True, False]):
        sets[position][:, learner.classes_] = (
            model.predict_p(take(features, test), smoothing=smoothing, seed=seed) > ALPHA
        )
    return sets


def crepes_sklearn(features, labels, train, test, seed):
    forest = RandomForestClassifier(n_jobs=-1, random_state=seed)
    return crepes_sets(forest, one_hot(features), labels, train, test, seed)


def crepes_imblearn(features, labels, train, test, seed):
    from imblearn.ensemble import BalancedRandomForestClassifier

    forest = BalancedRandomForestClassifier(n_jobs=-1, random_state=seed)
    return crepes_sets(forest, one_hot(features), labels, train, test, seed)


def crepes_lightgbm(features, labels, train, test, seed):
    from lightgbm import LGBMClassifier

    features = features.set_axis([f"x{i}" for i in range(features.shape[1])], axis=1)  # It refuses some names.
    return crepes_sets(
        LGBMClassifier(random_state=seed, verbose=-1), as_categories(features), labels, train, test, seed
    )


def crepes_catboost(features, labels, train, test, seed):
    from catboost import CatBoostClassifier

    booster = CatBoostClassifier(
        random_seed=seed, verbose=False, allow_writing_files=False, cat_features=text_columns(features)
    )
    return crepes_sets(booster, as_categories(features), labels, train, test, seed)


def crepes_oob(features, labels, train, test, seed):
    forest = RandomForestClassifier(300, oob_score=True, n_jobs=-1, random_state=seed)
    return crepes_sets(forest, one_hot(features), labels, train, test, seed, oob=True)


def mapie_sklearn(features, labels, train, test, seed):
    """MAPIE's default pools all classes and has no smoothing, so both answers are the same."""
    from mapie.classification import SplitConformalClassifier

    matrix = one_hot(features)
    proper, calibration = hold_out(train, labels, seed)
    calibration = calibration[np.isin(labels[calibration], labels[proper])]
    forest = RandomForestClassifier(n_jobs=-1, random_state=seed).fit(matrix[proper], labels[proper])
    model = SplitConformalClassifier(forest, confidence_level=1 - ALPHA, random_state=seed)
    model.conformalize(matrix[calibration], labels[calibration])
    sets = np.zeros((2, len(test), labels.max() + 1), dtype=bool)
    sets[:, :, forest.classes_] = model.predict_set(matrix[test])[1][:, :, 0]
    return sets


def hedgerow_default(features, labels, train, test, seed, **settings):
    from hedgerow import ConformalForestClassifier

    model = ConformalForestClassifier(random_state=seed, **settings).fit(take(features, train), labels[train])
    sets = np.ones((2, len(test), labels.max() + 1), dtype=bool)
    for position, smoothing in enumerate([True, False]):
        sets[position][:, model.classes_] = model.set_params(smoothing=smoothing).predict_set(
            take(features, test), ALPHA
        )
    return sets


def hedgerow_proven(*job):
    return hedgerow_default(*job, calibration="proven")


def hedgerow_split(*job):
    return hedgerow_default(*job, calibration="split")


RECIPES = {
    "hedgerow": hedgerow_default,
    "hedgerow, proven": hedgerow_proven,
    "hedgerow, split": hedgerow_split,
    "crepes, scikit-learn": crepes_sklearn,
    "crepes, imbalanced-learn": crepes_imblearn,
    "crepes, LightGBM": crepes_lightgbm,
    "crepes, CatBoost": crepes_catboost,
    "crepes, out-of-bag": crepes_oob,
    "MAPIE": mapie_sklearn,
}


def tf_idf(features, train):
    return TfidfVectorizer().fit(features.iloc[train, 0]).transform(features.iloc[:, 0])


def hedgerow_tf_idf(features, labels, train, test, seed):
    return hedgerow_default(tf_idf(features, train), labels, train, test, seed)


def crepes_tf_idf(features, labels, train, test, seed):
    learner = make_pipeline(TfidfVectorizer(), LogisticRegression())
    return crepes_sets(learner, features.iloc[:, 0], labels, train, test, seed)


# For a table of one column of sentences.
TEXT_RECIPES = {
    "hedgerow": hedgerow_default,
    "hedgerow, given TF-IDF": hedgerow_tf_idf,
    "crepes, TF-IDF and logistic regression": crepes_tf_idf,
}


def run_recipe(recipe, features, labels, seed, saved=None):
    """The test labels and the recipe's sets on split ``seed``. ``saved`` is a file that keeps a peer's answer."""
    train, test = hold_out(np.arange(len(labels)), labels, seed)
    if saved is not None and saved.exists():
        return labels[test], np.load(saved)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        sets = recipe(features, labels, train, test, seed)
    if saved is not None:
        saved.parent.mkdir(parents=True, exist_ok=True)
        np.save(saved, sets)
    return labels[test], sets
