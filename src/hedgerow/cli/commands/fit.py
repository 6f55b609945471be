from typing import Annotated

from typer import Option

from hedgerow.cli.cluster import fit_on_cluster
from hedgerow.cli.inputs import load_labelled
from hedgerow.cli.model_options import ModelOptions
from hedgerow.cli.options import DataPath, Roles, Scheduler, TrainingReading
from hedgerow.cli.printing import print_text
from hedgerow.cli.promises import print_promises
from hedgerow.core.errors import require


def command(
    data: DataPath,
    roles: Roles,
    output: Annotated[str, Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    options: ModelOptions,
    reading: TrainingReading,
    scheduler: Scheduler = None,
) -> None:
    """Fit a model on a labelled table, and say what it promises."""
    from hedgerow.tables.atomic import refuse_overwrite

    require(output != "-", "A model cannot go to standard output: give -o a file name.")
    refuse_overwrite(output, [data])
    options.check()
    with reading.applied():
        if scheduler is not None:
            model = fit_on_cluster(data, roles, options, scheduler)
        else:
            table = load_labelled(data, roles, options.cluster_column)
            model = options.build(table).fit(table.X, table.y, table.groups)
            model.metadata = table.metadata
    options.check_schemes(model.calibration_.schemes)
    model.save(output)
    print_text(f"Fitted on {model.class_counts_.sum():,} rows and {model.n_features_in_:,} column(s). Saved {output}.")
    print_text()
    print_promises(model)
