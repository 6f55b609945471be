"""The conformal regressor."""

from sklearn.base import RegressorMixin

from hedgerow.estimators.fittable import ConformalEstimator
from hedgerow.estimators.interval_model import IntervalModel
from hedgerow.estimators.tasks import Regression


class ConformalForestRegressor(RegressorMixin, ConformalEstimator, IntervalModel):  # type: ignore[misc]
    """Intervals that miss at most a share ``alpha`` of the values, on rows drawn like the training rows.

    Parameters
    ----------
    forest : estimator, "precomputed" or None, default=None
        None for the default forest, a ``RandomForest`` for Breiman's, or any scikit-learn regressor. Wrap one that is
        already fitted in ``sklearn.frozen.FrozenEstimator``; ``fit`` then only calibrates. With "precomputed", ``X``
        holds your own model's predictions; see ``Precomputed``.
    measure : str, default="scaled"
        What makes one row's interval wider than another's: "scaled" for the model's own spreads, if it has any;
        "proximity" for the spread of the training rows that share its leaves; "absolute" for nothing.
    calibration : str or scheme, default="auto"
        Which rows calibrate: "auto", "split", "oob", "cross" or "blocks". "proven" holds rows out, as "split" does.
    alpha : float, default=0.1
        The share of the values that intervals may miss.
    n_jobs : int or None, default=-1
        The number of threads; -1 uses all cores. Results do not depend on it.
    random_state : int or RandomState, optional
        The seed of the splits and the forest.
    segments : column or list of columns, optional
        The bound holds within each of their values, or combinations of values. A column is a name or a position.
    weight : column, optional
        Alpha is a share of this column's total, and not of the rows.
    groups : column, optional
        Rows that share its value, such as a customer, stay together. The bound is then for new groups.
    time : column, False or None, default=None
        The column that orders the rows. None tests whether they depend on their order in the table, and False declares
        them independent. On ordered rows alpha is an estimate; ``Tracker`` gives a bound.
    preprocess : transformer, or a pipeline or list of them, optional
        Steps that are fitted with each forest, and so never see the rows that calibrate it.
    delta : float, optional
        Keep the error of this very model at most alpha, with probability 1 - delta. It needs held-out rows.
    holdout : float, optional
        The share of rows held out for calibration, where any are. By default 30%, or the few thousand that suffice.
    folds : int, default=5
        The number of folds of cross calibration.
    check_feed : bool, default=True
        Raise ``BrokenFeedError`` on a table in which a column that the model relies on has changed its unit, or is all
        blank, all 0 or all unknown. It can be changed after ``fit``.

    Attributes
    ----------
    guarantee_ : Guarantee
        What is promised.
    feature_importances_ : ndarray of shape (columns,)
        Each input column's share of what the model knows, measured on rows that its trees did not see.
    metadata : dict of str to str
        Your own notes, which are saved with the model. ``fit`` empties them.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from hedgerow import ConformalForestRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = ConformalForestRegressor(calibration="split", random_state=0).fit(X[:400], y[:400])
    >>> model.predict_interval(X[400:]).shape
    (42, 2)
    >>> model.guarantee_.bound
    0.1
    """

    _task = Regression
