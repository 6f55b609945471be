"""A p-value for "this row is like the training rows". Some of them describe the table, and others rank a new row."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from hedgerow.conformal.measures.votes import GivenScore
from hedgerow.conformal.pools.base import Examples, Scoring
from hedgerow.conformal.pools.scores import ScorePool
from hedgerow.conformal.pvalues import p_values
from hedgerow.conformal.schemes.choosing import hold_out
from hedgerow.conformal.units.weights import weights_of
from hedgerow.core.parts import Deferred, Layout, Part
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.threads import cut_evenly, run_each
from hedgerow.core.types import Floats, Ints
from hedgerow.encoding.column import DATE
from hedgerow.encoding.schema import Schema
from hedgerow.models.density import Density

_HELD_OUT, _MOST_ROWS, _MOST_CELLS = 0.35, 3_000, 2**22
_ONE_POOL = Scoring(GivenScore(), False, np.zeros(1, np.int64))


@dataclass(frozen=True)
class Novelty(Part):
    density: Density
    pool: ScorePool

    @classmethod
    def deferred(cls, sample: Sample, schema: Schema, ratio: Floats, seed: int) -> Deferred[Self] | None:
        """``ratio`` has the classes' shares in the table that the sample stands for. Only some rows are kept."""
        random, features = np.random.default_rng([seed, 12]), _familiar_features(schema)
        most = (
            _MOST_ROWS
            if sample.rows.is_sparse
            else int(np.clip(_MOST_CELLS // len(schema.categorical), 500, _MOST_ROWS))
        )
        weights = np.ones(len(sample)) if (own := weights_of(sample)) is None else own[:, 0]
        if sample.groups is None:
            weights = weights * (ratio / np.bincount(sample.labels, weights, len(ratio)).clip(1e-300))[sample.labels]
        if sample.groups is None and len(sample) > 3 * most:
            kept = np.sort(random.choice(len(sample), 3 * most, replace=False, shuffle=False))
            sample, weights = sample.take(kept), weights[kept]
        held = hold_out(sample, _HELD_OUT, True, random)
        describing, ranking = (random.permutation(np.flatnonzero(own))[:most] for own in (~held, held & (weights > 0)))
        if not len(features) or not len(ranking):
            return None
        rows = [
            Rows(sample.rows.matrix[sample.rows.places()[own]], schema.categorical) for own in (describing, ranking)
        ]
        return Deferred(partial(cls._learn, rows[0], rows[1], weights[ranking], features, seed))

    @classmethod
    def _learn(cls, describing: Rows, ranking: Rows, weights: Floats, features: Ints, seed: int) -> Self:
        density = Density.learn(describing, features, seed)
        # A new row weighs 1, which is what the row at a random unit of weight does.
        weights = weights * weights.sum() / np.square(weights).sum()
        examples = Examples(
            density.strangeness(ranking), np.zeros(len(ranking), np.int64), np.column_stack([weights] * 2)
        )
        return cls(density, ScorePool.of(examples, 1))

    def p_values(self, rows: Rows, threads: int) -> Floats:
        def rank(block: slice) -> Floats:
            return p_values(self.pool.rank_scores(self.density.strangeness(rows.take(block))[:, None], _ONE_POOL))[:, 0]

        return np.concatenate(run_each(rank, cut_evenly(len(rows), 2**14, threads, 2048), threads))

    def check(self, layout: Layout) -> None:
        self.density.check(layout)
        self.pool.check(_ONE_POOL, None, 0)


def _familiar_features(schema: Schema) -> Ints:
    """Those in which a new row should be like the old ones: no dates, ids, names of batches or sentences."""
    skipped = np.zeros(len(schema.categorical), bool)
    if schema.columns:
        skipped = np.array([column.kind == DATE or column.open_ended for column in schema.columns])[
            schema.source_column
        ]
    skipped[list(schema.stamps)] = True
    return np.flatnonzero(~skipped)
