"""Ways to get 90% intervals from a table, ours and the peers'. Each gives a lower and an upper bound for each row."""

import logging

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import train_test_split

from benchmarks.tables import numeric_matrix

ALPHA = 0.1


def hold_out(rows, seed):
    return train_test_split(rows, test_size=0.3, random_state=seed)


def hedgerow_default(features, values, train, test, seed):
    from hedgerow import ConformalForestRegressor

    model = ConformalForestRegressor(alpha=ALPHA, random_state=seed).fit(features.iloc[train], values[train])
    return model.predict_interval(features.iloc[test])


def mapie_split(features, values, train, test, seed):
    from mapie.regression import SplitConformalRegressor

    X, (proper, calibration) = numeric_matrix(features), hold_out(train, seed)
    forest = RandomForestRegressor(n_jobs=-1, random_state=seed).fit(X[proper], values[proper])
    model = SplitConformalRegressor(forest, 1 - ALPHA).conformalize(X[calibration], values[calibration])
    return model.predict_interval(X[test])[1][:, :, 0]


def mapie_quantiles(features, values, train, test, seed):
    from lightgbm import LGBMRegressor
    from mapie.regression import ConformalizedQuantileRegressor

    logging.disable(logging.INFO)  # It logs every time that quantiles cross.
    X, (proper, calibration) = numeric_matrix(features), hold_out(train, seed)
    booster = LGBMRegressor(objective="quantile", alpha=0.5, random_state=seed, verbose=-1)
    model = ConformalizedQuantileRegressor(booster, 1 - ALPHA).fit(X[proper], values[proper])
    return model.conformalize(X[calibration], values[calibration]).predict_interval(X[test])[1][:, :, 0]


def crepes_normalised(features, values, train, test, seed):
    """Residuals over the variance of the trees' predictions, calibrated out of bag."""
    from crepes import WrapRegressor
    from crepes.extras import DifficultyEstimator

    X = numeric_matrix(features)
    model = WrapRegressor(RandomForestRegressor(300, oob_score=True, n_jobs=-1, random_state=seed))
    model.fit(X[train], values[train])
    difficulty = DifficultyEstimator().fit(X[train], learner=model.learner, scaler=True, oob=True)
    model.calibrate(X[train], values[train], de=difficulty, oob=True, seed=seed)
    return model.predict_int(X[test], confidence=1 - ALPHA)


def crepes_catboost(features, values, train, test, seed):
    from catboost import CatBoostRegressor
    from crepes import WrapRegressor

    X, (proper, calibration) = numeric_matrix(features), hold_out(train, seed)
    model = WrapRegressor(CatBoostRegressor(random_seed=seed, verbose=False, allow_writing_files=False))
    model.fit(X[proper], values[proper])
    model.calibrate(X[calibration], values[calibration], seed=seed)
    return model.predict_int(X[test], confidence=1 - ALPHA)


def quantile_forest(features, values, train, test, seed):
    """A quantile forest's 5% and 95% points, both moved by one margin (Romano, Patterson and Candes, 2019)."""
    from quantile_forest import RandomForestQuantileRegressor

    X, (proper, calibration) = numeric_matrix(features), hold_out(train, seed)
    forest = RandomForestQuantileRegressor(n_jobs=-1, random_state=seed).fit(X[proper], values[proper])
    held, new = (forest.predict(X[rows], quantiles=[ALPHA / 2, 1 - ALPHA / 2]) for rows in (calibration, test))
    scores = np.sort(np.maximum(held[:, 0] - values[calibration], values[calibration] - held[:, 1]))
    return new + np.array([-1, 1]) * scores[int(np.ceil((1 - ALPHA) * (len(scores) + 1))) - 1]


RECIPES = {
    "hedgerow": hedgerow_default,
    "MAPIE, scikit-learn": mapie_split,
    "MAPIE, LightGBM quantiles": mapie_quantiles,
    "crepes, normalised": crepes_normalised,
    "crepes, CatBoost": crepes_catboost,
    "quantile-forest": quantile_forest,
}
