"""Grow trees a round at a time, one on each of some bags, and join the rounds into a forest's arrays."""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hedgerow.core.parts import run_starts
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.kernels.bagging import Bags
from hedgerow.kernels.effects import count_turns
from hedgerow.kernels.growing import grow_trees
from hedgerow.kernels.vectors import LANES
from hedgerow.kernels.workspace import Entries, Rules, Work
from hedgerow.models.trees.objectives import Objective
from hedgerow.models.trees.recipe import Members


class Scratch(threading.local):
    """Space that each thread keeps between batches, because fresh pages cost as much as a small tree."""

    work: Work | None = None

    def array(self, name: str, shape: tuple[int, ...], dtype: type) -> Array:
        """A vector that starts inside this array may read past its end."""
        size, kept = math.prod(shape), vars(self)
        if name not in kept or len(kept[name]) < size + LANES:
            kept[name] = np.empty(size + size // 8 + LANES, dtype)
        return np.asarray(kept[name][:size].reshape(shape))


class Round(NamedTuple):
    """One tree for each bag of a batch. Its leaves number their rows of values from the shared rows on."""

    bags: Ints
    nodes: Array
    sizes: Ints
    leaf_rows: Array
    turns: Array
    values: Array


@dataclass(frozen=True)
class Grower:
    """The bags of these ``numbers``, with their rows side by side in ``bins``. See ``grow_trees`` for the rest."""

    numbers: Ints
    bags: Bags
    bins: Array
    edges: Floats
    edge_spans: Ints
    renumber: Ints
    seeds: Iterator[Ints]
    work: Work
    scratch: Scratch
    entries: Entries | None = None

    def grow(self, members: Members, objective: Objective, count: int = 1) -> list[Round]:
        """``count`` rounds of trees that are independent of each other, so that one packing serves them all."""
        size, width = len(self.bins), len(self.work.columns)
        array, most = self.scratch.array, 2 * size + len(self.numbers)
        words, order = array("words", (size,), np.int64), array("order", (size,), np.uint32)
        room, spans = array("nodes", (most,), np.uint64), array("spans", (most, 2), np.int32)
        classes, damping, targets = objective.prepare(self.bags, words)
        tries, depth = members.columns_tried(width), members.max_depth or 2**31
        patience = 4 * members.most_tries if members.most_tries else width
        rules = Rules(classes, tries, members.min_rows, depth, members.random_cuts, damping, patience)
        rounds, roots = [], np.empty(len(self.numbers) + 1, np.int64)
        for _ in range(count):
            grow_trees(
                self.bins, self.edges, self.edge_spans, self.entries, self.renumber, self.bags, words, targets,
                next(self.seeds), rules, self.work, room, spans, order, roots,
            )  # fmt: skip
            nodes, leaf_rows = room[: roots[-1]].copy(), np.empty(roots[-1], np.uint32)
            values = array("values", ((len(nodes) + len(self.numbers)) // 2, objective.outputs), objective.leaf_type)
            written = objective.fill_leaves(nodes, spans, order, self.bags, leaf_rows, values)
            count_turns(nodes, spans, turns := np.empty(len(nodes), np.uint8))
            rounds.append(Round(self.numbers, nodes, roots[1:] - roots[:-1], leaf_rows, turns, values[:written].copy()))
        return rounds


def join_rounds(voters: list[Round], others: list[Round], shared: Array) -> dict[str, Any]:
    """The fields of ``Trees`` that describe its nodes. ``values`` starts with the ``shared`` rows."""
    rounds, count = voters + others, sum(len(part.bags) for part in voters)
    tree_bags, sizes = np.concatenate([part.bags for part in rounds]), np.concatenate([part.sizes for part in rounds])
    # Trees stand in the order of their bags, so that leaf ids do not depend on how the bags were batched.
    order = np.lexsort((tree_bags, np.arange(len(sizes)) >= count))
    trees, written = [], 0
    for part in rounds:
        np.add(part.leaf_rows, written, out=part.leaf_rows, where=part.leaf_rows >= len(shared))
        written += len(part.values)
        start = 0
        for size in part.sizes.tolist():
            span, start = slice(start, start + size), start + size
            trees.append((part.nodes[span], part.leaf_rows[span], part.turns[span]))
    nodes, leaf_rows, turns = map(np.concatenate, zip(*(trees[tree] for tree in order.tolist()), strict=True))
    return {
        "nodes": nodes, "roots": run_starts(sizes[order]), "tree_bags": tree_bags[order], "voters": count,
        "leaf_rows": leaf_rows, "turns": turns, "values": np.concatenate([shared, *(part.values for part in rounds)]),
    }  # fmt: skip
