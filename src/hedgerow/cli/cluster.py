"""Hand work to a Dask cluster, for ``--scheduler``."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING

from hedgerow.cli.inputs import name_roles
from hedgerow.cli.model_options import ModelOptions
from hedgerow.cli.options import Reading, Roles
from hedgerow.core.errors import require

if TYPE_CHECKING:
    import polars as pl

    from hedgerow import ConformalForestClassifier
    from hedgerow.core.pvalues import Alpha


def fit_on_cluster(
    data: str, roles: Roles, options: ModelOptions, reading: Reading, scheduler: str
) -> "ConformalForestClassifier":
    _check(reading)
    require(options.cluster_column is None, "--cluster-column cannot be combined with --scheduler.")
    require(roles.group is None, "--group cannot be combined with --scheduler.")
    from hedgerow.distributed import fit_files
    from hedgerow.tables.labels import file_labels
    from hedgerow.tables.reading import read_batches

    columns = name_roles(next(read_batches(data, batch_rows=1)).columns, roles)
    labels: set[str] = set()
    # A pass over the table is worth making only to check options that name labels.
    if any("=" in text for text in (*(options.alpha or ()), *(options.theta or ()))):
        labels.update(label for batch in read_batches(data) for label in file_labels(batch[columns.target]).unique())
    model = options.build_for(columns.features, sorted(labels))
    model = fit_files(model, data, target=columns.target, drop=roles.drop or (), scheduler=scheduler)
    model.metadata = {"target": columns.target}
    return model


def predict_on_cluster(
    model: "ConformalForestClassifier",
    data: str,
    alpha: "Alpha | None",
    keep: list[str] | None,
    reading: Reading,
    scheduler: str,
) -> Iterator["pl.DataFrame"]:
    _check(reading)
    from hedgerow.distributed import predict_files

    return predict_files(model, data, alpha=alpha, keep=keep or (), scheduler=scheduler)


def _check(reading: Reading) -> None:
    require(find_spec("dask") and find_spec("distributed"), "--scheduler needs Dask: pip install 'hedgerow[dask]'.")
    require(not any(vars(reading).values()), "Options for reading a table cannot be combined with --scheduler.")
