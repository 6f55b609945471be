"""Run one command line, and turn whatever goes wrong into one line and a status."""

import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import typer

from hedgerow.cli.app import build_app
from hedgerow.cli.printing import print_error, print_note
from hedgerow.core.errors import HedgerowError, HedgerowWarning, collected_notes
from hedgerow.core.progress import show_progress

FAILED = 1
INTERRUPTED = 130
CLOSED_PIPE = 141


def run(arguments: Sequence[str]) -> int:
    """The exit status of ``hedgerow`` with these arguments."""
    command = typer.main.get_command(build_app())
    try:
        with _notes_on_stderr(), show_progress():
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


@contextmanager
def _notes_on_stderr() -> Iterator[None]:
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


def _abandon_stdout() -> None:
    """Python flushes standard output as it exits, and would report a failure to write a second time."""
    try:
        sys.stdout.flush()
    except OSError:
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
