"""Load models and labelled tables. Tables are read, and used, inside ``with reading.applied():``."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from hedgerow.cli.options import Roles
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
    from hedgerow.tables.reading import read_table

    table = read_table(data)
    require(table.height, f"There are no rows in {source_name(data)}.")
    return split_roles(table, roles, cluster_column)


def split_roles(table: "pl.DataFrame", roles: Roles, cluster_column: str | None = None) -> Labelled:
    from hedgerow.tables.labels import file_labels
    from hedgerow.tables.names import find_column

    target = find_column(table.columns, roles.target)
    group, cluster = (name and find_column(table.columns, name) for name in (roles.group, cluster_column))
    dropped = {find_column(table.columns, name) for name in roles.drop or ()}
    require(target not in {group, *dropped}, f"Column {target!r} is the target, so it cannot be dropped or a group.")
    features = [name for name in table.columns if name not in {target, group, cluster, *dropped}]
    require(features, "No column is left to learn from.")
    groups, clusters = (table[name] if name else None for name in (group, cluster))
    return Labelled(table[features], file_labels(table[target]), groups, clusters)


def target_of(model: "ConformalForestClassifier", target: str | None) -> str:
    """The column of true labels: the one named, or else the one that the model was fitted on."""
    name = target or model.metadata.get("target", "")
    require(name, "The model does not record its target column: name it with --target.")
    return name


def source_name(data: str) -> str:
    return "standard input" if data == "-" else data
