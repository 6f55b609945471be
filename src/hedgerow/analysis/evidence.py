"""What a model's forests say about rows before any calibration: class shares and leaves."""

import numpy as np

from hedgerow.classifier.estimator import ConformalForestClassifier
from hedgerow.core.errors import HedgerowError
from hedgerow.core.rows import Rows
from hedgerow.core.threads import count_threads, cut_evenly, run_each
from hedgerow.core.types import Array, Floats
from hedgerow.measures import VoteMeasure
from hedgerow.schemes.stages import Stage, Staged


def stages_of(model: ConformalForestClassifier, purpose: str) -> tuple[Stage, ...]:
    """The model's forests with their pools. ``purpose`` says, in a refusal, what they were needed for."""
    model.alphas()  # Refuses a model that is not fitted.
    if not isinstance(model.calibration_, Staged):
        raise HedgerowError(
            f"a model with calibration={model.calibration!r} keeps no forest for {purpose}: use calibration='auto'"
        )
    return model.calibration_.stages


def counts_votes(model: ConformalForestClassifier) -> bool:
    """Whether the model's measure reads the trees' votes instead of their leaf shares."""
    measure = model.calibration_.scoring.measure
    return isinstance(measure, VoteMeasure) and measure.hard


def class_shares(model: ConformalForestClassifier, rows: Rows) -> Floats:
    """The forests' mean support for each row and class. It orders rows, but is not a probability."""
    stages, hard, threads = stages_of(model, "class shares"), counts_votes(model), count_threads(model.n_jobs)
    shares = np.empty((len(rows), len(model.classes_)))

    def fill(block: slice) -> None:
        shares[block] = np.mean([stage.forest.shares(rows.take(block), hard) for stage in stages], axis=0)

    run_each(fill, cut_evenly(len(rows), model.calibration_.block, threads) if len(rows) else [], threads)
    return shares


def leaves_of(model: ConformalForestClassifier, rows: Rows) -> Array:
    """Each row's leaf in every tree of the model."""
    stages = stages_of(model, "finding similar rows")
    try:
        return np.hstack([stage.forest.leaves(rows) for stage in stages])
    except HedgerowError as error:
        raise HedgerowError("this model has no leaves, so it cannot tell which rows are similar: use trees") from error
