"""Load models and labelled tables. Tables are read, and used, inside ``with reading.applied():``."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from hedgerow.cli.options import Roles
from hedgerow.cli.progress import track_file
from hedgerow.core.errors import require

if TYPE_CHECKING:
    import polars as pl

    from hedgerow import ConformalForestClassifier


class Columns(NamedTuple):
    """The columns of each role, as the table spells them."""

    features: list[str]
    target: str
    group: str | None
    cluster: str | None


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

    from hedgerow.tables.labels import file_labels
    from hedgerow.tables.reading import read_batches

    table = pl.concat(track_file(read_batches(data), "Reading"))
    require(table.height, f"There are no rows in {source_name(data)}.")
    columns = name_roles(table.columns, roles, cluster_column)
    groups, clusters = (table[name] if name else None for name in (columns.group, columns.cluster))
    return Labelled(table[columns.features], file_labels(table[columns.target]), groups, clusters)


def name_roles(names: list[str], roles: Roles, cluster_column: str | None = None) -> Columns:
    from hedgerow.tables.names import find_column

    target = find_column(names, roles.target)
    group, cluster = (name and find_column(names, name) for name in (roles.group, cluster_column))
    dropped = {find_column(names, name) for name in roles.drop or ()}
    require(target not in {group, *dropped}, f"Column {target!r} is the target, so it cannot be dropped or a group.")
    others = {target, group, cluster, *dropped}
    features = [name for name in names if name not in others]
    require(features, "No column is left to learn from.")
    return Columns(features, target, group, cluster)


def target_of(model: "ConformalForestClassifier", target: str | None) -> str:
    """The column of true labels: the one named, or else the one that the model was fitted on."""
    name = target or model.metadata.get("target", "")
    require(name, "The model does not record its target column: name it with --target.")
    return name


def source_name(data: str) -> str:
    return "standard input" if data == "-" else data
