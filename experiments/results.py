"""What the experiments share: their options, the papers' figures, and writing results."""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

from hedgerow.report.comparison import with_one_legend

SEED = 0


def parser(description: str, name: str, repeats: int) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("--data", type=Path, required=True, help="the folder of .csv.gz tables")
    options.add_argument("--output", type=Path, default=Path("results") / name, help="default: %(default)s")
    options.add_argument("--repeats", type=int, default=repeats, help="random splits; default: %(default)s")
    return options


def published(name: str) -> pl.DataFrame:
    return pl.read_csv(Path(__file__).parent / "published" / f"{name}.csv", comment_prefix="#")


@contextmanager
def timed(what: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    print(f"{what}: {time.perf_counter() - wall:.0f} s, {time.process_time() - cpu:.0f} s of CPU", flush=True)


def save_table(table: pl.DataFrame, path: Path, title: str | None = None) -> None:
    """Write a CSV file. With a title, also print the table as Markdown."""
    path.parent.mkdir(parents=True, exist_ok=True)
    table.write_csv(path, float_precision=4)
    if title:
        whole = {"tbl_rows": -1, "tbl_cols": -1, "tbl_width_chars": 1000, "float_precision": 3}
        bare = {"tbl_hide_column_data_types": True, "tbl_hide_dataframe_shape": True}
        with pl.Config(tbl_formatting="ASCII_MARKDOWN", **whole, **bare):
            print(f"\n## {title}\n\n{table}\n", flush=True)


@contextmanager
def panels(rows: int, titles: list[str], path: Path) -> Iterator:
    """A grid of axes with a titled column for each table, saved with one legend when the block ends."""
    figure = Figure(figsize=(max(9, 3.1 * len(titles)), 0.6 + 2.8 * rows), layout="constrained")
    axes = figure.subplots(rows, len(titles), squeeze=False)
    for ax, title in zip(axes[0], titles, strict=True):
        ax.set_title(title)
    yield axes
    with_one_legend(figure).savefig(path, dpi=80)
