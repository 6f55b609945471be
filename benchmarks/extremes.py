"""Time the smallest and the largest jobs: starting the command, one row, and 10,000,000 rows."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.shapes import mixed
from benchmarks.timing import (
    describe_machine,
    in_new_process,
    median_seconds,
    memory_mb,
    print_table,
    restart_peak,
    run_command,
)
from hedgerow import ConformalForestClassifier

_IMPORT = "import sklearn.ensemble"


def starting(folder):
    table, y = mixed(5000)
    table.with_columns(label=y).write_csv(folder / "train.csv")
    table.head(100).write_csv(folder / "new.csv")
    fit = ["fit", folder / "train.csv", "--target", "label", "-o", folder / "model"]
    first = run_command(*fit, environment=os.environ | {"NUMBA_CACHE_DIR": str(folder / "empty")})[0]
    run_command(*fit)  # Fills the usual cache too.
    jobs = {
        "hedgerow --help": lambda: run_command("--help"),
        f"python -c '{_IMPORT}'": lambda: subprocess.run([sys.executable, "-c", _IMPORT], check=True),
        "hedgerow fit, 5,000 rows": lambda: run_command(*fit),
        "hedgerow predict, 100 rows": lambda: run_command("predict", folder / "model", folder / "new.csv"),
    }
    rows = [[name, median_seconds(job, budget=6)[0]] for name, job in jobs.items()]
    return [*rows, ["the first fit after installing, which compiles", first]]


def one_row():
    table, y = mixed(20_000)
    numbers = np.random.default_rng(0).normal(size=(20_000, 30)) + y[:, None] / 3
    on_table, on_numbers = (ConformalForestClassifier(random_state=0).fit(X, y) for X in (table, numbers))
    records = table.head(500).to_dicts()
    inputs = {
        "array": (on_numbers, [row[None] for row in numbers[:500]]),
        "dict": (on_table, records),
        "polars frame": (on_table, [pl.DataFrame([record], table.schema) for record in records]),
        "pandas frame": (on_table, [pd.DataFrame([record]) for record in records]),
    }
    for name, (model, rows) in inputs.items():
        yield [
            name,
            1000 * median_seconds(lambda m=model, rows=rows: [m.predict_set(row) for row in rows])[0] / len(rows),
        ]


def ten_million(kind):
    random = np.random.default_rng(0)
    X, y = random.standard_normal((20, 10**7), np.float32 if "32" in kind else np.float64), random.random(10**7) < 0.01
    X[:5, y] += 0.7
    table = pl.DataFrame({f"x{i}": column for i, column in enumerate(X)}) if "frame" in kind else X.T
    ConformalForestClassifier().fit(table[:5000], y[:5000])
    before, start = restart_peak(), time.perf_counter()
    ConformalForestClassifier(random_state=0).fit(table, y)
    return [kind, time.perf_counter() - start, f"{X.nbytes / 2**20:.0f}", f"{memory_mb('VmHWM') - before:.0f}"]


def streaming(folder):
    table = mixed(100_000)[0]
    with (folder / "long.csv").open("wb") as file:
        for part in range(100):
            table.write_csv(file, include_header=not part)
    seconds, peak = run_command("predict", folder / "model", folder / "long.csv", "-o", folder / "out.csv")
    return [[seconds, f"{peak:.0f}"]]


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(describe_machine())
    with tempfile.TemporaryDirectory() as folder:
        print_table("Starting", ["command", "seconds"], starting(Path(folder)))
        print_table("One row of 30 columns through the default model", ["input", "ms"], one_row())
        rows = (in_new_process(ten_million, kind) for kind in ("float64 array", "float32 array", "float64 frame"))
        print_table("Fitting 10,000,000 x 20, 1% rare", ["table", "seconds", "its MB", "MB added at the peak"], rows)
        print_table("hedgerow predict on a CSV of 10,000,000 x 30", ["seconds", "peak MB"], streaming(Path(folder)))


if __name__ == "__main__":
    main()
