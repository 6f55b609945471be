"""Options that several commands share, declared once as the fields of a dataclass."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any


def with_groups_spread(command: Callable[..., None]) -> Callable[..., None]:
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
