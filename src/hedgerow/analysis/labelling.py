"""Choose the rows most worth labelling, and calibrate a model afresh once it has learnt from them."""

from copy import copy
from typing import Any

import numpy as np

from hedgerow.analysis.evidence import stages_of
from hedgerow.analysis.wanted import assessed
from hedgerow.classifier.estimator import ConformalForestClassifier
from hedgerow.classifier.prediction import Prediction
from hedgerow.classifier.preparing import labelled_sample
from hedgerow.core.errors import note, require
from hedgerow.core.settings import whole_number
from hedgerow.core.threads import count_threads
from hedgerow.core.types import Ints
from hedgerow.pools import held_out_pool
from hedgerow.schemes.choosing import calibrating
from hedgerow.schemes.guarantees import shortfalls
from hedgerow.schemes.split import Split
from hedgerow.schemes.stages import Stage, Staged
from hedgerow.tables.labels import label_codes


def least_credible(prediction: Prediction, count: int) -> Ints:
    """The positions of the ``count`` rows whose largest p-value is smallest. The stranger score breaks a tie."""
    credibility = prediction.p.max(axis=1)
    low = np.arange(len(credibility))
    if count < len(low):
        low = np.flatnonzero(credibility <= np.partition(credibility, count)[count])
    return low[np.lexsort((-prediction.scores[low].min(axis=1), credibility[low]))[:count]]


def suggest(model: ConformalForestClassifier, X: Any, count: int = 100) -> Ints:
    """The positions of the rows of ``X`` that fit every class worst, the worst first.

    These rows are not a random sample. Their labels may grow a forest but must never calibrate one, and ``fit``
    calibrates on all that it is given. So after fitting on them, ``recalibrate`` on rows that were drawn at random.
    """
    return least_credible(assessed(model, X), whole_number("count", count))


def recalibrate(model: ConformalForestClassifier, X: Any, y: Any, groups: Any = None) -> ConformalForestClassifier:
    """A copy of ``model`` with the same forest, calibrated on these rows alone. Of several folds, it keeps the first.

    The rows must be new to the model and drawn like future rows. What the forest was grown on no longer matters to
    the bound, so this repairs it after drift, and after training on rows that were picked.
    """
    forest, old = stages_of(model, "calibrating afresh")[0].forest, model.calibration_
    require(groups is not None or not model.grouped_, "this model was fitted with groups, so new rows need theirs")
    sample = labelled_sample(model.schema_, X, label_codes(model.classes_, y), len(model.classes_), groups)
    require(len(sample), "there are no rows to calibrate on")
    old.segments.note_unknown(sample.rows, "they calibrate nothing")
    random, threads = np.random.default_rng([model.seed_, len(sample)]), count_threads(model.n_jobs)
    parts = [sample.take(inside) for inside in old.segments.members(sample.rows)]
    chosen = [part.take(calibrating(part, old.scoring, random)) for part in parts]
    stage = Stage(forest, tuple(held_out_pool(forest, part, old.scoring, threads) for part in chosen))
    fresh = copy(model)
    fresh.calibration_ = Staged(old.scoring, old.segments, (Split.name,) * len(model.classes_), (stage,))
    fresh.class_counts_, fresh.grouped_, fresh.metadata = sample.class_sizes(), groups is not None, model.metadata
    if short := shortfalls(fresh.guarantees_, fresh.smoothing):
        note(short[0] + (f" So are {len(short) - 1} more classes; see the guarantees." if len(short) > 1 else ""))
    return fresh
