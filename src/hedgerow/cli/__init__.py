"""The ``hedgerow`` command. It stops at once on Ctrl-C, whatever it is doing."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
# As much as a main thread usually gets. Some systems give other threads too little for the compiler.
_STACK_BYTES = 8 * 2**20
_RESTORE_TERMINAL = b"\r\x1b[2K\x1b[?25h"


def main() -> None:
    """Run the command line and exit with its status."""

    def work() -> int:
        from hedgerow.cli.running import run

        return run(sys.argv[1:])

    # The libraries make many objects that live to the end. Searching them for garbage, while they are imported and
    # again on exit, would be a fifth of a short run.
    gc.set_threshold(50_000)
    status = run_until_stopped(work)
    gc.freeze()
    sys.exit(status)


def run_until_stopped(work: Callable[[], int]) -> int:
    """The status of ``work``, unless a signal ends the process first.

    Python handles a signal only on the main thread, and only between calls into compiled code. So the work runs on
    another thread, and the main one does nothing but wait.
    """
    status = [1]
    numbers = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    threading.stack_size(_STACK_BYTES)
    worker = threading.Thread(target=lambda: status.append(work()), name="command")
    for number in numbers:
        signal.signal(number, _stop)
    worker.start()
    while worker.is_alive():
        worker.join(0.05)
    return status[-1]


def _stop(number: int, _: FrameType | None) -> None:
    # Nothing can be half written unless this module was loaded, and importing here could wait on the other thread.
    atomic = sys.modules.get("hedgerow.tables.atomic")
    if discard := getattr(atomic, "discard_unfinished", None):
        discard(exiting=True)
    with suppress(OSError):
        if os.isatty(2):
            os.write(2, _RESTORE_TERMINAL)  # A progress bar hides the cursor.
    os._exit(128 + number)
