"""Read CSV and its relatives as text, a block at a time."""

import codecs
import csv
import io
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import numpy as np
import polars as pl
from charset_normalizer import from_bytes

from hedgerow.core.errors import HedgerowError, note, require
from hedgerow.encoding.options import ReadState
from hedgerow.tables.header import HEAD_ROWS, find_header, name_columns, without_totals

SAMPLE_BYTES = 2**20
_BLOCK_CHARACTERS = 2**23
_SEPARATORS = "\t;|,"
# The first of these that decodes the file is taken (UTF-16 only by its byte-order mark). Ranking them by how the text
# looks would take valid UTF-8 for something else, and could read a model's training and later files differently.
_ENCODINGS = ["utf_16", "utf_8", "cp1252"]
_QUOTED = r'"(?:[^"]|"")*"'


def read_delimited(sample: bytes, stream: IO[bytes], source: str, state: ReadState) -> Iterator[pl.DataFrame]:
    """Blocks of text columns: at least one, if only of no rows. ``sample`` is a copy of the stream's first bytes."""
    csv.field_size_limit(2**31 - 1)
    encoding = state.options.encoding or _find_encoding(sample, source)
    try:
        text = io.TextIOWrapper(stream, encoding=encoding)
    except LookupError:
        raise HedgerowError(f"--encoding {encoding} is not an encoding; try utf-8, cp1252 or utf-16.") from None
    try:
        head = [text.readline().removeprefix("\ufeff"), *islice(text, HEAD_ROWS)]
        require("\0" not in head[0], _not_text(source))
        dialect = _find_dialect(head, state.options.separator)
        state.points_are_decimal = dialect.separator == ","
        yield from _Blocks(text, dialect, source).read(head)
    except UnicodeError as error:
        raise HedgerowError(
            f"{source} is not all {encoding} text; name its encoding, as in --encoding cp1252."
        ) from error


def _find_encoding(sample: bytes, source: str) -> str:
    if len(sample) == SAMPLE_BYTES:
        # End between two characters. In big-endian UTF-16 a zero byte comes before the line feed.
        sample = sample[: max(sample.rfind(b"\n"), sample.rfind(b"\r"))]
        sample = sample.removesuffix(b"\0") if len(sample) % 2 else sample
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    require(matches, _not_text(source))
    encoding = codecs.lookup(min((match.encoding for match in matches), key=_ENCODINGS.index)).name
    if not encoding.startswith("utf"):
        note(f"Read {source} as {encoding} text; if its letters come out wrong, pass --encoding.")
    return encoding


def _not_text(source: str) -> str:
    return f"{source} is not CSV, Parquet or xlsx, or its encoding is unusual; name it, as in --encoding utf-16-le."


@dataclass(frozen=True)
class _Dialect:
    separator: str
    spaced: bool = False

    def reader(self, lines: Iterable[str], strict: bool) -> Any:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=self.spaced, strict=strict)


def _find_dialect(head: list[str], given: str | None) -> _Dialect:
    candidates = _SEPARATORS if given is None else given if len(given) == 1 else "\t"
    # Quoted text and titles only mislead the sniffer.
    lines = re.sub(_QUOTED, "x", "".join(head)).replace("'", "").replace('"', "").split("\n")
    sniffer = csv.Sniffer()
    sniffer.preferred = list(candidates)  # Commas last: beside another separator they are decimal marks.
    try:
        found = sniffer.sniff("\n".join(line for line in lines if set(candidates) & set(line)), candidates)
    except csv.Error:
        return _Dialect(candidates[-1])
    return _Dialect(found.delimiter, found.skipinitialspace)


