"""Show warnings as one-line notes."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from hedgerow.cli.printing import print_note
from hedgerow.core.errors import HedgerowWarning, collected_notes


@contextmanager
def notes_on_stderr() -> Iterator[None]:
    """Print each different note once. One that counts something comes with every batch, so its total comes last."""

    def show(warning: HedgerowWarning) -> None:
        if not warning.counts:
            print_note(str(warning))

    with warnings.catch_warnings(), collected_notes(show) as notes:
        warnings.showwarning = lambda message, *_, **__: print_note(str(message))
        yield
    for warning in notes.values():
        if warning.counts:
            print_note(str(warning))
