"""How often label sets miss, and how much they say.

The plain functions take ``codes``, each row's true class as a column number, and ``sets`` or ``p``, both (rows,
classes). ``weights`` say how many rows each stands for. A share of no rows is NaN.
"""

import math

import numpy as np
import scipy

from hedgerow.core.errors import require
from hedgerow.core.settings import check_level
from hedgerow.core.types import Array, Bools, Floats, Ints


def misses(codes: Ints, sets: Bools) -> Bools:
    """For each row, whether its set lacks its true label."""
    _check(codes, sets)
    return ~np.asarray(sets, bool)[np.arange(len(codes)), codes]


def class_errors(codes: Ints, sets: Bools) -> Floats:
    """For each class, the share of its rows whose set lacks it.

    Parameters
    ----------
    codes : ndarray of int, of shape (rows,)
        Each row's true class, as its position in ``classes_``.
    sets : ndarray of bool, of shape (rows, classes)
        The result of ``predict_set``.

    Returns
    -------
    ndarray of shape (classes,)
        NaN for a class without rows.

    Examples
    --------
    >>> import numpy as np
    >>> from hedgerow.metrics import class_errors
    >>> codes, sets = np.array([0, 0, 1]), np.array([[True, False], [False, True], [True, True]])
    >>> class_errors(codes, sets).tolist()
    [0.5, 0.0]
    """
    return class_means(codes, misses(codes, sets), np.shape(sets)[1])


def binomial_interval(count: float, rows: float, confidence: float = 0.95) -> tuple[float, float]:
    """The exact interval of Clopper and Pearson for a share of ``count`` in ``rows``.

    Parameters
    ----------
    count : float
        The rows in which something happened.
    rows : float
        All rows.
    confidence : float, default=0.95

    Returns
    -------
    low, high : float

    Examples
    --------
    >>> from hedgerow.metrics import binomial_interval
    >>> [round(end, 3) for end in binomial_interval(5, 100)]
    [0.016, 0.113]
    """
    tail = (1 - check_level(confidence, "confidence")) / 2
    require(0 <= count <= rows, f"a count of {count} in {rows} rows is impossible")
    low = scipy.special.betaincinv(count, rows - count + 1, tail) if count else 0
    high = scipy.special.betaincinv(count + 1, rows - count, 1 - tail) if count < rows else 1
    return float(low), float(high)


def false_alarms(codes: Ints, sets: Bools, weights: Floats | None = None) -> Floats:
    """For each label, the share of the other classes' rows whose set holds it.

    Parameters
    ----------
    codes : ndarray of int, of shape (rows,)
        Each row's true class, as its position in ``classes_``.
    sets : ndarray of bool, of shape (rows, classes)
        The result of ``predict_set``.
    weights : ndarray of shape (rows,), optional
        How many rows each one stands for.

    Returns
    -------
    ndarray of shape (classes,)

    Examples
    --------
    >>> import numpy as np
    >>> from hedgerow.metrics import false_alarms
    >>> codes, sets = np.array([0, 0, 1]), np.array([[True, False], [False, True], [True, True]])
    >>> false_alarms(codes, sets).tolist()
    [1.0, 0.5]
    """
    hits, n_classes, weights = (
        ~misses(codes, sets),
        np.shape(sets)[1],
        np.ones(len(codes)) if weights is None else weights,
    )
    alarms = np.einsum("r,rc->c", weights, sets) - np.bincount(codes, hits * weights, n_classes)
    others = weights.sum() - np.bincount(codes, weights, n_classes)
    return _shares(np.maximum(alarms, 0), others * (np.bincount(codes, minlength=n_classes) < len(codes)))


def set_shares(sets: Bools, weights: Floats | None = None) -> tuple[float, float, float]:
    """The shares of sets with one label, with none, and with several.

    Parameters
    ----------
    sets : ndarray of bool, of shape (rows, classes)
        The result of ``predict_set``.
    weights : ndarray of shape (rows,), optional
        How many rows each one stands for.

    Returns
    -------
    single, empty, multiple : float

    Examples
    --------
    >>> import numpy as np
    >>> from hedgerow.metrics import set_shares
    >>> sets = np.array([[True, False], [True, True]])
    >>> set_shares(sets)
    (0.5, 0.0, 0.5)
    """
    sizes = np.sum(sets, axis=1)
    return weighted_mean(sizes == 1, weights), weighted_mean(sizes == 0, weights), weighted_mean(sizes > 1, weights)


