"""Score one partition on a worker, and hand back as data what the estimator would say in notes."""

from collections.abc import Hashable
from copy import copy
from typing import Any

import dask

from hedgerow.conformal.pvalues import Alpha
from hedgerow.core.errors import HedgerowWarning, collected_notes
from hedgerow.encoding.containers import view
from hedgerow.encoding.names import find_positions
from hedgerow.estimators.classifier import ConformalForestClassifier
from hedgerow.estimators.prediction import Prediction


class Scorer:
    """A fitted model, set up to be copied to workers that score a table with the columns of ``empty``.

    ``blank`` is its prediction for no rows, ``needed`` names the columns that it reads, and ``reported`` has the topics
    that this copy's process has told the user of.
    """

    def __init__(self, model: ConformalForestClassifier, alpha: Alpha | None, empty: Any) -> None:
        # Here, before any task runs, missing columns are refused and classes too small for alpha are noted.
        self.blank = model.assess(empty, alpha)
        wanted, given = model.schema_.names, view(empty).names
        positions = find_positions(given, wanted) if given and wanted else range(len(empty.columns))
        self.needed = [empty.columns[position] for position in positions]
        self.reported: set[Hashable] = set()
        self._model = copy(model)
        self._model.alpha = dict(zip(model.classes_.tolist(), self.blank.alphas.tolist(), strict=True))
        self._model.n_jobs = 1  # Dask already runs a task on each core.

    def as_task(self) -> Any:
        """One task for all partitions: a worker fetches it once, and unlike scattered data it outlives a worker."""
        return dask.delayed(self, traverse=False)

    def assess(self, frame: Any) -> tuple[Prediction, list[HedgerowWarning]]:
        """The prediction and its notes: a worker's own warnings would not reach the user."""
        with collected_notes() as notes:
            return self._model.assess(frame) if len(frame) else self.blank, list(notes.values())
