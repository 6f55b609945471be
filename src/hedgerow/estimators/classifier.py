"""The conformal classifier."""

from sklearn.base import ClassifierMixin

from hedgerow.estimators.fittable import ConformalEstimator
from hedgerow.estimators.set_model import SetModel
from hedgerow.estimators.tasks import Classification


class ConformalForestClassifier(ClassifierMixin, ConformalEstimator, SetModel):  # type: ignore[misc]
    """Label sets that miss at most a share ``alpha`` of each class, on rows drawn like the training rows.

    Parameters
    ----------
    forest : estimator, "precomputed" or None, default=None
        None for the default forest, a ``RandomForest``, ``LocalClusters``, or any scikit-learn classifier. Wrap one
        that is already fitted in ``sklearn.frozen.FrozenEstimator``; ``fit`` then only calibrates. With "precomputed",
        ``X`` holds your own model's scores; see ``Precomputed``.
    measure : str or measure, default="probability"
        How strange a row is under a label: "probability", "rfP", "margin", "APS", "RAPS", "kProx", "relProx",
        "numProx", "numProxShare" or "outlier", in any letter case, or an object such as ``KProx(k=5)``.
    calibration : str or scheme, default="auto"
        Which rows calibrate: "auto", "proven", "split", "oob", "cross", "blocks", "transductive" or "local".
    conditional : str, default="class"
        "class" keeps the bound in each class, "clustered" in each cluster of similar classes, and "marginal" only over
        all rows together.
    alpha : float or mapping, default=0.05
        The share of each class that sets may miss, or ``{label: share}`` with 0.05 for the other labels.
    smoothing : bool, default=False
        Break ties at random, which makes the error equal to alpha instead of at most alpha.
    n_jobs : int or None, default=-1
        The number of threads; -1 uses all cores. Results do not depend on it.
    random_state : int or RandomState, optional
        The seed of the splits, the forest and the smoothing.
    segments : column or list of columns, optional
        The bound holds within each of their values, or combinations of values. A column is a name or a position.
    weight : column, optional
        Alpha is a share of this column's total, such as the money missed, and not of the rows.
    groups : column, optional
        Rows that share its value, such as a customer, stay together. The bound is then for new groups.
    time : column, False or None, default=None
        The column that orders the rows. None tests whether they depend on their order in the table, and False declares
        them independent. On ordered rows alpha is an estimate; ``Tracker`` gives a bound.
    preprocess : transformer, sampler, or a pipeline or list of them, optional
        Steps that are fitted with each forest, and so never see the rows that calibrate it.
    wanted : label or list of labels, optional
        The classes that the tools look for. By default, all but the commonest at ``fit``.
    prevalence : mapping, optional
        Classes' real shares, as ``{label: share}``, if the labelled rows have others.
    delta : float, optional
        Keep the error of this very model at most alpha, with probability 1 - delta. It needs held-out rows and a
        measure that scores each row alone.
    holdout : float, default=0.3
        The share of rows held out for calibration, where any are.
    folds : int, default=5
        The number of folds of cross calibration.
    check_feed : bool, default=True
        Raise ``BrokenFeedError`` on a table in which a column that the model relies on has changed its unit, or is all
        blank, all 0 or all unknown. It can be changed after ``fit``.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels, in the order of the columns of every result.
    class_counts_ : ndarray of shape (classes,)
        The rows of each class that the model was given.
    class_ratio_ : ndarray of shape (classes,)
        Each class's share, from ``prevalence`` or ``fit``. No update changes it.
    wanted_ : list
        The labels that the tools look for.
    guarantees_ : dict of label to Guarantee
        What is promised for each class.
    feature_importances_ : ndarray of shape (columns,)
        Each input column's share of what the model knows, measured on rows that its trees did not see.
    metadata : dict of str to str
        Your own notes, which are saved with the model. ``fit`` empties them.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(alpha={0: 0.02}, random_state=0).fit(X[:400], y[:400])
    >>> model.predict_set(X[400:]).shape
    (200, 3)
    >>> model.guarantees_[0].alpha, model.guarantees_[1].alpha
    (0.02, 0.05)
    """

    _task = Classification
