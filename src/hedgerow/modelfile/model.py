"""What a model file holds."""

from dataclasses import dataclass
from importlib.metadata import version
from numbers import Integral
from typing import Any, Self

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.limits import MAX_CLASSES
from hedgerow.core.parts import Layout, expect
from hedgerow.core.pvalues import class_alphas
from hedgerow.core.settings import choice
from hedgerow.core.threads import count_threads
from hedgerow.core.types import Ints
from hedgerow.forests.local_clusters import LocalClusters
from hedgerow.forests.random_forest import RandomForest
from hedgerow.measures import built_in_measures, resolve_measure
from hedgerow.modelfile.codec import decode, encode, is_scalar
from hedgerow.modelfile.container import Container, write_container
from hedgerow.schemes import Calibration, schemes
from hedgerow.schemes.guarantees import check_delta
from hedgerow.tables.atomic import FilePath
from hedgerow.tables.schema import Schema

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters."""

    forest: RandomForest | LocalClusters | None
    measure: Any
    calibration: str
    conditional: str
    alpha: Any
    smoothing: bool
    n_jobs: int | None
    random_state: int | None
    segments: str | int | None
    delta: float | None
    holdout: float
    folds: int


@dataclass(frozen=True)
class SavedModel:
    settings: Settings
    metadata: Any
    schema: Schema
    calibration: Calibration
    class_counts: Ints
    seed: int
    grouped: bool

    @classmethod
    def of(cls, settings: dict[str, Any], *fitted: Any) -> Self:
        changes = {"forest": _storable(settings["forest"]), "random_state": _storable_seed(settings["random_state"])}
        changes["smoothing"] = bool(settings["smoothing"])
        return cls(Settings(**settings | changes), *fitted)

    def write(self, path: FilePath) -> None:
        classes = self.calibration.scoring.classes
        for label in classes if classes.dtype == object else ():
            kind = type(label).__name__
            require(is_scalar(label), f"a model file cannot hold labels of type {kind}; fit on their text instead")
        arrays: dict[str, Any] = {}
        model = encode(self, arrays)
        decode(model, type(self), arrays.__getitem__).check()  # Never write a file that would not load.
        header = {"format": "hedgerow", "format_version": FORMAT_VERSION, "written_by": version("hedgerow")}
        write_container(path, header | {"model": model}, arrays)

    @classmethod
    def read(cls, path: FilePath) -> "SavedModel":
        schemes(), built_in_measures()  # Import every class that a file may name.
        try:
            with open(path, "rb") as file:
                return cls._from(file, path)
        except OSError as error:
            raise HedgerowError(f"Cannot read {path}: {error.strerror or error}.") from error

    @classmethod
    def _from(cls, file: Any, path: FilePath) -> "SavedModel":
        try:
            container = Container(file)
            manifest = container.manifest()
            require(manifest["format"] == "hedgerow", "it is another program's file")
            found = manifest["format_version"]
            newer = f"it has format version {found!r} and this release reads {FORMAT_VERSION}; upgrade hedgerow"
            require(type(found) is int and found == FORMAT_VERSION, newer)
            saved: SavedModel = decode(manifest["model"], cls, container.array)
            saved.check()
        # Damaged bytes can make zipfile, json and NumPy raise nearly anything.
        except Exception as error:
            cause = str(error) if isinstance(error, HedgerowError) else f"it is damaged or not a model ({error!r:.120})"
            raise HedgerowError(f"Cannot load {path}: {cause.rstrip('.')}.") from error
        return saved

    def check(self) -> None:
        settings, classes = self.settings, self.calibration.scoring.classes
        texts = isinstance(self.metadata, dict) and all(
            isinstance(text, str) for entry in self.metadata.items() for text in entry
        )
        require(texts, "metadata must map text to text")
        self.schema.check()
        require(self.schema.strict, "the schema is for another library's model")
        require(classes.ndim == 1 and 2 <= len(classes) <= MAX_CLASSES, "the number of classes is out of range")
        require(len(set(classes.tolist())) == len(set(map(str, classes))) == len(classes), "a class is repeated")
        expect("class counts", self.class_counts, "int64", classes.shape, 2**50)
        require(0 <= self.seed < 2**31, "the seed is out of range")
        self.calibration.check(Layout(len(classes), self.schema.categorical))
        for name in self.calibration.schemes:
            choice("calibration", name, schemes())
        resolve_measure(self.calibration.scoring.measure)
        class_alphas(settings.alpha, classes)
        count_threads(settings.n_jobs)
        check_delta(settings.delta, settings.smoothing, self.calibration.scoring.measure, self.calibration.schemes)


def _storable(forest: Any) -> Any:
    """The forest's settings without what matters only to ``fit``: a clusterer's code, or the rows' cluster labels."""
    forest = forest.estimator if isinstance(forest, FrozenEstimator) else forest
    if isinstance(forest, LocalClusters):
        return LocalClusters(
            **forest.get_params(deep=False) | {"clusterer": None, "clusters": None, "forest": _storable(forest.forest)}
        )
    if isinstance(forest, RandomForest):
        return clone(forest).set_params(random_state=_storable_seed(forest.random_state))
    return forest


def _storable_seed(random_state: Any) -> int | None:
    return int(random_state) if isinstance(random_state, Integral) else None
