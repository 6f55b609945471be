"""Load models and labelled tables. Tables are read, and used, inside ``with reading.applied():``."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from hedgerow.cli.options import Roles
from hedgerow.cli.progress import track_file
from hedgerow.core.errors import require

if TYPE_CHECKING:
    import polars as pl

    from hedgerow import ConformalForestClassifier


@dataclass(frozen=True)
class Labelled:
    """A table split by the roles of its columns. Each series keeps its column's name."""

    X: "pl.DataFrame"
    y: "pl.Series"
    groups: "pl.Series | None" = None
    clusters: "pl.Series | None" = None

    @property
    def labels(self) -> list[str]:
        return self.y.unique().sort().to_list()

    @property
    def metadata(self) -> dict[str, str]:
        """What a model that is fitted on this table should remember of it."""
        return {"target": self.y.name} | ({} if self.groups is None else {"group": self.groups.name})


def load_model(path: str, threads: int | None = None) -> "ConformalForestClassifier":
    """A saved model, set to use this machine's cores whatever it was fitted with."""
    from hedgerow import load

    model = load(path)
    model.n_jobs = threads or -1
    return model


def load_labelled(data: str, roles: Roles, cluster_column: str | None = None) -> Labelled:
    """A whole training table. Columns that have a role are not among the features."""
    import polars as pl

    from hedgerow.encoding.names import find_column
    from hedgerow.tables.labels import file_labels
    from hedgerow.tables.reading import read_batches
    from hedgerow.tables.roles import split_columns

    table = pl.concat(track_file(read_batches(data), "Reading"))
    require(table.height, f"There are no rows in {source_name(data)}.")
    cluster = cluster_column and find_column(table.columns, cluster_column)
    dropped = [*(roles.drop or ()), *([cluster] if cluster else [])]
    features, target, group = split_columns(table.columns, roles.target, dropped, roles.group)
    groups, clusters = (table[name] if name else None for name in (group, cluster))
    return Labelled(table[features], file_labels(table[target]), groups, clusters)


def target_of(model: "ConformalForestClassifier", target: str | None) -> str:
    """The column of true labels: the one named, or else the one that the model was fitted on."""
    name = target or model.metadata.get("target", "")
    require(name, "The model does not record its target column: name it with --target.")
    return name


def source_name(data: str) -> str:
    return "standard input" if data == "-" else data
