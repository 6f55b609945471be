from typing import Annotated

from typer import Option

from hedgerow.cli.inputs import load_model
from hedgerow.cli.options import Alphas, DataPath, Json, KnownTarget, ModelPath, Reading, Threads, parse_alpha
from hedgerow.cli.printing import print_json, print_text
from hedgerow.cli.results import print_errors, print_summary
from hedgerow.cli.streaming import assess_labelled
from hedgerow.core.errors import note, require


def command(
    model_path: ModelPath,
    data: DataPath,
    *,
    target: KnownTarget = None,
    alpha: Alphas = None,
    as_json: Json = False,
    report: Annotated[str | None, Option(metavar="PAGE.html", help="Also write a page with plots.")] = None,
    threads: Threads = None,
    reading: Reading,
) -> None:
    """Check a model's promises on labelled rows that it has not seen."""
    from hedgerow.metrics.evaluation import Evaluation
    from hedgerow.tables.atomic import refuse_overwrite

    if report is not None:
        require(report.lower().endswith((".html", ".htm")), f"Cannot write {report}: end the report's name in .html.")
        refuse_overwrite(report, [model_path, data])
    model = load_model(model_path, threads)
    with reading.applied():
        prediction, codes, groups = assess_labelled(model, data, target, parse_alpha(alpha, model.classes_))
        evaluation = Evaluation.of(model, prediction, codes, groups)
    if [own.rows for own in evaluation.classes.values()] == model.class_counts_.tolist():
        note("Each class has as many rows as in training. If these are the training rows, the figures are too good.")
    if report is not None:
        from hedgerow.report.page import write_report

        write_report(model, prediction, codes, report, inputs=[model_path, data], groups=groups)
    if as_json:
        print_json(evaluation.to_dict())
        return
    print_errors(evaluation)
    print_text()
    print_summary(evaluation)
    print_text(
        f"Mean set size: {evaluation.mean_set_size:.3f}, or {evaluation.class_averaged_set_size:.3f} with every class "
        f"counting alike. Observed fuzziness: {evaluation.observed_fuzziness:.4f}."
    )
