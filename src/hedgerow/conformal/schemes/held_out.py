"""Schemes whose calibration rows are kept out of a model's training: one split, or folds."""

from dataclasses import replace

import numpy as np

from hedgerow.conformal.calibrator import Calibrator
from hedgerow.conformal.class_clusters import CLUSTERING_SHARE, cluster_classes
from hedgerow.conformal.schemes.base import Calibration, Plan, Scheme
from hedgerow.conformal.schemes.choosing import calibrating, fold_numbers, hold_out
from hedgerow.conformal.schemes.stages import Stage, Staged
from hedgerow.core.progress import track
from hedgerow.core.rows import Sample


class Split(Scheme):
    """Rank among rows held out from training; with a frozen forest, among all rows. The error is at most alpha."""

    name = "split"

    def calibrate(self, plan: Plan, sample: Sample) -> Calibration:
        held = np.ones(len(sample), bool)
        if not plan.learner.frozen:
            held = hold_out(sample, plan.holdout, plan.scoring.mixes_classes, plan.random)
        training, held_out = sample.take(np.flatnonzero(~held)), sample.take(np.flatnonzero(held))
        stage = (Stage.build if plan.scoring.clusters is None else _with_clusters)(plan, training, held_out)
        return Staged(stage.calibrator.scoring, plan.n_segments, (self.name,) * sample.n_classes, (stage,))


def _with_clusters(plan: Plan, training: Sample, held_out: Sample) -> Stage:
    """Some held-out rows choose the clusters of classes, and only the others calibrate."""
    choosing = hold_out(held_out, CLUSTERING_SHARE, True, plan.random)
    first, rest = held_out.take(np.flatnonzero(choosing)), held_out.take(np.flatnonzero(~choosing))
    stage = Stage.build(plan, training, first.take(slice(0)))
    scoring = replace(
        plan.scoring, clusters=cluster_classes(stage.examples(first, plan.threads), first.n_classes, plan.seed)
    )
    stage = Stage(stage.predictor, Calibrator.empty(scoring, plan.n_segments))
    return stage.extend(rest.take(calibrating(rest, scoring, plan.random)), plan.threads)


class Cross(Scheme):
    """Each fold is a split, and the counts of all folds are added (Vovk's cross-conformal prediction)."""

    name = "cross"

    def refusal(self, plan: Plan, sample: Sample) -> str | None:
        if sample.rows.all_amounts is not None:
            return "has no proven bound on a share of amounts"
        one_group = sample.groups is not None and not np.ptp(sample.groups)
        return plan.needs_split() or ("needs at least two groups" if one_group else None)

    def calibrate(self, plan: Plan, sample: Sample) -> Calibration:
        numbers = fold_numbers(sample, plan.folds, plan.scoring.mixes_classes, plan.random)
        folds = int(numbers.max()) + 1

        def build(fold: int) -> Stage:
            inside = numbers == fold
            return Stage.build(
                plan, sample.take(np.flatnonzero(~inside)), sample.take(np.flatnonzero(inside)), fold, folds
            )

        stages = tuple(track(map(build, range(folds)), folds, "Fitting folds"))
        return Staged(plan.scoring, plan.n_segments, (self.name,) * sample.n_classes, stages)

    def bound(self, alpha: float, rows: int, folds: int) -> float:
        """Twice alpha, and a term that fades as the pool grows (Barber, Candès, Ramdas and Tibshirani, 2021)."""
        slack = min(2 * (1 - 1 / folds) / (rows / folds + 1), max(0.0, 1 - folds / max(rows, 1)) / (folds + 1))
        return min(1.0, 2 * alpha + slack)
