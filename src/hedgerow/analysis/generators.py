"""Synthetic tables whose true structure is known."""

from typing import Any

import numpy as np

from hedgerow.core.settings import whole_number
from hedgerow.core.types import Floats, Ints
from hedgerow.estimators.base import draw_seed

# Alternate corners of a cube, scaled so that any two are 1 apart.
_TETRAHEDRON = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / np.sqrt(8)
_SIMPLEX_SPREAD = 0.1

_WAVE_LENGTH, _WAVE_HEIGHT, _NOISE_COLUMNS = 21, 6, 19
# For each class, the columns (from 0) at which its two triangular waves peak.
_WAVE_PEAKS = np.array([[6, 14], [6, 10], [10, 14]])


def make_simplex(rows_per_class: int = 2500, random_state: Any = None) -> tuple[Floats, Ints]:
    """Four spherical Gaussians (sd 0.1) at the corners of a regular tetrahedron with side 1, in random order.

    Parameters
    ----------
    rows_per_class : int, default=2500
    random_state : int or RandomState, optional
        The seed.

    Returns
    -------
    X : ndarray of shape (rows, 3)
    y : ndarray of shape (rows,)

    Examples
    --------
    >>> from hedgerow import make_simplex
    >>> make_simplex(50)[0].shape
    (200, 3)
    """
    random = np.random.default_rng(draw_seed(random_state))
    labels = random.permutation(np.repeat(np.arange(4), whole_number("rows_per_class", rows_per_class)))
    return random.normal(_TETRAHEDRON[labels], _SIMPLEX_SPREAD), labels


def make_waveform(rows: int = 5000, random_state: Any = None) -> tuple[Floats, Ints]:
    """The three-class waveform problem of Breiman, Friedman, Olshen and Stone (1984), with 19 columns of pure noise.

    The first 21 columns mix two of three triangular waves in a uniform random proportion; the pair is the class. All
    40 columns carry standard normal noise.

    Parameters
    ----------
    rows : int, default=5000
    random_state : int or RandomState, optional
        The seed.

    Returns
    -------
    X : ndarray of shape (rows, 40)
    y : ndarray of shape (rows,)

    Examples
    --------
    >>> from hedgerow import make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> X.shape
    (600, 40)
    """
    random = np.random.default_rng(draw_seed(random_state))
    labels = random.integers(len(_WAVE_PEAKS), size=whole_number("rows", rows))
    waves = np.maximum(_WAVE_HEIGHT - np.abs(np.arange(_WAVE_LENGTH) - _WAVE_PEAKS[..., None]), 0)
    mix = random.random((rows, 1))
    features = random.standard_normal((rows, _WAVE_LENGTH + _NOISE_COLUMNS))
    features[:, :_WAVE_LENGTH] += mix * waves[labels, 0] + (1 - mix) * waves[labels, 1]
    return features, labels