def mean_set_size(sets: Bools, weights: Floats | None = None) -> float:
    """The mean number of labels in a set.

    Parameters
    ----------
    sets : ndarray of bool, of shape (rows, classes)
        The result of ``predict_set``.
    weights : ndarray of shape (rows,), optional
        How many rows each one stands for.

    Returns
    -------
    float

    Examples
    --------
    >>> import numpy as np
    >>> from hedgerow.metrics import mean_set_size
    >>> sets = np.array([[True, False], [True, True]])
    >>> mean_set_size(sets)
    1.5
    """
    return weighted_mean(np.sum(sets, axis=1), weights)


def class_averaged_set_size(codes: Ints, sets: Bools, weights: Floats | None = None) -> float:
    """The mean over the classes present of their rows' mean set size, so that a rare class counts in full.

    Parameters
    ----------
    codes : ndarray of int, of shape (rows,)
        Each row's true class, as its position in ``classes_``.
    sets : ndarray of bool, of shape (rows, classes)
        The result of ``predict_set``.
    weights : ndarray of shape (rows,), optional
        How many rows each one stands for.

    Returns
    -------
    float

    Examples
    --------
    >>> import numpy as np
    >>> from hedgerow.metrics import class_averaged_set_size
    >>> codes, sets = np.array([0, 0, 1]), np.array([[True, False], [False, True], [True, True]])
    >>> class_averaged_set_size(codes, sets)
    1.5
    """
    _check(codes, sets)
    means = class_means(codes, np.sum(sets, axis=1), np.shape(sets)[1], weights)
    return weighted_mean(means[~np.isnan(means)])


def observed_fuzziness(codes: Ints, p: Floats, weights: Floats | None = None) -> float:
    """The mean sum of a row's p-values for its false labels. Smaller is better, whatever alpha is.

    Parameters
    ----------
    codes : ndarray of int, of shape (rows,)
        Each row's true class, as its position in ``classes_``.
    p : ndarray of shape (rows, classes)
        The result of ``predict_p``.
    weights : ndarray of shape (rows,), optional
        How many rows each one stands for.

    Returns
    -------
    float

    Examples
    --------
    >>> import numpy as np
    >>> from hedgerow.metrics import observed_fuzziness
    >>> observed_fuzziness(np.array([0]), np.array([[0.75, 0.25, 0.25]]))
    0.5
    """
    _check(codes, p)
    return weighted_mean(np.sum(p, axis=1) - np.asarray(p)[np.arange(len(codes)), codes], weights)


def _check(codes: Ints, table: Array) -> None:
    shape, numbers = np.shape(table), np.asarray(codes)
    require(len(shape) == 2 and numbers.shape == shape[:1], f"{len(numbers)} labels do not match results of {shape}")
    valid = numbers.dtype.kind in "iu" and ((numbers >= 0) & (numbers < shape[1])).all()
    require(valid, f"codes must be class numbers from 0 to {shape[1] - 1}: use label_codes(model.classes_, y)")


def class_means(codes: Ints, values: Array, n_classes: int, weights: Floats | None = None) -> Floats:
    return _shares(
        np.bincount(codes, values if weights is None else values * weights, n_classes),
        np.bincount(codes, weights, n_classes),
    )


def _shares(counts: Array, totals: Array) -> Floats:
    return np.asarray(np.divide(counts, totals, out=np.full(len(totals), np.nan), where=totals > 0))


def weighted_mean(values: Array, weights: Floats | None = None) -> float:
    return float(np.average(values, weights=weights)) if len(values) else math.nan


def class_aucs(codes: Ints, scores: Floats, weights: Floats | None = None) -> Floats:
    """For each class, the chance that one of its rows has a smaller score for it than another class's row does.

    Ties count half. It is NaN if there are no rows on one side.
    """
    weights, found = np.ones(len(codes)) if weights is None else weights, np.full(scores.shape[1], np.nan)
    for label in np.unique(codes) if np.ptp(codes) else ():
        own, inside = scores[:, label], codes == label
        order = np.argsort(own[inside])
        below, ordered = np.append(0, weights[inside][order].cumsum()), own[inside][order]
        beaten = (below[ordered.searchsorted(own[~inside])] + below[ordered.searchsorted(own[~inside], "right")]) / 2
        found[label] = np.average(beaten, weights=weights[~inside]) / below[-1]
    return found
