"""A pool holds calibration rows in the form that ranks a new row among them fastest."""

import numpy as np

from hedgerow.core.rows import Sample
from hedgerow.forests.base import Forest
from hedgerow.measures import ProximityMeasure
from hedgerow.pools.base import Pool, Scoring
from hedgerow.pools.neighbours import NeighbourPool
from hedgerow.pools.scores import ScorePool
from hedgerow.pools.tallies import Weighing

__all__ = ["Pool", "Scoring", "check_measure", "held_out_pool"]


def check_measure(scoring: Scoring) -> None:
    """Refuse a measure's bad settings now, rather than when a forest has been grown or a row is scored."""
    if isinstance(scoring.measure, ProximityMeasure):
        Weighing(scoring, np.zeros(len(scoring.classes) + 1, np.int64), 100)


def held_out_pool(forest: Forest, sample: Sample, scoring: Scoring, threads: int) -> Pool:
    """A pool of rows that the forest has never seen."""
    kind = NeighbourPool if isinstance(scoring.measure, ProximityMeasure) else ScorePool
    return kind.build(forest, sample, scoring, threads)
