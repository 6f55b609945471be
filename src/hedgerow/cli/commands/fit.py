from typing import Annotated

from typer import Option

from hedgerow.cli.inputs import load_labelled
from hedgerow.cli.model_options import ModelOptions
from hedgerow.cli.options import DataPath, Roles, TrainingReading


def command(
    data: DataPath,
    roles: Roles,
    output: Annotated[str, Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    options: ModelOptions,
    reading: TrainingReading,
) -> None:
    """Fit a model on a labelled table, and say what it promises."""
    from hedgerow.tables.atomic import refuse_overwrite

    refuse_overwrite(output, [data])
    options.check()
    with reading.applied():
        table = load_labelled(data, roles, options.cluster_column)
        model = options.build(table).fit(table.X, table.y, table.groups)
    model.metadata = table.metadata
    model.save(output)
