"""Turn a table's cells into features, by columns that were learnt earlier."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from hedgerow.core.types import Array, Floats
from hedgerow.encoding.cells import boolean_value, category_code
from hedgerow.encoding.column import BOOLEAN, CATEGORY, CONVENTIONS, DATE, NUMBER, UNUSED, Column, date_parts
from hedgerow.encoding.column_parsing import READERS, read_column, typed_values
from hedgerow.encoding.containers import Table
from hedgerow.encoding.conventions import Evidence, ambiguous, unreadable
from hedgerow.encoding.options import ReadState
from hedgerow.encoding.parsing import MISSING
from hedgerow.encoding.values import Cells, cells_at, distinct

# Rows that come one at a time repeat the same few texts.
_CELL_READERS: dict[str, Callable[[Any], Any]] = {**READERS, BOOLEAN: boolean_value, CATEGORY: category_code}
_CACHED_READERS = {kind: lru_cache(maxsize=4096)(read) for kind, read in _CELL_READERS.items()}
_LONGEST_CACHED = 100
_PLAIN_NUMBERS = frozenset({float, int, np.float64, np.float32, np.int64, np.int32})


class Encoder:
    """Encodes one table. Afterwards ``unseen`` counts, by column position, the cells of unknown categories."""

    def __init__(self, columns: Sequence[Column], title: Callable[[int], str], strict: bool, state: ReadState) -> None:
        self._columns, self._title, self._strict, self._state = columns, title, strict, state
        state.attach(columns)
        self.unseen: Counter[int] = Counter()

    def encode_table(self, table: Table, sources: Sequence[int]) -> Floats:
        """The features of every row. Column ``i`` of the schema is column ``sources[i]`` of the table."""
        starts = np.cumsum([0, *(column.width for column in self._columns)])
        features = np.empty((table.n_rows, starts[-1]), order="F")
        doubts: list[tuple[int, Array, Floats, Any]] = []
        for position, (column, source) in enumerate(zip(self._columns, sources, strict=True)):
            if column.kind == UNUSED:
                continue
            cells = table.cells(source)
            if column.kind in CONVENTIONS:
                features[:, starts[position]] = self._measures(position, cells, doubts)
            else:
                features[:, starts[position]] = self._levels(position, cells)
        evidence = self._weigh_evidence()
        for position, rows, second, cell in doubts:
            if self._takes_second(evidence, position, int(rows[0]), cell):
                features[rows, starts[position]] = second
        for column, start in zip(self._columns, starts, strict=False):
            if column.kind == DATE:
                _expand_dates(features[:, start : start + column.width])
        return features

    def encode_row(self, row: Sequence[Any]) -> Floats:
        """``encode_table`` for a single row, in plain Python: NumPy's cost per call would be most of the time."""
        features: list[float] = []
        doubts = []
        for position, (column, cell) in enumerate(zip(self._columns, row, strict=True)):
            kind, cell_type = column.kind, type(cell)
            if kind == NUMBER and cell_type in _PLAIN_NUMBERS:
                features.append(cell)
                continue
            if kind == UNUSED:
                continue
            cached = cell_type is str and len(cell) <= _LONGEST_CACHED
            found = (_CACHED_READERS if cached else _CELL_READERS)[kind](cell)
            if kind == CATEGORY and math.isnan(found):
                found = column.gap_code(cell)
            if kind not in CONVENTIONS:
                if found is None or (kind == CATEGORY and _is_new(column, found)):
                    self.unseen[position] += 1
                features.append(math.nan if found is None else found)
                continue
            if found is None:
                self._refuse(position, 0, cell)
            first, second = found or MISSING
            if math.isnan(first) != math.isnan(second):
                self._state.shown.setdefault(position, set()).add(CONVENTIONS[kind][math.isnan(first)])
            elif first < second or first > second:
                doubts.append((position, len(features), second, cell))
            features += _features_of(kind, second if math.isnan(first) else first)
        evidence = self._weigh_evidence()
        for position, start, second, cell in doubts:
            if self._takes_second(evidence, position, 0, cell):
                column = self._columns[position]
                features[start : start + column.width] = _features_of(column.kind, second)
        return np.array([features], dtype=np.float64)

    def _measures(self, position: int, cells: Cells, doubts: list[tuple[int, Array, Floats, Any]]) -> Array:
        kind = self._columns[position].kind
        if (values := typed_values(cells, kind)) is not None:
            return values
        parsed = read_column(cells, kind)
        if parsed.unreadable.any():
            row = int(parsed.unreadable.argmax())
            self._refuse(position, row, cells_at(cells, [row])[0])
        self._state.shown.setdefault(position, set()).update(parsed.shown(kind))
        if len(rows := parsed.doubtful()):
            doubts.append((position, rows, parsed.second[rows], cells_at(cells, rows[:1])[0]))
        return parsed.values()

    def _levels(self, position: int, cells: Cells) -> Array:
        column, found = self._columns[position], distinct(cells)
        read = list(map(_CELL_READERS[column.kind], found.values))
        values = np.array(read, dtype=np.float64)
        if column.kind == BOOLEAN:
            new = np.array([value is None for value in read], dtype=bool)
        else:
            gaps = np.flatnonzero(np.isnan(values))
            values[gaps] = [column.gap_code(found.values[gap]) for gap in gaps]
            new = ~(np.isnan(values) | np.isin(values, column.known) | column.open_ended)
        if new.any():
            self.unseen[position] += int(found.counts()[new].sum())
        return np.asarray(values[found.index])

    def _refuse(self, position: int, row: int, cell: Any) -> None:
        column = self._columns[position]
        if self._strict and not column.empty:
            raise unreadable(column.kind, self._title(position), row, cell)

    def _takes_second(self, evidence: Evidence, position: int, row: int, cell: Any) -> bool:
        column = self._columns[position]
        convention = evidence.choose(position, cell)
        if self._strict and not column.empty:
            if convention is None:
                raise ambiguous(column.kind, self._title(position), row, cell)
            self._state.assumed[position] = convention
        return convention == CONVENTIONS[column.kind][1]

    def _weigh_evidence(self) -> Evidence:
        evidence = Evidence(self._state, self._columns)
        evidence.refuse_misreading(self._state.assumed.items(), self._title)
        return evidence


def _is_new(column: Column, code: float) -> bool:
    return not (code in column.known_set or column.open_ended or math.isnan(code))


def _features_of(kind: str, value: float) -> tuple[float, ...]:
    return date_parts(value) if kind == DATE else (value,)


def _expand_dates(features: Floats, block_rows: int = 65_536) -> None:
    """Replace the seconds in the first column by all the parts, a block at a time to keep temporaries small."""
    for start in range(0, len(features), block_rows):
        block = features[start : start + block_rows]
        block[:] = np.transpose(date_parts(block[:, 0]))
