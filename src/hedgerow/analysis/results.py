"""The columns that are written for the rows of a table, in this process or on a worker."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hedgerow.core.errors import collected_notes, require
from hedgerow.core.rows import Rows
from hedgerow.core.settings import check_level
from hedgerow.core.threads import count_threads
from hedgerow.core.types import Array
from hedgerow.estimators.regressor import ConformalForestRegressor


@dataclass(frozen=True)
class Request:
    """What is asked of a model. All but ``alpha`` is for a regressor. ``above`` has limits that may be exceeded."""

    alpha: Any = None
    side: str = "both"
    quantiles: Sequence[float] = ()
    above: Sequence[float] = ()

    def columns(self, model: Any, rows: Rows, for_file: bool) -> dict[str, Array]:
        """Those of ``predict_frame``, then the others. A file gets sets as text, and only the bounds asked for."""
        if not isinstance(model, ConformalForestRegressor):
            plain = self.side == "both" and not len(self.quantiles) and not len(self.above)
            require(
                plain, "Sides, quantiles and chances above a limit are for a quantity, and the model predicts classes."
            )
            return dict(model.assess_rows(rows, self.alpha).columns(sets_as_text=for_file))
        levels, limits = [check_level(level, "quantile") for level in self.quantiles], np.array(self.above, np.float64)
        require(np.isfinite(limits).all(), "A limit must be a finite number.")
        intervals, threads = model.assess_rows(rows, self.alpha, self.side), count_threads(model.n_jobs)
        columns = intervals.columns()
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
