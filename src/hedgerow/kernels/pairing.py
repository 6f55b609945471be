"""Paired out-of-bag ranks."""

from hedgerow.kernels.compiling import kernel
from hedgerow.kernels.types import Array, signed, unsigned
from hedgerow.kernels.vectors import WIDTH, at_most, filled, load, store

_TABLES = 4
TABLE_SIZE = _TABLES * 256 * WIDTH


@kernel
def rank_paired(
    sums: Array,
    label: int,
    order: Array,
    most: Array,
    masks: Array,
    own: Array,
    weights: Array,
    unit: float,
    tables: Array,
    totals: Array,
    greater: Array,
    equal: Array,
) -> None:
    """Rank new rows among calibration rows, each pair on the bags that did not see the calibration row.

    ``sums[bag, row, label]`` is a new row's support from one bag. ``masks[b, i]`` has a bit for each of the bags 8b to
    8b + 7 that left row i out, and ``own[i]`` is that row's support from them. Less support is the stranger score.
    Row i counts for ``weights[i]`` times ``unit``.

    ``own`` rises, and so does the new rows' support from all bags, ``most``, when they are taken in ``order``. No pair
    gives a new row more than that, so the calibration rows beyond it need no look.

    Sixteen new rows go at once. A table of all 256 subset sums turns eight bags into one look-up, and ``totals``
    carries the sums from one set of four tables to the next.
    """
    near = 0
    for top in range(0, sums.shape[1], WIDTH):
        rows, below, reaching = min(WIDTH, sums.shape[1] - top), filled(0), filled(0)
        places = order[top : top + rows]
        while near < len(own) and own[near] <= most[places[rows - 1]]:
            near += 1
        if not near:
            continue
        for first in range(0, len(masks), _TABLES):
            count = min(_TABLES, len(masks) - first)
            for table in range(count):
                start, bag = 256 * WIDTH * table, 8 * (first + table)
                store(tables, start, filled(0))
                for bit in range(min(8, len(sums) - bag)):
                    alone = start + (WIDTH << bit)
                    for row in range(rows):
                        tables[alone + row] = sums[bag + bit, places[row], label]
                    for subset in range(WIDTH, WIDTH << bit, WIDTH):
                        store(tables, alone + subset, load(tables, alone) + load(tables, start + subset))
            own_masks = masks[first:]
            for i in range(unsigned(near)):
                total = load(totals, WIDTH * signed(i)) if first else filled(0)
                for table in range(_TABLES):
                    if table < count:
                        total = total + load(tables, WIDTH * (256 * table + own_masks[table, i]))
                if first + count < len(masks):
                    store(totals, WIDTH * signed(i), total)
                else:
                    below = below + (at_most(own[i] + 1, total) & weights[i])
                    reaching = reaching + (at_most(own[i], total) & weights[i])
        store(tables, 0, below)
        store(tables, WIDTH, reaching)
        for row in range(rows):
            greater[places[row], label] += tables[row] * unit
            equal[places[row], label] += (tables[WIDTH + row] - tables[row]) * unit
