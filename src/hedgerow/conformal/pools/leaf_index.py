"""Find, for new rows, how many leaves they share with each of some stored rows."""

from collections.abc import Iterator

import numpy as np

from hedgerow.core.parts import run_starts
from hedgerow.core.types import Array
from hedgerow.kernels.proximity import LeafIndex, count_shared, fill_index
from hedgerow.kernels.vectors import LANES

NO_LEAF = np.uint32(2**32 - 1)
_BLOCK_BYTES = 2**21


class SharedLeaves:
    """An index from leaf to rows. Its size is linear in the rows, however they crowd into leaves."""

    def __init__(self, leaves: Array) -> None:
        self.rows, trees = leaves.shape
        self.counter = np.uint8 if trees < 255 else np.uint16
        tree_starts = run_starts(leaves.max(axis=0, initial=0).astype(np.int64) + 2)
        sizes = np.bincount((leaves + tree_starts[:-1]).ravel(), minlength=tree_starts[-1])
        # One vector add covers 64 rows, so a bit set beats a list once a leaf holds about one row in 64.
        crowded = sizes > max(LANES // 2, self.rows // LANES)
        self._index = LeafIndex(
            tree_starts,
            run_starts(sizes),
            np.empty(leaves.size, np.uint16 if self.rows <= 2**16 else np.uint32),
            np.where(crowded, np.cumsum(crowded) - 1, -1).astype(np.int32),
            np.zeros((crowded.sum() + 1, -(-self.rows // LANES)), np.int64),
        )
        fill_index(leaves, self._index, self._index.leaf_starts.copy())

    def blocks(self, leaves: Array) -> Iterator[tuple[slice, Array]]:
        """Blocks of the rows of ``leaves`` with their counts, which have spare columns and are soon overwritten."""
        width = (self.rows // LANES + 2) * LANES
        step = max(1, min(len(leaves), _BLOCK_BYTES // width))
        # Vectors that start on a cache line are twice as fast.
        memory = np.empty(step * width + LANES, self.counter)
        buffer = memory[-memory.ctypes.data % 64 // memory.itemsize :][: step * width].reshape(step, width)
        work = np.empty((3, leaves.shape[1] + 1), np.int64)
        for start in range(0, len(leaves), step):
            block = slice(start, min(start + step, len(leaves)))
            shared = buffer[: block.stop - start]
            count_shared(leaves[block], self._index, work, shared)
            yield block, shared
