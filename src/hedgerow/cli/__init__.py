"""The ``hedgerow`` command. Importing any of its files is cheap: they import the library inside their functions."""

import sys

from hedgerow.cli.stopping import run_until_stopped


def main() -> None:
    """Run the command line and exit with its status."""

    def work() -> int:
        from hedgerow.cli.running import run

        return run(sys.argv[1:])

    sys.exit(run_until_stopped(work))
