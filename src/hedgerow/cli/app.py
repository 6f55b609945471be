"""The table of commands. A command is a function whose docstring is its help.

Every command's file is imported for ``--help``, so it imports the library only inside its functions.
"""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import hedgerow
from hedgerow.cli.commands import (
    compare,
    decisions,
    demo,
    explain,
    export,
    info,
    monitor,
    scoring,
    tracking,
    training,
    validate,
)
from hedgerow.cli.printing import print_note

COMMANDS: tuple[Callable[..., None], ...] = (
    *(demo.demo, training.fit, scoring.predict, scoring.evaluate, info.info, validate.validate, export.export),
    *(compare.compare, decisions.triage, decisions.shortlist, explain.explain, scoring.probabilities),
    *(tracking.backtest, tracking.track, monitor.monitor, training.update, decisions.suggest),
)


# Options that few runs need stand in panels of their own, after the others.
_PANELS = {
    "What the promise is about": "task segment weight independent wanted prevalence",
    "Calibration": "calibration conditional smoothing delta holdout folds scores",
    "The papers' forests and measures": (
        "measure k theta forest trees max_features min_leaf max_depth clusters cluster_column majority"
    ),
    "Reading the file": "separator decimal dates encoding sheet categories",
    "Running": "seed threads scheduler",
}
_MANY_OPTIONS = 25


class _Command(TyperCommand):
    """Sorts a long list of options into panels, and explains the wait when Numba has to compile."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters, panels = self.get_params(ctx), dict[str, list[Any]](Arguments=[], Options=[])
        panels |= {title: [] for title in _PANELS}
        for parameter in parameters:
            titles = [title for title, names in _PANELS.items() if parameter.name in names.split()]
            title = titles[0] if titles and len(parameters) > _MANY_OPTIONS else "Options"
            panels["Arguments" if parameter.param_type_name == "argument" else title].append(parameter)
        for title, own in panels.items():
            if own:
                with formatter.section(title):
                    formatter.write_dl([parameter.get_help_record(ctx) for parameter in own])

    def invoke(self, ctx: Any) -> Any:
        # Only now, with the arguments parsed and no help asked for, is Numba worth importing.
        from numba.core import event

        class FirstCompilation(event.Listener):  # type: ignore[misc]
            """Numba sends this event only for a kernel that is not in its cache."""

            said = False

            def on_start(self, started: Any) -> None:
                if self.said:
                    return
                self.said = True
                if started.data["dispatcher"].stats.cache_path:
                    print_note("Compiling for this machine. It takes some seconds, and later runs reuse the result.")
                else:
                    print_note(
                        "Compiling for this machine. To do so only once, set NUMBA_CACHE_DIR to a writable folder."
                    )

            def on_end(self, _: Any) -> None:
                """There is nothing to add once a kernel is ready."""

        with event.install_listener("numba:compile", FirstCompilation()):
            return super().invoke(ctx)


def build_app() -> typer.Typer:
    # Plain help, because importing Rich would take as long as everything else.
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    app.callback()(_hedgerow)
    for command in COMMANDS:
        app.command(command.__name__, cls=_Command)(_with_groups_spread(command))
    return app


def _with_groups_spread(command: Callable[..., None]) -> Callable[..., None]:
    """``command`` as Typer should see it: a parameter whose type is a dataclass becomes that class's fields."""
    groups: dict[str, tuple[Any, list[str]]] = {}
    spread: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command, eval_str=True).parameters.items():
        kind = parameter.annotation
        if isinstance(kind, type) and is_dataclass(kind):
            fields = inspect.signature(kind, eval_str=True).parameters
            groups[name] = kind, list(fields)
            spread += fields.values()
        else:
            spread.append(parameter)

    def gathered(**values: Any) -> None:
        built = {
            name: kind(**{field: values.pop(field) for field in fields}) for name, (kind, fields) in groups.items()
        }
        command(**values, **built)

    gathered.__doc__ = command.__doc__
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    by_keyword = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in spread]
    gathered.__signature__ = inspect.Signature(by_keyword)  # type: ignore[attr-defined]
    return gathered


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hedgerow {hedgerow.__version__}")
        raise typer.Exit


def _hedgerow(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Predict classes or quantities with random forests, and keep a bound on the errors. Start with 'hedgerow demo'."""
