"""Random tie-breaks that depend only on the seed, a row's values and the label."""

import numpy as np

from hedgerow.core.rows import Rows
from hedgerow.core.threads import cut_evenly
from hedgerow.core.types import Array, Floats


def _mix(words: Array) -> Array:
    """A one-to-one scramble of 64-bit words that keeps 0 at 0."""
    for _ in range(3):
        words = (words ^ words >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
    return np.asarray(words ^ words >> np.uint64(32))


def _cell_hashes(values: Floats, columns: Array) -> Array:
    bits = np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)
    return _mix(_mix(bits) * (2 * columns.astype(np.uint64) + np.uint64(1)))


def row_hashes(rows: Rows) -> Array:
    """One word per row. Zeros add nothing, so a sparse row and its dense twin agree."""
    hashes = np.empty(len(rows), np.uint64)
    for block in cut_evenly(len(rows), 4096 if rows.is_sparse else 2**16 // rows.matrix.shape[1]):
        values = rows.take(block).values()
        if rows.is_sparse:
            running = np.append(np.uint64(0), _cell_hashes(values.data, values.indices).cumsum())
            hashes[block] = np.diff(running[values.indptr])
        else:
            hashes[block] = _cell_hashes(values, np.arange(values.shape[1])).sum(axis=1)
    return hashes


def uniform_draws(rows: Rows, n_classes: int, seed: int) -> Floats:
    """A draw from (0, 1) for each row and label."""
    keys = _mix(np.arange(1, n_classes + 1, dtype=np.uint64) + np.uint64(seed << 16))
    return np.asarray(((_mix(row_hashes(rows)[:, None] + keys) >> np.uint64(12)) + 0.5) / 2.0**52)


def fingerprints(rows: Rows) -> Array:
    """One word per row, by which to know it again. It does not change if the values pass through float32 or a file."""
    factors = _mix(np.arange(1, rows.matrix.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    words = np.empty(len(rows), np.uint64)
    for block in cut_evenly(len(rows), 4096 if rows.is_sparse else 2**16 // len(factors)):
        part = rows.matrix[block if rows.positions is None else rows.positions[block]]
        with np.errstate(over="ignore"):
            cells = (part.data if rows.is_sparse else part).astype(np.float32, "C")
        cells += 0  # Makes -0 into 0.
        cells[np.isnan(cells)] = np.nan
        if rows.is_sparse:
            running = np.append(np.uint64(0), (cells.view(np.uint32) * factors[part.indices]).cumsum())
            words[block] = np.diff(running[part.indptr])
        else:
            words[block] = cells.view(np.uint32) @ factors
    return _mix(words)
