"""What a reviewer asks of a model before its results: what it is, what it reads, and what was checked."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from hedgerow.conformal.guarantees import Guarantee
from hedgerow.core.errors import collected_notes
from hedgerow.core.parts import resolved
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.encoding.feed import FEWEST_ROWS
from hedgerow.estimators.conformal import ConformalModel
from hedgerow.report.answer import named

_PERIODS, _FEWEST_PERIOD_ROWS = 6, 50
_MOST_COLUMNS = 200
_NOVEL = 0.01
_SCHEMES = {
    "split": "on held-out rows", "oob": "out of bag", "proven": "out of bag", "cross": "in folds",
    "blocks": "in blocks",
}  # fmt: skip


class Check(NamedTuple):
    """``tone`` is "good", "doubtful", or "none" for what was not checked."""

    subject: str
    tone: str
    finding: str


def facts_of(model: ConformalModel[Any], answers: Any, given: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    fitted, record, promises = model.fitted_, model.fitted_.provenance, model.guarantees().values()
    forest = (
        "precomputed scores" if fitted.precomputed else "the default forest" if model.forest is None else model.forest
    )
    schemes = " and ".join(dict.fromkeys(_SCHEMES.get(own.scheme, own.scheme) for own in promises))
    source = f" of {model.metadata['data']}" if "data" in model.metadata else ""
    lines = [
        ("Model", f"{model.known_as} with {' '.join(str(forest).split())[:200]}, calibrated {schemes}"),
        ("Fingerprint", fitted.calibration.digest()[:16]),
        ("Predicts", model.metadata.get("target", "")),
        ("Fitted on", f"{record.rows:,} rows{source}, on {record.fitted_on}" if record else ""),
        ("Training dates", _span(np.array(record.days)) if record else ""),
        ("Calibration rows", f"{fitted.calibration.class_sizes().sum():,}"),
        *given,
        ("Test dates", "" if answers.days is None else _span(answers.days)),
        *((name, text) for name, text in model.metadata.items() if name not in ("target", "data", "group")),
    ]
    return [line for line in lines if line[1]]


def columns_of(model: ConformalModel[Any]) -> dict[str, Any]:
    """The model's columns with their kinds and importances, the most important first."""
    schema, shares = model.schema_, resolved(model.fitted_.importances)
    used = np.array(schema.used)
    order = used if shares is None else used[np.argsort(-shares[used], kind="stable")]
    listed = [
        (schema.name(at), schema.kind_of(at), None if shares is None else shares[at])
        for at in order[:_MOST_COLUMNS].tolist()
    ]
    return {"listed": listed, "count": len(used), "measured": shares is not None}


def checks_of(model: ConformalModel[Any], answers: Any, rows: int, seen_rows: int | None) -> list[Check]:
    fitted, record = model.fitted_, model.fitted_.provenance
    checks = [_proof(list(model.guarantees().values()))]
    if fitted.ordered:
        checks.append(
            Check("Time order", "doubtful", "The rows depend on time. Only tracking the model gives a bound.")
        )
    elif record and record.order_tested:
        checks.append(Check("Time order", "good", "The training rows showed no dependence on their order."))
    else:
        checks.append(Check("Time order", "none", "The rows were taken to be independent."))
    if record and not fitted.precomputed:
        copies = f"{record.copies:,} training rows were copies, and each set counts once."
        checks.append(Check("Copies", "good", copies if record.copies else "None were found in training."))
    if fitted.grouped:
        checks.append(Check("Groups", "good", "Rows of one group were kept together. The promise is for new groups."))
    else:
        checks.append(
            Check("Groups", "none", "None were named. Several rows for one customer would flatter the model.")
        )
    if record and record.giveaway is not None:
        name = named([fitted.schema.name(record.giveaway)])
        checks.append(Check("Leaks", "doubtful", f"{name} alone all but gives the target away. Is it known in time?"))
    elif record and record.leaks_tested:
        checks.append(Check("Leaks", "good", "No single column gives the target away."))
    if seen_rows:
        checks.append(Check("New test rows", "doubtful", f"{seen_rows:,} are not new, so the figures are too good."))
    elif seen_rows is None or not (fitted.trained or fitted.calibrated):
        checks.append(Check("New test rows", "none", "The figures mean something only if the model has not seen them."))
    else:
        checks.append(Check("New test rows", "good", "Few or none of them trained or calibrated the model."))
    if answers.novelty is not None and answers.novelty.min() <= _NOVEL:
        share = np.mean(answers.novelty <= _NOVEL)
        tone = "good" if share <= 2.5 * _NOVEL + 3 * (_NOVEL / rows) ** 0.5 else "doubtful"
        checks.append(
            Check("Familiar test rows", tone, f"{share:.1%} are unlike the training rows, where 1% is usual.")
        )
    if fitted.feed_check() is not None and rows >= FEWEST_ROWS:
        checks.append(Check("Broken columns", "good", "No column that matters changed its unit or went blank."))
    return checks


def _proof(promises: list[Guarantee]) -> Check:
    if all(own.proven and own.bound == own.alpha for own in promises):
        return Check("Proof", "good", "Alpha itself is proven, for rows drawn like the training rows.")
    if all(own.proven for own in promises):
        most = max(own.bound or 0 for own in promises)
        return Check("Proof", "good", f"Such models miss about alpha. What is proven is at most {100 * most:.3g}%.")
    if all(own.bound is not None for own in promises):
        return Check("Proof", "doubtful", "Such models miss about alpha, but no proof covers this one.")
    return Check("Proof", "doubtful", "There is none: alpha is only an aim.")


def periods_of(
    days: Floats | None, numbers: Ints, known: Ints, evaluate: Callable[[Ints], Any]
) -> list[tuple[str, Any]]:
    """The name and evaluation of each period of the ``known`` rows: by their dates, or else by their ``numbers``."""
    dated = days is not None and np.isfinite(days[known]).all() and np.ptp(np.floor(days[known])) > 0
    times: Array = np.floor(days[known]) if days is not None and dated else numbers[known]
    count = min(_PERIODS, len(known) // _FEWEST_PERIOD_ROWS)
    parts = np.sort(times).searchsorted(times) * count // len(known)
    found = []
    for part in np.unique(parts) if count > 1 else ():
        own = times[parts == part]
        with collected_notes():
            result = evaluate(known[parts == part])
        found.append((_span(own) if dated else f"rows {own.min():,} to {own.max():,}", result))
    return found


def _span(days: Floats) -> str:
    days = days[np.abs(days) < 1e7]
    ends: Any = np.floor([days.min(), days.max()]).astype(np.int64).astype("datetime64[D]") if len(days) else []
    return " to ".join(dict.fromkeys(map(str, ends)))
