"""From an estimator's settings and a labelled table to a fitted state."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from hedgerow.conformal.guarantees import check_delta
from hedgerow.conformal.measures import resolve_measure
from hedgerow.conformal.measures.votes import APS, GivenScore, Probability
from hedgerow.conformal.pools.base import Scoring
from hedgerow.conformal.pvalues import class_alphas
from hedgerow.conformal.schemes import calibrate, find_scheme
from hedgerow.conformal.schemes.base import Plan
from hedgerow.conformal.schemes.choosing import at_most
from hedgerow.core.errors import require
from hedgerow.core.rows import Sample
from hedgerow.core.settings import check_level, choice, whole_number
from hedgerow.core.threads import count_threads
from hedgerow.encoding.containers import view
from hedgerow.encoding.frames import take_rows
from hedgerow.estimators.base import draw_seed, require_same_length
from hedgerow.estimators.fitted import Fitted
from hedgerow.estimators.learners import prepare, reads_any_input
from hedgerow.estimators.precomputed import note_if_reversed
from hedgerow.estimators.roles import Roles, Segments, growing_weights, named_columns, number_feature
from hedgerow.models.base import FrozenLearner
from hedgerow.models.precomputed import GivenScores
from hedgerow.tables.labels import group_codes

if TYPE_CHECKING:
    from hedgerow.estimators.classifier import ConformalForestClassifier

CONDITIONALS = ("class", "marginal", "clustered")


def fit_table(
    settings: "ConformalForestClassifier",
    X: Any,
    y: Any,
    groups: Any,
    sample_weight: Any,
    fit_params: Mapping[str, Any],
) -> Fitted:
    scheme, measure = find_scheme(settings.calibration), resolve_measure(settings.measure)
    seed, threads = draw_seed(settings.random_state), count_threads(settings.n_jobs)
    conditional = choice("conditional", settings.conditional, CONDITIONALS)
    holdout, folds = check_level(settings.holdout, "holdout"), whole_number("folds", settings.folds, 2, 100)
    delta = check_delta(settings.delta, settings.smoothing, measure, weighted=settings.weight is not None)

    table = view(X, allow_one_column=reads_any_input(settings.forest))
    segmenting = named_columns("segments", settings.segments, table)
    weighing = named_columns("weight", settings.weight, table, most=1)
    learner, schema, classes, labels = prepare(
        settings.forest, table, y, scheme.regrows, [*segmenting, *weighing], fit_params
    )
    class_alphas(settings.alpha, classes)
    numbers, class_counts = None if groups is None else group_codes(groups), np.bincount(labels, None, len(classes))
    require_same_length(table.n_rows, y=labels, groups=numbers)
    weights = growing_weights(sample_weight, table.n_rows)
    require(
        weights is None or not learner.frozen,
        "sample_weight is for growing, and nothing is grown here; to make alpha a share of amounts, set weight",
    )
    # Thinning would lose small groups and segments, and change the mix of classes in a shared pool.
    if (
        conditional == "class"
        and not segmenting
        and numbers is None
        and class_counts.max() > (learner.enough_rows or np.inf)
    ):
        kept = at_most(labels, cast(int, learner.enough_rows), len(classes), np.random.default_rng([seed, 2]))
        table, labels, weights = take_rows(table, kept), labels[kept], None if weights is None else weights[kept]

    rows = schema.rows(table)
    roles = Roles(
        Segments.learn(segmenting, schema, table, rows), number_feature(schema, *weighing) if weighing else None
    )
    sample = Sample(roles.assign(rows, schema), labels, len(classes), numbers, weights)
    if isinstance(learner, FrozenLearner) and isinstance(given := learner.predictor, GivenScores):
        learner = FrozenLearner(given.fitted_to(rows, isinstance(measure, APS)))
        note_if_reversed(given, sample, classes)
        measure = GivenScore() if type(measure) is Probability else measure
    clusters = np.zeros(len(classes), np.int64) if conditional == "clustered" else None
    scoring = Scoring(measure, conditional == "marginal", classes, clusters, seed)
    plan = Plan(learner, scoring, len(roles.segments), holdout, folds, delta is not None, seed, threads)
    return Fitted(schema, roles, calibrate(scheme, plan, sample), class_counts, seed, groups is not None)
