"""How the command presents each kind of model. Not imported for ``--help``."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hedgerow.analysis.tracking import Tracker
from hedgerow.analysis.tracking.standing import Standing
from hedgerow.cli import interval_statements, statements, tracking_statements
from hedgerow.cli.model_options import CLASSIFICATION, REGRESSION, refuse_for_quantity
from hedgerow.cli.options import parse_alpha
from hedgerow.cli.printing import print_text
from hedgerow.core.wording import quantity
from hedgerow.estimators.interval_model import IntervalModel
from hedgerow.metrics.evaluation import Evaluation
from hedgerow.metrics.regression import IntervalEvaluation


@dataclass(frozen=True)
class Kind:
    """``heading`` names what is promised for, and ``cost`` says what tracking pays for drift.

    A report needs answers at the ``other_levels`` of alpha too.
    """

    task: str
    fitted: str
    heading: str
    cost: str
    evaluation: Any
    other_levels: tuple[float, ...]
    # The labels that --alpha may name, from the model.
    labels: Callable[[Any], Any]
    # Refuses options for classes that were given, if they have no meaning.
    refuse: Callable[..., None]
    promise_sentences: Callable[[Any], list[str]]
    print_promises: Callable[[Any], None]
    print_evaluation: Callable[[Any], None]
    print_backtest: Callable[[Any], None]
    # The entry of a JSON object, from something about each class.
    as_json: Callable[[dict[Any, Any]], dict[str, Any]]
    standings: Callable[[Tracker], dict[Any, Standing]]
    # The columns that 'track' writes for some rows and their ids, under its options; and a sentence on them.
    decide: Callable[[Tracker, Any, Any, dict[str, Any]], tuple[dict[str, Any], str]]

    def alpha(self, model: Any, given: list[str] | None) -> Any:
        return parse_alpha(given, self.labels(model))


def kind_of(model: Any) -> Kind:
    return _REGRESSOR if isinstance(model, IntervalModel) else _CLASSIFIER


def _print_set_evaluation(evaluation: Evaluation) -> None:
    statements.print_evaluation(evaluation)
    print_text(
        f"Mean set size: {evaluation.mean_set_size:.3f}, or {evaluation.class_averaged_set_size:.3f} with every "
        f"class counting alike. Observed fuzziness: {evaluation.observed_fuzziness:.4f}."
    )


def _decisions(tracker: Tracker, X: Any, ids: Any, options: dict[str, Any]) -> tuple[dict[str, Any], str]:
    result = tracker.triage(X, ids, **{name: options.get(name) for name in ("audit", "wanted", "novelty")})
    assert result.prediction is not None
    return result.columns() | {"prediction_set": result.prediction.columns(True)["prediction_set"]}, result.summary


def _intervals(tracker: Tracker, X: Any, ids: Any, _: dict[str, Any]) -> tuple[dict[str, Any], str]:
    intervals = tracker.assess(X, ids)
    widths = intervals.upper - intervals.lower
    finite = widths[np.isfinite(widths)]
    parts = [f"{len(finite):,} interval(s) with a mean width of {quantity(finite.mean())}"] if len(finite) else []
    parts += [f"{len(widths) - len(finite):,} infinite interval(s)"] * (len(finite) < len(widths))
    return intervals.columns(), f"Gave {', and '.join(parts) or 'no intervals'}."


_CLASSIFIER = Kind(
    task=CLASSIFICATION,
    fitted="Fitted",
    heading="class",
    cost="reviews can rise",
    evaluation=Evaluation,
    other_levels=(),  # P-values serve them all.
    labels=lambda model: model.classes_,
    refuse=lambda **_: None,
    promise_sentences=statements.promise_sentences,
    print_promises=statements.print_promises,
    print_evaluation=_print_set_evaluation,
    print_backtest=tracking_statements.print_backtest,
    as_json=lambda by_class: {"classes": {str(label): own for label, own in by_class.items()}},
    standings=lambda tracker: tracker.standing,
    decide=_decisions,
)
_REGRESSOR = Kind(
    task=REGRESSION,
    fitted="Fitted a regressor",
    heading="quantity",
    cost="intervals can widen",
    evaluation=IntervalEvaluation,
    other_levels=(0.01, 0.05, 0.1, 0.2, 0.5),
    labels=lambda _: None,
    refuse=refuse_for_quantity,
    promise_sentences=interval_statements.promise_sentences,
    print_promises=interval_statements.print_promises,
    print_evaluation=interval_statements.print_evaluation,
    print_backtest=interval_statements.print_backtest,
    as_json=lambda by_class: {"quantity": next(iter(by_class.values()))},
    standings=lambda tracker: {tracker.model.metadata.get("target", "value"): tracker.standing},
    decide=_intervals,
)
