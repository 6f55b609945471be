"""Slow twins of the forest's kernels, written from the definitions."""

import numpy as np

from hedgerow.core.rows import Rows, Sample


def sample_of(X, y, categorical=(), groups=None):
    return Sample(Rows(X, np.isin(np.arange(X.shape[1]), categorical)), np.asarray(y), int(np.max(y)) + 1, groups)


def awkward_table(seed, rows=150, classes=2):
    """Continuous, tied, constant and gappy columns, with labels that depend on some of them."""
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=rows)
    X = random.normal(size=(rows, 6)) + y[:, None] * [0.8, 0, 0.5, 0, 0, 0.3]
    X[:, 1], X[:, 2], X[:, 3] = random.integers(3, size=rows), X[:, 2].round(), 7
    X[random.random(rows) < 0.15 + 0.2 * (y == 1), 4] = np.nan
    X[random.random(rows) < 0.2, 0] = np.nan
    return X, y


def unpack(word):
    """A node's step to its left child, column, shift and threshold."""
    word = int(word)
    return word >> 40, word >> 16 & 0xFFFFFF, word >> 8 & 255, word & 255


def goes_right(word, bins):
    _, column, shift, threshold = unpack(word)
    return (bins[..., column].astype(int) + shift) % 256 > threshold


def walk(nodes, node, bins):
    while step := unpack(nodes[node])[0]:
        node += step + int(goes_right(nodes[node], bins))
    return node


def nodes_with_rows(nodes, node, bins, rows, depth=0):
    """Every node under ``node``, with the rows that reach it and its depth."""
    yield node, rows, depth
    if step := unpack(nodes[node])[0]:
        right = goes_right(nodes[node], bins[rows])
        yield from nodes_with_rows(nodes, node + step, bins, rows[~right], depth + 1)
        yield from nodes_with_rows(nodes, node + step + 1, bins, rows[right], depth + 1)


def every_cut(bins, min_rows):
    """Each way to part rows by one column's order, with gaps on either side."""
    for column in bins.T:
        for threshold in np.unique(column[column < 255]):
            for left in (column <= threshold, (column <= threshold) | (column == 255)):
                if min(left.sum(), (~left).sum()) >= min_rows:
                    yield left
