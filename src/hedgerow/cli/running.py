"""Run one command line, and turn whatever goes wrong into one line and a status."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

import typer

from hedgerow.cli.app import build_app
from hedgerow.cli.notes import notes_on_stderr
from hedgerow.cli.printing import print_error
from hedgerow.core.errors import HedgerowError
from hedgerow.core.progress import show_progress

FAILED = 1
INTERRUPTED = 130
CLOSED_PIPE = 141


def run(arguments: Sequence[str]) -> int:
    """The exit status of ``hedgerow`` with these arguments."""
    command = typer.main.get_command(build_app())
    try:
        with notes_on_stderr(), show_progress():
            with command.make_context("hedgerow", list(arguments) or ["--help"]) as context:
                command.invoke(context)
            sys.stdout.flush()
    except typer.Exit as stop:
        return stop.exit_code
    except typer.TyperException as error:
        usage = getattr(error, "ctx", None)
        print_error(error.format_message() + (f" (see '{usage.command_path} --help')" if usage else ""))
        return error.exit_code
    except KeyboardInterrupt:  # polars raises this itself, on whichever thread it is working.
        return INTERRUPTED
    except BrokenPipeError:
        _abandon_stdout()
        return CLOSED_PIPE
    except HedgerowError as error:
        print_error(str(error))
        return FAILED
    except OSError as error:
        print_error(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
        _abandon_stdout()
        return FAILED
    except MemoryError:
        print_error("Out of memory: use fewer rows, columns or trees.")
        return FAILED
    return 0


def _abandon_stdout() -> None:
    """Python flushes standard output as it exits, and would report a failure to write a second time."""
    try:
        sys.stdout.flush()
    except OSError:
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
