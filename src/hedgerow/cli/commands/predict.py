from hedgerow.cli.inputs import load_model
from hedgerow.cli.options import Alphas, DataPath, Keep, ModelPath, Output, Reading, Scheduler, Threads, parse_alpha
from hedgerow.cli.streaming import stream_table


def command(
    model_path: ModelPath,
    data: DataPath,
    *,
    output: Output = None,
    alpha: Alphas = None,
    keep: Keep = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
    reading: Reading,
) -> None:
    """Write a label set and p-values for each row of a table."""
    from hedgerow.tables.writing import check_destination, write_batches

    check_destination(output, [model_path, data])
    model = load_model(model_path, threads)
    levels = parse_alpha(alpha, model.classes_)
    with reading.applied():
        if scheduler is not None:
            from hedgerow.distributed import predict_files

            write_batches(predict_files(model, data, alpha=levels, keep=keep, scheduler=scheduler), output)
        else:
            stream_table(
                model, data, lambda rows: model.assess_rows(rows, levels).columns(sets_as_text=True), output, keep=keep
            )
