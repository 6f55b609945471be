"""What a fitted model promises for each class."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hedgerow.conformal.measures.base import Measure, ProximityMeasure
from hedgerow.conformal.schemes import find_scheme
from hedgerow.conformal.schemes.base import Calibration
from hedgerow.core.errors import HedgerowWarning, note, require
from hedgerow.core.settings import check_level, yes_or_no
from hedgerow.core.types import Floats, Ints

_MOST_NAMED = 5


@dataclass(frozen=True)
class Guarantee:
    """The promise for one class, or for a regressor, whose rows are all of one class.

    Attributes
    ----------
    calibration_rows : int
        What the pool in which the class's p-values are ranked counts for. A set of copies counts once.
    scheme : str
        How those rows were scored.
    conditional : str
        "class" if the promise holds within the class, "marginal" if only over all rows together, and "clustered" if
        over the rows of the classes in ``cluster`` together.
    alpha : float
        The error level asked for.
    bound : float or None
        The limit on the error that theory gives for the scheme, if there is one.
    proven : bool
        Whether this model meets the conditions of that proof. If not, the bound is only what similar models keep.
    estimate : bool
        Whether alpha is only aimed for, because rows are ordered in time or come from few groups.
    delta : float or None
        If set, the bound holds for this very model with probability 1 - delta.
    min_alpha : float
        The smallest level at which the class can be left out of a set without smoothing.
    rows_needed : int
        The calibration rows that ``alpha`` needs for that.
    segments : dict of str to Guarantee
        The same promise within each segment, by name.
    weight : str or None
        The column of whose total alpha is a share, or None if it is a share of the rows.
    cluster : tuple
        The labels that share the class's pool, if classes are clustered.
    grouped : bool
        Whether the promise is for new groups, each counting once. ``calibration_rows`` then counts groups.
    few_groups : int or None
        The number of the class's groups, if they are too few for a proof. All their rows then calibrate.
    ordered : bool
        Whether the rows depend on their order in time, so that nothing is proven.
    last_period : tuple of int and float, or None
        For ordered rows, the class's rows in the last period and the share of them that was missed.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> promise = model.guarantees_[0]
    >>> promise.scheme, promise.alpha, promise.bound, promise.rows_needed
    ('oob', 0.05, 0.1, 19)
    """

    calibration_rows: int
    scheme: str
    conditional: str
    alpha: float
    bound: float | None
    delta: float | None
    min_alpha: float
    rows_needed: int
    segments: dict[str, "Guarantee"] = field(default_factory=dict)
    weight: str | None = None
    cluster: tuple[Any, ...] = ()
    grouped: bool = False
    few_groups: int | None = None
    ordered: bool = False
    last_period: tuple[int, float] | None = None
    proven: bool = False

    @property
    def estimate(self) -> bool:
        """Whether alpha is only aimed for, because rows are ordered in time or come from few groups."""
        return self.scheme != "local" and (self.ordered or self.scheme == "blocks" or self.few_groups is not None)

    @property
    def unit(self) -> str:
        """What ``calibration_rows`` counts."""
        return "groups" if self.grouped and self.few_groups is None else "rows"

    @property
    def for_class(self) -> bool:
        """Whether the bound, or the estimate, is about this class alone."""
        return (self.bound is not None or self.estimate) and (self.conditional == "class" or len(self.cluster) == 1)


def check_delta(
    delta: Any, smoothing: Any, measure: Measure, schemes: Iterable[str] = (), weighted: bool = False
) -> float | None:
    """``delta``, if its bound can be given: that needs held-out scores that are independent of each other."""
    smoothed = yes_or_no("smoothing", smoothing)
    if delta is None:
        return None
    require(not weighted, "delta bounds a share of rows, so it cannot be combined with weight")
    require(not smoothed, "delta and smoothing cannot be combined: set smoothing=False")
    require(
        not isinstance(measure, ProximityMeasure),
        f"delta needs independent scores, and {measure.title} scores rows by each other; use measure='probability'",
    )
    require(set(schemes) <= {"split"}, "delta needs held-out calibration: fit the model again")
    return check_level(delta, "delta")


def rows_needed(alpha: float, delta: float | None = None) -> int:
    """The fewest calibration rows with which a label can be left out at level ``alpha``, without smoothing.

    Parameters
    ----------
    alpha : float
        The error level.
    delta : float, optional
        As for the classifier.

    Returns
    -------
    int

    Examples
    --------
    >>> from hedgerow import rows_needed
    >>> rows_needed(0.05), rows_needed(0.05, delta=0.1)
    (19, 45)
    """
    alpha, delta = check_level(alpha), None if delta is None else check_level(delta, "delta")
    guess = int(min(1 / alpha - 1 if delta is None else math.log(delta) / math.log1p(-alpha), 2**62))
    return next((rows for rows in (guess - 1, guess) if rows > 0 and _smallest_p(rows, delta) <= alpha), guess + 1)


def _smallest_p(rows: int, delta: float | None) -> float:
    return 1 / (rows + 1) if delta is None or not rows else -math.expm1(math.log(delta) / rows)


def guarantees(
    calibration: Calibration, segments: Sequence[str], alphas: Floats, few_groups: Ints | None, **terms: Any
) -> dict[Any, Guarantee]:
    """The promise for each class. ``terms`` are the fields that the calibration does not know."""
    scoring, sizes, delta = calibration.scoring, calibration.class_sizes(), terms["delta"]
    labels, last_period = scoring.classes.tolist(), calibration.last_period(alphas)

    def promise(label: int, class_sizes: Ints) -> Guarantee:
        pooled = np.flatnonzero(scoring.pool_numbers == scoring.pool_numbers[label])
        rows, scheme, alpha = int(class_sizes[pooled].sum()), calibration.schemes[label], float(alphas[label])
        # The promise is about all of a pool's rows, so the loosest level among them sets it.
        bound = find_scheme(scheme).bound(float(alphas[pooled].max()), rows, calibration.folds)
        few = None if few_groups is None else int(few_groups[label]) or None
        bound = None if few or terms["ordered"] else bound
        return Guarantee(
            rows, scheme, scoring.conditional, alpha, bound, proven=bound is not None and calibration.proves(label),
            few_groups=few, last_period=last_period[label],
            min_alpha=_smallest_p(rows, delta), rows_needed=rows_needed(alpha, delta),
            cluster=() if scoring.clusters is None else tuple(labels[other] for other in pooled), **terms,
        )  # fmt: skip

    totals = sizes.sum(axis=0)
    return {
        name: replace(promise(label, totals), segments={n: promise(label, sizes[i]) for i, n in enumerate(segments)})
        for label, name in enumerate(labels)
    }


def note_shortfalls(
    promises: dict[Any, Guarantee],
    smoothing: bool,
    subject: str = "Class {!r}",
    result: str = "it is in every prediction set",
) -> None:
    """Name each class that has too few calibration rows ever to be left out of a set."""
    sentences = {}
    for label, whole in promises.items():
        pools = whole.segments or {"": whole}
        short = {name: p for name, p in pools.items() if p.calibration_rows < (1 if smoothing else p.rows_needed)}
        if short:
            name, first = next(iter(short.items()))
            others = f" (and too few in {len(short) - 1} other segments)" if len(short) > 1 else ""
            where = f" in segment {name!r}{others}" if whole.segments else ""
            sentences[label] = (
                f"{subject.format(label)} has {first.calibration_rows} calibration {first.unit}{where} and "
                f"alpha={first.alpha:g} needs {first.rows_needed}, so {result}"
                f"{' there' if where else ''}."
            )
    if sentences:
        named, rest = list(sentences.values())[:_MOST_NAMED], len(sentences) - _MOST_NAMED
        more = f" So are {rest} more classes; see the guarantees." if rest > 0 else ""
        note(HedgerowWarning(" ".join(named) + more, ("too few rows", *sentences)))
