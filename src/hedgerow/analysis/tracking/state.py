"""A tracker's file: a zip archive of JSON and arrays, like a model's. Loading runs no code from it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from hedgerow.analysis.tracking.answers import UNLABELLED, Answers, record_type
from hedgerow.analysis.tracking.ledger import Ledger
from hedgerow.conformal.tracking import Recent, Totals, Track
from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.parts import expect, expect_runs, run_starts
from hedgerow.core.settings import whole_number
from hedgerow.core.types import Array
from hedgerow.modelfile.container import Container, opened, write_container
from hedgerow.tables.atomic import FilePath, locked

_FORMAT, _VERSION = "hedgerow tracker", 1
_MOST_REVISIONS = 1000
_TRACK_ARRAYS = len(fields(Totals)) + 3


@dataclass
class State:
    """The ledger, and what ties it to ids, to a model and to its file.

    ``scale`` names the kind of scores, and ``weight`` the unit of the totals. ``revisions`` has a random name for each
    of the latest saves that this state comes from.
    """

    ledger: Ledger
    salt: bytes
    model: str = ""
    scale: str = ""
    weight: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    revisions: list[str] = field(default_factory=list)

    def write(self, path: FilePath, overwrite: bool) -> None:
        texts = all(isinstance(text, str) for entry in self.metadata.items() for text in entry)
        require(texts, "metadata must map text to text")
        revisions = [*self.revisions, os.urandom(8).hex()][-_MOST_REVISIONS:]
        ledger, records = self.ledger, self.ledger.answers.kept()
        manifest = {"format": _FORMAT, "format_version": _VERSION, "salt": self.salt.hex(), "revisions": revisions}
        manifest |= {name: getattr(self, name) for name in ("model", "scale", "weight", "metadata")}
        manifest |= {name: getattr(ledger, name) for name in ("classes", "segments", "frontier", "unjudged")}
        manifest |= {
            "lowest_chance": ledger.lowest_chance,
            "count": ledger.answers.count,
            "intervals": ledger.intervals,
        }
        totals = [[*vars(own.totals).values(), own.forfeited, own.ceiling, own.allowance] for own in ledger.tracks]
        recent = [own.recent for own in ledger.tracks]
        arrays = {"totals": np.array(totals), "alphas": ledger.alphas, "partial": ledger.partial}
        arrays |= {f"answers/{name}": records[name] for name in records.dtype.names or ()}
        arrays |= {f"recent/{name}": np.concatenate([getattr(own, name) for own in recent]) for name in Recent._fields}
        arrays["recent/starts"] = run_starts([len(own.labels) for own in recent])
        with locked(path):
            if not overwrite and os.path.isfile(path) and os.path.getsize(path):
                self._refuse_loss(path)
            write_container(path, manifest | {"memory": ledger.answers.memory}, arrays)
        self.revisions = revisions

    @classmethod
    def read(cls, path: FilePath) -> Self:
        with _opened(path, "load") as (container, saved):
            metadata, salt = dict(saved["metadata"]), bytes.fromhex(saved["salt"])
            texts = [saved["model"], saved["scale"], *saved["revisions"], *saved["classes"], *metadata.values()]
            require(len(salt) == 16 and all(isinstance(text, str) for text in texts), "a field has the wrong type")
            ledger, revisions = _ledger(container, saved), list(saved["revisions"])
            return cls(ledger, salt, saved["model"], saved["scale"], saved["weight"], metadata, revisions)

    def _refuse_loss(self, path: FilePath) -> None:
        with _opened(path, "write") as (_, saved):
            latest, related = saved["revisions"][-1], not set(saved["revisions"]).isdisjoint(self.revisions)
        if latest not in self.revisions:
            raise HedgerowError(
                f"Cannot write {path}: another writer has saved it since this copy was loaded. Load it again, and "
                "repeat the calls since then."
                if related
                else f"Cannot write {path}: it holds another tracker's totals. Load it, or pass overwrite=True."
            )


@contextmanager
def _opened(path: FilePath, purpose: str) -> Iterator[tuple[Container, Any]]:
    with opened(path, "tracker's state", purpose) as container:
        saved = container.manifest()
        require(saved["format"] == _FORMAT, "it is not a tracker's state")
        require(saved["format_version"] == _VERSION, "a later release wrote it; upgrade hedgerow")
        yield container, saved


def _ledger(container: Container, saved: Any) -> Ledger:
    classes, segments = list(saved["classes"]), list(saved["segments"])
    count, memory = whole_number("count", saved["count"], 0, 2**62), whole_number("memory", saved["memory"])

    def array(name: str, dtype: Any, shape: tuple[int | None, ...], below: float | None = None) -> Array:
        expect(name, found := container.array(name), dtype, shape, below)
        return found

    keys, intervals = array("answers/key", np.uint64, (None,)), bool(saved.get("intervals"))
    require(len(classes) == 1 or not intervals, "a tracker of intervals has one class")
    records = np.zeros(len(keys), record_type(len(classes), intervals))
    for name in records.dtype.names or ():
        records[name] = keys if name == "key" else array(f"answers/{name}", records[name].dtype, records[name].shape)
    expect("tracks", records["track"], np.int32, (None,), len(segments))
    expect("labels", records["label"] - UNLABELLED, np.int32, (None,), len(classes) + 1)
    lowest = float(saved["lowest_chance"])
    require(len(records) <= count and 0 < lowest <= 1 and (records["chance"] > 0).all(), "a number is out of range")
    serials = array("recent/serials", np.int64, (None,), count)
    recent = Recent(
        serials,
        array("recent/labels", np.int64, serials.shape, len(classes)),
        array("recent/scores", np.float64, serials.shape),
        array("recent/weights", np.float64, serials.shape, np.inf),
    )
    expect_runs("recent scores", starts := container.array("recent/starts"), len(segments), len(serials))
    totals = array("totals", np.float64, (len(segments), _TRACK_ARRAYS, len(classes)), np.inf)
    tracks = [
        Track(Totals(*own[:-3]), own[-3], own[-2], own[-1], recent.take(np.arange(start, stop)))
        for own, start, stop in zip(totals, starts, starts[1:], strict=False)
    ]
    partial, alphas = array("partial", bool, (len(classes),)), array("alphas", np.float64, (len(classes),), 1)
    frontier, unjudged = (whole_number(name, saved[name], 0, 2**62) for name in ("frontier", "unjudged"))
    answers = Answers(records, count, memory)
    return Ledger(classes, segments, tracks, answers, partial, frontier, unjudged, lowest, alphas)
