"""What fitted models of both kinds know. The tools, Dask and the model file work through this."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hedgerow.conformal.guarantees import Guarantee, guarantees
from hedgerow.conformal.schemes import find_scheme
from hedgerow.conformal.schemes.base import Calibration
from hedgerow.conformal.schemes.choosing import pool_keys
from hedgerow.conformal.schemes.stages import Staged
from hedgerow.conformal.units.seen import Seen, SeenRowsError
from hedgerow.conformal.units.weights import each_group_once, few_groups
from hedgerow.core.errors import HedgerowError, RowsWarning, collected_notes, note, require, rows_from
from hedgerow.core.parts import Deferred, Layout, Part, expect, resolved
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.encoding.containers import Table, view
from hedgerow.encoding.feed import FEWEST_ROWS, FeedCheck
from hedgerow.encoding.names import listed
from hedgerow.encoding.profile import Profile
from hedgerow.encoding.schema import Schema
from hedgerow.estimators.novelty import Novelty
from hedgerow.estimators.ordering import date_features, last_dates
from hedgerow.estimators.records import Provenance
from hedgerow.estimators.roles import Roles, Segments, column_of
from hedgerow.estimators.samples import independent_rows, labelled_sample, only_new
from hedgerow.models.precomputed import Given


@dataclass(frozen=True)
class Fitted(Part):
    """The rows that have ``trained`` the model are told from those that have only ``calibrated`` it.

    ``class_ratio`` is fixed at ``fit``, while ``class_counts`` follows every update. ``last_dates`` has the latest
    training value of each column of dates, in a model that was fitted without time. A regressor's rows are all of one
    class.
    """

    schema: Schema
    roles: Roles
    calibration: Calibration
    class_counts: Ints
    seed: int
    grouped: bool
    class_ratio: Floats
    few_groups: Ints | None = None
    ordered: bool = False
    trained: Seen | None = None
    calibrated: Seen | None = None
    last_dates: Floats | None = None
    profile: Profile | None = None
    provenance: Provenance | None = None
    # Most runs never ask for these two.
    importances: Floats | Deferred[Floats] | None = None
    novelty: Novelty | Deferred[Novelty] | None = None
    # Follows the estimator's ``check_feed``.
    checks_feed: bool = True
    # The fitted steps of a user's pipeline, which a table passes through first.
    steps: Any = None

    @property
    def classes(self) -> Array:
        return self.calibration.scoring.classes

    @property
    def segments(self) -> Segments:
        return self.roles.segments

    @property
    def weight(self) -> str | None:
        """The name of the column of whose total alpha is a share."""
        return None if self.roles.weight is None else self.schema.feature_names[self.roles.weight]

    @cached_property
    def precomputed(self) -> Given | None:
        """How the table's own scores are read, if the model has no forest."""
        predictor = self.calibration.stages[0].predictor if isinstance(self.calibration, Staged) else None
        return predictor if isinstance(predictor, Given) else None

    def transformed(self, X: Any) -> Any:
        """A table as the schema expects it."""
        for step in self.steps or ():
            X = step.transform(X)
        return view(X, allow_one_column=self.schema.n_columns == 1) if self.precomputed else X

    def feed_check(self) -> FeedCheck | None:
        """A check for one table that comes in batches. Pass it with each, and call its ``finish`` after the last."""
        if self.profile is None or not self.checks_feed:
            return None

        def answers(matrix: Floats) -> Floats:
            rows = replace(self.roles, weight=None).assign(Rows(matrix, self.schema.categorical), self.schema)
            with collected_notes():
                return self._feed_answers(rows)

        can_ask = self.schema.strict and not self.precomputed and not self.calibration.keeps_rows
        weight = () if self.roles.weight is None else (self.roles.weight,)
        chances = self.precomputed.features.tolist() if self.precomputed and self.precomputed.unit_range else ()
        return FeedCheck(
            self.schema, self.profile, answers if can_ask else None, self.segments.features, weight, chances
        )

    def rows(self, X: Any, feed: FeedCheck | None = None) -> Rows:
        """A table, or with ``feed`` a batch of one, as the calibration takes it."""
        rows = self._checked(self.transformed(X), feed)
        self._note_later_dates(rows)
        return self.roles.assign(rows, self.schema)

    def sample(self, X: Any, y: Any, groups: Any = None, review_chance: Any = None) -> Sample:
        """The rows of a table that have a label, which must be among the model's classes."""
        return self.whole_sample(X, y, groups, review_chance).labelled()

    def whole_sample(
        self, X: Any, y: Any, groups: Any = None, review_chance: Any = None, feed: FeedCheck | None = None
    ) -> Sample:
        """The same with the rows whose label is blank, which get the class number -1."""
        table = self.transformed(X)
        groups, rows = self.groups_in(table) if groups is None else groups, self._checked(table, feed)
        with rows_from(table.state.rows_before if isinstance(table, Table) else 0):
            labels, targets = self.outcomes(y)
        sample = labelled_sample(self.schema, rows, labels, len(self.classes), groups, review_chance)
        return replace(sample, rows=self.roles.assign(rows, self.schema), targets=targets)

    def groups_in(self, X: Any) -> Any:
        """The table's column of groups, if the model names one and the table has it."""
        if self.roles.groups is not None:
            with suppress(HedgerowError):
                return column_of(
                    view(X), self.roles.groups if view(X).names else self.schema.position_of(self.roles.groups)
                )
        return None

    def unseen(self, sample: Sample) -> Sample:
        """The sample without the rows and groups that have trained or calibrated the model, which a note counts."""
        return only_new(sample, [self.trained, self.calibrated])

    def admitted(self, sample: Sample, afresh: bool, threads: int) -> tuple[Sample, Sample]:
        """The rows that may calibrate the model, with their copies and without. Unfairly picked rows are refused.

        ``afresh``, earlier calibration rows may serve again.
        """
        given = only_new(sample, [self.trained] if afresh else [self.trained, self.calibrated], needed=afresh)
        sample = given if self.precomputed or not len(given) else independent_rows(self.schema, given, self.classes)
        self._refuse_picked(sample, threads)
        return given, sample

    def rows_seen(self, sample: Sample) -> int:
        """How many of some test rows are not new, if many are not. A few repeats are a part of most real tables."""
        try:
            with collected_notes():
                seen = sample.class_sizes() - self.unseen(sample).class_sizes()
        except SeenRowsError as error:
            seen = sample.class_sizes() * error.rows // len(sample)
        return int(seen.sum()) * bool((seen > np.maximum(10, sample.class_sizes() / 3)).any())

    def note_if_seen(self, sample: Sample) -> int:
        if seen := self.rows_seen(sample):
            note(RowsWarning(seen, "are not new to the model, or their groups are not, so the figures are too good."))
        return seen

    def calibrated_on(self, sample: Sample, afresh: bool, alphas: Floats, threads: int) -> Self:
        """This model with more calibration rows or, ``afresh``, with these alone."""
        grouped, scoring = sample.groups is not None, self.calibration.scoring
        require(grouped or not self.grouped, "this model was fitted with groups, so new rows need theirs")
        require(len(sample) or not afresh, "there are no rows to calibrate on")
        given, sample = self.admitted(sample, afresh, threads)
        self.segments.note_unknown(sample.rows, "they calibrate nothing")
        earlier = None if afresh else self.calibrated
        like = earlier or self.trained
        seen = Seen.of(given, sample, like.bits if like else None, self.precomputed is not None)
        few = None if afresh else self.few_groups
        if grouped:
            if afresh:
                few = few_groups(sample, scoring, len(self.segments) / alphas)
            elif few is not None:
                few = few + (few > 0) * few_groups(sample, scoring, np.full(len(alphas), np.inf))
            whole = np.zeros(len(alphas), bool) if few is None else few > 0
            sample = each_group_once(
                sample, pool_keys(sample, scoring), whole, np.random.default_rng([self.seed, len(sample)])
            )
        calibration = (self.calibration.afresh if afresh else self.calibration.extend)(sample, self.seed, threads)
        idle = (calibration.class_sizes() == self.calibration.class_sizes()).all(axis=0) & (sample.class_sizes() > 0)
        if waiting := self.classes[idle & (np.array(calibration.schemes) == "proven")].tolist():
            note(
                f"The rows added to class {listed(waiting)} are kept, and will calibrate once they outnumber those "
                "of the fit, since no proof covers the two together. To use them now, fit again."
            )
        return replace(
            self._with_outcomes(sample, afresh),
            calibration=calibration,
            class_counts=given.class_sizes() + (0 if afresh else self.class_counts),
            grouped=grouped if afresh else self.grouped,
            few_groups=few,
            profile=Profile.learn(self.schema, given) if afresh else self.profile,
            novelty=self._novelty_of(sample) if afresh else self.novelty,
            calibrated=earlier.joined(seen) if earlier else seen,
            last_dates=None
            if self.last_dates is None
            else np.fmax(self.last_dates, last_dates(self.schema, given.rows)),
        )

    def guarantees(self, alphas: Floats, delta: float | None) -> dict[Any, Guarantee]:
        terms = {"delta": delta, "weight": self.weight, "grouped": self.grouped, "ordered": self.ordered}
        return guarantees(self.calibration, self.segments.names, alphas, self.few_groups, **terms)

    def novelty_p(self, rows: Rows, threads: int) -> Floats | None:
        """Each row's p-value for being like the training rows, if the model can tell."""
        return None if self.novelty is None else resolved(self.novelty).p_values(rows, threads)

    def answers(self, rows: Rows, wanted: Floats, threads: int) -> Floats:
        """What ``Calibration.effects`` explains: the prediction, or the support for the classes times ``wanted``."""
        raise NotImplementedError

    def outcomes(self, y: Any) -> tuple[Ints, Floats | None]:
        """Each row's class number, which is -1 for a blank; and its target, if that is a quantity."""
        raise NotImplementedError

    def _feed_answers(self, rows: Rows) -> Floats:
        """Numbers whose means move by 0.2 or more with any column that the model relies on."""
        raise NotImplementedError

    def _refuse_picked(self, sample: Sample, threads: int) -> None:
        """Raise if the rows show that they were picked for a label by what the model said of them."""

    def _with_outcomes(self, sample: Sample, afresh: bool) -> Self:
        """This model with whatever else it learns from new calibration rows."""
        return self

    def _novelty_of(self, sample: Sample) -> Deferred[Novelty] | None:
        return None if self.precomputed else Novelty.deferred(sample, self.schema, self.class_ratio, self.seed)

    @cached_property
    def _dates(self) -> list[int]:
        return date_features(self.schema)

    def _note_later_dates(self, rows: Rows) -> None:
        if self.last_dates is None or not self._dates or not len(rows):
            return
        later = (rows.columns(np.array(self._dates)) > self.last_dates).sum(axis=0)
        if 2 * later.max() > len(rows):
            title = self.schema.title(int(self.schema.source_column[self._dates[later.argmax()]]))
            what = f"lie after all training dates in {title}. The promise needs the future to be like the past"
            note(RowsWarning(int(later.max()), f"{what}; fit with that column as time (--time), and track the model."))

    def _checked(self, table: Any, feed: FeedCheck | None) -> Rows:
        rows = self.schema.rows(table)
        if self.provenance and self.provenance.dated_by is not None:
            rows = replace(rows, all_days=rows.matrix[:, self.provenance.dated_by].copy())
        if feed is not None:
            feed.add(rows.matrix)
        elif len(rows) >= FEWEST_ROWS and (whole := self.feed_check()):
            whole.add(rows.matrix)
            whole.finish()
        return rows

    def check(self) -> None:
        classes = self.classes
        self.schema.check()
        require(self.schema.strict, "the schema is for another library's model")
        require(classes.ndim == 1, "the classes are not a list")
        expect("class counts", self.class_counts, "int64", classes.shape, 2**50)
        expect("class ratio", self.class_ratio, "float64", classes.shape, 2)
        if self.few_groups is not None:
            expect("groups", self.few_groups, "int64", classes.shape, 2**50)
        if self.last_dates is not None:
            expect("last dates", self.last_dates, "float64", (len(self._dates),))
        for seen in filter(None, (self.trained, self.calibrated)):
            seen.check()
        require(0 <= self.seed < 2**31, "the seed is out of range")
        layout = Layout(len(classes), self.schema.categorical)
        self.roles.check(layout)
        if self.profile is not None:
            self.profile.check(len(layout.categorical))
        if self.provenance is not None:
            self.provenance.check(self.schema)
        if self.importances is not None:
            expect("importances", resolved(self.importances), "float64", (self.schema.n_columns,), 1.001)
        if self.novelty is not None:
            resolved(self.novelty).check(layout)
        require(self.steps is None, "a model file cannot hold a pipeline's steps")
        require(self.calibration.n_segments == len(self.segments), "the pools do not match the segments")
        self.calibration.check(layout)
        for name in self.calibration.schemes:
            find_scheme(name)
