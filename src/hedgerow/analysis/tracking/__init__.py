"""Keep each class's miss rate in use, as labels arrive. ``conformal/tracking.py`` has the rule and its proof."""

import os
import threading
from copy import copy
from typing import Any, Self
from zlib import crc32

import numpy as np

from hedgerow.analysis.tracking.answers import UNLABELLED, checksums, id_keys, id_list, refuse_repeats
from hedgerow.analysis.tracking.kinds import Answering, WithIntervals, WithSets
from hedgerow.analysis.tracking.ledger import Ledger
from hedgerow.analysis.tracking.standing import standings
from hedgerow.analysis.tracking.state import State
from hedgerow.analysis.triage import Triage, check_rates, tracked_triage
from hedgerow.analysis.wanted import Wanted
from hedgerow.core.errors import RowsWarning, note, require
from hedgerow.core.settings import whole_number
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.encoding.cells import plain_text
from hedgerow.encoding.frames import frame_like
from hedgerow.estimators.base import draw_seed, require_same_length
from hedgerow.estimators.conformal import ConformalModel, as_model
from hedgerow.estimators.interval_model import IntervalModel
from hedgerow.estimators.samples import checked_chances
from hedgerow.estimators.set_model import as_classifier
from hedgerow.metrics.regression import as_regressor
from hedgerow.tables.atomic import FilePath

_MEMORY, _MEMORY_CELLS = 500_000, 10_000_000
# One lock for all trackers, so that a tracker can be copied and pickled. Models score outside it.
_books = threading.RLock()


