"""The ``hedgerow`` command. Importing any of its files is cheap: they import the library inside their functions."""

import gc
import sys

from hedgerow.cli.stopping import run_until_stopped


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
