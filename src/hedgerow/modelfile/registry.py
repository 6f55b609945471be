"""Every kind of part that a model file may hold, by its tag. A tag never changes, whatever its class is called."""

from dataclasses import dataclass
from typing import Any

from hedgerow.conformal.calibrator import Calibrator
from hedgerow.conformal.limits import Limits
from hedgerow.conformal.measures import MEASURES
from hedgerow.conformal.measures.residuals import RESIDUALS
from hedgerow.conformal.measures.votes import GivenScore
from hedgerow.conformal.pools.base import Scoring
from hedgerow.conformal.pools.neighbours import NeighbourPool
from hedgerow.conformal.pools.paired import PairedPool, PairedResiduals, RescoredPool
from hedgerow.conformal.pools.residuals import ResidualScoring
from hedgerow.conformal.pools.scores import ScorePool
from hedgerow.conformal.pools.summed import SummedPool, Voting
from hedgerow.conformal.pools.tallies import Tallies
from hedgerow.conformal.schemes import SCHEMES
from hedgerow.conformal.schemes.regrowing import LocalRegrowing, Regrowing
from hedgerow.conformal.schemes.stages import Stage, Staged
from hedgerow.conformal.units.seen import Seen
from hedgerow.encoding.column import Column
from hedgerow.encoding.profile import Profile
from hedgerow.encoding.schema import Schema
from hedgerow.estimators.fitted import Fitted
from hedgerow.estimators.fitted_classifier import FittedClassifier
from hedgerow.estimators.fitted_regressor import FittedRegressor
from hedgerow.estimators.forest_settings import ForestSettings
from hedgerow.estimators.local_clusters import LocalClusters
from hedgerow.estimators.novelty import Novelty
from hedgerow.estimators.precomputed import Precomputed
from hedgerow.estimators.records import Policy, Provenance
from hedgerow.estimators.roles import Roles, Segments
from hedgerow.models.clustering import Router
from hedgerow.models.density import Density, Terms
from hedgerow.models.features import PlainFeatures
from hedgerow.models.local_clusters import LocalForests
from hedgerow.models.precomputed import GivenEstimates, GivenScores
from hedgerow.models.similar import SimilarRows
from hedgerow.models.trees.binning import Binning
from hedgerow.models.trees.forest import ClassTrees
from hedgerow.models.trees.learners import BreimanLearner
from hedgerow.models.trees.projections import Projections
from hedgerow.models.trees.regression import BoostedRegressionTrees, RegressionTrees, SpreadTrees
from hedgerow.models.trees.words import WordModels


@dataclass(frozen=True)
class SavedModel:
    """The root of a file: the estimator's parameters, the user's notes, and what was fitted."""

    settings: dict[str, Any]
    metadata: dict[str, str]
    fitted: Fitted


PARTS: dict[str, type] = {
    "model": SavedModel,
    "fitted": FittedClassifier,
    "fitted regressor": FittedRegressor,
    "limits": Limits,
    "schema": Schema,
    "column": Column,
    "profile": Profile,
    "roles": Roles,
    "segments": Segments,
    "seen": Seen,
    "provenance": Provenance,
    "policy": Policy,
    "novelty": Novelty,
    "density": Density,
    "terms": Terms,
    # Calibration
    "scoring": Scoring,
    "residual scoring": ResidualScoring,
    "staged": Staged,
    "stage": Stage,
    "regrowing": Regrowing,
    "local regrowing": LocalRegrowing,
    "calibrator": Calibrator,
    "score pool": ScorePool,
    "paired pool": PairedPool,
    "paired residuals": PairedResiduals,
    "summed pool": SummedPool,
    "voting": Voting,
    "rescored pool": RescoredPool,
    "neighbour pool": NeighbourPool,
    "tallies": Tallies,
    # Models
    "trees": ClassTrees,
    "regression trees": RegressionTrees,
    "boosted regression trees": BoostedRegressionTrees,
    "spread trees": SpreadTrees,
    "given scores": GivenScores,
    "given estimates": GivenEstimates,
    "similar rows": SimilarRows,
    "binning": Binning,
    "projections": Projections,
    "word models": WordModels,
    "local forests": LocalForests,
    "router": Router,
    "plain features": PlainFeatures,
    "breiman learner": BreimanLearner,
    # Settings
    "random forest": ForestSettings,
    "local clusters": LocalClusters,
    "precomputed": Precomputed,
    "measure score": GivenScore,
    **{f"measure {name}": kind for name, kind in MEASURES.items()},
    **{f"measure {name}": kind for name, kind in RESIDUALS.items()},
    **{f"scheme {name}": kind for name, kind in SCHEMES.items()},
}
TAGS = {kind: tag for tag, kind in PARTS.items()}
