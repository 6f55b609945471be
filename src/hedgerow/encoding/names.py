"""Match column names as people type them, and decide from them which columns have which role."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from numbers import Integral

from hedgerow.core.errors import HedgerowError, note, require
from hedgerow.encoding.cells import quoted, tidy

_LISTED = 8


def listed(values: Sequence[object]) -> str:
    """The first few values in quotes, for a message."""
    shown = ", ".join(map(quoted, values[:_LISTED]))
    return shown if len(values) <= _LISTED else f"{shown} and {len(values) - _LISTED:,} more"


def refuse_repeated(names: Sequence[str]) -> None:
    """Raise if two columns have one name."""
    if len(set(names)) < len(names):
        name = Counter(names).most_common(1)[0][0]
        first, second, *_ = (position for position, other in enumerate(names, 1) if other == name)
        raise HedgerowError(f"Columns {first} and {second} are both named {quoted(name)}; rename or remove one.")


def find_column(names: Sequence[str], wanted: str) -> str:
    """The one of ``names`` that ``wanted`` means: itself, else the same but for letter case and stray spaces."""
    return names[find_positions(names, [wanted])[0]]


def find_positions(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Where each wanted column is among ``names``. No column stands in for two."""
    exact = {name: position for position, name in enumerate(names)}
    absent = [name for name in wanted if name not in exact]
    if absent:
        claimed = set(wanted)
        spare: dict[str, list[str]] = {}
        for name in names:
            if name not in claimed:
                spare.setdefault(_loose(name), []).append(name)
        for name in absent:
            matches = spare.pop(_loose(name), [])
            if len(matches) > 1:
                raise HedgerowError(f"Column {quoted(name)} could be any of {listed(matches)}; rename one.")
            if matches:
                exact[name] = exact[matches[0]]
        if lacking := [name for name in absent if name not in exact]:
            raise HedgerowError(_describe_lacking(lacking, names, {key: group[0] for key, group in spare.items()}))
    return [exact[name] for name in wanted]


def column_position(names: Sequence[str] | None, n_columns: int, column: str | int) -> int:
    """The position of a column that is given by its name or its position."""
    if isinstance(column, str):
        require(names, f"Column {quoted(column)} cannot be found: X has no names, so give a position.")
        return find_positions(names or (), [column])[0]
    valid = isinstance(column, Integral) and 0 <= column < n_columns
    require(valid, f"There is no column {column!r}; positions run from 0 to {n_columns - 1}.")
    return int(column)


def split_columns(
    names: Sequence[str], target: str, drop: Iterable[str], group: str | None = None
) -> tuple[list[str], str, str | None]:
    """The features, the target and the column of groups, as the table spells them."""
    target, group = find_column(names, target), group and find_column(names, group)
    unused = {group, *(find_column(names, name) for name in drop)}
    require(target not in unused, f"Column {target!r} is the target, so it cannot be dropped or have another role.")
    features = [name for name in names if name != target and name not in unused]
    require(features, "No column is left to learn from.")
    return features, target, group


def kept_names(names: Sequence[str], keep: Iterable[str], results: Collection[str]) -> dict[str, str]:
    """Each kept column's name in the table and in the output. A name that a result has gets ``input_`` in front."""
    kept: dict[str, str] = {}
    for name in dict.fromkeys(find_column(names, wanted) for wanted in keep):
        free = name
        while free in results or free in kept.values() or (free != name and free in names):
            free = f"input_{free}"
        if free != name:
            note(f"The kept column {name!r} is written as {free!r}, because a result has its name.")
        kept[name] = free
    return kept


def _loose(name: str) -> str:
    return tidy(name).casefold()


def _describe_lacking(lacking: list[str], names: Sequence[str], spare: dict[str, str]) -> str:
    near = [spare[key] for key in get_close_matches(_loose(lacking[0]), spare)]
    subject = f"Column {listed(lacking)} is" if len(lacking) == 1 else f"Columns {listed(lacking)} are"
    if not near and any(re.fullmatch(r"-?[\d.,]+", name) for name in names):
        return f"{subject} missing; the table has {listed(names)}. If those are values, it needs a header row."
    return f"{subject} missing; " + (f"did you mean {listed(near)}?" if near else f"the table has {listed(names)}.")
