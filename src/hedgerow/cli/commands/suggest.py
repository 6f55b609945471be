from typing import Annotated

from typer import Option

from hedgerow.cli.inputs import load_model
from hedgerow.cli.options import DataPath, ModelPath, Output, Reading, Threads
from hedgerow.cli.printing import print_note
from hedgerow.cli.whole_tables import PICKED, Scored


def command(
    model_path: ModelPath,
    data: DataPath,
    *,
    count: Annotated[int, Option(metavar="N", min=1, help="How many rows to list.")] = 100,
    output: Output = None,
    threads: Threads = None,
    reading: Reading,
) -> None:
    """List the unlabelled rows that fit no class well, to be labelled.

    Their labels may train a model, but must never calibrate one.
    """
    from hedgerow.analysis.labelling import suggest
    from hedgerow.tables.writing import check_destination

    check_destination(output, [model_path, data])
    model = load_model(model_path, threads)
    with reading.applied():
        table = Scored.read(model, data, None)
    positions = suggest(model, table.prediction, count)
    results = {"credibility": table.prediction.p[positions].max(axis=1), PICKED: ["credibility"] * len(positions)}
    table.write(results, output, positions)
    print_note(
        "These rows are not a random sample, so they must not calibrate a model. After fitting on their labels, run "
        "'update --replace' on rows drawn at random."
    )
