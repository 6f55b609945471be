"""The commands that answer for each row, and the one that checks those answers."""

from typing import Annotated

from typer import Option

from hedgerow.cli.options import (
    Alphas,
    Inputs,
    Json,
    Keep,
    KnownTarget,
    Output,
    Scheduler,
    parse_alpha,
    parse_per_class,
)
from hedgerow.cli.printing import print_json, print_text
from hedgerow.core.errors import HedgerowError, note, require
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
    inputs: Inputs,
) -> None:
    """Check a model's promises on labelled rows that it has not seen."""
    from hedgerow.cli.statements import print_evaluation
    from hedgerow.metrics.evaluation import Evaluation

    check_output(report, ("html", "htm"), [inputs.model_path, inputs.data])
    job = inputs.open()
    model = job.model
    prediction, _, codes, groups = job.score((), parse_alpha(alpha, model.classes_), job.target(target))
    evaluation = Evaluation.of(model, prediction, codes, groups)
    if [own.rows for own in evaluation.classes.values()] == model.class_counts_.tolist():
        note("Each class has as many rows as in training. If these are the training rows, the figures are too good.")
    if report is not None:
        from hedgerow.report.page import write_report

        write_report(model, prediction, codes, report, groups=groups)
    if as_json:
        print_json(evaluation.to_dict())
        return
    print_evaluation(evaluation)
    print_text(
        f"Mean set size: {evaluation.mean_set_size:.3f}, or {evaluation.class_averaged_set_size:.3f} with every class "
        f"counting alike. Observed fuzziness: {evaluation.observed_fuzziness:.4f}."
    )


def probabilities(
    *,
    labelled: Annotated[
        str | None, Option(metavar="FILE", help="Calibrate on these new rows. Needed for more than two classes.")
    ] = None,
    target: KnownTarget = None,
    prevalence: Annotated[
        list[str] | None,
        Option(metavar="LABEL=SHARE", help="A class's real share, if the labelled rows have another. Repeatable."),
    ] = None,
    output: Output = None,
    keep: Keep = None,
    inputs: Inputs,
) -> None:
    """Write class probabilities that are calibrated to the real class ratio."""
    from hedgerow.analysis.probabilities import Probabilities

    require(labelled or target is None, "--target applies only with --labelled.")
    shares = parse_per_class("--prevalence", prevalence, ())
    if isinstance(shares, float) or any("=" not in given for given in prevalence or ()):
        raise HedgerowError("--prevalence needs a label, as in fraud=0.002.")
    job = inputs.open(output, labelled)
    known = job.labelled(labelled, target, calibrates=True) if labelled else None
    X, y = (known.X, known.y) if known else (None, None)
    job.stream(Probabilities.calibrate(job.model, X, y, prevalence=shares).columns, keep)
