"""From the user's ``forest`` to a learner, and the schema by which that reads tables."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from hedgerow.conformal.pools.base import Scoring
from hedgerow.core.errors import HedgerowError, collected_notes, note, require
from hedgerow.core.rows import Sample
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.encoding.containers import Table
from hedgerow.encoding.frames import take_columns
from hedgerow.encoding.names import column_position, find_positions, listed
from hedgerow.encoding.schema import Schema
from hedgerow.estimators.fitted import Fitted
from hedgerow.estimators.local_clusters import LocalClusters
from hedgerow.estimators.precomputed import Precomputed
from hedgerow.estimators.random_forest import RandomForest
from hedgerow.models.base import FrozenLearner, Learner, Predictor
from hedgerow.models.external import encodes_itself
from hedgerow.models.preprocessed import PreprocessedLearner, preprocessing_steps
from hedgerow.models.trees.learners import DefaultLearner
from hedgerow.tables.labels import label_codes, learn_labels


class Columns(NamedTuple):
    """Columns with a role: those that are ``read`` from every table, and those that are no features."""

    read: Sequence[str | int] = ()
    unused: Sequence[str | int] = ()


class Task:
    """What ``fit`` has read of the settings and of ``y``, and the steps that depend on the kind of target.

    A quantity has ``targets``, and all its rows are of one class.
    """

    kind: ClassVar[str]
    own_forests: ClassVar[str]

    classes: Array
    labels: Ints
    alphas: Floats
    delta: float | None
    targets: Floats | None = None
    conditional = "class"

    def __init__(self, settings: Any, y: Any) -> None:
        raise NotImplementedError

    def external(self, estimator: Any, fit_params: Mapping[str, Any]) -> Learner:
        """What fits copies of another library's estimator."""
        raise NotImplementedError

    def adopted(self, estimator: Any, hidden: tuple[int, ...]) -> Predictor:
        """Another library's fitted estimator, which must not see the ``hidden`` columns."""
        raise NotImplementedError

    def given(self, columns: Precomputed, schema: Schema, others: Collection[int]) -> Predictor:
        """What reads a model's output from the table. The columns at ``others`` have another role."""
        raise NotImplementedError

    def scored(self, learner: Learner, sample: Sample, seed: int) -> tuple[Learner, Scoring]:
        """The learner as the measure needs it, and how its output is scored."""
        raise NotImplementedError

    def holdout(self, sample: Sample) -> float:
        """The share of rows to hold out, where any are."""
        raise NotImplementedError

    def fitted(self, sample: Sample, shared: dict[str, Any]) -> Fitted:
        """The fitted state, from the fields that both kinds have."""
        raise NotImplementedError


def is_precomputed(forest: Any) -> bool:
    return isinstance(forest, Precomputed) or (isinstance(forest, str) and forest.lower() == "precomputed")


def reads_any_input(forest: Any) -> bool:
    """Whether ``X`` may be a single column, such as scores or documents."""
    return not isinstance(forest, RandomForest) and (
        is_precomputed(forest)
        or frozen_model(forest) is not None
        or (is_kind(forest, "classifier", "regressor", None) and encodes_itself(forest))
    )


def frozen_model(forest: Any) -> Any:
    """The fitted model that ``forest`` stands for, or None. One that cannot be fitted needs no wrapper to say so."""
    if isinstance(forest, FrozenEstimator):
        return forest.estimator
    return forest if _gives_scores(forest) and not hasattr(forest, "fit") else None


def require_fitted(frozen: Any) -> bool:
    """Refuse a scikit-learn estimator that is not fitted, and return whether it is such an estimator at all."""
    if not (hasattr(frozen, "fit") and hasattr(frozen, "__sklearn_tags__")):
        return False
    try:
        check_is_fitted(frozen)
    except NotFittedError:
        name = type(frozen).__name__
        raise HedgerowError(f"the frozen {name} is not fitted: fit it, or pass it without FrozenEstimator") from None
    return True


def class_labels(forest: Any, y: Any) -> tuple[Array, Ints]:
    """The classes, and each row's position among them. A frozen classifier's classes are its own."""
    frozen = frozen_model(forest)
    if frozen is None:
        return learn_labels(y)
    name, classes = type(frozen).__name__, getattr(frozen, "classes_", None)
    if not require_fitted(frozen) and classes is None:
        require(_gives_scores(frozen), f"a {name} cannot be frozen: it has neither predict_proba nor predict")
        return learn_labels(y)
    one_target = classes is not None and len(classes) >= 2 and not isinstance(classes[0], np.ndarray)
    require(one_target, f"the frozen {name} is not a classifier of one target with two or more classes")
    return np.asarray(classes), label_codes(np.asarray(classes), y)


def own_learner(forest: Any, classes: Array, n_rows: int, regrows: bool) -> Learner | None:
    """The learner for one of our own forests, or None if ``forest`` is something else."""
    if forest is None:
        return RandomForest(balanced=True).learner() if regrows else DefaultLearner()
    if isinstance(forest, LocalClusters):
        return forest.learner(classes, n_rows)
    return forest.learner() if isinstance(forest, RandomForest) else None


