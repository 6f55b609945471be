from typing import Annotated

from typer import Exit, Option

from hedgerow.cli.inputs import load_model
from hedgerow.cli.options import DataPath, Keep, ModelPath, Output, Reading, Threads
from hedgerow.cli.printing import print_note
from hedgerow.cli.whole_tables import NEEDS_ATTENTION, Scored, WantedLabels


def command(
    model_path: ModelPath,
    data: DataPath,
    *,
    budget: Annotated[float | None, Option(metavar="SHARE", help="The share of rows that can be reviewed.")] = None,
    miss_rate: Annotated[
        float | None, Option(metavar="SHARE", help="The share of a wanted class that may be accepted.")
    ] = None,
    false_flags: Annotated[
        float, Option(metavar="SHARE", help="The share of another class that may be flagged; 0 flags nothing.")
    ] = 0.01,
    wanted: WantedLabels = None,
    output: Output = None,
    keep: Keep = None,
    threads: Threads = None,
    reading: Reading,
) -> None:
    """Accept, review or flag each row, within a review budget.

    With --budget, it states the miss rate that the budget buys. With --miss-rate too, it keeps the miss rate, and exits
    with status 3 if that takes more than the budget.
    """
    from hedgerow.analysis.triage import triage
    from hedgerow.tables.writing import check_destination

    check_destination(output, [model_path, data])
    model = load_model(model_path, threads)
    with reading.applied():
        table = Scored.read(model, data, keep or ())
    result = triage(
        model, table.prediction, budget=budget, miss_rate=miss_rate, wanted=wanted or None, false_flags=false_flags
    )
    table.write(result.columns(), output)
    for line in str(result).splitlines():
        print_note(line)
    if not result.within_budget:
        raise Exit(NEEDS_ATTENTION)
