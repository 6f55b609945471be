from hedgerow.cli.inputs import load_model
from hedgerow.cli.options import Alphas, DataPath, Keep, ModelPath, Output, Reading, Threads, parse_alpha
from hedgerow.cli.streaming import stream_table


def command(
    model_path: ModelPath,
    data: DataPath,
    *,
    output: Output = None,
    alpha: Alphas = None,
    keep: Keep = None,
    threads: Threads = None,
    reading: Reading,
) -> None:
    """Write a label set and p-values for each row of a table."""
    from hedgerow.tables.writing import check_destination

    check_destination(output, [model_path, data])
    model = load_model(model_path, threads)
    levels = parse_alpha(alpha, model.classes_)
    with reading.applied():
        stream_table(model, data, lambda rows: model.assess_rows(rows, levels).columns(True), output, keep=keep)
