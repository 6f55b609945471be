"""How often the check of the feed stops sound tables, and how many planted breaks it catches.

python -m benchmarks.feed [--data FOLDER]
"""

import argparse
import warnings
from collections import Counter
from collections.abc import Iterator
from copy import copy
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from benchmarks.tables import ORDERED_TABLES, load_table, ordered_table, text_columns
from hedgerow import BrokenFeedError, ConformalForestClassifier, HedgerowWarning

BREAKS = {
    "times 100": lambda column: column * 100,
    "times 1000": lambda column: column * 1000,
    "over 100": lambda column: column / 100,
    "blank": lambda column: column * np.nan,
    "zero": lambda column: column * 0,
}
TEXT_BREAKS = {
    "blank": lambda column: column.where(np.zeros(len(column), bool)),
    "renamed": lambda column: "new " + column,
}
# A break does harm if it raises the miss rate of a class with enough rows by this much.
HARM, ENOUGH_ROWS = 0.15, 30


def stops(model: ConformalForestClassifier, X: pd.DataFrame) -> str | None:
    """The message with which the model refuses a table, if it does."""
    try:
        model.fitted_.rows(X)
    except BrokenFeedError as error:
        return str(error)
    return None


def fitted(X: pd.DataFrame, y: np.ndarray, seed: int = 0) -> ConformalForestClassifier:
    return ConformalForestClassifier(random_state=seed, time=False).fit(X, y)


def sound_tables(
    name: str, folder: Path, X: pd.DataFrame, y: np.ndarray, splits: int, most_rows: int
) -> Iterator[tuple[str, str | None]]:
    """For each table in which nothing is broken: its kind, and the refusal if there was one."""
    for seed in range(splits):
        train, test, labels, _ = train_test_split(X, y, test_size=0.3, random_state=seed)
        model = fitted(train[:most_rows], labels[:most_rows], seed)
        yield "random split", stops(model, test)
        for column in X.columns[:60] if not seed else ():
            yield "sorted by a column", stops(model, test.sort_values(column))
            for _, segment in test.groupby(column) if X[column].nunique() <= 12 else ():
                yield "100 rows of one segment", stops(model, segment[:100])
    if name not in ORDERED_TABLES:
        return
    X, y = ordered_table(name, folder)
    for share in (0.3, 0.6):
        cut = int(share * len(y))
        model = fitted(X[:cut], y[:cut])
        yield "later period", stops(model, X[cut:])
        for batch in np.array_split(np.arange(cut, len(y)), 200):
            yield "later batch", stops(model, X.iloc[batch])


def planted_breaks(X: pd.DataFrame, y: np.ndarray, most_rows: int) -> Iterator[tuple[str, bool, bool]]:
    """For each break in each of up to 12 columns: its kind, whether it does harm, and whether it is caught."""
    train, test, labels, truth = train_test_split(X, y, test_size=min(2000, len(y) * 3 // 10), random_state=0)
    checked = fitted(train[:most_rows], labels[:most_rows])
    unchecked = copy(checked).set_params(check_feed=False)
    classes = [(at, truth == label) for at, label in enumerate(checked.classes_) if sum(truth == label) >= ENOUGH_ROWS]

    def missed(table: pd.DataFrame) -> np.ndarray:
        sets = unchecked.predict_set(table)
        return np.array([1 - sets[rows, at].mean() for at, rows in classes])

    before, texts = missed(test), text_columns(X)
    for column in np.random.default_rng(0).permutation(X.columns)[:12]:
        is_date = checked.schema_.columns[checked.schema_.position_of(column)].kind == "date"
        for kind, apply in (TEXT_BREAKS if column in texts else BREAKS).items():
            if not (is_date and kind == "renamed"):
                broken = test.assign(**{column: apply(test[column])})
                yield kind, bool((missed(broken) - before > HARM).any()), stops(checked, broken) is not None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of tables; without it, scikit-learn's breast cancer table")
    parser.add_argument("--tables", nargs="+", help="only these")
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--rows", type=int, default=5000, help="the most training rows of a random split")
    options = parser.parse_args()
    warnings.simplefilter("ignore", HedgerowWarning)
    names = (
        sorted(path.name.removesuffix(".csv.gz") for path in options.data.glob("*.csv.gz")) if options.data else [""]
    )
    tried, stopped, planted = Counter(), Counter(), Counter()
    for name in options.tables or names:
        X, y = load_table(name, options.data) if name else load_breast_cancer(return_X_y=True, as_frame=True)
        y = np.asarray(y)
        if len(np.unique(y)) > 50:  # Of a quantity, the top tenth is the rare class.
            y = y > np.quantile(y, 0.9)
        for kind, refusal in sound_tables(name, options.data, X, y, options.splits, options.rows):
            tried[kind] += 1
            if refusal:
                stopped[kind] += 1
                print(f"{name}, {kind}: {refusal}", flush=True)
        planted.update(planted_breaks(X, y, options.rows))
    print("\n| sound table | tried | stopped |\n| --- | --- | --- |")
    for kind, count in tried.items():
        print(f"| {kind} | {count:,} | {stopped[kind]} |")
    print("\n| break | harmful | of those, caught | others | of those, caught |\n| --- | --- | --- | --- | --- |")
    for kind in BREAKS | TEXT_BREAKS:
        counts = [
            (planted[kind, harm, True] + planted[kind, harm, False], planted[kind, harm, True]) for harm in (1, 0)
        ]
        print(f"| {kind} | " + " | ".join(f"{total} | {caught}" for total, caught in counts) + " |")


if __name__ == "__main__":
    main()
