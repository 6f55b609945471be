import os
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from hedgerow.cli.options import NEEDS_ATTENTION, Inputs, Json, KnownTarget
from hedgerow.cli.printing import level, print_json, print_table, print_text
from hedgerow.core.errors import require
from hedgerow.encoding.options import ReadState
from hedgerow.tables.atomic import refuse_overwrite

if TYPE_CHECKING:
    from hedgerow import ConformalForestClassifier
    from hedgerow.analysis.drift import Monitor


def monitor(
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
    inputs: Inputs,
) -> None:
    """Watch new rows for drift. The exit status is 3 once an alarm has fired.

    A table with the target column is watched class by class, and any other as unlabelled rows.
    """
    from hedgerow.encoding.containers import view
    from hedgerow.tables.reading import read_table

    if state is not None:
        refuse_overwrite(state, [inputs.model_path, inputs.data, *filter(None, [reference])])
    job = inputs.open()
    monitor = _resumed(job.model, state, false_alarm)
    if reference is not None:
        past = read_table(reference, reading := ReadState(job.options))
        monitor.add_reference(view(past, reading), job.labels_if_any(past, target if target in past.columns else None))
    for batch, rows in job.batches():
        labels = job.labels_if_any(batch, target)
        monitor.update_rows(rows, None if labels is None else job.codes(labels))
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
