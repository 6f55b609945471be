"""The commands that write a model."""

from typing import Annotated

from typer import Option

from hedgerow.cli.model_options import ModelOptions
from hedgerow.cli.options import (
    DataPath,
    Inputs,
    KnownTarget,
    Prevalence,
    Roles,
    Scheduler,
    TrainingFileOptions,
    parse_prevalence,
)
from hedgerow.cli.printing import print_text
from hedgerow.core.errors import require
from hedgerow.tables.atomic import locked, refuse_overwrite


def fit(
    data: DataPath,
    roles: Roles,
    output: Annotated[str, Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    options: ModelOptions,
    reading: TrainingFileOptions,
    wanted: Annotated[
        list[str] | None, Option(metavar="LABEL", help="A class to catch. Repeatable. Default: all but the commonest.")
    ] = None,
    prevalence: Prevalence = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit a model on a labelled table, and say what it promises.

    A target of classes gives label sets, and alpha is 0.05. A quantity gives intervals, and alpha is 0.1.
    """
    from hedgerow.cli.jobs import file_name, fit_on_cluster, read_training
    from hedgerow.cli.kinds import kind_of
    from hedgerow.cli.statements import print_importances
    from hedgerow.encoding.names import listed

    require(output != "-", "A model cannot go to standard output: give -o a file name.")
    refuse_overwrite(output, [data])
    options.check()
    shares = parse_prevalence(prevalence)
    if scheduler is not None:
        model = fit_on_cluster(data, reading.read_options(), roles, options, scheduler)
    else:
        table = read_training(data, reading.read_options(), roles, options.task, options.cluster_column)
        kind_of(model := options.build(table)).refuse(wanted=wanted, prevalence=shares)
        model.fit(table.X, table.truth, table.groups, review_chance=table.review_chance)
        model.metadata = {"target": table.y.name} | ({} if table.groups is None else {"group": table.groups.name})
    kind, caught = kind_of(model), []
    if wanted or shares:
        kind.refuse(wanted=wanted, prevalence=shares)
        caught = model.set_params(wanted=wanted or None, prevalence=shares).wanted_
    options.check_schemes(model.calibration_.schemes)
    model.metadata = model.metadata | {"data": file_name(data)}
    model.save(output)
    rows, columns = model.fitted_.class_counts.sum(), len(model.schema_.used)
    print_text(f"{kind.fitted} on {rows:,} rows and {columns:,} column(s). Saved {output}.")
    print_importances(model)
    print_text()
    kind.print_promises(model)
    if wanted:
        print_text(f"Triage and shortlists look for {listed(caught)}.")


def update(
    *,
    output: Annotated[str, Option("--output", "-o", metavar="FILE", help="The new model file. It may be MODEL.")],
    replace: Annotated[bool, Option("--replace", help="Drop the old calibration rows, as after drift.")] = False,
    target: KnownTarget = None,
    inputs: Inputs,
) -> None:
    """Calibrate a model on newly labelled rows, without regrowing it.

    Rows that it has seen are skipped. The rest must be drawn at random, or come with the
    review_chance that 'triage --audit' writes.
    """
    from hedgerow.analysis.labelling import recalibrate

    refuse_overwrite(output, [inputs.data])
    # Another run that updates the same file must not start from what this one is about to replace.
    with locked(output):
        job = inputs.open()
        model, table = job.model, job.labelled(job.data, target, calibrates=True)
        before = 0 if replace else model.fitted_.class_counts.sum()
        if replace:
            model = recalibrate(model, table.X, table.truth, table.groups, review_chance=table.review_chance)
        else:
            model.add_calibration(table.X, table.truth, table.groups, review_chance=table.review_chance)
        job.save(model, output)
    rows = model.fitted_.class_counts.sum() - before
    print_text(f"{'Calibrated afresh on' if replace else 'Added'} {rows:,} rows, and wrote {output}.")
    if rows and table.review_chance is None:
        print_text("The promises below need those rows to be drawn at random.")
    print_text()
    job.kind.print_promises(model)
