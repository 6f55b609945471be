"""Tell from a file's target column whether it holds classes or a quantity. Not imported for ``--help``."""

import math
import re

import numpy as np
import polars as pl
import scipy

from hedgerow.cli.model_options import CLASSIFICATION, REGRESSION
from hedgerow.core.errors import note
from hedgerow.core.settings import MAX_CLASSES
from hedgerow.core.types import Array, Floats
from hedgerow.encoding.cells import cell_text
from hedgerow.encoding.parsing import read_number

# Up to the first number of different values a target is classes without doubt, and up to the second by default.
_PLAINLY_CLASSES, _FEW, _MANY = 10, 20, 100
_ZERO_PADDED = re.compile(r"0\d+")


def settle_task(column: pl.Series) -> str:
    """The task that a target column most likely stands for. Where the other is possible too, a note says so."""
    tally = column.rename("value").drop_nulls().value_counts(name="rows")
    if tally.height > 2 * MAX_CLASSES:  # Too many for classes, so some of them are enough to tell numbers from words.
        tally = tally.sort("value").gather_every(tally.height // (MAX_CLASSES + 1)).with_columns(rows=1)
    texts = [cell_text(value) for value in tally["value"]]
    pairs = [read_number(value) for value in tally["value"]]
    numbers = np.array([math.nan if pair is None else pair[math.isnan(pair[0])] for pair in pairs], np.float64)
    # A stray word does not make classes of a quantity. Reading the column will name its row.
    if pairs.count(None) > len(pairs) / _FEW or any(map(_ZERO_PADDED.fullmatch, texts)):
        return CLASSIFICATION
    known = np.isfinite(numbers)
    values, kinds = np.unique(numbers[known], return_inverse=True)
    counts, whole = np.bincount(kinds, tally["rows"].to_numpy()[known]), bool((values == np.rint(values)).all())
    if len(values) > (MAX_CLASSES if whole else min(_FEW, counts.sum() / 2)):
        return REGRESSION
    holds = f"Column {column.name!r} holds {len(values):,} different {'whole ' * whole}numbers"
    if len(values) > _FEW and _is_counted(values, counts):
        note(f"{holds}, which are taken for a quantity. If they name classes, give --task {CLASSIFICATION}.")
        return REGRESSION
    if len(values) > _PLAINLY_CLASSES or (len(values) > 1 and not whole):
        note(f"{holds}, which are taken for classes. If they measure a quantity, give --task {REGRESSION}.")
    return CLASSIFICATION


def _is_counted(values: Floats, counts: Array) -> bool:
    """Whether some whole numbers, in rising order and with these numbers of rows, count something or only name it."""
    if len(values) > counts.sum() / 2:
        return True
    if values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1:
        return False  # Classes are numbered without a gap, and a count thins out towards its largest values.
    if len(values) > _MANY and (counts == 1).mean() >= 0.25:
        return True
    # Neighbouring values of a quantity are about equally common. Chance gives so high a correlation once in 2,000.
    ranks = scipy.stats.rankdata(counts) - (len(counts) + 1) / 2
    return bool(ranks[1:] @ ranks[:-1] * math.sqrt(len(ranks)) > 3.3 * (ranks @ ranks))
