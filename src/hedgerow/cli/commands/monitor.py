import os
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from hedgerow.cli.inputs import load_model
from hedgerow.cli.options import DataPath, Json, KnownTarget, ModelPath, Reading, Threads
from hedgerow.cli.printing import level, print_json, print_table, print_text
from hedgerow.cli.streaming import encoded_batches
from hedgerow.cli.whole_tables import NEEDS_ATTENTION, refuse_picked
from hedgerow.core.errors import require

if TYPE_CHECKING:
    import polars as pl

    from hedgerow import ConformalForestClassifier
    from hedgerow.analysis.drift import Monitor


def command(
    model_path: ModelPath,
    data: DataPath,
    *,
    state: Annotated[str | None, Option(metavar="FILE", help="Go on from this JSON file, and write it back.")] = None,
    reference: Annotated[
        str | None, Option(metavar="FILE", help="For a new state: rows from before any drift, new to the model.")
    ] = None,
    false_alarm: Annotated[
        float | None, Option(metavar="SHARE", help="For a new state: the chance of ever raising a false alarm: 0.01.")
    ] = None,
    target: KnownTarget = None,
    as_json: Json = False,
    threads: Threads = None,
    reading: Reading,
) -> None:
    """Watch new rows for drift. The exit status is 3 once an alarm has fired.

    A table with the target column is watched class by class, and any other as unlabelled rows.
    """
    from hedgerow.tables.atomic import refuse_overwrite
    from hedgerow.tables.labels import label_codes
    from hedgerow.tables.reading import read_table

    if state is not None:
        refuse_overwrite(state, [model_path, data, *filter(None, [reference])])
    model = load_model(model_path, threads)
    monitor = _resumed(model, state, false_alarm)
    with reading.applied():
        if reference is not None:
            table = read_table(reference)
            monitor.add_reference(table, _labels(model, table, target if target in table.columns else None))
        for batch, rows in encoded_batches(model, data):
            labels = _labels(model, batch, target)
            monitor.update_rows(rows, None if labels is None else label_codes(model.classes_, labels))
    if state is not None:
        monitor.save(state)
    if as_json:
        watches = [asdict(watch) for watch in monitor.watches]
        print_json({"drift": bool(monitor.alarms), "false_alarm": monitor.false_alarm, "watches": watches})
    else:
        _print_watches(monitor)
    if monitor.alarms:
        raise Exit(NEEDS_ATTENTION)


def _resumed(model: "ConformalForestClassifier", state: str | None, false_alarm: float | None) -> "Monitor":
    from hedgerow.analysis.drift import Monitor

    if state is None or not os.path.exists(state):
        return Monitor(model) if false_alarm is None else Monitor(model, false_alarm)
    monitor = Monitor.load(state, model)
    require(
        false_alarm in (None, monitor.false_alarm),
        f"{state} was started with --false-alarm {monitor.false_alarm:g}, which cannot change: start a new state file.",
    )
    return monitor


def _labels(model: "ConformalForestClassifier", table: "pl.DataFrame", target: str | None) -> Any:
    """The column that was named, or else the model's own target if the table has labels in it."""
    from hedgerow.encoding.names import find_column

    refuse_picked(table)
    if target is not None:
        return table[find_column(table.columns, target)]
    name = model.metadata.get("target", "").casefold()
    columns = [table[each] for each in table.columns if name and each.casefold() == name]
    return columns[0] if columns and columns[0].null_count() < table.height else None


def _print_watches(monitor: "Monitor") -> None:
    for watch in monitor.alarms:
        print_text(f"Drift in {watch.name}, at its row {watch.alarm_row:,}: {watch.finding}.")
    if not monitor.alarms:
        print_text("No drift found.")
    print_text()
    print_table(
        ("watch", "rows so far", "evidence", "state"),
        [
            (watch.name, f"{watch.rows:,}", f"{watch.evidence:.2f}", "ALARM" if watch.alarm_row else "quiet")
            for watch in monitor.watches
            if watch.rows
        ],
    )
    print_text()
    print_text(
        f"An alarm fires when its evidence reaches 1. Without drift, the chance that any ever does is at most "
        f"{level(monitor.false_alarm)}."
    )
