"""Decide each column's kind from all of its cells."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np

from hedgerow.core.errors import HedgerowError, note, require
from hedgerow.core.settings import MAX_CATEGORIES
from hedgerow.core.types import Array
from hedgerow.encoding.cells import (
    BOOLEAN_PAIRS,
    GAP_SPELLINGS,
    PLACEHOLDERS,
    SCALAR_TYPES,
    boolean_value,
    category_code,
    cell_text,
    plain_text,
    quoted,
)
from hedgerow.encoding.column import BOOLEAN, CATEGORY, DATE, NUMBER, UNUSED, Column
from hedgerow.encoding.column_parsing import READERS, ParsedColumn, read_column
from hedgerow.encoding.containers import Table
from hedgerow.encoding.conventions import Evidence, ambiguous, unreadable
from hedgerow.encoding.names import find_positions
from hedgerow.encoding.options import ReadState
from hedgerow.encoding.parsing import MISSING, read_date
from hedgerow.encoding.row_numbers import ID_ROWS, numbers_rows
from hedgerow.encoding.values import Cells, Distinct, Text, any_text_matches, cells_at, distinct

_SAMPLE_ROWS = 500
_WAY_OUT = ", or name the column in --category (in Python, give it a categorical dtype)"
_LEADING_ZERO = r"^\s*0[0-9]{2,}\s*$"
_THOUSANDS = {".": r"[0-9],[0-9]{3}", ",": r"[0-9]\.[0-9]{3}"}
_DAMAGED_NUMBER = re.compile(r"[-+]?[\d.,]+ ?[a-zA-Zµ°/]{0,4}|#[A-Z/0]+[!?]")
_WITH_UNIT = re.compile(r"(?!\d+[xX]{2,}$|\d{3,}[xX]$)[-+]?\d[\d., ]*([a-zA-Zµ°][a-zA-Z/²³]{0,4})")
_POSTCODE = re.compile(r"(?=.*\d)(?!\d+ ?[A-Z]+$)[A-Z\d][A-Z\d -]{3,9}")
# Diagnoses such as V57 and E850.1, and numbers with masked digits, such as 860xx.
_CODE = re.compile(r"[A-Za-z]{1,3}-?\d[\d.]*[A-Z]?|\d+[xX*]{2,}|\d{3,}[xX*]")
_SEASON = re.compile(r"\d{4}[-/]\d\d")
# A year and a time of day, with little else.
_LIKE_A_MOMENT = re.compile(r"(?=.*\b(19|20)\d\d(?!\d))(?=.*\d:[0-5]\d).{12,50}")
# Letters between spaces, or one character of a script that has no spaces. Ids and codes have fewer than three.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u4e00-\u9fff]|(?<!\S)\W?[^\W\d_]{2,}[^\s\d_]*(?!\S)")
# A short list of phrases that recur is a list of categories.
_FEWEST_SENTENCES, _MOST_PHRASES = 20, 1000


class Inference:
    """Learns the columns of one table. ``title`` names a column, by position, in messages."""

    def __init__(self, table: Table, title: Callable[[int], str], strict: bool) -> None:
        self._table, self._title, self._strict = table, title, strict
        self._state = ReadState(table.state.options, points_are_decimal=bool(table.state.points_are_decimal))
        self._doubts: dict[int, tuple[int, Any]] = {}
        self._thousands: set[tuple[int, str]] = set()
        self.row_numbers: list[int] = []

    def columns(self, unused: Collection[int]) -> tuple[Column, ...]:
        """Every column's description. Afterwards ``row_numbers`` holds the positions of those that number the rows."""
        table = self._table
        forced = find_positions(table.names, self._state.options.categories) if table.names else []
        columns = [Column(UNUSED) if at in unused else self._learn(at, at in forced) for at in range(table.n_columns)]
        evidence = Evidence(self._state, columns)
        return tuple(
            self._settle(column, position, evidence) if position in self._state.shown else column
            for position, column in enumerate(columns)
        )

    def _learn(self, position: int, as_category: bool) -> Column:
        cells = self._table.cells(position)
        if as_category:
            # A file that never leaves a cell empty writes its gaps in words.
            return self._category(position, cells, literal=not all(map(cell_text, distinct(cells).values)))
        if isinstance(cells, np.ndarray):
            self._watch_for_row_numbers(position, cells)
            kind = {"b": BOOLEAN, "M": DATE}.get(cells.dtype.kind, NUMBER)
            return Column(NUMBER, empty=True) if _is_empty(cells) else Column(kind)
        if isinstance(cells, Distinct):
            if cells.declared:
                return self._category(position, cells, literal=True)
            if odd := [cell for cell in cells.values if not isinstance(cell, SCALAR_TYPES) and not read_date(cell)]:
                if self._strict and any(isinstance(cell, SCALAR_TYPES) for cell in cells.values):
                    note(f"A {type(odd[0]).__name__} in {self._title(position)} makes it a column of categories.")
                return self._category(position, cells)
        # The sample only spares work: it rules out kinds that most of the column cannot be.
        sample = list(dict.fromkeys(cells_at(cells, np.arange(0, len(cells), 1 + len(cells) // _SAMPLE_ROWS))))
        if _are_booleans(sample, allow_digits=True) and _are_booleans(distinct(cells).values, allow_digits=False):
            return Column(BOOLEAN)
        if self._strict and (measure := _with_shared_unit(sample)):
            raise HedgerowError(
                f"The numbers in {self._title(position)} have a unit, as in {quoted(measure)}; remove it{_WAY_OUT}."
            )
        for kind, read in READERS.items():
            plausible = len(sample) <= 50 or any(read(cell) not in (None, MISSING) for cell in sample)
            if plausible and (column := self._learn_as(kind, position, cells)):
                return column
        texts = [text for text in map(cell_text, sample) if text.lower() not in PLACEHOLDERS]
        if self._strict and texts and all(map(_LIKE_A_MOMENT.fullmatch, texts)):
            raise HedgerowError(
                f"The dates in {self._title(position)} are in an unknown form or zone, as in {quoted(texts[0])}; "
                f"write them as 2024-06-11 14:54:36+02:00{_WAY_OUT}."
            )
        return self._category(position, cells)

    def _learn_as(self, kind: str, position: int, cells: Text | Distinct) -> Column | None:
        parsed = read_column(cells, kind)
        values = parsed.values()
        if kind == NUMBER and _are_whole(values) and any_text_matches(cells, _LEADING_ZERO):
            return None
        if parsed.unreadable.any():
            if self._strict and _are_strays(kind, cells, parsed):
                row = int(parsed.unreadable.argmax())
                raise unreadable(kind, self._title(position), row, cells_at(cells, [row])[0], _WAY_OUT)
            return None
        self._state.shown[position] = parsed.shown(kind)
        if len(doubtful := parsed.doubtful()):
            self._doubts[position] = int(doubtful[0]), cells_at(cells, doubtful[:1])[0]
        if kind == NUMBER:
            self._thousands |= {(position, mark) for mark, sign in _THOUSANDS.items() if any_text_matches(cells, sign)}
            self._watch_for_row_numbers(position, values)
        return Column(kind, empty=_is_empty(values))

    def _watch_for_row_numbers(self, position: int, values: Array) -> None:
        if numbers_rows(values, self._table.names[position] if self._table.names else None):
            self.row_numbers.append(position)

    def _settle(self, column: Column, position: int, evidence: Evidence) -> Column:
        """Give a column that was read from text its convention, now that all columns have shown theirs."""
        proven = evidence.proven(position)
        convention = next(iter(proven)) if len(proven) == 1 else None
        if position in self._doubts:
            row, cell = self._doubts[position]
            convention = evidence.choose(position, cell)
            if convention is None and self._strict:
                raise ambiguous(column.kind, self._title(position), row, cell)
            if convention is None:
                return self._category(position, self._table.cells(position))
        return replace(column, convention=convention or "", has_thousands=(position, convention) in self._thousands)

    def _category(self, position: int, cells: Cells, literal: bool = False) -> Column:
        """If ``literal``, text such as ``NA`` is a category and no gap."""
        found, gaps = distinct(cells), ("",) if literal else GAP_SPELLINGS
        codes = np.array([category_code(value, gaps) for value in found.values], dtype=np.float64)
        present = ~np.isnan(codes)
        known, n_present = np.unique(codes[present]), found.counts()[present].sum()
        varied = len(known) >= max(_FEWEST_SENTENCES, min(n_present / 10, _MOST_PHRASES))
        if varied and not literal and _are_sentences(found.values):
            return Column(CATEGORY, is_text=True)
        if n_present >= ID_ROWS and len(known) >= 0.95 * n_present:
            return Column(CATEGORY, is_id=True)
        if len(known) <= MAX_CATEGORIES:
            return Column(CATEGORY, known=known)
        require(
            not self._strict,
            f"There are {len(known):,} categories in {self._title(position)}, and the limit is {MAX_CATEGORIES:,}; "
            "drop the column or group its values.",
        )
        return Column(CATEGORY, is_id=True)


def _are_sentences(values: list[Any]) -> bool:
    some = values[:: 1 + len(values) // _SAMPLE_ROWS]
    return 2 * sum(len(_WORD.findall(cell[:200])) >= 3 for cell in some if isinstance(cell, str)) >= len(some)


def _are_whole(values: Array) -> bool:
    return not (np.floor(values) < values).any()


def _is_empty(values: Array) -> bool:
    return bool(np.isnan(values[0]) and np.isnan(values).all())


def _are_booleans(values: Any, allow_digits: bool) -> bool:
    if any(boolean_value(value) is None for value in values):
        return False
    spellings = {plain_text(value).lower() for value in values} - PLACEHOLDERS - {"0", "1"}
    if not spellings:
        return allow_digits
    # Words may be mixed, but letters of different pairs, such as T and N, are more likely codes.
    words = {spelling for pair in BOOLEAN_PAIRS for spelling in pair if len(spelling) > 1}
    return any(spellings - words <= set(pair) for pair in BOOLEAN_PAIRS)


def _with_shared_unit(sample: list[Any]) -> str | None:
    """The first cell of a column such as 12.5 kg, 7 kg and so on, which would make useless categories."""
    measures: list[re.Match[str]] = []
    for text in map(cell_text, sample):
        if found := _WITH_UNIT.fullmatch(text):
            measures.append(found)
        elif text.lower() not in PLACEHOLDERS:
            return None
    return measures[0][0] if len(measures) > 20 and len({found[1] for found in measures}) == 1 else None


def _are_strays(kind: str, cells: Text | Distinct, parsed: ParsedColumn) -> bool:
    """Whether the unreadable cells are mistakes in a column of this kind, and not a sign of categories."""
    values = parsed.values()
    values = values[~np.isnan(values)]
    n_strays = int(parsed.unreadable.sum())
    if not len(values) or (kind == DATE and len(values) < n_strays):
        return False
    strays = set(map(cell_text, set(cells_at(cells, np.flatnonzero(parsed.unreadable)))))
    if kind == DATE:  # 2011-12 is no month if 2012-13 stands beside it.
        return not all(map(_SEASON.fullmatch, strays))
    # A lone cell among many numbers is more likely a slip of the finger.
    if (n_strays > 1 or len(values) < 20) and all(map(_CODE.fullmatch, strays)):
        return False
    whole, n_levels = _are_whole(values), len(np.unique(values))
    if whole and values.min() >= 1000 and all(map(_POSTCODE.fullmatch, strays)):
        return False
    rare = n_strays <= max(1, 0.05 * len(values))
    if n_levels > 10 or not whole:
        return rare or 5 * len(strays) <= n_levels
    # A few whole numbers beside words are levels, as in 1, 2, "more than 5".
    return rare and all(map(_DAMAGED_NUMBER.fullmatch, strays))
