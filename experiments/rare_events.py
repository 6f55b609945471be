"""Random 70:30 splits of public tables, in which a row's label is whether it is of the rare class."""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np

from benchmarks.tables import load_table
from experiments.results import SEED, timed
from hedgerow.analysis.splits import random_splits


def rare_event_splits(names: list[str], options: Namespace) -> Iterator[tuple]:
    """For each table and repeat: the table's name, its features, which rows are rare, and a split."""
    for name in names:
        X, y = load_table(name, options.data)
        labels, counts = np.unique(y, return_counts=True)
        rare = y == labels[counts.argmin()]
        with timed(name):
            for split in random_splits(rare, options.repeats, random_state=SEED):
                yield name, X, rare, split
