"""Learn how far values lie below and above a forest's predictions, from rows that its bags left out."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from hedgerow.core.parts import run_starts
from hedgerow.core.rows import Sample
from hedgerow.core.threads import cut_evenly, run_each
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.kernels.bagging import Bags
from hedgerow.kernels.ordering import FEW_LEVELS
from hedgerow.kernels.spreads import FINISHERS, PREDICTION, SIGNS, VOTERS, find_spreads
from hedgerow.kernels.types import BAG_WEIGHT
from hedgerow.kernels.workspace import make_work
from hedgerow.models.trees.binning import Binning
from hedgerow.models.trees.objectives import Spreads
from hedgerow.models.trees.projections import Projections
from hedgerow.models.trees.recipe import Members
from hedgerow.models.trees.regression import BoostedRegressionTrees, SpreadTrees
from hedgerow.models.trees.rounds import Grower, Scratch, join_rounds
from hedgerow.models.trees.targets import ranked

_EDGE_SHARES = np.arange(1, 64) / 64
_POWER = 0.7
_MOST_SHIFT = 0.25
# A spread that is near 0 where the value can still vary would give huge scores, and wide intervals to all rows.
_DEEPEST = 4.0


@dataclass(frozen=True)
class _Team:
    """The rows from which some bags learn their spreads. ``bins`` has their signs, then the forest's columns."""

    edges: list[Floats]
    bins: Array
    start: Floats
    scores: Floats
    weights: Array

    @classmethod
    def of(cls, signs: Floats, columns: Array, targets: Floats, weights: Floats) -> "_Team":
        edges = [np.unique(ranked(sign, _EDGE_SHARES)) for sign in signs.T]
        bins = np.column_stack([*map(np.searchsorted, edges, signs.T), columns]).astype(np.uint8)
        disagreement, errors = signs[:, FINISHERS] + signs[:, VOTERS], targets - signs[:, PREDICTION]
        floor = max(0.2 * float(ranked(disagreement[disagreement > 0], 0.5)), 1e-150)
        # Trees fitted on a bent scale fall short of the mean on new rows, and most where they disagree.
        shift = (weights * _capped(errors)).sum() / ((weights * _capped(disagreement)).sum() or 1)
        shift, first = np.clip(shift, -_MOST_SHIFT, _MOST_SHIFT), np.empty((1, len(signs), 3))
        start = np.array([[1, floor, _POWER, _DEEPEST, shift]])
        find_spreads(signs[:, None].copy(), start, np.zeros((1, len(signs), 2)), first)
        scores = (targets - first[0, :, 0]) / first[0, :, 1]
        scale = float(ranked(np.abs(scores[scores != 0]), 0.9))
        masses = np.maximum(1, weights / (weights.sum() or 1) * BAG_WEIGHT).astype(np.int32)
        return cls(edges, bins, np.append(scale, start[0, 1:]), scores / (scale or 1), masses)


def _capped(values: Floats) -> Floats:
    """The values, with any gross outlier brought in, so that it does not move all predictions."""
    cap = 5 * ranked(np.abs(values), 0.99)
    return np.asarray(np.clip(values, -cap, cap))


def with_spreads(
    forest: BoostedRegressionTrees, sample: Sample, spare: Bools, teams: int, members: Members, seed: int, threads: int
) -> BoostedRegressionTrees:
    """The forest with spreads learnt from the rows that ``spare[bag, row]`` marks, which that bag must not have fitted.

    With as many ``teams`` as bags, each learns alone. With one, all pool their rows, and no row is then out of any bag.
    """
    columns, used = _columns_read(forest, teams), np.flatnonzero(spare.any(axis=0))
    sample, spare = sample.take(used), spare[:, used]
    learns = spare if teams == forest.n_bags else np.ones((1, len(used)), bool)

    def read(block: slice) -> tuple[list[tuple[Floats, Array]], int]:
        signs, bins = forest.signs(sample.rows.take(block), teams, spare[:, block])
        parts = [(signs[rows, team], bins[columns[team]].T[rows]) for team, rows in enumerate(learns[:, block])]
        return parts, len(bins)

    blocks = run_each(read, cut_evenly(len(sample), forest.bag_block, threads), threads)
    targets = cast(Floats, sample.targets) / forest.unit
    weights = np.ones(len(sample)) if sample.growing_weights is None else sample.growing_weights
    found = []
    for team, rows in enumerate(learns):
        signs, bins = map(np.concatenate, zip(*(parts[team] for parts, _ in blocks), strict=True))
        found.append(_Team.of(signs, bins, targets[rows], weights[rows]))
    return replace(forest, spreads=_grow(found, columns, blocks[0][1], members, seed))


def _columns_read(forest: BoostedRegressionTrees, teams: int) -> Ints:
    """For each team, the columns that its first bag chose for its projections."""
    columns = cast(Projections, forest.projections).inputs[:: forest.n_bags // teams].astype(np.int64)
    if teams == forest.n_bags:
        return columns
    # The bins of many levels, or of words, give away the targets of that bag's rows, which the others left out.
    many = np.flatnonzero(np.append(np.diff(forest.binning.code_starts) > FEW_LEVELS, [True] * len(forest.words)))
    return np.setdiff1d(columns, len(forest.binning.columns) + many * forest.n_bags)[None]


def _grow(teams: list[_Team], columns: Ints, outer_width: int, members: Members, seed: int) -> SpreadTrees:
    count, scratch, sizes = len(teams), Scratch(), [len(team.scores) for team in teams]
    numbers, signs, width = np.arange(count), np.arange(count * SIGNS), SIGNS + columns.shape[1]
    bins = np.concatenate([team.bins for team in teams], out=scratch.array("bins", (sum(sizes), width), np.uint8))
    weights = np.concatenate([team.weights for team in teams])
    bags = Bags(run_starts(sizes), np.empty(0, np.uint32), np.empty(0, np.uint16), weights)
    renumber = np.ascontiguousarray(np.hstack([signs.reshape(count, SIGNS), len(signs) + columns]))
    seeds = iter(np.random.default_rng([seed, 1]).integers(2**62, size=(members.count, count)))
    no_edges, work = np.zeros((width, 2), np.int64), make_work(max(sizes), width, 1)
    grower = Grower(numbers, bags, bins, np.empty(0), no_edges, renumber, seeds, work, scratch)
    # More trees take smaller steps.
    objective = Spreads(np.concatenate([team.scores for team in teams]), min(1.0, 24 / members.count))
    rounds = [part for _ in range(members.count) for part in grower.grow(members, objective)]
    edges = [each for team in teams for each in team.edges]
    edge_starts = run_starts([len(each) for each in edges])
    binning = Binning(signs, np.concatenate(edges), edge_starts, np.empty(0, np.int64), np.empty(0), run_starts([]))
    trees, starts = join_rounds(rounds, [], np.zeros((2, 2))), np.array([team.start for team in teams])
    return SpreadTrees(binning, np.empty((0, count), np.uint8), None, **trees, starts=starts, outer_width=outer_width)
