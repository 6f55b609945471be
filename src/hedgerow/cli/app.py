"""Build the command line from the files in ``commands``."""

import pkgutil
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import hedgerow
from hedgerow.cli import commands
from hedgerow.cli.groups import with_groups_spread

_HELP_ORDER = (
    *("demo", "fit", "predict", "evaluate", "info"),
    *("compare", "triage", "shortlist", "explain", "probabilities", "monitor", "update", "suggest"),
)


class _Command(TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        # Only now, with the arguments parsed and no help asked for, is Numba worth importing.
        from hedgerow.cli.compiling import announcing_compilation

        with announcing_compilation():
            return super().invoke(ctx)


def build_app() -> typer.Typer:
    # Plain help, because importing Rich would take as long as everything else.
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    app.callback()(_hedgerow)
    found = [file.name for file in pkgutil.iter_modules(commands.__path__) if not file.name.startswith("_")]
    for name in sorted(found, key=lambda name: (*_HELP_ORDER, name).index(name)):
        command = import_module(f"{commands.__name__}.{name}").command
        app.command(name, cls=_Command)(with_groups_spread(command))
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hedgerow {hedgerow.__version__}")
        raise typer.Exit


def _hedgerow(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Classify rare events with random forests, and keep an error bound for each class. Start with 'hedgerow demo'."""
