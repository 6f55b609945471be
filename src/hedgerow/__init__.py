"""Classify rare events with random forests, and keep an error bound for each class."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hedgerow.classifier.estimator import ConformalForestClassifier as ConformalForestClassifier
    from hedgerow.classifier.estimator import load as load
    from hedgerow.core.errors import HedgerowError as HedgerowError
    from hedgerow.core.errors import HedgerowWarning as HedgerowWarning
    from hedgerow.core.progress import show_progress as show_progress
    from hedgerow.forests.local_clusters import LocalClusters as LocalClusters
    from hedgerow.forests.random_forest import RandomForest as RandomForest
    from hedgerow.measures.base import ProximityMeasure as ProximityMeasure
    from hedgerow.measures.base import VoteMeasure as VoteMeasure
    from hedgerow.measures.kprox import KProx as KProx
    from hedgerow.measures.numprox import NumProx as NumProx
    from hedgerow.measures.numproxshare import NumProxShare as NumProxShare
    from hedgerow.measures.outlier import Outlier as Outlier
    from hedgerow.measures.probability import Probability as Probability
    from hedgerow.measures.relprox import RelProx as RelProx
    from hedgerow.measures.rfp import RfP as RfP
    from hedgerow.schemes.guarantees import rows_needed as rows_needed

__version__ = "0.1.0"

# Names load on first use, so that the command can print its help without importing scikit-learn.
_HOMES = {
    "ConformalForestClassifier": "classifier.estimator",
    "load": "classifier.estimator",
    "HedgerowError": "core.errors",
    "HedgerowWarning": "core.errors",
    "show_progress": "core.progress",
    "LocalClusters": "forests.local_clusters",
    "RandomForest": "forests.random_forest",
    "ProximityMeasure": "measures.base",
    "VoteMeasure": "measures.base",
    "KProx": "measures.kprox",
    "NumProx": "measures.numprox",
    "NumProxShare": "measures.numproxshare",
    "Outlier": "measures.outlier",
    "Probability": "measures.probability",
    "RelProx": "measures.relprox",
    "RfP": "measures.rfp",
    "rows_needed": "schemes.guarantees",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hedgerow' has no attribute {name!r}")
    return getattr(import_module(f"hedgerow.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
