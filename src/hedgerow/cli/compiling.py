"""Explain the wait when Numba has to compile."""

from functools import cache
from typing import Any

from numba.core import event

from hedgerow.cli.printing import print_note


class _FirstCompilation(event.Listener):
    """Numba sends this event only for a kernel that is not in its cache."""

    said = False

    def on_start(self, _: Any) -> None:
        if not self.said:
            self.said = True
            print_note("Compiling for this machine. This takes some seconds, and later runs reuse the result.")

    def on_end(self, _: Any) -> None:
        """There is nothing to add once a kernel is ready."""


@cache
def announce_compiling() -> None:
    """From now on, the first compilation prints a note."""
    event.register("numba:compile", _FirstCompilation())  # type: ignore[no-untyped-call]
