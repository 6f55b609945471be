"""Which classes are looked for, and how common each is."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.settings import check_level, class_position
from hedgerow.core.types import Array, Bools, Floats


def wanted_columns(classes: Array, counts: Array, wanted: Any) -> Bools:
    """Which classes ``wanted`` names. It is a label or several; None means every class but the commonest."""
    places = np.arange(len(classes))
    if wanted is None:
        return np.asarray(places != counts.argmax())
    labels = wanted if isinstance(wanted, list | tuple | set | np.ndarray) else [wanted]
    columns = np.isin(places, [class_position(label, classes) for label in labels])
    require(columns.any() and not columns.all(), "the wanted labels must be some of the classes, but not all")
    return columns


def class_ratio(counts: Array, prevalence: Mapping[Any, float] | None, classes: Array) -> Floats:
    """Each class's share: as ``prevalence`` gives it, and for the others in proportion to ``counts``."""
    prevalence = {} if prevalence is None else prevalence
    require(isinstance(prevalence, Mapping), f"prevalence={prevalence!r} is not allowed: give {{label: share}}")
    ratio = np.zeros(len(classes))
    for label, share in prevalence.items():
        ratio[class_position(label, classes)] = check_level(share, "prevalence")
    free, rest = ratio == 0, 1 - ratio.sum()
    require(rest > 0 if free.any() else abs(rest) < 1e-6, "the prevalences of all classes must add up to 1")
    if free.any():
        ratio[free] = rest * counts[free] / counts[free].sum()
    return ratio
