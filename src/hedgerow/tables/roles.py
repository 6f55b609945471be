"""Decide from their names which columns are features, and which are copied beside results."""

from collections.abc import Collection, Iterable, Sequence

from hedgerow.core.errors import note, require
from hedgerow.encoding.names import find_column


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
