"""Fit on a Dask cluster, inside ``with reading.applied():``."""

from typing import TYPE_CHECKING

from hedgerow.cli.model_options import ModelOptions
from hedgerow.cli.options import Roles
from hedgerow.core.errors import require

if TYPE_CHECKING:
    from hedgerow import ConformalForestClassifier


def fit_on_cluster(data: str, roles: Roles, options: ModelOptions, scheduler: str) -> "ConformalForestClassifier":
    require(options.cluster_column is None, "--cluster-column cannot be combined with --scheduler.")
    require(roles.group is None, "--group cannot be combined with --scheduler.")

    from hedgerow.distributed import fit_files
    from hedgerow.distributed.parquet import ParquetTable
    from hedgerow.tables.labels import file_labels
    from hedgerow.tables.reading import read_batches
    from hedgerow.tables.roles import split_columns

    features, target, _ = split_columns(ParquetTable(data).names, roles.target, roles.drop or ())
    labels: set[str] = set()
    # A pass over the table is worth making only for options that name labels.
    if any("=" in text for text in (*(options.alpha or ()), *(options.theta or ()))):
        labels.update(label for batch in read_batches(data) for label in file_labels(batch[target]).unique())
    model = options.build_for(features, sorted(labels))
    return fit_files(model, data, target=target, drop=roles.drop, scheduler=scheduler)
