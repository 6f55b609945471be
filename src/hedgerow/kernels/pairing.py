"""Paired out-of-bag ranks."""

from hedgerow.kernels.compiling import kernel
from hedgerow.kernels.types import Array, unsigned


@kernel
def rank_paired(
    sums: Array, label: int, masks: Array, own: Array, table: Array, totals: Array, greater: Array, equal: Array
) -> None:
    """Rank new rows among calibration rows, each pair on the bags that did not see the calibration row.

    ``sums[bag, row, label]`` is a new row's support from one bag. ``masks[b, i]`` has a bit for each of the bags 8b to
    8b + 7 that left row i out, and ``own[i]`` is that row's support from them. Less support is the stranger score.
    A table of all 256 subset sums turns eight bags into one look-up.
    """
    for row in range(sums.shape[1]):
        for i in range(len(own)):
            totals[i] = 0
        for byte in range(len(masks)):
            table[0] = 0
            for bit in range(min(8, len(sums) - 8 * byte)):
                support, known = sums[8 * byte + bit, row, label], unsigned(1 << bit)
                for subset in range(known):
                    table[known + subset] = table[subset] + support
            for i in range(unsigned(len(own))):
                totals[i] += table[masks[byte, i]]
        stranger = tied = 0
        for i in range(unsigned(len(own))):
            stranger += own[i] < totals[i]
            tied += own[i] == totals[i]
        greater[row, label] += stranger
        equal[row, label] += tied
