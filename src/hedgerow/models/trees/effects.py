"""How much each feature moved a forest's answer for a row (after Saabas, 2014).

A node's mean is that of the leaves below it, by the bag's rows. A step down a tree changes the mean, and the change is
credited to the step's column. So a tree's credits add up to its leaf less its root.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hedgerow.core.types import Array, Floats
from hedgerow.kernels.effects import ALL_RIGHT, add_paths, node_means, share_projections
from hedgerow.kernels.vectors import WIDTH
from hedgerow.models.trees.projections import MOST_INPUTS, MOST_OBLIQUES

if TYPE_CHECKING:
    from hedgerow.models.trees.forest import Trees


class Paths(NamedTuple):
    """Some ``trees``, the ``means`` of all nodes, and what a change in those counts for in each bag and row."""

    trees: Array
    means: Floats
    factors: Floats


def means_of(forest: "Trees", values: Floats) -> Floats:
    """Each node's mean, given one number for each row of the forest's ``values``."""
    # Files of format 1 do not say how a node divided its rows, so its children count alike.
    turns = np.full(len(forest.nodes), ALL_RIGHT // 2, np.uint8) if forest.turns is None else forest.turns
    means = np.empty(len(forest.nodes))
    node_means(forest.nodes, turns, forest.leaf_rows, np.ascontiguousarray(values, np.float64), means)
    return means


def root_sums(forest: "Trees", trees: Array, means: Floats) -> Floats:
    """For each bag, what its ``trees`` add up to before any column is read."""
    return np.asarray(np.bincount(forest.tree_bags[trees], means[forest.roots[trees]], forest.n_bags), np.float64)


def credit(forest: "Trees", bins: Array, features: int, paths: list[Paths], linear: Floats, direct: bool) -> Floats:
    """Each row's credit for each feature. ``linear[bag, row]`` has the factors of the bag's linear models."""
    rows, work, places = bins.shape[1], np.zeros((2, MOST_INPUTS, WIDTH)), _places(forest)
    # An odd number of vectors keeps the columns from competing for the same places in the cache.
    out = np.zeros((MOST_OBLIQUES + features, (-(-rows // WIDTH) | 1) * WIDTH))
    linear_factors = np.zeros((linear.shape[2], out.shape[1]))
    own, bags = forest.projections, [forest.tree_bags[each.trees] for each in paths]
    for bag in range(forest.n_bags):
        for (trees, means, factors), their_bags in zip(paths, bags, strict=True):
            roots, counts = forest.roots[trees[their_bags == bag]], np.array(factors[bag], np.float64)
            add_paths(forest.nodes, places, means, roots, bins.ravel(), counts, out)
        if own is not None:
            if direct:  # A regression's first oblique column is its linear model, and no random sum.
                out[int(own.linear.shape[1] == 1) : MOST_OBLIQUES] = 0
            parts = (own.inputs[bag], own.scores[bag], own.terms[bag], own.slopes[bag], own.linear[bag])
            linear_factors[:, :rows] = linear[bag].T
            share_projections(bins, *parts, linear_factors, places, work, out)
    return np.ascontiguousarray(out[MOST_OBLIQUES:, :rows].T)


def _places(forest: "Trees") -> Array:
    """Where each column that a node may read gets its credit: a bag's oblique columns first, and then the features."""
    binning, obliques = forest.binning, forest.projections.terms.shape[1] if forest.projections else 0
    plain = [binning.columns, binning.category_columns.repeat(forest.n_bags)]
    plain += [np.full(models.width, models.feature) for models in forest.words]
    return np.append(np.concatenate(plain) + MOST_OBLIQUES, np.tile(np.arange(obliques), forest.n_bags)).astype(
        np.uint32
    )
