from typing import Annotated

from typer import Option

from hedgerow.cli.inputs import load_model
from hedgerow.cli.options import DataPath, Keep, KnownTarget, ModelPath, Output, Reading, Threads, parse_per_class
from hedgerow.cli.streaming import stream_table
from hedgerow.cli.whole_tables import read_labelled, refuse_picked
from hedgerow.core.errors import HedgerowError, require


def command(
    model_path: ModelPath,
    data: DataPath,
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
    threads: Threads = None,
    reading: Reading,
) -> None:
    """Write class probabilities that are calibrated to the real class ratio."""
    from hedgerow.analysis.probabilities import Probabilities
    from hedgerow.tables.writing import check_destination

    require(labelled or target is None, "--target applies only with --labelled.")
    shares = parse_per_class("--prevalence", prevalence, ())
    if isinstance(shares, float) or any("=" not in given for given in prevalence or ()):
        raise HedgerowError("--prevalence needs a label, as in fraud=0.002.")
    check_destination(output, [model_path, data, *filter(None, [labelled])])
    model, X, y = load_model(model_path, threads), None, None
    with reading.applied():
        if labelled:
            table = read_labelled(model, labelled, target)
            refuse_picked(table.X)
            X, y = table.X, table.y
        calibrated = Probabilities.calibrate(model, X, y, prevalence=shares)
        stream_table(model, data, calibrated.columns, output, keep=keep)
