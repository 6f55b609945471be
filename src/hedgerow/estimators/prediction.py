"""Everything that a model says about some rows."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from hedgerow.conformal.pvalues import best_labels, confidence_and_credibility
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.encoding.frames import frame_like, is_arrow


@dataclass(frozen=True, kw_only=True)
class _ByRow:
    """A result whose fields, but for the ``_SHARED`` ones, have an entry for each row."""

    novelty: Floats | None = None
    days: Floats | None = None

    _SHARED: ClassVar[tuple[str, ...]]

    def take(self, rows: Array | slice) -> Self:
        return replace(self, **{name: values[rows] for name, values in self._by_row().items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """One prediction from those of consecutive batches."""
        return replace(
            parts[0], **{name: np.concatenate([getattr(part, name) for part in parts]) for name in parts[0]._by_row()}
        )

    def _novelty_column(self) -> dict[str, Array]:
        return {} if self.novelty is None else {"novelty": self.novelty}

    def _by_row(self) -> dict[str, Any]:
        return {name: own for name, own in vars(self).items() if own is not None and name not in self._SHARED}


@dataclass(frozen=True)
class Intervals(_ByRow):
    """What a regressor says about some rows: the result of ``assess``.

    Attributes
    ----------
    prediction, lower, upper : ndarray of shape (rows,)
        The expected value, and the ends of the interval, which belong to it.
    bounds : ndarray of shape (rows, 2)
        The two ends side by side.
    spreads : ndarray of shape (rows, 2)
        How hard the model finds each row, below and above its prediction, before calibration.
    alpha : float
        The error level.
    side : str
        "both", "lower" or "upper".
    segments, amounts : ndarray or None
        Each row's segment number and amount, if the model has segments or a weight.
    novelty, days : ndarray or None
        Each row's p-value for being like the training rows, and its date in days since 1970, if the model has those.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from hedgerow import ConformalForestRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = ConformalForestRegressor(calibration="split", random_state=0).fit(X[:400], y[:400])
    >>> list(model.assess(X[400:]).columns())
    ['prediction', 'lower', 'upper', 'novelty']
    """

    prediction: Floats
    lower: Floats
    upper: Floats
    spreads: Floats
    alpha: float
    side: str = "both"
    segments: Ints | None = None
    amounts: Floats | None = None

    _SHARED = ("alpha", "side")

    @property
    def bounds(self) -> Floats:
        return np.array([self.lower, self.upper]).T

    def columns(self) -> dict[str, Array]:
        """The columns of ``predict_frame``."""
        return {"prediction": self.prediction, "lower": self.lower, "upper": self.upper} | self._novelty_column()


@dataclass(frozen=True)
class Prediction(_ByRow):
    """What a model says about some rows: the result of ``assess``.

    Attributes
    ----------
    classes : ndarray of shape (classes,)
        The labels.
    p, scores : ndarray of shape (rows, classes)
        The p-values, and the measure's scores, in which larger is stranger.
    alphas : ndarray of shape (classes,)
        Each class's error level.
    sets : ndarray of bool, of shape (rows, classes)
        Whether each p-value is above its level.
    labels : ndarray of shape (rows,)
        The label with the largest p-value.
    segments, amounts, unsmoothed_p : ndarray or None
        Each row's segment number, amount and plain p-values, if the model has segments, a weight or smoothing.
    novelty, days : ndarray or None
        Each row's p-value for being like the training rows, and its date in days since 1970, if the model has those.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> model.assess(X[400:]).sets.shape
    (200, 3)
    """

    classes: Array
    p: Floats
    scores: Floats
    alphas: Floats
    segments: Ints | None = None
    amounts: Floats | None = None
    unsmoothed_p: Floats | None = None

    _SHARED = ("classes", "alphas")

    @property
    def sets(self) -> Bools:
        return self.p > self.alphas

    @property
    def labels(self) -> Array:
        return self.classes[best_labels(self.p, self.scores)]

    def columns(self, sets_as_text: bool = False) -> dict[str, Array]:
        """The columns of ``predict_frame``. A set is a list of labels, or text such as ``{fraud, ok}``."""
        return self._columns(LabelSet.as_text if sets_as_text else None)

    def frame_like(self, X: Any, sets_as_text: bool = False) -> Any:
        """The ``columns`` in a frame of the kind of ``X``."""
        # Arrow keeps no Python objects, so there the rows of one set need not each have a list.
        shared = not sets_as_text and is_arrow(X)
        return frame_like(X, self._columns(LabelSet) if shared else self.columns(sets_as_text))

    def _columns(self, shared: Callable[["LabelSet"], Any] | None) -> dict[str, Array]:
        """The rows of one set share what ``shared`` makes of it. Without that, each has a list of its own."""
        sets = self.sets
        packed = np.packbits(sets, axis=1)
        keys = packed[:, 0] if packed.shape[1] == 1 else packed.view(f"V{packed.shape[1]}")[:, 0]
        _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
        distinct = [self.classes[row].tolist() for row in sets[firsts]]
        if shared:
            shown = np.fromiter((shared(LabelSet(labels)) for labels in distinct), object, len(distinct))[kinds]
        else:
            shown = np.fromiter(map(LabelSet, map(distinct.__getitem__, kinds.tolist())), object, len(kinds))
        confidence, credibility = confidence_and_credibility(self.p)
        leading = {
            "prediction": self.labels,
            "prediction_set": shown,
            "confidence": confidence,
            "credibility": credibility,
        }
        return (
            leading
            | {f"p_{label}": self.p[:, place] for place, label in enumerate(self.classes)}
            | self._novelty_column()
        )


class LabelSet(list[Any]):
    """A list of labels that SQLite, which has no lists, stores as text."""

    __slots__ = ()

    def as_text(self) -> str:
        return "{" + ", ".join(map(_in_braces, self)) + "}"

    def __conform__(self, protocol: Any) -> str | None:
        return self.as_text() if protocol.__module__ == "sqlite3" else None


def _in_braces(label: object) -> str:
    text = str(label)
    return json.dumps(text, ensure_ascii=False) if set(text) & set(',{}"') else text
