"""Score one partition on a worker, and hand back as data what the estimator would say in notes."""

from collections import Counter
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import dask

from hedgerow.classifier.estimator import ConformalForestClassifier
from hedgerow.classifier.prediction import Prediction
from hedgerow.core.pvalues import Alpha
from hedgerow.core.rows import Rows
from hedgerow.schemes.segments import Segments
from hedgerow.tables.containers import view
from hedgerow.tables.names import find_positions
from hedgerow.tables.schema import describe_unseen


@dataclass
class Novelties:
    """What training never saw: cells of new categories, by column, and rows of new segments."""

    cells: Counter[str] = field(default_factory=Counter)
    rows: int = 0

    def add(self, other: "Novelties") -> None:
        self.cells.update(other.cells)
        self.rows += other.rows

    def beyond(self, known: "Novelties") -> "Novelties":
        """Only the kinds of novelty that ``known`` has none of."""
        cells = Counter({name: count for name, count in self.cells.items() if name not in known.cells})
        return Novelties(cells, 0 if known.rows else self.rows)

    def sentences(self) -> list[str]:
        segments = f"{self.rows:,} row(s) are in a segment that training did not have, so their sets hold every label."
        return [segments] * bool(self.rows) + ([describe_unseen(self.cells)] if self.cells else [])


class _SilentSegments(Segments):
    def note_unknown(self, rows: Rows, consequence: str) -> None:
        """A worker's warnings do not reach the user, and cannot be caught on one thread alone."""


class Scorer:
    """A fitted model, set up to be copied to workers that score a table with the columns of ``empty``.

    ``blank`` is its prediction for no rows, ``needed`` names the columns that it reads, and ``reported`` is what this
    copy's process has told the user.
    """

    def __init__(self, model: ConformalForestClassifier, alpha: Alpha | None, empty: Any) -> None:
        # Here, before any task runs, missing columns are refused and classes too small for alpha are noted.
        self.blank = model.assess(empty, alpha)
        wanted, given = model.schema_.names, view(empty).names
        positions = find_positions(given, wanted) if given and wanted else range(len(empty.columns))
        self.needed = [empty.columns[position] for position in positions]
        self.reported = Novelties()
        self._model = copy(model)
        self._model.alpha = dict(zip(model.classes_.tolist(), self.blank.alphas.tolist(), strict=True))
        self._model.n_jobs = 1  # Dask already runs a task on each core.
        silent = _SilentSegments(**vars(model.calibration_.segments))
        self._model.calibration_ = replace(model.calibration_, segments=silent)

    def as_task(self) -> Any:
        """One task for all partitions: a worker fetches it once, and unlike scattered data it outlives a worker."""
        return dask.delayed(self, traverse=False)

    def assess(self, frame: Any) -> tuple[Prediction, Novelties]:
        if not len(frame):
            return self.blank, Novelties()
        schema, segments, unseen = self._model.schema_, self._model.calibration_.segments, Counter[str]()
        own_table = None if schema.strict else schema.select(frame)
        rows = Rows(schema.encode(frame, unseen=unseen), schema.categorical, own_table)
        outside = int((segments.of(rows) == len(segments)).sum())
        return self._model.assess_rows(rows), Novelties(unseen if schema.strict else Counter(), outside)
