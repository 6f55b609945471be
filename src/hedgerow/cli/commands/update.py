from typing import Annotated

from typer import Option

from hedgerow.cli.inputs import load_model
from hedgerow.cli.options import DataPath, KnownTarget, ModelPath, Reading, Threads
from hedgerow.cli.printing import print_text
from hedgerow.cli.promises import print_promises
from hedgerow.cli.whole_tables import read_labelled, refuse_picked


def command(
    model_path: ModelPath,
    data: DataPath,
    *,
    output: Annotated[str, Option("--output", "-o", metavar="FILE", help="The new model file. It may be MODEL.")],
    replace: Annotated[bool, Option("--replace", help="Drop the old calibration rows, as after drift.")] = False,
    target: KnownTarget = None,
    threads: Threads = None,
    reading: Reading,
) -> None:
    """Calibrate a model on newly labelled rows, without regrowing it.

    The rows must be new to the model and drawn at random: not those that were reviewed, flagged or suggested.
    """
    from hedgerow.analysis.labelling import recalibrate
    from hedgerow.tables.atomic import refuse_overwrite

    refuse_overwrite(output, [data])
    model = load_model(model_path, threads)
    with reading.applied():
        table = read_labelled(model, data, target)
        refuse_picked(table.X)
        if replace:
            model = recalibrate(model, table.X, table.y, table.groups)
        else:
            model.add_calibration(table.X, table.y, table.groups)
    # The file must not depend on how many threads wrote it.
    model.n_jobs = -1
    model.save(output)
    print_text(f"{'Calibrated afresh on' if replace else 'Added'} {table.X.height:,} rows, and wrote {output}.")
    print_text("The promises below need those rows to be new to the model and drawn at random.")
    print_text()
    print_promises(model)
