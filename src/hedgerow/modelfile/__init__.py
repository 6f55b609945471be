"""One file of JSON and arrays. Loading runs no code from it. docs/model-file.md describes the format."""

from importlib.metadata import version
from numbers import Integral
from typing import Any

from hedgerow.core.errors import require
from hedgerow.core.threads import count_threads
from hedgerow.core.types import Array
from hedgerow.encoding.values import is_from
from hedgerow.estimators.conformal import ConformalModel
from hedgerow.estimators.fitted_regressor import FittedRegressor
from hedgerow.estimators.forest_settings import ForestSettings
from hedgerow.estimators.interval_model import IntervalModel
from hedgerow.estimators.local_clusters import LocalClusters
from hedgerow.estimators.set_model import SetModel
from hedgerow.modelfile.codec import build, encode, is_scalar, parse
from hedgerow.modelfile.container import opened, write_container
from hedgerow.modelfile.registry import SavedModel
from hedgerow.modelfile.upgrades import FORMAT_VERSION, upgraded
from hedgerow.tables.atomic import FilePath


def save(model: ConformalModel[Any], path: FilePath) -> None:
    fitted, settings = model.fitted_, model.get_params(deep=False)
    for label in fitted.classes if fitted.classes.dtype == object else ():
        kind = type(label).__name__
        require(is_scalar(label), f"a model file cannot hold labels of type {kind}; fit on their text instead")
    texts = all(isinstance(text, str) for entry in model.metadata.items() for text in entry)
    require(texts, "metadata must map text to text")
    settings |= {"forest": _as_kind(model.forest, ForestSettings), "random_state": _storable_seed(model.random_state)}
    arrays: dict[str, Array] = {}
    data = encode(SavedModel(settings, model.metadata, fitted), arrays)
    _restored(parse(data, arrays.__getitem__))  # Never write a file that would not load.
    header = {"format": "hedgerow", "format_version": FORMAT_VERSION, "written_by": version("hedgerow")}
    write_container(path, header | {"model": data}, arrays)


def load(path: FilePath) -> Any:
    """Read a model that ``save`` wrote. The file is checked in full, and no code in it is run.

    Parameters
    ----------
    path : str or path
        The file.

    Returns
    -------
    ConformalForestClassifier or ConformalForestRegressor
        The model, with the answers that it had when it was saved, by this release or an earlier one.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, load, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> model.save("model.hedgerow")
    >>> load("model.hedgerow").classes_.tolist()
    [0, 1, 2]
    """
    from hedgerow.estimators.classifier import ConformalForestClassifier
    from hedgerow.estimators.random_forest import RandomForest
    from hedgerow.estimators.regressor import ConformalForestRegressor

    saved = load_with_version(path)[0]
    kind = ConformalForestRegressor if isinstance(saved, IntervalModel) else ConformalForestClassifier
    model = kind(**saved.get_params(deep=False) | {"forest": _as_kind(saved.forest, RandomForest)})
    model.set_fitted(saved.fitted_).metadata = saved.metadata
    return model


def load_with_version(path: FilePath) -> tuple[Any, int]:
    """A model that cannot be fitted again, and so needs no scikit-learn; and the format version that the file has."""
    with opened(path, "model") as container:
        manifest = container.manifest()
        require(manifest["format"] == "hedgerow", "it is another program's file")
        found = manifest["format_version"]
        return _restored(upgraded(manifest["model"], found, container.array)), found


def _restored(records: Any) -> Any:
    saved: SavedModel = build(records, SavedModel)
    saved.fitted.check()
    model: Any = (IntervalModel if isinstance(saved.fitted, FittedRegressor) else SetModel)(**saved.settings)
    model.set_fitted(saved.fitted).metadata = saved.metadata
    # These check the settings that matter after fitting.
    model.guarantees()
    count_threads(model.n_jobs)
    return model


def _as_kind(forest: Any, kind: type[ForestSettings]) -> Any:
    """The forest's settings, without what matters only to ``fit``: a clusterer's code, or the rows' cluster labels."""
    forest = forest.estimator if is_from("sklearn.frozen", forest, "FrozenEstimator") else forest
    if isinstance(forest, LocalClusters):
        kept: dict[str, Any] = {"clusterer": None, "clusters": None, "forest": _as_kind(forest.forest, kind)}
        return LocalClusters(**forest.get_params(deep=False) | kept)
    if isinstance(forest, ForestSettings):
        return kind(**forest.get_params(deep=False)).set_params(random_state=_storable_seed(forest.random_state))
    return forest


def _storable_seed(random_state: Any) -> int | None:
    return int(random_state) if isinstance(random_state, Integral) else None
