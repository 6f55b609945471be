"""A pool holds calibration rows in the form that ranks a new row among them fastest."""

from hedgerow.core.rows import Sample
from hedgerow.forests.base import Forest
from hedgerow.measures import ProximityMeasure
from hedgerow.pools.base import Pool, Scoring
from hedgerow.pools.neighbours import NeighbourPool
from hedgerow.pools.scores import ScorePool

__all__ = ["Pool", "Scoring", "held_out_pool"]


def held_out_pool(forest: Forest, sample: Sample, scoring: Scoring, threads: int) -> Pool:
    """A pool of rows that the forest has never seen."""
    kind = NeighbourPool if isinstance(scoring.measure, ProximityMeasure) else ScorePool
    return kind.build(forest, sample, scoring, threads)
