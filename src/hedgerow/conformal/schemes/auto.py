from hedgerow.conformal.pools.paired import RescoredPool, paired_kind
from hedgerow.conformal.schemes.base import Calibration, Plan, Scheme
from hedgerow.conformal.schemes.choosing import PLENTY, plentiful_classes, unit_counts
from hedgerow.conformal.schemes.held_out import Cross, Split
from hedgerow.conformal.schemes.oob import OutOfBag
from hedgerow.core.rows import Sample
from hedgerow.core.types import Ints

_MOST_RESCORED = 50_000


class Auto(Scheme):
    """Held-out rows for a class that has plenty; where rows are scarce, out-of-bag ones, or else folds.

    Examples
    --------
    >>> from hedgerow import Auto, ConformalForestClassifier, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> ConformalForestClassifier(calibration=Auto()).fit(X, y).guarantees_[0].bound
    0.1
    """

    name = "auto"

    def calibrate(self, plan: Plan, sample: Sample) -> Calibration:
        sizes = unit_counts(sample)
        plentiful = plentiful_classes(sizes)
        if plan.scoring.marginal or plan.needs_split() or sizes.sum() < 2 or plentiful.all():
            return Split().calibrate(plan, sample)
        if OutOfBag().refusal(plan, sample) or _pairs_too_slowly(plan, sizes[~plentiful]):
            return (Split() if sizes.min() >= PLENTY or Cross().refusal(plan, sample) else Cross()).calibrate(
                plan, sample
            )
        if sample.groups is not None:
            # Groups with a scarce row all train, so held-out groups would not be a fair sample of the other classes.
            return OutOfBag().calibrate(plan, sample)
        return OutOfBag().fit_holding_out(plan, sample, plentiful)


def _pairs_too_slowly(plan: Plan, sizes: Ints) -> bool:
    """A measure that reads every class's share costs a new row that many steps for each paired row."""
    return paired_kind(plan.scoring) is RescoredPool and sizes.sum() * len(plan.scoring.classes) > _MOST_RESCORED
