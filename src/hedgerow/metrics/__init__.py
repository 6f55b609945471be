"""The public names of the metrics and scorers. docs/metrics.md defines them."""

from hedgerow.metrics.evaluation import ClassResult, Evaluation, evaluate
from hedgerow.metrics.intervals import interval_score
from hedgerow.metrics.rates import ErrorRate
from hedgerow.metrics.regression import IntervalEvaluation, IntervalResult
from hedgerow.metrics.scorers import false_alarm_scorer, fuzziness_scorer, interval_scorer, set_size_scorer
from hedgerow.metrics.sets import (
    binomial_interval,
    class_averaged_set_size,
    class_errors,
    false_alarms,
    mean_set_size,
    observed_fuzziness,
    set_shares,
)
from hedgerow.metrics.verdicts import Verdict
from hedgerow.tables.labels import label_codes

__all__ = [
    "ClassResult",
    "ErrorRate",
    "Evaluation",
    "IntervalEvaluation",
    "IntervalResult",
    "Verdict",
    "binomial_interval",
    "class_averaged_set_size",
    "class_errors",
    "evaluate",
    "false_alarm_scorer",
    "false_alarms",
    "fuzziness_scorer",
    "interval_score",
    "interval_scorer",
    "label_codes",
    "mean_set_size",
    "observed_fuzziness",
    "set_shares",
    "set_size_scorer",
]
