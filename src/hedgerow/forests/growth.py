"""Sources of our own forests."""

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.parts import run_starts
from hedgerow.core.rows import Sample
from hedgerow.core.threads import cut_evenly, run_each
from hedgerow.core.types import Array, Bools, Ints
from hedgerow.forests.base import Source
from hedgerow.forests.nursery import Nursery, Round
from hedgerow.forests.projections import Projections
from hedgerow.forests.recipe import Recipe
from hedgerow.forests.trees import Trees
from hedgerow.kernels.types import COLUMN_MASK, WHOLE


class BaggedSource(Source):
    """Grows ``Trees``, and knows which rows each bag left out."""

    def recipe(self, sample: Sample) -> Recipe:
        raise NotImplementedError

    def grow(self, sample: Sample, seed: int, threads: int) -> Trees:
        return self.grow_watching(sample, np.empty(0, np.int64), seed, threads)[0]

    def grow_watching(self, sample: Sample, watched: Ints, seed: int, threads: int) -> tuple[Trees, Bools]:
        """The forest, and for each bag which of the ``watched`` rows it left out."""
        recipe, classes = self.recipe(sample), sample.n_classes
        nursery = Nursery(recipe, sample, watched, seed, threads)
        columns = nursery.bins.shape[1] + recipe.bags * (nursery.width - nursery.numeric)
        require(columns <= COLUMN_MASK, f"{recipe.bags} trees are too many for this many category columns")
        # Several batches for each thread, so that they finish together.
        most = min(nursery.most_bags, recipe.bags if threads == 1 else -(-recipe.bags // (4 * threads)))
        batches = run_each(nursery.grow, cut_evenly(recipe.bags, most), threads, "Growing trees")
        rounds = [part for batch in batches for part in batch.voters] + [p for batch in batches for p in batch.boosted]
        projections = [part for batch in batches for part in batch.projections]
        tree_bags = np.concatenate([part.bags for part in rounds])
        sizes = np.concatenate([part.sizes for part in rounds])
        # Trees stand in the order of their bags, so that leaf ids do not depend on how the bags were batched.
        order = np.lexsort((tree_bags, np.arange(len(sizes)) >= recipe.bags * recipe.voters.count))
        nodes, leaf_rows = _tree_arrays(rounds, order, classes)
        trees = Trees(
            nursery.binning,
            np.ascontiguousarray(np.concatenate([batch.level_bins for batch in batches]).T),
            Projections.join(projections) if projections else None,
            nodes,
            run_starts(sizes[order]),
            tree_bags[order],
            recipe.bags * recipe.voters.count,
            leaf_rows,
            np.concatenate([WHOLE * np.eye(classes, dtype=np.int16), *(part.values for part in rounds)]),
        )
        return trees, np.concatenate([batch.left_out for batch in batches])


def _tree_arrays(rounds: list[Round], order: Ints, classes: int) -> tuple[Array, Array]:
    """The nodes and leaf rows of the rounds' trees, joined in ``order``."""
    nodes, leaf_rows, written = [], [], 0
    for part in rounds:
        np.add(part.leaf_rows, written, out=part.leaf_rows, where=part.leaf_rows >= classes)
        written += len(part.values)
        start = 0
        for size in part.sizes.tolist():
            nodes.append(part.nodes[start : start + size])
            leaf_rows.append(part.leaf_rows[start : start + size])
            start += size
    return np.concatenate([nodes[tree] for tree in order]), np.concatenate([leaf_rows[tree] for tree in order])