class Tracker:
    """Label sets or intervals whose long-run miss rate is at most alpha, in each class, however the data change.

    It remembers what it answered for each id. When the labels come, it ranks new rows among each class's recent
    scores, and lowers the level of a class that has been missed too often. For any sequence of rows and any delays, the
    share of a class's labelled rows that is missed is at most alpha plus a term that shrinks; ``standing`` has both.
    A regressor has one class, whose miss is a value outside the interval.

    Parameters
    ----------
    model : ConformalForestClassifier or ConformalForestRegressor
        A fitted model, or a pipeline or search that ends in one. Its alpha, segments and weight set the promise.
    memory : int, optional
        How many of the latest rows are remembered. A label that comes later than that is skipped. The default is
        500,000, or fewer above 20 classes.
    random_state : int, optional
        The seed of audit samples.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, Tracker, make_waveform
    >>> X, y = make_waveform(900, random_state=0)
    >>> live = Tracker(ConformalForestClassifier(random_state=0).fit(X[:600], y[:600]))
    >>> live.predict_set(X[600:], ids=range(300)).shape
    (300, 3)
    >>> own = live.learn(range(300), y[600:]).standing[0]
    >>> own.miss_rate <= own.bound
    True
    """

    _labels: Array = np.zeros(0, object)

    def __init__(self, model: Any, *, memory: int | None = None, random_state: Any = None) -> None:
        model = as_model(model)
        memory = min(_MEMORY, _MEMORY_CELLS // len(model.fitted_.classes)) if memory is None else memory
        salt = os.urandom(16) if random_state is None else np.random.default_rng(draw_seed(random_state)).bytes(16)
        ledger = Ledger.start(whole_number("memory", memory), isinstance(model, IntervalModel))
        self._state = State(ledger, salt, weight=model.fitted_.weight)
        self._adopt(model, same_scores=True)

    @classmethod
    def load(cls, path: FilePath, model: Any, *, refitted: bool = False) -> Self:
        """Go on from a file that ``save`` wrote.

        Parameters
        ----------
        path : str or path
        model : ConformalForestClassifier or ConformalForestRegressor
            The model that the tracker had when it was saved.
        refitted : bool
            Allow another model, which then takes over as in ``replace_model``.

        Returns
        -------
        Tracker
        """
        tracker, model = cls.__new__(cls), as_model(model)
        tracker._state = State.read(path)
        same = tracker._state.model == model.calibration_.digest()
        require(
            same or refitted,
            f"{path} was saved with another model. If this one takes its place, say so with --refitted or "
            "refitted=True, and the totals go on.",
        )
        tracker._adopt(model, same_scores=same)
        return tracker

    def save(self, path: FilePath, *, overwrite: bool = False) -> None:
        """Write the state to one file, whole or not at all. It holds no model, no features and only hashes of ids.

        Parameters
        ----------
        path : str or path
        overwrite : bool
            Replace the file even if it holds work that this tracker lacks: another writer's, or another tracker's.
        """
        with _books:
            self._state.model = self._model.calibration_.digest()
            self._state.write(path, overwrite)

    def replace_model(self, model: Any, *, same_scores: bool = False) -> Self:
        """Score with a refitted model from now on. The totals, and the answers that await labels, stay.

        Parameters
        ----------
        model : ConformalForestClassifier or ConformalForestRegressor
            It may have other columns, classes, segments and alphas, but must count in the same unit.
        same_scores : bool
            For precomputed scores: they keep their scale, so the recent ones are still worth ranking among.

        Returns
        -------
        Tracker
            This tracker.
        """
        with _books:
            self._adopt(as_model(model), same_scores)
        return self

    def predict_set(self, X: Any, ids: Any) -> Bools:
        """Give each row its label set, and remember it.

        Parameters
        ----------
        X : table
        ids : sequence
            A different id for each row, of any type. A row that is scored again keeps its first answer.

        Returns
        -------
        ndarray of bool, (rows, classes)
        """
        as_classifier(self._model)
        return np.asarray(self._assess(X, ids)[0].sets)

    def predict_interval(self, X: Any, ids: Any) -> Floats:
        """The same for a regressor. While too many values have been missed, intervals are infinite.

        Returns
        -------
        ndarray, (rows, 2)
        """
        as_regressor(self._model)
        return np.asarray(self._assess(X, ids)[0].bounds)

    def predict_frame(self, X: Any, ids: Any) -> Any:
        """The same as either, with the columns of the model's ``predict_frame``.

        Returns
        -------
        frame
            Of the kind of ``X``. Its p-values are rescaled so that a label is in the set when p is above alpha.
        """
        return frame_like(X, self.assess(X, ids).columns())

    def assess(self, X: Any, ids: Any) -> Any:
        """The same as either, with all that the model's ``assess`` gives.

        Returns
        -------
        Prediction or Intervals
        """
        return self._assess(X, ids, with_novelty=True)[0]

    def triage(
        self,
        X: Any,
        ids: Any,
        *,
        audit: float | None = None,
        wanted: Any = None,
        false_flags: float | None = None,
        novelty: float | None = None,
    ) -> Triage:
        """Accept, review or flag each row by its tracked set, and remember its chance of review.

        Parameters
        ----------
        X, ids
            As for ``predict_set``.
        audit : float, optional
            The chance that an accepted row is reviewed all the same. Give it if only reviewed and flagged rows get
            labels. Labels of the other accepted rows are then not counted.
        wanted, false_flags, novelty
            As for ``hedgerow.triage``.

        Returns
        -------
        Triage
        """
        target = Wanted.of(as_classifier(self._model), wanted)
        audit, false_flags, novelty = check_rates(audit, false_flags, novelty)
        prediction, keys = self._assess(X, ids, with_novelty=True)
        # A key is a salted hash of the id, so it is a fair draw, and a second run repeats it.
        result = tracked_triage(target, prediction, false_flags, novelty, audit, np.array(keys, np.uint64) / 2.0**64)
        if result.review_chance is not None:
            with _books:
                self._state.ledger.audit(keys, result.review_chance, result.decisions != "accept")
        return result

    def learn(self, ids: Any, y: Any, review_chance: Any = None) -> Self:
        """Take labels, or a regressor's true values, for rows that were scored: late, in any order, or again.

        A label that is repeated counts once, and another one corrects it. Blank labels and unknown ids are skipped
        with a note.

        Parameters
        ----------
        ids, y : sequence
        review_chance : float or sequence of float, optional
            Each row's chance of getting a label, if only a sample does. Rows from ``triage`` have theirs already.

        Returns
        -------
        Tracker
            This tracker.
        """
        ids = id_list(ids)
        with _books:
            codes, values = self._answering.truth([y] if np.isscalar(y) else y)
            require(len(ids) == len(codes), f"there are {len(ids):,} ids and {len(codes):,} labels")
            keys, known = id_keys(ids, self._state.salt), np.flatnonzero(codes >= 0)
            chances = None if review_chance is None else checked_chances(review_chance, codes >= 0)[known]
            values = None if values is None else values[known]
            self._learn([keys[row] for row in known.tolist()], codes[known], chances, values)
        return self

    @property
    def standing(self) -> Any:
        """The miss rate so far, and the bound on that: a ``Standing`` for a regressor, or else one for each label."""
        with _books:
            found = standings(self._state.ledger, self._labels, self._absent, self._model.fitted_.segments.names)
        return next(iter(found.values())) if self._state.ledger.intervals else found

    @property
    def counts(self) -> dict[str, int]:
        """The rows that were ``scored``, that are ``awaiting`` a label, and that are ``forgotten``."""
        answers = self._state.ledger.answers
        awaiting = answers.kept()["due"] & (answers.kept()["label"] == UNLABELLED)
        return {"scored": answers.count, "awaiting": int(awaiting.sum()), "forgotten": answers.oldest}

    @property
    def model(self) -> Any:
        return self._model

    @property
    def classes_(self) -> Array:
        """The labels, in the order of the columns of every result."""
        return as_classifier(self._model).classes_

    @property
    def metadata(self) -> dict[str, str]:
        """Your own notes, text to text, which are saved with the state."""
        return self._state.metadata

    @property
    def memory(self) -> int:
        """How many rows are remembered. It can be changed."""
        return self._state.ledger.answers.memory

    @memory.setter
    def memory(self, rows: int) -> None:
        self._state.ledger.answers.memory = whole_number("memory", rows)

    def knows(self, ids: Any) -> Bools:
        """For each id, whether an answer for it is remembered."""
        return self._state.ledger.answers.find(id_keys(id_list(ids), self._state.salt)) >= 0

    def _expect_labels(self, labels: Array) -> None:
        """Let ``learn`` take labels that no model has had yet. Their rows count as missed."""
        ledger = self._state.ledger
        places = ledger.class_places([plain_text(label) for label in labels.tolist()])
        ledger.set_alphas(places, np.where(ledger.alphas[places] > 0, ledger.alphas[places], self._alphas.min()))
        # The file has only the text of a class that the model no longer has.
        self._labels = np.append(self._labels, np.array(ledger.classes[len(self._labels) :], object))
        self._labels[places] = labels.tolist()
        self._absent = np.setdiff1d(np.arange(len(ledger.classes)), self._columns)
        self._record_type, fitted = ledger.record_type, self._model.fitted_
        self._answering: Answering = (
            WithIntervals(fitted, ledger.answers.kept())
            if ledger.intervals
            else WithSets(self._labels, self._columns, self._absent, self._alphas, fitted.weight is not None)
        )

    def _answer(self, result: Any, keys: list[int], checks: Array | int = 0) -> Any:
        """The tracked form of what the model has already said, for rows with these ``id_keys``."""
        rows = np.zeros(len(keys), self._record_type)
        rows["key"], rows["checksum"] = keys, checks
        rows["track"] = self._tracks[0 if result.segments is None else result.segments]
        rows["amount"] = 1 if result.amounts is None else result.amounts
        self._answering.write(rows, result)
        return self._answering.read(*self._state.ledger.answer(rows, self._answering), result)

    def _learn(self, keys: list[int], codes: Ints, chances: Floats | None, values: Floats | None) -> None:
        self._state.ledger.learn(keys, codes, chances, values)
        if not self._answering.expects(values):
            self._expect_labels(self._model.fitted_.classes)

    def _assess(self, X: Any, ids: Any, with_novelty: bool = False) -> tuple[Any, list[int]]:
        model, ids = self._model, id_list(ids)
        rows, keys = model.fitted_.rows(X), id_keys(ids, self._state.salt)
        require_same_length(len(rows), ids=ids)
        refuse_repeats(ids, keys)
        if len(keys) > self.memory:
            note(RowsWarning(len(keys) - self.memory, "are forgotten at once: the batch is larger than the memory."))
        prediction, checks = model.assess_rows(rows), checksums(rows, self._layout)
        with _books:
            # Another thread may have replaced the model meanwhile.
            if model is not self._model:
                return self._assess(X, ids, with_novelty)
            prediction = self._answer(prediction, keys, checks)
        return model.with_novelty(prediction, rows) if with_novelty else prediction, keys

    def _adopt(self, model: ConformalModel[Any], same_scores: bool) -> None:
        state, fitted, alphas = self._state, model.fitted_, model.alphas()
        kinds = [
            "intervals" if each else "label sets" for each in (state.ledger.intervals, isinstance(model, IntervalModel))
        ]
        require(
            kinds[0] == kinds[1], f"the tracker follows {kinds[0]}, and this model gives {kinds[1]}: start a new one"
        )
        names = [plain_text(label) for label in fitted.classes.tolist()]
        units = ["rows" if weight is None else f"column {weight!r}" for weight in (state.weight, fitted.weight)]
        require(units[0] == units[1], f"the tracker's totals count {units[0]}, and this model counts {units[1]}")
        require(len(set(names)) == len(names), "some labels read alike, such as 1 and '1.0': rename one")
        shared = not state.ledger.classes or set(names) & set(state.ledger.classes)
        require(shared, "this model has none of the tracker's classes: start a new tracker")
        scale = f"{model.calibration_.scoring.measure.title}, {'given' if fitted.precomputed else 'learnt'}"
        if scale != state.scale or (fitted.precomputed and not same_scores):
            state.ledger.forget_scores()
        # The copy keeps later changes to the model out.
        self._model, self._alphas, state.scale = copy(model), alphas, scale
        self._layout = crc32(repr((fitted.schema.names, fitted.schema.used, fitted.roles.hidden)).encode())
        self._columns = state.ledger.class_places(names)
        self._tracks = state.ledger.segment_places([*fitted.segments.names, None] if fitted.segments.names else [""])
        state.ledger.set_alphas(self._columns, alphas)
        self._expect_labels(fitted.classes)
