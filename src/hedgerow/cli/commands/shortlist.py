from typing import Annotated

from typer import Option

from hedgerow.cli.inputs import load_model
from hedgerow.cli.options import DataPath, Keep, ModelPath, Output, Reading, Threads
from hedgerow.cli.printing import print_note
from hedgerow.cli.whole_tables import Scored, WantedLabels


def command(
    model_path: ModelPath,
    data: DataPath,
    *,
    fdr: Annotated[float, Option(metavar="SHARE", help="The share of the list that may be wrong, on average.")] = 0.1,
    wanted: WantedLabels = None,
    output: Output = None,
    keep: Keep = None,
    threads: Threads = None,
    reading: Reading,
) -> None:
    """List the surest cases, with a bounded share of false ones."""
    from hedgerow.analysis.shortlist import shortlist
    from hedgerow.tables.writing import check_destination

    check_destination(output, [model_path, data])
    model = load_model(model_path, threads)
    with reading.applied():
        table = Scored.read(model, data, keep or ())
    result = shortlist(model, table.prediction, fdr=fdr, wanted=wanted or None)
    table.write(result.columns(), output, result.positions)
    print_note(str(result))