def prepare(
    forest: Any,
    preprocess: Any,
    table: Table,
    task: Task,
    regrows: bool,
    columns: Columns,
    fit_params: Mapping[str, Any],
) -> tuple[Learner, Schema]:
    """What fits the models, and how it reads tables."""
    learner, frozen = own_learner(forest, task.classes, len(task.labels), regrows), frozen_model(forest)
    external = learner is None and frozen is None and not is_precomputed(forest)
    require(external or not fit_params, f"fit has no parameter {listed(list(fit_params))} for this forest")
    if learner is None and not external:
        require(preprocess is None, "preprocess is fitted along with a model, and this one is frozen or precomputed")
        predictor, schema = (
            _given_scores(forest, table, task, columns) if frozen is None else _adopted(frozen, table, task, columns)
        )
        return FrozenLearner(predictor), schema
    if learner is None:
        require(
            is_kind(forest, task.kind, None),
            f"forest={forest!r} is not allowed: give None, {task.own_forests}, 'precomputed' or a {task.kind}",
        )
        learner = task.external(forest, fit_params)
    strict = not (external and encodes_itself(forest))
    if preprocess is not None:
        by_row = fit_params or getattr(forest, "clusters", None) is not None
        require(not by_row, "preprocess cannot be combined with fit parameters or given clusters")
        learner, strict = PreprocessedLearner(preprocessing_steps(preprocess), learner, strict), False
    schema = Schema.learn(table, strict=strict, unused=columns.unused, keep=columns.read)
    if strict and schema.sentences and (external or regrows):
        names = listed([schema.name(at) for at in schema.sentences])
        note(f"This model cannot read the sentences in {names}: use the default forest and calibration, or preprocess.")
    return learner, schema


def _given_scores(forest: Any, table: Table, task: Task, columns: Columns) -> tuple[Predictor, Schema]:
    given = forest if isinstance(forest, Precomputed) else Precomputed()
    with collected_notes():  # Scores may all differ, and are no ids for that.
        named = list(given.columns.values()) if isinstance(given.columns, Mapping) else []
        scores = named or (range(table.n_columns) if table.numbers is not None else [])
        kept = [column_position(table.names, table.n_columns, column) for column in (*columns.read, *scores)]
        unused = sorted(set(range(table.n_columns)) - set(kept)) if named else columns.unused
        schema = Schema.learn(table, unused=unused, keep=kept)
    return task.given(given, schema, [schema.position_of(column) for column in columns.read]), schema


def _adopted(frozen: Any, table: Table, task: Task, columns: Columns) -> tuple[Predictor, Schema]:
    if isinstance(frozen, RandomForest):
        own = frozen.schema_
        if set(columns.read) <= {name for at in own.used for name in (at, own.name(at))} and (
            table.names or not columns.unused
        ):
            return frozen.trees_, own
    X, hidden = _own_columns(frozen, table, [*columns.read, *columns.unused])
    schema = Schema.learn(X, strict=False, frozen=True, unused=columns.unused)
    dropped = sorted(schema.position_of(column) for column in columns.unused)
    # The schema itself leaves out the unused columns, which moves the others up.
    hidden = tuple(at - sum(other < at for other in dropped) for at in hidden if at not in dropped)
    return task.adopted(frozen, hidden), schema


def _gives_scores(model: Any) -> bool:
    return not isinstance(model, type) and (hasattr(model, "predict_proba") or hasattr(model, "predict"))


def is_kind(forest: Any, *kinds: str | None) -> bool:
    """Whether ``forest`` is a scikit-learn estimator of one of these types."""
    needed = ("fit", "predict", "get_params", "__sklearn_tags__")
    estimator = not isinstance(forest, type) and all(hasattr(forest, name) for name in needed)
    return estimator and get_tags(forest).estimator_type in kinds


def _own_columns(estimator: Any, table: Table, roles: Sequence[str | int]) -> tuple[Any, tuple[int, ...]]:
    """The columns of ``X`` that the estimator was fitted on, in its order, and then any others that have a role.

    Also the positions of those others. LightGBM would take any order in silence.
    """
    fitted_on = getattr(estimator, "feature_names_in_", None)
    if fitted_on is None:  # Bare boosters have names of their own for this.
        fitted_on = (
            estimator.feature_name()
            if hasattr(estimator, "feature_name")
            else getattr(estimator, "feature_names", None)
        )
    wanted = [] if fitted_on is None else [str(name) for name in fitted_on]
    given, width = table.names or (), getattr(estimator, "n_features_in_", None) or len(wanted)
    places = {find_positions(given, [role])[0] if isinstance(role, str) else int(role) for role in roles}
    if not given or wanted in ([], [f"Column_{place}" for place in range(len(wanted))]):
        return table, tuple(places) if width == table.n_columns - len(places) else ()
    # LightGBM stores names with underscores for spaces.
    respelt = {re.sub(r"\s", "_", name): name for name in given} | {name: name for name in given}
    names = [respelt.get(name, name) for name in wanted]
    own = find_positions(given, names)
    others = sorted(places - set(own))
    selected = take_columns(table.native, [*own, *others], [*names, *(given[place] for place in others)])
    return selected, tuple(range(len(own), len(own) + len(others)))
