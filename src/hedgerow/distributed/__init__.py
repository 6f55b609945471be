"""Fit and score on Dask. docs/dask.md is the manual."""

from importlib.util import find_spec

from hedgerow.core.errors import require

require(
    all(map(find_spec, ("dask", "distributed", "pandas", "pyarrow"))),
    "Working on Dask needs an extra that is not installed: pip install 'hedgerow[dask]'.",
)

# After the check, so that a missing extra is one line and not a traceback.
from hedgerow.distributed.files import fit_files, predict_files  # noqa: E402
from hedgerow.distributed.frames import fit, predict_frame  # noqa: E402

__all__ = ["fit", "fit_files", "predict_files", "predict_frame"]