class _Blocks:
    """Splits text into rows of equal length, counting lines for messages.

    polars is fast, but pads short rows and is thrown by a quote within a field. It gets only the blocks that prove
    regular; the others go to Python's reader, which knows the length and the line of every row.
    """

    def __init__(self, text: IO[str], dialect: _Dialect, source: str) -> None:
        self._text, self._dialect, self._source = text, dialect, source
        self._lines_read = 0
        self._schema: dict[str, Any] = {}

    def read(self, head: list[str]) -> Iterator[pl.DataFrame]:
        header = self._read_header(head)
        self._schema = {str(position): pl.String for position in range(len(header))}
        block = "".join(head[self._lines_read :]) + self._next_block()
        whole = True
        while True:
            body = self._split_regular(block)
            table = name_columns(self._split_any(block) if body is None else body, header, self._source)
            if not (block := self._next_block()):
                yield without_totals(table, self._source, whole)
                return
            yield table
            whole = False

    def _next_block(self) -> str:
        return self._text.read(_BLOCK_CHARACTERS) + self._text.readline()

    def _read_header(self, head: list[str]) -> list[str]:
        reader = self._dialect.reader(head, strict=False)
        try:
            rows: list[tuple[list[str], int]] = [(row, reader.line_num) for row in reader]
        except csv.Error as error:
            raise self._malformed(reader.line_num, error) from error
        header, self._lines_read = rows[find_header([row for row, _ in rows], self._source)]
        require(
            len(header) > 1 or not set(header[0]) & set(_SEPARATORS) - {self._dialect.separator},
            f"The separator of {self._source} is unclear, perhaps because rows differ in length; pass --separator.",
        )
        return header

    def _split_regular(self, block: str) -> pl.DataFrame | None:
        separator, has_quotes = self._dialect.separator, '"' in block
        if not block.endswith("\n") or not separator.isascii() or block.startswith(("\n", "\ufeff")):
            return None
        if has_quotes:
            gap = rf"\x{ord(separator):02x}"
            if not pl.Series([block]).str.contains(rf'^(?:(?:{_QUOTED}|[^"\n{gap}]*)[\n{gap}])*$').item():
                return None
        codes = np.frombuffer(data := block.encode(), np.uint8)
        try:
            body = pl.read_csv(data, has_header=False, separator=separator, schema=self._schema)
        except pl.exceptions.PolarsError:
            return None
        # polars refuses long rows, so a shortfall of separators is the only sign of a short one.
        between_fields = np.count_nonzero(codes == ord(separator))
        if has_quotes:
            between_fields -= sum(body.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0))
        if between_fields != body.height * (body.width - 1):
            return None
        self._lines_read += int(np.count_nonzero(codes == ord("\n")))
        if self._dialect.spaced:
            body = body.select(pl.all().str.strip_chars_start(" "))
        return _empty_as_null(body) if has_quotes or self._dialect.spaced else body

    def _split_any(self, block: str) -> pl.DataFrame:
        lines, width = io.StringIO(block).readlines(), len(self._schema)
        rows, done = [], 0
        while done < len(lines):
            reader, line = self._dialect.reader(self._lines_from(lines, done), strict=True), self._lines_read + done + 1
            try:
                row, length = next(reader), reader.line_num
            except csv.Error as error:
                # Quotes that enclose no field, as in "Big" Joe, are text. Between tabs, they need not even be closed.
                row, length = lines[done].removesuffix("\n").split(self._dialect.separator), 1
                if len(row) != width or (self._dialect.separator != "\t" and any(cell.count('"') % 2 for cell in row)):
                    raise self._malformed(line, error) from error
                row = [cell[1:-1].replace('""', '"') if re.fullmatch(_QUOTED, cell) else cell for cell in row]
            if len(row) != width and "".join(row).strip():
                raise HedgerowError(
                    f"Line {line} of {self._source} has {len(row)} field(s), but the header has {width}; correct the "
                    f"line, or pass --separator if it is not {self._dialect.separator!r}."
                )
            rows.append(row if len(row) == width else [""] * width)
            done += length
        self._lines_read += done
        return _empty_as_null(pl.DataFrame(rows, schema=self._schema, orient="row"))

    def _lines_from(self, lines: list[str], start: int) -> Iterator[str]:
        """The block's lines from ``start``. A quoted field may run on past its end, and so lengthen it."""
        yield from map(lines.__getitem__, range(start, len(lines)))
        for line in self._text:
            lines.append(line)
            yield line

    def _malformed(self, line: int, error: csv.Error) -> HedgerowError:
        return HedgerowError(f"Line {line} of {self._source} has a misplaced or unclosed quote ({error}).")


def _empty_as_null(body: pl.DataFrame) -> pl.DataFrame:
    return body.select(pl.all().replace("", None))
