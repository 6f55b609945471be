"""One run of ``hedgerow track``: a tracker and a drift monitor that share a state file. Not imported for ``--help``."""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from hedgerow.analysis.drift import Monitor
from hedgerow.analysis.drift.state import State
from hedgerow.analysis.tracking import Tracker
from hedgerow.analysis.tracking.standing import Standing
from hedgerow.analysis.triage import check_rates
from hedgerow.cli.commands.monitor import alarm_sentences
from hedgerow.cli.jobs import Job, read_whole
from hedgerow.cli.printing import print_json, print_text
from hedgerow.cli.tracking_statements import print_standing
from hedgerow.core.errors import collected_notes, require
from hedgerow.encoding.containers import view
from hedgerow.encoding.names import find_column, kept_names
from hedgerow.tables.reading import source_name

_OPTIONS, _MONITOR = "command options", "command monitor"


class Routine:
    def __init__(self, job: Job, path: str, refitted: bool, memory: int | None) -> None:
        self.job, self.path, self.started = job, path, not os.path.exists(path)
        same = job.output is not None and os.path.realpath(job.output) == os.path.realpath(path)
        require(not same, f"Cannot write {path}: it is given for both --state and -o.")
        self.tracker = Tracker(job.model) if self.started else Tracker.load(path, job.model, refitted=refitted)
        self.tracker.memory = memory or self.tracker.memory
        self.options: dict[str, Any] = json.loads(self.tracker.metadata.get(_OPTIONS, "{}"))
        self.monitor, self.lines, self.changed = Monitor(job.model), list[str](), refitted or bool(memory)
        if _MONITOR in self.tracker.metadata:
            state = State.from_text(self.tracker.metadata[_MONITOR], path)
            if state.model == self.monitor.state.model:
                self.monitor = Monitor.resume(state, job.model, path)
            else:
                self.lines.append("The new model has taken over. The totals go on, and the test for drift starts anew.")
        self.was_alarmed = bool(self.monitor.alarms)

    def remember(self, **given: Any) -> None:
        """Options that were given stay in force for later runs."""
        check_rates(given["audit"], 0, given["novelty"])
        given = {name: value for name, value in given.items() if value is not None}
        self.options, self.changed = self.options | given, self.changed or bool(given)

    def learn(self, labels: str) -> None:
        require(not self.started, f"{self.path} does not exist, so no row awaits a label: first run without --labels.")
        table, reading = read_whole(labels, self.job.options, may_be_empty=True)
        y = table[find_column(table.columns, self.job.target(self.options.get("target")))]
        before, self.changed = self._labelled(), True
        self.tracker.learn(
            self._ids(table), self.job.truth(y, reading), table.get_column("review_chance", default=None)
        )
        self.lines.append(f"Counted {self._labelled() - before:,} new label(s) from {source_name(labels)}.")

    def decide(self, keep: Sequence[str]) -> tuple[pl.DataFrame, dict[str, Any]]:
        """The kept columns and the results for today's rows."""
        table, reading = read_whole(self.job.data, self.job.options, may_be_empty=True)
        ids, X, self.changed = self._ids(table), view(table, reading), True
        kept, new = list(kept_names(table.columns, [ids.name, *keep], ())), np.flatnonzero(~self.tracker.knows(ids))
        columns, summary = self.job.kind.decide(self.tracker, X, ids, self.options)
        with collected_notes():  # Scoring has just given them.
            self.monitor.update_rows(self.job.model.fitted_.rows(X).take(new), None, source_name(self.job.data), new)
        self.lines.append(summary)
        return table[kept], columns

    def save(self) -> None:
        require(self.tracker.counts["scored"] or "id" in self.options, f"{self.path} does not exist: give a table.")
        if self.changed:
            self.tracker.metadata.update({_OPTIONS: json.dumps(self.options), _MONITOR: self.monitor.state.text()})
            self.tracker.save(self.path)

    @property
    def needs_attention(self) -> bool:
        unbounded = any(own.bound is None and own.miss_rate is not None for own in self._standings().values())
        return unbounded or (bool(self.monitor.alarms) and not self.was_alarmed)

    def report(self, as_json: bool, aside: bool) -> None:
        """Say where things stand: ``aside`` on standard error, if the answers have standard output."""
        kind, standing, counts = self.job.kind, self._standings(), self.tracker.counts
        with redirect_stdout(sys.stderr) if aside else nullcontext():
            if as_json:
                classes = kind.as_json({label: own.to_dict() for label, own in standing.items()})
                print_json({**counts, **classes, "alarms": [asdict(own) for own in self.monitor.alarms]})
                return
            for line in [*self.lines, ""] if self.lines else ():
                print_text(line)
            print_standing(standing, counts, self.job.model.fitted_.weight, kind.heading)
            print_text(next(iter(alarm_sentences(self.monitor)), "No drift found in the rows' features."))
            if self.monitor.alarms:
                print_text(f"Tracking allows for drift, but {kind.cost}. A refit (--refitted) clears the alarm.")

    def _ids(self, table: pl.DataFrame) -> pl.Series:
        require("id" in self.options, "Labels find their rows by id: name that column with --id.")
        return table[find_column(table.columns, self.options["id"])]

    def _labelled(self) -> int:
        return sum(own.labelled for own in self._standings().values())

    def _standings(self) -> dict[Any, Standing]:
        return self.job.kind.standings(self.tracker)
