"""The columns that are written for the rows of a table, in this process or on a worker."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hedgerow.analysis.reasons import reason_columns
from hedgerow.analysis.triage import triage
from hedgerow.analysis.wanted import has_class_bounds
from hedgerow.core.errors import collected_notes, require
from hedgerow.core.rows import Rows
from hedgerow.core.settings import check_level
from hedgerow.core.threads import count_threads
from hedgerow.core.types import Array
from hedgerow.estimators.interval_model import IntervalModel


@dataclass(frozen=True)
class Request:
    """What is asked of a model. ``side``, ``quantiles`` and the limits that may be exceeded are for a regressor."""

    alpha: Any = None
    side: str = "both"
    quantiles: Sequence[float] = ()
    above: Sequence[float] = ()
    reasons: int | None = None
    # Whether to add decisions even if the model has no policy.
    decides: bool = False

    def columns(self, model: Any, table: Any, rows: Rows, for_file: bool) -> dict[str, Array]:
        """Those of ``predict_frame``, then the others, for the ``rows`` that a table has been encoded as.

        A file gets sets as text, only the bounds that were asked for, and the decisions of a policy.
        """
        quantity = isinstance(model, IntervalModel)
        columns = (self._of_intervals if quantity else self._of_sets)(model, rows, for_file)
        return columns | (reason_columns(model, table, rows, self.reasons) if self.reasons else {})

    def _of_sets(self, model: Any, rows: Rows, for_file: bool) -> dict[str, Array]:
        plain = self.side == "both" and not len(self.quantiles) and not len(self.above)
        require(plain, "Sides, quantiles and chances above a limit are for a quantity, and the model predicts classes.")
        prediction = model.with_novelty(model.assess_rows(rows, self.alpha), rows)
        columns: dict[str, Array] = prediction.columns(sets_as_text=for_file)
        if (self.decides and has_class_bounds(model)) or (for_file and model.fitted_.policy is not None):
            columns["decision"] = triage(model, prediction).decisions if len(rows) else np.empty(0, object)
        return columns

    def _of_intervals(self, model: Any, rows: Rows, for_file: bool) -> dict[str, Array]:
        levels, limits = [check_level(level, "quantile") for level in self.quantiles], np.array(self.above, np.float64)
        require(np.isfinite(limits).all(), "A limit must be a finite number.")
        intervals, threads = model.assess_rows(rows, self.alpha, self.side), count_threads(model.n_jobs)
        columns: dict[str, Array] = model.with_novelty(intervals, rows).columns()
        if for_file and intervals.side != "both":
            del columns["upper" if intervals.side == "lower" else "lower"]
        if levels:
            found = model.fitted_.quantiles(rows, levels, threads)
            columns |= {f"quantile_{level:.15g}": own for level, own in zip(levels, found.T, strict=True)}
        if len(limits):
            with collected_notes():  # The intervals have just given them.
                found = 1 - model.fitted_.cdf(rows, np.tile(limits, (len(rows), 1)), threads)
            columns |= {f"chance_above_{limit:.15g}": own for limit, own in zip(limits, found.T, strict=True)}
        return columns
