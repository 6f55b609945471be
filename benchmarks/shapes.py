"""Generated tables of many shapes. Each function takes a row count and gives features and labels."""

import numpy as np
import polars as pl
from scipy import sparse


def numeric(rows, columns=20, rare=0.05):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    risk = X[:, 0] + X[:, 1] * X[:, 2] + np.abs(X[:, 3]) + random.normal(size=rows) / 2
    return X, (risk > np.quantile(risk, 1 - rare)).astype(int)


def wide(rows):
    return numeric(rows, 5000, 0.1)


def very_rare(rows):
    return numeric(rows, rare=0.001)


def many_classes(rows):
    random = np.random.default_rng(0)
    y = random.integers(100, size=rows)
    return random.normal(size=(100, 20))[y] + random.normal(size=(rows, 20)), y


def _with_categories(rows, numbers, levels):
    X, y = numeric(rows, numbers)
    random = np.random.default_rng(1)
    codes = {f"c{i}": (random.integers(count, size=rows) >> y * (i % 2)) for i, count in enumerate(levels)}
    table = pl.DataFrame(X.round(4), schema=[f"x{i}" for i in range(numbers)]).with_columns(**codes)
    return table.with_columns(("level " + pl.col(name).cast(pl.String)).alias(name) for name in codes), y


def mixed(rows):
    return _with_categories(rows, 20, [2, 3, 4, 5, 7, 9, 12, 20, 30, 50])


def many_categories(rows):
    return _with_categories(rows, 5, [5000] * 10)


def words(rows):
    """Counts of 50,000 words with a long tail, 40 to a row."""
    random = np.random.default_rng(0)
    y = (random.random(rows) < 0.05).astype(int)
    drawn = (50_000 ** random.random((rows, 40))).astype(int)
    drawn[y == 1, :2] = random.integers(1000, 1050, (y.sum(), 2))
    return sparse.csr_array((np.ones(drawn.size), (np.repeat(np.arange(rows), 40), drawn.ravel())), (rows, 50_000)), y


def sentences(rows):
    """The same words as one column of text."""
    counts, y = words(rows)
    cells = [" ".join(f"word{word}" for word in own) for own in np.split(counts.indices, counts.indptr[1:-1])]
    return pl.DataFrame({"text": cells}), y
