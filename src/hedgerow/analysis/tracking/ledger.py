"""A tracker's books: it answers rows that a model has scored, and settles each answer when the label comes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from hedgerow.analysis.tracking.answers import UNLABELLED, Answers, may_be_equal, record_type
from hedgerow.analysis.tracking.kinds import Answering, settle
from hedgerow.conformal.tracking import Recent, Rule, Track, is_partial
from hedgerow.core.errors import RowsWarning, note
from hedgerow.core.types import Array, Bools, Floats, Ints

# Whether labels are partial is judged on this many rows, and judged again after this many labels.
_JUDGED_ROWS, _JUDGED_EVERY = 10_000, 32


@dataclass
class Ledger:
    """Classes and segments keep their places for good, under their names, so that totals outlast every model.

    ``frontier`` is one past the serial of the latest row that has a label. ``lowest_chance`` is the smallest chance of
    review so far.
    """

    classes: list[str]
    segments: list[str | None]
    tracks: list[Track]
    answers: Answers
    partial: Bools
    frontier: int = 0
    unjudged: int = 0
    lowest_chance: float = 1.0
    alphas: Floats = field(default_factory=lambda: np.zeros(0))
    _rules: dict[int, Rule] = field(default_factory=dict)

    @classmethod
    def start(cls, memory: int, intervals: bool) -> Self:
        return cls([], [], [], Answers(np.zeros(0, record_type(0, intervals)), 0, memory), np.zeros(0, bool))

    @property
    def intervals(self) -> bool:
        """Whether the answers are a regressor's."""
        return "bounds" in (self.answers.kept().dtype.names or ())

    @property
    def record_type(self) -> np.dtype[Any]:
        return record_type(len(self.classes), self.intervals)

    def class_places(self, names: list[str]) -> Ints:
        """The places of these classes. Those that are new get one."""
        places = {name: place for place, name in enumerate(dict.fromkeys([*self.classes, *names]))}
        if added := len(places) - len(self.classes):
            self.classes, self.tracks = list(places), [track.widened(len(places)) for track in self.tracks]
            self.partial, self.alphas = np.pad(self.partial, (0, added)), np.pad(self.alphas, (0, added))
            self.answers.widen(self.record_type)
            self._rules.clear()
        return np.array([places[name] for name in names], np.int64)

    def segment_places(self, names: list[str | None]) -> Ints:
        """The same for segments."""
        self.segments = list(dict.fromkeys([*self.segments, *names]))
        self.tracks += [Track.start(len(self.classes)) for _ in self.segments[len(self.tracks) :]]
        places = {name: place for place, name in enumerate(self.segments)}
        return np.array([places[name] for name in names], np.int64)

    def set_alphas(self, places: Ints, alphas: Floats) -> None:
        self.alphas[places] = alphas
        self._rules.clear()

    def forget_scores(self) -> None:
        """Scores on another scale cannot be ranked among the old ones."""
        self.answers.kept()["scores"] = np.nan
        if self.intervals:
            self.answers.kept()["estimates"][:, 1:] = np.nan
        for track in self.tracks:
            track.recent = Recent.empty()
        self._rules.clear()

    def rule(self, track: int) -> Rule:
        if track not in self._rules:
            self._rules[track] = self.tracks[track].rule(self.alphas, self.partial)
        return self._rules[track]

    def answer(self, rows: Array, answering: Answering) -> tuple[Array, Bools]:
        """The tracked answers for records that hold a model's own, and which rows are new."""
        earlier = self.answers.find(rows["key"].tolist())
        fresh = earlier < 0
        if fresh.all():
            self._record(rows, answering)
            return rows, fresh
        known = np.flatnonzero(~fresh)
        old = self.answers[earlier[known]]
        same = may_be_equal(old["checksum"], rows["checksum"][known])
        if same.any():
            note(RowsWarning(int(same.sum()), "were scored before, and keep the answer that they were given."))
        if not same.all():
            what = "have an id that was scored before with other values; from now on its label judges the new answer."
            note(RowsWarning(int((~same).sum()), what))
        old["due"] &= same | (old["label"] != UNLABELLED)
        self.answers[earlier[known]] = old
        rows[known[same]], fresh[known[~same]] = old[same], True
        self._record(new := rows[fresh], answering)
        rows[fresh] = new
        return rows, fresh

    def audit(self, keys: list[int], chances: Floats, due: Bools) -> None:
        """Remember which rows will get a label, and by what chance. A row that has one stays as it was counted."""
        serials = self.answers.find(keys)
        rows = self.answers[serials[kept := serials >= 0]]
        rows["chance"], rows["due"] = chances[kept], due[kept]
        unlabelled = rows["label"] == UNLABELLED
        self.answers[serials[kept][unlabelled]] = rows[unlabelled]
        self.lowest_chance = float(chances.min(initial=self.lowest_chance))

    def learn(self, keys: list[int], labels: Ints, chances: Floats | None, values: Floats | None = None) -> None:
        """Count labels or, for intervals, ``values``. Of several for one id, the last stands."""
        serials = self.answers.find(keys)
        if unknown := int((serials < 0).sum()):
            forgotten = f", or is older than the {self.answers.memory:,} rows in memory" if self.answers.oldest else ""
            note(RowsWarning(unknown, f"of labels were skipped, because their id has not been scored{forgotten}."))
        serials, from_end = np.unique(serials[::-1], return_index=True)
        serials, given = serials[serials >= 0], (len(keys) - 1 - from_end)[serials >= 0]
        rows, labels = self.answers[serials], labels[given]
        if passed_over := int((~rows["due"]).sum()):
            what = "of labels were skipped: they were accepted and not audited, and the audit sample stands for them."
            note(RowsWarning(passed_over, what))
        counted = rows["label"] != UNLABELLED
        chance = np.where(counted, rows["label_chance"], rows["chance"]) if chances is None else chances[given]
        other = rows["label"] != labels if values is None else ~counted | (rows["value"] != values[given])
        changed = rows["due"] & (other | (rows["label_chance"] != chance))
        if not changed.any():
            return
        if (corrected := changed & counted).any():
            note(RowsWarning(int(corrected.sum()), "of labels correct earlier ones."))
            self._count(rows[corrected], serials[corrected], -1)
        rows["label"], rows["label_chance"], rows["alpha"] = labels, chance, self.alphas[labels]
        if values is not None:
            settle(rows, values[given])
        rows, serials = rows[changed], serials[changed]
        self.answers[serials] = rows
        self._count(rows, serials, 1)
        self.lowest_chance = float(rows["label_chance"].min(initial=self.lowest_chance))
        self.frontier, self.unjudged = max(self.frontier, int(serials[-1]) + 1), self.unjudged + len(rows)
        if self.unjudged >= _JUDGED_EVERY:
            self.partial, self.unjudged = self.partial_now(), 0
            self._rules.clear()
        if self.partial.any():
            self._rules.clear()
        for track in self.tracks if self.partial.any() else ():
            track.forfeit(self.partial)
        for number, _ in _by_track(rows):
            self.rule(number)  # Made now, so that the next row does not wait for it.

    def partial_now(self) -> Bools:
        """Rows after the latest labelled one say nothing about that: their labels are merely late."""
        if self.intervals:  # Without its value, nothing tells whether a row was missed.
            return self.partial
        rows = self.answers.between(self.frontier - _JUDGED_ROWS, self.frontier)
        due, labelled = rows["due"], rows["label"] != UNLABELLED
        stands_for = np.divide(rows["chance"], rows["label_chance"], out=np.zeros(len(rows)), where=labelled)
        return is_partial(rows["sets"][due], stands_for[due])

    def _record(self, rows: Array, answering: Answering) -> None:
        for track, inside in _by_track(rows):
            # Without a name, the segment is one that the model does not have, and its answers rule nothing out.
            if self.segments[track] is not None:
                answering.follow(rule := self.rule(track), rows, inside)
                self.tracks[track].scored_by(rule)
        rows["sets"], rows["label"], rows["due"], rows["chance"] = (
            answering.sets(rows, self.alphas),
            UNLABELLED,
            True,
            1,
        )
        self.answers.append(rows)

    def _count(self, rows: Array, serials: Ints, sign: int) -> None:
        own = np.arange(len(rows)), rows["label"].astype(np.int64)
        counted = Recent(serials, own[1], rows["scores"][own], rows["amount"] / rows["label_chance"])
        missed = ~rows["sets"][own]
        for track, inside in _by_track(rows):
            part = counted.take(inside)
            self.tracks[track].count(part, missed[inside], rows["amount"][inside], rows["alpha"][inside], sign)
            self._rules.pop(track, None)


def _by_track(rows: Array) -> Iterator[tuple[int, slice | Bools]]:
    tracks = set(rows["track"].tolist())
    for track in tracks:
        yield track, slice(None) if len(tracks) == 1 else rows["track"] == track
