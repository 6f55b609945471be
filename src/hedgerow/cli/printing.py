"""Print for people. Text from users' files is printed as it is, except for characters that control a terminal."""

import json
import math
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_FIGURE = re.compile(r"-|-?infinite|[-+]?[0-9][0-9,.e+-]*%?( to [0-9.]+%?)?")
_WIDEST_TEXT = 100


def print_text(text: str = "") -> None:
    """A paragraph on standard output, wrapped if that is a terminal."""
    line = _harmless(text)
    if sys.stdout.isatty():
        width, indent = min(shutil.get_terminal_size().columns, _WIDEST_TEXT), line[: len(line) - len(line.lstrip())]
        line = textwrap.fill(line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
    _print(line)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns on standard output, with figures to the right. No cell is ever cut short."""
    from rich.cells import cell_len

    lines = [[_harmless(str(cell)) for cell in row] for row in (header, *rows)]
    for place, column in enumerate(zip(*lines, strict=True)):
        width, figures = max(map(cell_len, column)), place > 0 and all(map(_FIGURE.fullmatch, column[1:]))
        for line, cell in zip(lines, column, strict=True):
            padding = " " * (width - cell_len(cell))
            line[place] = padding + cell if figures else cell + padding
    for line in lines:
        _print("  ".join(line).rstrip())


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_note(message: str) -> None:
    print(f"Note: {_harmless(message)}", file=sys.stderr, flush=True)


def print_error(message: str) -> None:
    print(f"Error: {_harmless(message)}", file=sys.stderr, flush=True)


def percent(share: float | None) -> str:
    """A measured share, such as ``4.8%``; a dash if there is none."""
    return "-" if share is None or math.isnan(share) else f"{share:.1%}"


def level(share: float) -> str:
    """A share that was chosen or proven, without needless zeros: ``5%``, ``0.01%``."""
    return f"{100 * share:.4g}%" if share < 0.999 else f"{100 * share:.10g}%"


def _harmless(text: str) -> str:
    return _CONTROLS.sub(lambda control: control[0].encode("unicode_escape").decode(), text)


def _print(line: str) -> None:
    # A label that the terminal's encoding lacks must not cost the user the result.
    encoding = sys.stdout.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding))
