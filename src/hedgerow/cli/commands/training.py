"""The commands that write a model."""

from typing import Annotated

from typer import Option

from hedgerow.cli.model_options import ModelOptions
from hedgerow.cli.options import DataPath, Inputs, KnownTarget, Roles, Scheduler, TrainingFileOptions
from hedgerow.cli.printing import print_text
from hedgerow.core.errors import require
from hedgerow.tables.atomic import refuse_overwrite


def fit(
    data: DataPath,
    roles: Roles,
    output: Annotated[str, Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    options: ModelOptions,
    reading: TrainingFileOptions,
    scheduler: Scheduler = None,
) -> None:
    """Fit a model on a labelled table, and say what it promises."""
    from hedgerow.cli.jobs import fit_on_cluster, read_training
    from hedgerow.cli.statements import print_promises

    require(output != "-", "A model cannot go to standard output: give -o a file name.")
    refuse_overwrite(output, [data])
    options.check()
    if scheduler is not None:
        model = fit_on_cluster(data, reading.read_options(), roles, options, scheduler)
    else:
        table = read_training(data, reading.read_options(), roles, options.cluster_column)
        model = options.build(table).fit(table.X, table.y, table.groups)
        model.metadata = {"target": table.y.name} | ({} if table.groups is None else {"group": table.groups.name})
    options.check_schemes(model.calibration_.schemes)
    model.save(output)
    print_text(f"Fitted on {model.class_counts_.sum():,} rows and {model.n_features_in_:,} column(s). Saved {output}.")
    print_text()
    print_promises(model)


def update(
    *,
    output: Annotated[str, Option("--output", "-o", metavar="FILE", help="The new model file. It may be MODEL.")],
    replace: Annotated[bool, Option("--replace", help="Drop the old calibration rows, as after drift.")] = False,
    target: KnownTarget = None,
    inputs: Inputs,
) -> None:
    """Calibrate a model on newly labelled rows, without regrowing it.

    The rows must be new to the model and drawn at random: not those that were reviewed, flagged or suggested.
    """
    from hedgerow.analysis.labelling import recalibrate
    from hedgerow.cli.statements import print_promises

    refuse_overwrite(output, [inputs.data])
    job = inputs.open()
    model, table = job.model, job.labelled(job.data, target, calibrates=True)
    if replace:
        model = recalibrate(model, table.X, table.y, table.groups)
    else:
        model.add_calibration(table.X, table.y, table.groups)
    # The file must not depend on how many threads wrote it.
    model.n_jobs = -1
    model.save(output)
    print_text(f"{'Calibrated afresh on' if replace else 'Added'} {table.X.n_rows:,} rows, and wrote {output}.")
    print_text("The promises below need those rows to be new to the model and drawn at random.")
    print_text()
    print_promises(model)
