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
    Scheduler,
    parse_alpha,
    parse_prevalence,
)
from hedgerow.cli.printing import print_json, print_text
from hedgerow.core.errors import require
from hedgerow.tables.atomic import check_output


def predict(
    *, output: Output = None, alpha: Alphas = None, keep: Keep = None, scheduler: Scheduler = None, inputs: Inputs
) -> None:
    """Write a label set and p-values for each row of a table."""
    job = inputs.open(output)
    levels = parse_alpha(alpha, job.model.classes_)
    if scheduler is None:
        job.stream(lambda rows: job.model.assess_rows(rows, levels).columns(sets_as_text=True), keep)
        return
    from hedgerow.distributed import predict_files
    from hedgerow.distributed.parquet import ParquetTable
    from hedgerow.tables.writing import write_batches

    table = ParquetTable(job.data, job.options)
    write_batches(predict_files(job.model, table, alpha=levels, keep=keep or (), scheduler=scheduler), output)


def evaluate(
    *,
    target: KnownTarget = None,
    alpha: Alphas = None,
    as_json: Json = False,
    report: Annotated[str | None, Option(metavar="PAGE.html", help="Also write a page with plots.")] = None,
    strict: Annotated[bool, Option("--strict", help="Exit with status 3 if more is missed than alpha allows.")] = False,
    inputs: Inputs,
) -> None:
    """Check a model's promises on labelled rows that it has not seen."""
    from hedgerow.cli.statements import print_evaluation
    from hedgerow.metrics.evaluation import Evaluation

    check_output(report, ("html", "htm"), [inputs.model_path, inputs.data])
    job = inputs.open()
    model = job.model
    prediction, codes, groups, chances = job.test(target, parse_alpha(alpha, model.classes_))
    evaluation = Evaluation.of(model, prediction, codes, groups, chances)
    if report is not None:
        from hedgerow.report.page import write_report

        write_report(model, prediction, codes, report, groups=groups, review_chance=chances)
    if as_json:
        print_json(evaluation.to_dict())
    else:
        print_evaluation(evaluation)
        print_text(
            f"Mean set size: {evaluation.mean_set_size:.3f}, or {evaluation.class_averaged_set_size:.3f} with every "
            f"class counting alike. Observed fuzziness: {evaluation.observed_fuzziness:.4f}."
        )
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

    require(labelled or target is None, "--target applies only with --labelled.")
    shares = parse_prevalence(prevalence)
    job = inputs.open(output, labelled)
    known = job.labelled(labelled, target, calibrates=True) if labelled else None
    X, y, chances = (known.X, known.y, known.review_chance) if known else (None, None, None)
    job.stream(Probabilities.calibrate(job.model, X, y, prevalence=shares, review_chance=chances).columns, keep)
