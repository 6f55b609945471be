"""Explain the wait when Numba has to compile."""

from contextlib import AbstractContextManager
from typing import Any, cast

from numba.core import event

from hedgerow.cli.printing import print_note


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    """Numba sends this event only for a kernel that is not in its cache."""

    said = False

    def on_start(self, started: Any) -> None:
        if self.said:
            return
        self.said = True
        if started.data["dispatcher"].stats.cache_path:
            print_note("Compiling for this machine. It takes some seconds, and later runs reuse the result.")
        else:
            print_note("Compiling for this machine. To do so only once, set NUMBA_CACHE_DIR to a writable folder.")

    def on_end(self, _: Any) -> None:
        """There is nothing to add once a kernel is ready."""


def announcing_compilation() -> AbstractContextManager[object]:
    """Within this block, the first compilation prints a note."""
    return cast(AbstractContextManager[object], event.install_listener("numba:compile", _FirstCompilation()))
