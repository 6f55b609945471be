"""Keep work that repeats from repeating its notes."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hedgerow.core.errors import HedgerowWarning

# A count stands alone as a word; the digits of a label or of "alpha=0.05" do not.
_COUNTS_AND_DETAILS = re.compile(r"(?<!Class )(?<!\S)[0-9,]+ |: .*")


@contextmanager
def first_note_of_each_kind() -> Iterator[None]:
    """Within this block, drop each note that differs from an earlier one only in its counts or what follows a colon."""
    kinds: set[str] = set()
    with warnings.catch_warnings():
        passed_on = warnings.showwarning

        def show(message: Warning | str, category: type[Warning], *place: Any) -> None:
            kind = _COUNTS_AND_DETAILS.sub("", str(message))
            if category is not HedgerowWarning or kind not in kinds:
                kinds.add(kind)
                passed_on(message, category, *place)

        warnings.showwarning = show  # type: ignore[assignment]
        yield
