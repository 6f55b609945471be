"""What one cell says: whether it is missing, how it reads, and its code as a category."""

import math
import re
import unicodedata
from collections.abc import Container
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from hashlib import blake2b
from numbers import Real
from typing import Any

import numpy as np

# Missing in every column, in any letter case.
GAP_SPELLINGS = frozenset({"", "na", "n/a", "n.a.", "nan", "nat", "null", "(null)", "<na>", "#n/a", "#na", "\\n", "?"})
# Missing among numbers, dates and booleans. Among categories these are often real levels.
PLACEHOLDERS = GAP_SPELLINGS | {"none", "nil", "missing", "-", "--", ".", "\N{EN DASH}", "\N{EM DASH}"}

BOOLEAN_PAIRS = (("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y"), ("off", "on"), ("0", "1"))
BOOLEAN_SPELLINGS = {spelling: float(truth) for pair in BOOLEAN_PAIRS for truth, spelling in enumerate(pair)}

SCALAR_TYPES = (str, bytes, Real, Decimal, date, time, timedelta, np.generic)

_WHOLE_WITH_POINT = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0")


def is_null(cell: Any) -> bool:
    """Whether a cell is None, NaN, NaT or pandas' NA. Text never is."""
    if cell is None or type(cell).__name__ == "NAType":
        return True
    return isinstance(cell, SCALAR_TYPES) and bool(cell != cell)


def tidy(text: str) -> str:
    """Text without stray spaces, and with one spelling of each accented letter."""
    return unicodedata.normalize("NFC", " ".join(text.replace("\0", "").split()))


def cell_text(cell: Any) -> str:
    """How a cell reads, the same from every container: 1 and 1.0 are both ``1``, and a null is empty."""
    if isinstance(cell, str):
        return tidy(cell)
    if isinstance(cell, float):  # The commonest, ahead of the slower checks.
        return str(int(cell)) if cell.is_integer() else repr(float(cell)) if cell == cell else ""
    if is_null(cell):
        return ""
    if isinstance(cell, np.datetime64):
        cell = cell.astype("datetime64[us]").item()
    if isinstance(cell, bytes):
        return tidy(cell.decode(errors="replace"))
    if isinstance(cell, datetime):
        moment = cell.astimezone(UTC).replace(tzinfo=None) if cell.tzinfo else cell
        return moment.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(cell, np.floating | Decimal):
        return str(int(cell)) if math.isfinite(cell) and cell == int(cell) else repr(float(cell))
    return str(cell)


def plain_text(cell: Any) -> str:
    """``cell_text`` without the differences that writing a value to a file makes: ``1.0`` is 1, ``TRUE`` is true."""
    text = cell_text(cell)
    if whole := _WHOLE_WITH_POINT.fullmatch(text):
        return whole[1]
    return text.lower() if text.lower() in ("true", "false") else text


def category_code(cell: Any, gaps: Container[str] = GAP_SPELLINGS) -> float:
    """A stable 48-bit hash of the cell's text, which a float holds exactly; NaN for a missing cell."""
    text = plain_text(cell)
    if text.lower() in gaps:
        return math.nan
    # Python counts True and 1 as one value, so no container of objects can tell them apart.
    text = {"false": "0", "true": "1"}.get(text, text)
    return float(int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=6).digest()))


def boolean_value(cell: Any) -> float | None:
    """0 or 1, NaN for a missing cell, or None for a cell that is no boolean."""
    text = plain_text(cell).lower()
    return math.nan if text in PLACEHOLDERS else BOOLEAN_SPELLINGS.get(text)


def quoted(cell: Any) -> str:
    """A cell as a message shows it: in quotes, on one line, and short."""
    text = cell_text(cell)
    return repr(text if len(text) <= 60 else text[:57] + "...")
