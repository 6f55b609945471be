"""Schemes whose calibration rows are kept out of a model's training: one split, folds, or blocks."""

from dataclasses import replace
from functools import reduce

import numpy as np

from hedgerow.conformal.calibrator import Calibrator
from hedgerow.conformal.class_clusters import CLUSTERING_SHARE, cluster_classes
from hedgerow.conformal.pools.base import Examples
from hedgerow.conformal.schemes.base import Calibration, Plan, Scheme, Unseen
from hedgerow.conformal.schemes.choosing import block_numbers, calibrating, fold_numbers, hold_out
from hedgerow.conformal.schemes.stages import Stage, Staged
from hedgerow.core.progress import track
from hedgerow.core.rows import Sample
from hedgerow.core.types import Ints

TIME_BLOCKS, _MOST_GROUP_BLOCKS = 4, 8


class Split(Scheme):
    """Rank among rows held out from training; with a frozen forest, among all rows. The error is at most alpha.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, Split, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> ConformalForestClassifier(calibration=Split()).fit(X, y).guarantees_[0].bound
    0.05
    """

    name = "split"

    def calibrate(self, plan: Plan, sample: Sample) -> Calibration:
        held = np.ones(len(sample), bool)
        if not plan.learner.frozen:
            held = hold_out(sample, plan.holdout, _unstratified(plan, sample), plan.random)
        training, held_out = sample.take(np.flatnonzero(~held)), sample.take(np.flatnonzero(held))
        stage = (Stage.build if plan.scoring.clusters is None else _with_clusters)(plan, training, held_out)
        calibration = Staged(stage.calibrator.scoring, plan.n_segments, (self.name,) * sample.n_classes, (stage,))
        if sample.times is None or len(held_out) < 2:
            return calibration
        held_out = held_out.take(calibrating(held_out, plan.scoring, plan.random))
        examples, numbers = stage.examples(held_out, plan.threads), block_numbers(held_out, TIME_BLOCKS)
        return calibration.with_trial(examples.take(numbers < numbers.max()), examples.take(numbers == numbers.max()))


def _unstratified(plan: Plan, sample: Sample) -> bool:
    """Whether a pool draws on several classes or kinds of group, so that only a plain random sample is fair to it."""
    return plan.scoring.mixes_classes or sample.groups_mix_classes()


def _with_clusters(plan: Plan, training: Sample, held_out: Sample) -> Stage:
    """Some held-out rows choose the clusters of classes, and only the others calibrate."""
    choosing = hold_out(held_out, CLUSTERING_SHARE, True, plan.random)
    first, rest = held_out.take(np.flatnonzero(choosing)), held_out.take(np.flatnonzero(~choosing))
    stage = Stage.build(plan, training, first.take(slice(0)))
    plan.unseen.append(Unseen(stage.predictor, held_out))
    scoring = replace(
        plan.scoring, clusters=cluster_classes(stage.examples(first, plan.threads), first.n_classes, plan.seed)
    )
    stage = Stage(stage.predictor, Calibrator.empty(scoring, plan.n_segments))
    return stage.extend(rest.take(calibrating(rest, scoring, plan.random)), plan.threads)


class Cross(Scheme):
    """Each fold is a split, and the counts of all folds are added (Vovk's cross-conformal prediction).

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, Cross, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> ConformalForestClassifier(calibration=Cross()).fit(X, y).guarantees_[0].bound > 0.1
    True
    """

    name = "cross"

    def refusal(self, plan: Plan, sample: Sample) -> str | None:
        if sample.rows.all_amounts is not None:
            return "has no proven bound on a share of amounts"
        one_group = sample.groups is not None and not np.ptp(sample.groups)
        return plan.needs_split() or ("needs at least two groups" if one_group else None)

    def calibrate(self, plan: Plan, sample: Sample) -> Calibration:
        return _by_folds(plan, sample, fold_numbers(sample, plan.folds, _unstratified(plan, sample), plan.random), self)

    def bound(self, alpha: float, rows: int, folds: int) -> float:
        """Twice alpha, and a term that fades as the pool grows (Barber, Candès, Ramdas and Tibshirani, 2021)."""
        return min(1.0, 2 * alpha + 2 * (folds - 1) / (rows + folds))


class Blocks(Scheme):
    """Each block of time, or each of a few large groups, is calibrated by a model that was fitted on the others.

    Blocks are too few, and time too unlike a random draw, for any proof: the result is an estimate.

    Examples
    --------
    >>> from hedgerow import Blocks, ConformalForestClassifier, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> ConformalForestClassifier(calibration=Blocks()).fit(X, y).guarantees_[0].bound is None
    True
    """

    name = "blocks"
    bounded = False

    def refusal(self, plan: Plan, sample: Sample) -> str | None:
        return plan.needs_split() or ("needs at least two groups" if not sample.units()[0].any() else None)

    def calibrate(self, plan: Plan, sample: Sample) -> Calibration:
        if plan.few_groups:
            numbers = fold_numbers(sample, _MOST_GROUP_BLOCKS, False, plan.random)
        else:
            numbers = block_numbers(sample, TIME_BLOCKS)
        # The blocks keep groups apart, so bags need not.
        plan, sample = replace(plan, learner=plan.learner.one_of(int(numbers.max()) + 1)), replace(sample, groups=None)
        calibration = _by_folds(plan, sample, numbers, self)
        if plan.few_groups:
            return calibration
        *earlier, last = (replace(calibration, stages=(stage,)).examples() for stage in calibration.stages)
        return calibration.with_trial(reduce(Examples.joined, earlier), last)

    def bound(self, alpha: float, rows: int, folds: int) -> None:
        return None


def _by_folds(plan: Plan, sample: Sample, numbers: Ints, scheme: Scheme) -> Staged:
    folds = int(numbers.max()) + 1

    def build(fold: int) -> Stage:
        inside = numbers == fold
        return Stage.build(plan, sample.take(np.flatnonzero(~inside)), sample.take(np.flatnonzero(inside)), fold, folds)

    stages = tuple(track(map(build, range(folds)), folds, "Fitting folds"))
    return Staged(plan.scoring, plan.n_segments, (scheme.name,) * sample.n_classes, stages)
