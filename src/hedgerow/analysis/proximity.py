"""Which rows the forest holds to be alike: the share of its trees in which two rows reach the same leaf."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from hedgerow.conformal.pools.leaf_index import SharedLeaves
from hedgerow.conformal.schemes.choosing import at_most
from hedgerow.core.errors import require
from hedgerow.core.rows import Rows, level_cap
from hedgerow.core.settings import whole_number
from hedgerow.core.threads import count_threads, cut_evenly, run_each
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.estimators.set_model import SetModel, as_classifier

_BLOCK_ROWS = 8192


def proximities_to(model: SetModel, row: Rows, others: Rows) -> Floats:
    """The proximity of one row to each of the others, whose leaves are held only a block at a time."""
    own, threads = model.calibration_.leaves(row), count_threads(model.n_jobs)

    def compare(block: slice) -> Floats:
        return np.asarray((model.calibration_.leaves(others.take(block)) == own).mean(axis=1))

    return np.concatenate(run_each(compare, cut_evenly(len(others), _BLOCK_ROWS, threads), threads, "Comparing rows"))


@dataclass(frozen=True)
class ProximityMap:
    """A sample of labelled rows on a plane, where rows that share many leaves lie close.

    Attributes
    ----------
    positions, labels : the sampled rows' places in their table, and their class numbers.
    points, marked : the two coordinates of each sampled row, and of each row that was to be marked.
    shown : the share of the spread between the rows that two dimensions hold.
    """

    classes: Array
    positions: Ints
    labels: Ints
    points: Floats
    marked: Floats
    shown: float


def proximity_map(model: Any, X: Any, y: Any, mark: Any = None, *, most_rows: int = 600) -> ProximityMap:
    """Classical scaling of up to ``most_rows`` rows, drawn evenly from the classes, and of the rows of ``mark``.

    One minus the proximity is a squared Euclidean distance, so the map is the two leading principal components of the
    doubly centred proximities (Bhattacharyya, section 3.1).

    Parameters
    ----------
    model : ConformalForestClassifier
        A fitted model, or a pipeline or search that ends in one.
    X : table
        A frame, array, dict of columns or sparse matrix, with the columns that the model was fitted on.
    y : array-like of shape (rows,)
        Each row's true label.
    mark : table, optional
        Rows to place on the map and mark.
    most_rows : int, default=600
        The most labelled rows to draw.

    Returns
    -------
    ProximityMap
        For ``hedgerow.plots.plot_proximity_map``.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform, proximity_map
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> layout = proximity_map(model, X[:400], y[:400], mark=X[400:401])
    """
    model = as_classifier(model, by_rows=True)
    sample, most_rows = model.fitted_.sample(X, y), whole_number("most_rows", most_rows, 3, 5000)
    classes, rows, labels = model.classes_, sample.rows, sample.labels
    each = max(1, int(min(level_cap(np.bincount(labels, minlength=1), most_rows), most_rows)))
    positions = at_most(labels, each, len(classes), np.random.default_rng([model.fitted_.seed, 5]))
    require(len(positions) >= 3, "a map needs at least 3 rows")
    leaves = model.calibration_.leaves(rows.take(positions))
    if mark is not None:
        marks = model.fitted_.rows(mark)
        require(len(marks) <= most_rows, f"{len(marks):,} rows are too many to mark: give at most {most_rows:,}")
        leaves = np.vstack([leaves, model.calibration_.leaves(marks)])
    count = len(leaves)
    near = np.vstack([shared[:, :count] / leaves.shape[1] for _, shared in SharedLeaves(leaves).blocks(leaves)])
    centred = (near - near.mean(axis=0) - near.mean(axis=1, keepdims=True) + near.mean()) / 2
    spreads, axes = scipy.linalg.eigh(centred, subset_by_index=(count - 2, count - 1))
    points = (axes * np.sqrt(np.maximum(spreads, 0)))[:, ::-1]
    # An axis has no direction of its own, so one is fixed for it.
    points = points * np.where(points[np.abs(points).argmax(axis=0), [0, 1]] < 0, -1, 1)
    shown = float(spreads.sum() / centred.trace()) if centred.trace() > 1e-9 else 1.0
    return ProximityMap(
        classes, rows.places()[positions], labels[positions], points[: len(positions)], points[len(positions) :], shown
    )
