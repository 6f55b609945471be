"""Classify rare events with random forests, and keep an error bound for each class."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hedgerow.conformal.guarantees import rows_needed as rows_needed
    from hedgerow.conformal.measures.base import ProximityMeasure as ProximityMeasure
    from hedgerow.conformal.measures.base import VoteMeasure as VoteMeasure
    from hedgerow.conformal.measures.proximity import KProx as KProx
    from hedgerow.conformal.measures.proximity import NumProx as NumProx
    from hedgerow.conformal.measures.proximity import NumProxShare as NumProxShare
    from hedgerow.conformal.measures.proximity import Outlier as Outlier
    from hedgerow.conformal.measures.proximity import RelProx as RelProx
    from hedgerow.conformal.measures.votes import Probability as Probability
    from hedgerow.conformal.measures.votes import RfP as RfP
    from hedgerow.core.errors import HedgerowError as HedgerowError
    from hedgerow.core.errors import HedgerowWarning as HedgerowWarning
    from hedgerow.core.progress import show_progress as show_progress
    from hedgerow.estimators.classifier import ConformalForestClassifier as ConformalForestClassifier
    from hedgerow.estimators.local_clusters import LocalClusters as LocalClusters
    from hedgerow.estimators.random_forest import RandomForest as RandomForest
    from hedgerow.modelfile import load as load

__version__ = "0.1.0"

# Names load on first use, so that the command can print its help without importing scikit-learn.
_HOMES = {
    "ConformalForestClassifier": "estimators.classifier",
    "load": "modelfile",
    "HedgerowError": "core.errors",
    "HedgerowWarning": "core.errors",
    "show_progress": "core.progress",
    "LocalClusters": "estimators.local_clusters",
    "RandomForest": "estimators.random_forest",
    "ProximityMeasure": "conformal.measures.base",
    "VoteMeasure": "conformal.measures.base",
    "KProx": "conformal.measures.proximity",
    "NumProx": "conformal.measures.proximity",
    "NumProxShare": "conformal.measures.proximity",
    "Outlier": "conformal.measures.proximity",
    "Probability": "conformal.measures.votes",
    "RelProx": "conformal.measures.proximity",
    "RfP": "conformal.measures.votes",
    "rows_needed": "conformal.guarantees",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hedgerow' has no attribute {name!r}")
    return getattr(import_module(f"hedgerow.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
