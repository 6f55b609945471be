import os
from contextlib import nullcontext
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from hedgerow.cli.options import NEEDS_ATTENTION, Inputs, Json, KnownTarget
from hedgerow.cli.printing import level, print_json, print_table, print_text
from hedgerow.core.errors import require, rows_from
from hedgerow.encoding.options import ReadState
from hedgerow.tables.atomic import locked, refuse_overwrite

if TYPE_CHECKING:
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
    """Test new rows for drift. The exit status is 3 once an alarm has fired.

    Rows with a label are tested class by class, or by the errors of a regressor; the others are tested together.
    """
    import numpy as np

    from hedgerow.encoding.containers import view
    from hedgerow.tables.reading import read_table, source_name

    if state is not None:
        refuse_overwrite(state, [inputs.model_path, inputs.data, *filter(None, [reference])])
    job, start = inputs.open(), 0
    with nullcontext() if state is None else locked(state):
        monitor = _resumed(job.model, state, false_alarm)
        if reference is not None:
            past = read_table(reference, reading := ReadState(job.options))
            labels = job.labels_if_any(past, target if target in past.columns else None)
            monitor.add_reference(view(past, reading), None if labels is None else job.truth(labels, reading))
        for batch, rows in job.batches():
            labels = job.labels_if_any(batch, target)
            with rows_from(start):
                codes, values = (None, None) if labels is None else job.model.fitted_.outcomes(job.truth(labels))
            monitor.update_rows(rows, codes, source_name(job.data), start + np.arange(len(rows)), values)
            start += len(rows)
        if state is not None:
            monitor.save(state)
    if as_json:
        origins = {place: {"table": own.table, "table_row": own.row} for place, own in monitor.state.origins.items()}
        none = {"table": None, "table_row": None}
        watches = [asdict(watch) | origins.get(place, none) for place, watch in enumerate(monitor.watches)]
        print_json({"drift": bool(monitor.alarms), "false_alarm": monitor.false_alarm, "watches": watches})
    else:
        _print_watches(monitor)
    if monitor.alarms:
        raise Exit(NEEDS_ATTENTION)


def alarm_sentences(monitor: "Monitor") -> list[str]:
    """For each alarm, the earliest first: where it fired, what changed, and the columns that moved."""
    sentences = []
    for place, watch in sorted(enumerate(monitor.watches), key=lambda pair: pair[1].alarm_row or 0):
        if watch.alarm_row:
            origin = monitor.state.origins.get(place)
            where = f"row {origin.row:,} of {origin.table or 'its table'}" if origin else f"its row {watch.alarm_row:,}"
            moved = f" Columns that moved: {', '.join(watch.columns)}." if watch.columns else ""
            subject = "the rows' features" if place > len(monitor.state.martingales) - 3 else watch.name
            sentences.append(f"Drift in {subject}, at {where}: {watch.finding}.{moved}")
    return sentences


def _resumed(model: Any, state: str | None, false_alarm: float | None) -> "Monitor":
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
    for sentence in alarm_sentences(monitor) or ["No drift found."]:
        print_text(sentence)
    print_text()
    print_table(
        ("test", "rows so far", "evidence", "state"),
        [
            (watch.name, f"{watch.rows:,}", f"{watch.evidence:.2f}", "ALARM" if watch.alarm_row else "quiet")
            for watch in monitor.watches
            if watch.rows
        ],
    )
    print_text()
    print_text(
        f"An alarm fires when its evidence reaches 1. If rows are independent and nothing changes, the chance that any "
        f"ever does is at most {level(monitor.false_alarm)}."
    )
