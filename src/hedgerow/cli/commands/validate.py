from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from hedgerow.cli.model_options import ModelOptions
from hedgerow.cli.options import NEEDS_ATTENTION, DataPath, Json, Report, Roles, Strict, TrainingFileOptions
from hedgerow.cli.printing import level, percent, print_json, print_table, print_text
from hedgerow.core.errors import require
from hedgerow.core.wording import quantity
from hedgerow.tables.atomic import check_output

if TYPE_CHECKING:
    from hedgerow.analysis.validation import Validation


@dataclass(frozen=True)
class Folds:
    cv: Annotated[int, Option("--cv", metavar="N", min=2, max=100, help="The number of folds.")] = 5
    by: Annotated[
        str | None,
        Option("--by", metavar="KIND", help="random, grouped or ordered folds. Default: as the table needs."),
    ] = None


def validate(
    data: DataPath,
    roles: Roles,
    folds: Folds,
    options: ModelOptions,
    reading: TrainingFileOptions,
    report: Report = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Write each row's out-of-fold answer to this table.")
    ] = None,
    as_json: Json = False,
    strict: Strict = False,
) -> None:
    """Check a kind of model without a test set: each row is answered by a model fitted without it."""
    from hedgerow.analysis.validation import validate
    from hedgerow.cli.jobs import file_name, read_training, write_table
    from hedgerow.cli.kinds import kind_of
    from hedgerow.tables.writing import check_destination

    check_output(report, ("html", "htm"), [data])
    check_destination(output, [data])
    require(not (as_json and output == "-"), "--json and -o - cannot both go to standard output.")
    require(options.cluster_column is None, "--cluster-column cannot be used in folds: give --clusters.")
    options.check()
    table = read_training(data, reading.read_options(), roles, options.task, None)
    model = options.build(table)
    given: dict[str, Any] = {"groups": table.groups, "review_chance": table.review_chance}
    facts = [("Data", file_name(data)), ("Predicts", table.y.name)]
    result = validate(model, table.X, table.truth, folds.cv, by=folds.by, report=report, facts=facts, **given)
    if output is not None:
        truth, answers = table.y[result.positions], result.answers
        columns = answers.columns(sets_as_text=True) if hasattr(answers, "p") else answers.columns()
        write_table({"row": result.positions + 1, "truth": truth} | columns, output)
    if as_json:
        levels = {str(alpha): own.to_dict() for alpha, own in result.levels.items()}
        print_json(
            {"by": result.by, "folds": result.folds, "evaluation": result.evaluation.to_dict(), "levels": levels}
        )
    elif output != "-":
        print_text(f"Tested {result.method}.")
        print_text()
        kind_of(model).print_evaluation(result.evaluation)
        _print_levels(result)
    if strict and result.evaluation.failed:
        raise Exit(NEEDS_ATTENTION)


def _print_levels(result: "Validation") -> None:
    figures = result.figures()
    del figures["rows"]
    shown: dict[str, Any] = {
        "alpha": level,
        "error": percent,
        "false_alarms": percent,
        "mean_set_size": "{:.2f}".format,
    }
    shown |= {"mean_width": quantity, "interval_score": quantity}
    titles = {"false_alarms": "in others' sets", "verdict": "promise"}
    print_text()
    print_text("At other levels:")
    print_table(
        [titles.get(name, name.replace("_", " ")) for name in figures],
        zip(*(map(shown.get(name, str), cells) for name, cells in figures.items()), strict=True),
    )
