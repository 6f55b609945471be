"""Show warnings as one-line notes."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hedgerow.cli.printing import print_note
from hedgerow.core.errors import HedgerowWarning

_COUNT_OF_ROWS = re.compile(r"([0-9,]+) (row\(s\) .*)")


@contextmanager
def notes_on_stderr() -> Iterator[None]:
    """Print each different warning once. One that counts rows comes with every batch, so its total is printed last."""
    said: set[str] = set()
    totals = Counter[str]()

    def show(message: Warning | str, *_: Any) -> None:
        if counted := _COUNT_OF_ROWS.fullmatch(str(message)):
            totals[counted[2]] += int(counted[1].replace(",", ""))
        elif str(message) not in said:
            said.add(str(message))
            print_note(str(message))

    with warnings.catch_warnings():
        warnings.simplefilter("always", HedgerowWarning)
        warnings.showwarning = show  # type: ignore[assignment]
        yield
    for words, total in totals.items():
        print_note(f"{total:,} {words}")
