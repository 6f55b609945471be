"""The commands that answer for each row, and the one that checks those answers."""

from typing import Annotated

from typer import Exit, Option

from hedgerow.cli.options import (
    NEEDS_ATTENTION,
    Alphas,
    Inputs,
    Json,
    Keep,
    KnownTarget,
    Output,
    Prevalence,
    Reasons,
    Report,
    Scheduler,
    Strict,
    parse_prevalence,
)
from hedgerow.cli.printing import print_json
from hedgerow.core.errors import require
from hedgerow.tables.atomic import check_output


def predict(
    *,
    output: Output = None,
    alpha: Alphas = None,
    side: Annotated[
        str, Option(metavar="NAME", help="For a quantity: lower or upper gives one bound, with all of alpha.")
    ] = "both",
    quantile: Annotated[
        list[float] | None, Option(metavar="SHARE", help="For a quantity: add this quantile, such as 0.9. Repeatable.")
    ] = None,
    above: Annotated[
        list[float] | None, Option(metavar="LIMIT", help="For a quantity: add the chance of exceeding it. Repeatable.")
    ] = None,
    reasons: Reasons = None,
    keep: Keep = None,
    scheduler: Scheduler = None,
    inputs: Inputs,
) -> None:
    """Write a label set and p-values, or an interval, for each row of a table."""
    from hedgerow.analysis.results import Request

    job = inputs.open(output)
    request = Request(job.kind.alpha(job.model, alpha), side, quantile or (), above or (), reasons)
    if scheduler is None:
        job.stream(lambda table, rows: request.columns(job.model, table, rows, for_file=True), keep)
        return
    from hedgerow.distributed import predict_files
    from hedgerow.distributed.parquet import ParquetTable
    from hedgerow.tables.writing import write_batches

    table = ParquetTable(job.data, job.options)
    asked = {name: own for name, own in vars(request).items() if name != "decides"}
    write_batches(predict_files(job.model, table, keep=keep or (), scheduler=scheduler, **asked), output)


def evaluate(
    *,
    target: KnownTarget = None,
    alpha: Alphas = None,
    as_json: Json = False,
    report: Report = None,
    strict: Strict = False,
    inputs: Inputs,
) -> None:
    """Check a model's promises on labelled rows that it has not seen."""
    check_output(report, ("html", "htm"), [inputs.model_path, inputs.data])
    job = inputs.open()
    model, kind = job.model, job.kind
    levels = [kind.alpha(model, alpha), *(kind.other_levels if report else ())]
    (answers, *others), truth, groups, chances, seen = job.test(target, levels)
    evaluation = kind.evaluation.of(model, answers, truth, groups, chances)
    if report is not None:
        from hedgerow.cli.jobs import file_name
        from hedgerow.report.page import write_report

        facts = [
            ("Model file", file_name(inputs.model_path)),
            ("Tested on", f"{len(truth):,} rows of {file_name(inputs.data)}"),
        ]
        write_report(
            model,
            answers,
            truth,
            report,
            groups=groups,
            review_chance=chances,
            other_levels=others,
            facts=facts,
            seen_rows=seen,
        )
    if as_json:
        print_json(evaluation.to_dict())
    else:
        kind.print_evaluation(evaluation)
    if strict and evaluation.failed:
        raise Exit(NEEDS_ATTENTION)


def probabilities(
    *,
    labelled: Annotated[
        str | None, Option(metavar="FILE", help="Calibrate on these new rows. Needed for more than two classes.")
    ] = None,
    target: KnownTarget = None,
    prevalence: Prevalence = None,
    output: Output = None,
    keep: Keep = None,
    inputs: Inputs,
) -> None:
    """Write class probabilities that are calibrated to the real class ratio."""
    from hedgerow.analysis.probabilities import Probabilities
    from hedgerow.estimators.set_model import as_classifier

    require(labelled or target is None, "--target applies only with --labelled.")
    shares = parse_prevalence(prevalence)
    job = inputs.open(output, labelled)
    as_classifier(job.model)
    known = job.labelled(labelled, target, calibrates=True) if labelled else None
    X, y, chances = (known.X, known.y, known.review_chance) if known else (None, None, None)
    calibrated = Probabilities.calibrate(job.model, X, y, prevalence=shares, review_chance=chances)
    job.stream(lambda _, rows: calibrated.columns(rows), keep)
