"""For tools that weigh a table's rows against each other, and so cannot answer batch by batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Self

from typer import Option

from hedgerow.cli.inputs import Labelled, source_name, target_of
from hedgerow.cli.streaming import beside_kept, encoded_batches
from hedgerow.core.errors import require

if TYPE_CHECKING:
    import polars as pl

    from hedgerow import ConformalForestClassifier
    from hedgerow.core.types import Ints
    from hedgerow.estimators.prediction import Prediction

WantedLabels = Annotated[
    list[str] | None,
    Option("--wanted", metavar="LABEL", help="A class to catch. Repeatable. Default: all but the commonest."),
]

# The column in which 'suggest' marks its rows, so that 'update' and 'monitor' can tell that they were picked.
PICKED = "picked_by"
# The exit status of a run that worked and has bad news. 1 and 2 stand for mistakes.
NEEDS_ATTENTION = 3


@dataclass(frozen=True)
class Scored:
    """A whole table's prediction, and the columns that were kept of it."""

    prediction: "Prediction"
    kept: "pl.DataFrame"

    @classmethod
    def read(cls, model: "ConformalForestClassifier", data: str, keep: Sequence[str] | None) -> Self:
        """``keep`` names the columns to hold in memory; None holds them all."""
        import numpy as np
        import polars as pl

        from hedgerow.estimators.prediction import Prediction

        kept, parts = [], []
        for batch, rows in encoded_batches(model, data):
            require(batch.height, f"There are no rows in {source_name(data)}.")
            kept.append(batch if keep is None else beside_kept(batch, keep, {}))
            parts.append(model.assess_rows(rows))
        p, scores = (np.concatenate([getattr(part, name) for part in parts]) for name in ("p", "scores"))
        return cls(Prediction(model.classes_, p, scores, model.alphas()), pl.concat(kept))

    def write(self, results: Mapping[str, Any], output: str | None, positions: "Ints | None" = None) -> None:
        """Write the kept columns and the results: of all rows, or of those at ``positions`` with their numbers."""
        from hedgerow.tables.writing import write_batches

        kept = self.kept
        if positions is not None:
            kept, results = kept[positions] if kept.width else kept, {"row": positions + 1, **results}
        write_batches([beside_kept(kept, kept.columns, results)], output)


def read_labelled(model: "ConformalForestClassifier", data: str, target: str | None) -> Labelled:
    """A whole labelled table for a fitted model, which finds its own columns among all of them."""
    from hedgerow.encoding.names import find_column
    from hedgerow.tables.reading import read_table

    table = read_table(data)
    require(table.height, f"There are no rows in {source_name(data)}.")
    labels, group = table[find_column(table.columns, target_of(model, target))], model.metadata.get("group")
    return Labelled(table, labels, table[group] if group in table.columns else None)


def refuse_picked(table: "pl.DataFrame") -> None:
    require(
        PICKED not in table.columns,
        f"Column {PICKED!r} shows that 'suggest' picked these rows, so they are not a random sample and would void the "
        "bound. Add them to the training table, fit again, and run 'update --replace' on rows drawn at random.",
    )
