"""Models in MLflow's format, which its servers, containers and registry can use. No pickle is involved.

It needs the extra ``hedgerow[mlflow]``.
"""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from hedgerow.analysis.reasons import MOST_REASONS
from hedgerow.analysis.results import Request
from hedgerow.core.errors import HedgerowError, collected_notes, first_line, require
from hedgerow.core.settings import whole_number
from hedgerow.encoding.frames import frame_like
from hedgerow.estimators.conformal import as_model
from hedgerow.modelfile import load_with_version
from hedgerow.tables.atomic import FilePath

try:
    import mlflow.pyfunc
    from mlflow.exceptions import MlflowException
except ImportError as error:
    raise HedgerowError(
        f"This needs MLflow: install hedgerow with its extra [mlflow] ({first_line(error)})."
    ) from error

_MODEL, _OPTIONS = "model.hedgerow", "options.json"
_USUAL_REASONS = 3


def save_model(model: Any, path: FilePath, *, reasons: int | None = None, **options: Any) -> None:
    """Write a folder that ``mlflow models serve -m PATH`` can serve.

    It answers raw rows with the columns of ``predict_frame``, a classifier's triage ``decision``, and the reasons.

    Parameters
    ----------
    model : ConformalForestClassifier or ConformalForestRegressor
        A fitted model that a model file can hold. Decisions follow its policy, or else its alpha.
    path : str or path
        A folder that does not exist, or is empty.
    reasons : int, optional
        The reasons for each row. By default 3, if the model has trees of our own.
    **options : dict
        Passed to ``mlflow.pyfunc.save_model``, such as ``pip_requirements``.

    Examples
    --------
    >>> import mlflow.pyfunc
    >>> from hedgerow import ConformalForestClassifier, make_waveform
    >>> from hedgerow.mlflow import save_model
    >>> X, y = make_waveform(600, random_state=0)
    >>> save_model(ConformalForestClassifier(random_state=0).fit(X, y), "served")
    >>> "decision" in mlflow.pyfunc.load_model("served").predict(X[:2])
    True
    """
    taken = Path(path).exists() and (not Path(path).is_dir() or any(Path(path).iterdir()))
    require(not taken, f"Cannot write {path}: it exists, and is not an empty folder.")
    with _packed(model, reasons) as arguments:
        mlflow.pyfunc.save_model(str(path), **arguments | options)


def log_model(model: Any, name: str = "model", *, reasons: int | None = None, **options: Any) -> Any:
    """The same into MLflow's current run. ``options``, such as ``registered_model_name``, go to its ``log_model``.

    Returns
    -------
    mlflow.models.model.ModelInfo
    """
    with _packed(model, reasons) as arguments:
        return mlflow.pyfunc.log_model(name=name, **arguments | options)


@contextmanager
def _packed(estimator: Any, reasons: int | None) -> Iterator[dict[str, Any]]:
    """MLflow's arguments for a model, whose files last as long as the block."""
    model = as_model(estimator)
    explains = model.calibration_.explains
    count = _USUAL_REASONS * explains if reasons is None else whole_number("reasons", reasons, 0, MOST_REASONS)
    require(explains or not count, "Reasons come from hedgerow's own trees, and this model has none.")
    require(model.fitted_.steps is None, "A pipeline's steps would need a pickle: fit the model on the raw columns.")
    with TemporaryDirectory() as temporary:
        (folder := Path(temporary, "hedgerow")).mkdir()
        model.save(folder / _MODEL)
        (folder / _OPTIONS).write_text(json.dumps({"reasons": count}))
        requirements = [f"{name}=={version(name)}" for name in ("hedgerow", "mlflow")]
        yield {"loader_module": __name__, "data_path": str(folder), "pip_requirements": requirements}


@dataclass(frozen=True)
class _Served:
    model: Any
    request: Request

    def predict(self, data: Any, params: Any = None) -> Any:
        data = _as_sent(data) if isinstance(data, list | dict) else data
        try:
            with collected_notes(lambda warning: logging.getLogger(__name__).warning("%s", warning)):
                columns = self.request.columns(self.model, data, self.model.fitted_.rows(data), for_file=False)
        except HedgerowError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        # JSON has no infinity, so a missing bound is null.
        return frame_like(data, {name: _finite(own) for name, own in columns.items()})


def _as_sent(value: Any) -> Any:
    """MLflow wraps each cell of an ``inputs`` request in an array."""
    if isinstance(value, dict):
        return {name: _as_sent(cell) for name, cell in value.items()}
    if isinstance(value, list):
        return list(map(_as_sent, value))
    return value.tolist() if isinstance(value, np.ndarray) else value


def _finite(values: Any) -> Any:
    return (
        np.where(np.isfinite(values), values, None) if values.dtype.kind == "f" and np.isinf(values).any() else values
    )


def _load_pyfunc(path: str) -> _Served:
    """MLflow calls this by name."""
    model = load_with_version(Path(path, _MODEL))[0].set_params(n_jobs=-1)
    return _Served(model, Request(reasons=json.loads(Path(path, _OPTIONS).read_text())["reasons"], decides=True))
