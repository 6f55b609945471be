from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Option

from hedgerow.cli.options import Inputs, Json, KnownTarget
from hedgerow.cli.printing import percent, print_json, print_table, print_text
from hedgerow.tables.atomic import PICTURE_FORMATS, check_output

if TYPE_CHECKING:
    from hedgerow.analysis.explain import Explanation


def explain(
    *,
    labelled: Annotated[str, Option(metavar="FILE", help="Labelled rows to compare with, such as the training table.")],
    row: Annotated[int, Option(metavar="N", min=1, help="The row of DATA, counted from 1 without the header.")] = 1,
    neighbours: Annotated[int, Option(metavar="N", min=1, help="Similar rows to show of each class.")] = 3,
    columns: Annotated[int, Option(metavar="N", min=1, help="Columns to show.")] = 5,
    show: Annotated[
        list[str] | None, Option(metavar="COL", help="Show this column of similar rows. Repeatable.")
    ] = None,
    picture: Annotated[str | None, Option("--map", metavar="FILE", help="Draw a map: .png, .svg or .pdf.")] = None,
    target: KnownTarget = None,
    as_json: Json = False,
    inputs: Inputs,
) -> None:
    """Say why one row got its answer, and show the labelled rows most like it."""
    from hedgerow.analysis.explain import explain
    from hedgerow.analysis.proximity import proximity_map
    from hedgerow.encoding.frames import column_text
    from hedgerow.encoding.names import find_column
    from hedgerow.estimators.set_model import as_classifier
    from hedgerow.tables.reading import source_name

    check_output(picture, PICTURE_FORMATS, [inputs.model_path, inputs.data, labelled])
    job = inputs.open()
    as_classifier(job.model)
    one, known = job.row(row), job.labelled(labelled, target)
    shown = [find_column(known.X.native.columns, name) for name in show or ()]
    result = explain(job.model, one, known.X, known.y, neighbours=neighbours, columns=columns)
    if picture is not None:
        from hedgerow.report.proximity_map import save_proximity_map

        save_proximity_map(proximity_map(job.model, known.X, known.y, one), picture)
    positions = [neighbour.position for neighbour in result.neighbours]
    names = shown or [each.column for each in result.influences if each.column in known.X.native.columns]
    cells = {name: column_text(known.X, name, positions) for name in names}
    if as_json:
        _print_as_json(result, cells)
    else:
        _print_in_words(result, cells, source_name(labelled))


def _print_as_json(result: "Explanation", cells: dict[str, list[str]]) -> None:
    similar = [
        {
            "row": each.position + 1,
            "label": str(each.label),
            "proximity": each.proximity,
            "values": {name: texts[place] for name, texts in cells.items()},
        }
        for place, each in enumerate(result.neighbours)
    ]
    p = {str(label): value for label, value in result.p.items()}
    print_json(asdict(result) | {"prediction": str(result.prediction), "p": p, "neighbours": similar})


def _print_in_words(result: "Explanation", cells: dict[str, list[str]], source: str) -> None:
    print_text(result.sentences[0])
    for sentence in result.sentences[1:]:
        print_text(f"  {sentence}")
    print_text()
    print_text(f"What moved the forest's support for {result.prediction!r}, in points out of 100:")
    print_table(
        ("column", "value", "effect"),
        [(each.column, each.value or "(missing)", f"{100 * each.effect:+.1f}") for each in result.influences],
    )
    print_text()
    print_text(f"The most similar rows of {source}, by the share of trees that put them in the same leaf:")
    print_table(
        ("class", "row", "proximity", *cells),
        [
            (each.label, each.position + 1, percent(each.proximity), *(texts[place] for texts in cells.values()))
            for place, each in enumerate(result.neighbours)
        ],
    )
