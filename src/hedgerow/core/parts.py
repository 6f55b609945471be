"""The pieces of a fitted model, and the checks that they pass when they come from a file."""

from collections.abc import Callable, Iterator
from dataclasses import fields
from typing import Any, Generic, NamedTuple, TypeVar, cast

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.types import Array, Bools

Value = TypeVar("Value")


class Layout(NamedTuple):
    """What a model's parts must agree on."""

    n_classes: int
    categorical: Bools


class Part:
    """A frozen dataclass of plain values, arrays and other parts, which a model file can hold.

    Its ``check`` method raises unless it, and every part in it, is safe to hand to a kernel.
    """


def expect(name: str, array: Array, dtype: Any, shape: tuple[int | None, ...], below: float | None = None) -> None:
    """Check an array's type and shape (None allows any length), and that its values lie in [0, ``below``)."""
    fits = array.ndim == len(shape) and all(want in (None, got) for want, got in zip(shape, array.shape, strict=True))
    require(array.dtype == dtype and fits, f"{name} has the wrong type or shape")
    if below is not None and array.size:
        require(array.min() >= 0 and array.max() < below, f"{name} holds a value out of range")


def expect_runs(name: str, starts: Array, runs: int | None, total: int, least: int = 0, most: float = np.inf) -> None:
    """Check that ``starts`` cuts ``total`` items into ``runs`` runs, each of ``least`` to ``most`` items."""
    expect(name, starts, np.int64, (None if runs is None else runs + 1,), total + 1)
    lengths = np.diff(starts)
    whole = len(starts) and starts[0] == 0 and starts[-1] == total
    require(whole and ((lengths >= least) & (lengths <= most)).all(), f"{name} does not match its data")


def run_starts(lengths: Any) -> Array:
    """Where consecutive runs of these lengths start, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def arrays_in(value: Any) -> Iterator[Array]:
    """Every array in some parts, in a fixed order."""
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            yield from arrays_in(item)
    elif isinstance(value, Part):
        yield from arrays_in([getattr(value, each.name) for each in fields(cast(Any, value))])


class Deferred(Generic[Value]):
    """A value that is worked out when it is first needed, or saved, or pickled. What the work needed is then let go."""

    def __init__(self, work: Callable[[], Value]) -> None:
        self._work: Callable[[], Value] = work

    def value(self) -> Value:
        found = self._work()
        self._work = lambda: found
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        return resolved, (self.value(),)


def resolved(value: "Value | Deferred[Value]") -> Value:
    return value.value() if isinstance(value, Deferred) else value
