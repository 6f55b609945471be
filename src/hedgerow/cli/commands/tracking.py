"""The commands for rows that arrive in time order: replay the past, and run each day."""

from dataclasses import replace
from typing import Annotated, Any

from typer import Argument, Exit, Option

from hedgerow.cli.commands.decisions import Audit, Novelty, WantedLabels
from hedgerow.cli.model_options import ModelOptions
from hedgerow.cli.options import (
    NEEDS_ATTENTION,
    DataPath,
    FileOptions,
    Inputs,
    Json,
    Keep,
    KnownTarget,
    ModelPath,
    NoFeedCheck,
    Output,
    Roles,
    Threads,
    TrainingFileOptions,
)
from hedgerow.core.errors import require
from hedgerow.tables.atomic import check_output, locked, refuse_overwrite


def backtest(
    *,
    data: DataPath,
    roles: Roles,
    start: Annotated[float, Option(metavar="SHARE|N", help="The rows before the replay.")] = 0.3,
    batch: Annotated[
        str | None, Option(metavar="N|TIME", help="Rows scored together, or a duration such as 1d. Default: 1/200.")
    ] = None,
    delay: Annotated[str, Option(metavar="N|TIME", help="How late labels are: batches, or a duration.")] = "1",
    refit_every: Annotated[
        str | None, Option(metavar="N|TIME", help="Batches or a duration; 0 for never. Default: 14 refits.")
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Also write every period's figures to this table.")
    ] = None,
    report: Annotated[str | None, Option(metavar="PAGE.html", help="Also write a page with plots.")] = None,
    no_feed_check: NoFeedCheck = False,
    options: ModelOptions,
    reading: TrainingFileOptions,
) -> None:
    """Replay a labelled history, and compare a fixed model, refits and tracking.

    Rows come in the order of --time, or else of the table. Durations (12h, 30d, 2w) need dates in --time.
    """
    from hedgerow.analysis.tracking.backtesting import backtest
    from hedgerow.cli.jobs import read_training, write_table
    from hedgerow.cli.kinds import kind_of
    from hedgerow.encoding.frames import take_rows
    from hedgerow.tables.writing import check_destination

    check_destination(output, [data])
    check_output(report, ("html", "htm"), [data])
    options.check()
    require(options.cluster_column is None, "--cluster-column cannot be used in a backtest: give --clusters.")
    table = read_training(data, reading.read_options(), roles, options.task, None, blanks=True)
    require(table.review_chance is None, "A backtest needs labels for all rows, and this history has an audit sample.")
    known = table.y.is_not_null()
    model = options.build(replace(table, X=take_rows(table.X, known.arg_true()), y=table.y.filter(known)))
    model.check_feed = not no_feed_check
    schedule: dict[str, Any] = {
        "start": int(start) if start >= 1 and start.is_integer() else start,
        "refit_every": refit_every,
    }
    result = backtest(model, table.X, table.truth, batch=batch, delay=delay, groups=table.groups, **schedule)
    if output is not None:
        write_table(result.columns(), output)
    if report is not None:
        from hedgerow.report.backtest import write_backtest_report

        write_backtest_report(result, report)
    if output != "-":
        kind_of(model).print_backtest(result)


def track(
    *,
    model_path: ModelPath,
    data: Annotated[str | None, Argument(metavar="DATA", help="Today's rows, if there are any.")] = None,
    state: Annotated[str, Option(metavar="FILE", help="Go on from this file if it exists, and write it back.")],
    labels: Annotated[
        str | None, Option(metavar="FILE", help="Labels that have come in: a table with the id and the target.")
    ] = None,
    id_column: Annotated[str | None, Option("--id", metavar="COL", help="The column that names each row.")] = None,
    audit: Audit = None,
    wanted: WantedLabels = None,
    novelty: Novelty = None,
    refitted: Annotated[bool, Option("--refitted", help="MODEL takes the place of the one used so far.")] = False,
    memory: Annotated[int | None, Option(metavar="N", min=1, help="Rows to remember for labels: 500,000.")] = None,
    target: KnownTarget = None,
    output: Output = None,
    keep: Keep = None,
    as_json: Json = False,
    threads: Threads = None,
    no_feed_check: NoFeedCheck = False,
    reading: FileOptions,
) -> None:
    """The daily routine: take the labels that came in, decide today's rows, and show where the promise stands.

    Each class's level follows its labels, so that its long-run miss rate is bounded however the data change. A
    regressor's intervals follow the true values in the same way. --id, --audit, --wanted, --novelty, --memory and
    --target are remembered. The exit status is 3 if a drift alarm fires in this run, or if labels are too one-sided for
    a bound.
    """
    from hedgerow.cli.routine import Routine

    require(data or not (output or keep), "-o and --keep apply only with a table of rows to score.")
    require("-" not in (data, labels) or data != labels, "Only one table can come from standard input.")
    refuse_overwrite(state, filter(None, [model_path, data, labels]))
    running = {"threads": threads, "no_feed_check": no_feed_check, **vars(reading)}
    inputs = Inputs(model_path=model_path, data=data or labels or model_path, **running)
    job = inputs.open(output, labels, state)
    job.kind.refuse(audit=audit, wanted=wanted, novelty=novelty)
    with locked(state):
        routine = Routine(job, state, refitted, memory)
        routine.remember(id=id_column, audit=audit, wanted=wanted or None, novelty=novelty, target=target)
        if labels is not None:
            routine.learn(labels)
        decided = None if data is None else routine.decide(keep or ())
        # The state goes first. If writing the answers then fails, a second run gives the same ones.
        routine.save()
    if decided is not None:
        job.write(*decided)
    routine.report(as_json, aside=data is not None and output in (None, "-"))
    if routine.needs_attention:
        raise Exit(NEEDS_ATTENTION)
