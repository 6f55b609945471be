"""From an estimator's settings and a labelled table to a fitted state."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from hedgerow.conformal.schemes import calibrate, find_scheme
from hedgerow.conformal.schemes.base import Plan, Scheme
from hedgerow.conformal.schemes.choosing import at_most, pool_keys
from hedgerow.conformal.units.seen import Seen
from hedgerow.conformal.units.weights import each_group_once, few_groups
from hedgerow.core.errors import note, require
from hedgerow.core.rows import Sample
from hedgerow.core.settings import whole_number
from hedgerow.core.threads import count_threads
from hedgerow.encoding.containers import Table, view
from hedgerow.encoding.frames import take_rows
from hedgerow.encoding.profile import Profile
from hedgerow.encoding.schema import Schema
from hedgerow.estimators.base import draw_seed, require_same_length
from hedgerow.estimators.fitted import Fitted
from hedgerow.estimators.giveaway import can_give_away, giveaway
from hedgerow.estimators.importance import importances
from hedgerow.estimators.learners import Columns, Task, frozen_model, prepare, reads_any_input
from hedgerow.estimators.novelty import Novelty
from hedgerow.estimators.ordering import date_features, find_order, is_dated, last_dates, table_times, times_of
from hedgerow.estimators.records import Provenance
from hedgerow.estimators.roles import Roles, Segments, column_of, growing_weights, named_columns, number_feature
from hedgerow.estimators.samples import independent_rows, labelled_sample, only_new, with_stamps
from hedgerow.models.base import FrozenLearner, Learner
from hedgerow.models.precomputed import Given

CONDITIONALS = ("class", "marginal", "clustered")
_FEWEST_BAGGED_GROUPS = 40


class Extras(NamedTuple):
    """What ``fit`` is given for each row besides its features and its label."""

    groups: Any = None
    sample_weight: Any = None
    review_chance: Any = None
    fit_params: Mapping[str, Any] = {}


def fit_table(settings: Any, kind: type[Task], X: Any, y: Any, extras: Extras) -> Fitted:
    scheme, folds = find_scheme(settings.calibration), whole_number("folds", settings.folds, 2, 100)
    seed, threads = draw_seed(settings.random_state), count_threads(settings.n_jobs)
    table = view(X, allow_one_column=reads_any_input(settings.forest) or settings.preprocess is not None)
    task = kind(settings, y)
    classes, labels, delta = task.classes, task.labels, task.delta

    learner, schema, roles, given = _read(settings, table, task, extras, scheme, seed)
    # Equal scores are ties, and say nothing about copies.
    scores, sample = isinstance(learner, FrozenLearner) and isinstance(learner.predictor, Given), given
    if not scores:
        given = only_new(given, [getattr(frozen_model(settings.forest), "seen_", None)], needed=True)
        sample = independent_rows(schema, given, classes)
    seen, class_counts = Seen.of(given, sample, scores=scores), np.bincount(labels, None, len(classes))
    # The class ratio of what the table stands for, whichever rows were copied, left unlabelled or thinned out.
    ratio = np.bincount(sample.labels, sample.label_weights, len(classes)) * class_counts / given.class_sizes().clip(1)

    (learner, scoring), few = task.scored(learner, sample, seed), None
    alphas, random = task.alphas, np.random.default_rng([seed, 7])
    if sample.groups is not None:
        # Who asks for a proof gets one.
        proven = delta is not None or scheme.name in ("split", "proven")
        few = few_groups(sample, scoring, len(roles.segments) / alphas * (not proven))
        sample = each_group_once(sample, pool_keys(sample, scoring), few > 0, random)
    # Before any feature is hidden.
    leaks_tested = not learner.frozen and can_give_away(sample, schema)
    provenance = _provenance(settings, schema, given, sample, leaks_tested, seed)
    only_few = few is not None and bool(few.any()) and sample.units()[0].max() < _FEWEST_BAGGED_GROUPS
    if settings.time is not False and not (only_few and sample.times is None):
        sample, hidden = _in_time_order(sample, schema)
        if not learner.frozen and schema.strict:
            roles, sample = replace(roles, hidden=hidden), replace(sample, rows=sample.rows.without(hidden))

    holdout = task.holdout(sample)
    plan = Plan(learner, scoring, len(roles.segments), holdout, folds, delta is not None, seed, threads, only_few)
    undated = settings.time is None and sample.times is None
    trained = getattr(frozen_model(settings.forest), "seen_", None) if learner.frozen else seen
    ratio, calibration = ratio / ratio.sum(), calibrate(scheme, plan, sample)
    shared = {
        "schema": schema, "roles": roles, "calibration": calibration, "seed": seed, "provenance": provenance,
        "class_counts": class_counts, "class_ratio": ratio,
        "grouped": sample.groups is not None, "few_groups": few, "ordered": sample.times is not None,
        "trained": trained, "calibrated": seen if learner.frozen else None,
        "last_dates": last_dates(schema, given.rows) if undated else None, "profile": Profile.learn(schema, given),
    }  # fmt: skip
    if not scores:
        shared["importances"] = importances(plan.unseen, schema, seed)
        shared["novelty"] = Novelty.deferred(sample, schema, ratio, seed)
    return task.fitted(sample, shared)


def _provenance(settings: Any, schema: Schema, given: Sample, sample: Sample, tested: bool, seed: int) -> Provenance:
    if (telling := giveaway(sample, schema, seed) if tested else None) is not None:
        note(
            f"Column {schema.name(telling)!r} alone all but gives the target away. If it is known only afterwards, "
            "leave it out (--drop): the model will fail without it."
        )
    dates, days = date_features(schema), np.empty(0)
    timed = [
        at
        for at in dates
        if settings.time not in (None, False) and schema.source_column[at] == schema.position_of(settings.time)
    ]
    if (dated_by := next(iter(timed + dates), None)) is not None:
        days = given.rows.column(dated_by)
    ends = tuple(np.percentile(days, [0, 100]).tolist()) if len(days := days[np.isfinite(days)]) else ()
    copies = len(given) - len(sample)
    return Provenance(
        date.today().isoformat(), len(given), copies, settings.time is not False, tested, telling, dated_by, ends
    )


def _read(
    settings: Any, table: Table, task: Task, extras: Extras, scheme: Scheme, seed: int
) -> tuple[Learner, Schema, Roles, Sample]:
    """Learn how to read the table, and encode the rows that will be used."""
    segmenting = named_columns("segments", settings.segments, table)
    weighing = named_columns("weight", settings.weight, table, most=1)
    timing = named_columns("time", None if settings.time is False else settings.time, table, most=1)
    named = isinstance(extras.groups, str)
    require(settings.groups is None or extras.groups is None, "groups are given twice: as a column, and to fit")
    grouping = named_columns("groups", extras.groups if named else settings.groups, table, most=1)
    groups = column_of(table, grouping[0]) if grouping else extras.groups
    times = times_of(table, timing[0]) if timing else None
    # A date's hour and weekday may teach our trees something. Any other time is no feature.
    teaches = timing and not reads_any_input(settings.forest) and is_dated(table, timing[0])
    read = [*segmenting, *weighing, *(timing if teaches else ())]
    columns = Columns(read, [column for column in (*grouping, *timing) if column not in read])
    learner, schema = prepare(
        settings.forest, settings.preprocess, table, task, scheme.regrows, columns, extras.fit_params
    )
    classes, labels = task.classes, task.labels
    require_same_length(table.n_rows, y=labels)
    weights = growing_weights(extras.sample_weight, table.n_rows)
    require(
        weights is None or not learner.frozen,
        "sample_weight is for growing, and nothing is grown here; to make alpha a share of amounts, set weight",
    )
    kept: Any = slice(None)
    # Thinning would lose small groups and segments, and change the mix of classes in a shared pool.
    plain = task.conditional == "class" and not segmenting and groups is None and extras.review_chance is None
    if plain and learner.enough_rows and np.bincount(labels).max() > learner.enough_rows:
        kept = at_most(labels, learner.enough_rows, len(classes), np.random.default_rng([seed, 2]))
        table = take_rows(table, kept)
    rows, targets = schema.rows(table), None if task.targets is None else task.targets[kept]
    # A frozen forest of ours knows its training rows by its own schema.
    if schema is not getattr(frozen_model(settings.forest), "schema_", None):
        schema = with_stamps(schema, rows, labels[kept] if targets is None else targets)
    weight = number_feature(schema, weighing[0]) if weighing else None
    roles = Roles(Segments.learn(segmenting, schema, table, rows), weight, groups=grouping[0] if grouping else None)
    sample = labelled_sample(
        schema, roles.assign(rows, schema), labels[kept], len(classes), groups, extras.review_chance
    )
    weights, times = (None if each is None else each[kept] for each in (weights, times))
    return learner, schema, roles, replace(sample, growing_weights=weights, times=times, targets=targets)


def _in_time_order(sample: Sample, schema: Schema) -> tuple[Sample, tuple[int, ...]]:
    """The sample, sorted and with its ``times`` if it has or shows an order; and the features that tell the period."""
    if sample.times is not None:
        sample = sample.take(np.argsort(sample.times, kind="stable"))
    examined = sample
    if sample.groups is not None:  # The rows of one group are alike whatever their order.
        examined = sample.take(np.sort(np.unique(sample.groups, return_index=True)[1]))
    order = find_order(examined, schema, sample.times is not None)
    if order.ordered and sample.times is None:
        note(
            "The rows depend on their order in the table, which is taken for their order in time. The model is "
            "calibrated out of time, and alpha is an estimate. Name the time with time= (--time), or declare the rows "
            "independent with time=False (--independent)."
        )
        sample = replace(sample, times=table_times(sample, schema))
    return sample, order.period_features
