"""Keep each class's miss rate in use, as labels arrive. ``conformal/tracking.py`` has the rule and its proof."""

import os
import threading
from copy import copy
from typing import Any, Self
from zlib import crc32

import numpy as np

from hedgerow.analysis.tracking.answers import UNLABELLED, checksums, id_keys, id_list, record_type, refuse_repeats
from hedgerow.analysis.tracking.ledger import Ledger
from hedgerow.analysis.tracking.standing import Standing, standings
from hedgerow.analysis.tracking.state import State
from hedgerow.analysis.triage import Triage, check_rates, tracked_triage
from hedgerow.analysis.wanted import Wanted
from hedgerow.core.errors import RowsWarning, note, require
from hedgerow.core.settings import whole_number
from hedgerow.core.types import Array, Bools
from hedgerow.encoding.cells import plain_text
from hedgerow.encoding.frames import frame_like
from hedgerow.estimators.base import draw_seed, require_same_length
from hedgerow.estimators.classifier import ConformalForestClassifier, as_classifier
from hedgerow.estimators.prediction import Prediction
from hedgerow.estimators.samples import checked_chances, partial_codes
from hedgerow.tables.atomic import FilePath

_MEMORY, _MEMORY_CELLS = 500_000, 10_000_000
# One lock for all trackers, so that a tracker can be copied and pickled. Models score outside it.
_books = threading.RLock()


class Tracker:
    """Label sets whose long-run miss rate is at most alpha in each class, however the data change.

    It remembers what it answered for each id. When the labels come, it ranks new rows among each class's recent
    scores, and lowers the level of a class that has been missed too often. For any sequence of rows and any delays, the
    share of a class's labelled rows that is missed is at most alpha plus a term that shrinks; ``standing`` has both.

    Parameters
    ----------
    model : ConformalForestClassifier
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
        model = as_classifier(model)
        memory = min(_MEMORY, _MEMORY_CELLS // len(model.classes_)) if memory is None else memory
        salt = os.urandom(16) if random_state is None else np.random.default_rng(draw_seed(random_state)).bytes(16)
        self._state = State(Ledger.start(whole_number("memory", memory)), salt, weight=model.fitted_.weight)
        self._adopt(model, same_scores=True)

    @classmethod
    def load(cls, path: FilePath, model: Any, *, refitted: bool = False) -> Self:
        """Go on from a file that ``save`` wrote.

        Parameters
        ----------
        path : str or path
        model : ConformalForestClassifier
            The model that the tracker had when it was saved.
        refitted : bool
            Allow another model, which then takes over as in ``replace_model``.

        Returns
        -------
        Tracker
        """
        tracker, model = cls.__new__(cls), as_classifier(model)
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
        model : ConformalForestClassifier
            It may have other columns, classes, segments and alphas, but must count in the same unit.
        same_scores : bool
            For precomputed scores: they keep their scale, so the recent ones are still worth ranking among.

        Returns
        -------
        Tracker
            This tracker.
        """
        with _books:
            self._adopt(as_classifier(model), same_scores)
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
        return self.assess(X, ids).sets

    def predict_frame(self, X: Any, ids: Any) -> Any:
        """The same as ``predict_set``, with the columns of the model's ``predict_frame``.

        Returns
        -------
        frame
            Of the kind of ``X``. Its p-values are rescaled so that a label is in the set when p is above alpha.
        """
        return frame_like(X, self.assess(X, ids).columns())

    def assess(self, X: Any, ids: Any) -> Prediction:
        """The same as ``predict_set``, with p-values, scores and labels.

        Returns
        -------
        Prediction
        """
        return self._assess(X, ids)[0]

    def triage(
        self, X: Any, ids: Any, *, audit: float | None = None, wanted: Any = None, false_flags: float = 0.01
    ) -> Triage:
        """Accept, review or flag each row by its tracked set, and remember its chance of review.

        Parameters
        ----------
        X, ids
            As for ``predict_set``.
        audit : float, optional
            The chance that an accepted row is reviewed all the same. Give it if only reviewed and flagged rows get
            labels. Labels of the other accepted rows are then not counted.
        wanted, false_flags
            As for ``hedgerow.triage``.

        Returns
        -------
        Triage
        """
        target, (audit, false_flags) = Wanted.of(self._model, wanted), check_rates(audit, false_flags)
        prediction, keys = self._assess(X, ids)
        # A key is a salted hash of the id, so it is a fair draw, and a second run repeats it.
        result = tracked_triage(target, prediction, false_flags, audit, np.array(keys, np.uint64) / 2.0**64)
        if result.review_chance is not None:
            with _books:
                self._state.ledger.audit(keys, result.review_chance, result.decisions != "accept")
        return result

    def learn(self, ids: Any, y: Any, review_chance: Any = None) -> Self:
        """Take labels for rows that were scored: late, in any order, or again.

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
            codes = partial_codes(self._labels, [y] if np.isscalar(y) else y)
            require(len(ids) == len(codes), f"there are {len(ids):,} ids and {len(codes):,} labels")
            keys, known = id_keys(ids, self._state.salt), np.flatnonzero(codes >= 0)
            chances = None if review_chance is None else checked_chances(review_chance, codes >= 0)[known]
            self._state.ledger.learn([keys[row] for row in known.tolist()], codes[known], chances)
        return self

    @property
    def standing(self) -> dict[Any, Standing]:
        """For each label: its miss rate so far, and the bound on that."""
        with _books:
            return standings(self._state.ledger, self._labels, self._absent, self._model.fitted_.segments.names)

    @property
    def counts(self) -> dict[str, int]:
        """The rows that were ``scored``, that are ``awaiting`` a label, and that are ``forgotten``."""
        answers = self._state.ledger.answers
        awaiting = answers.kept()["due"] & (answers.kept()["label"] == UNLABELLED)
        return {"scored": answers.count, "awaiting": int(awaiting.sum()), "forgotten": answers.oldest}

    @property
    def model(self) -> ConformalForestClassifier:
        return self._model

    @property
    def classes_(self) -> Array:
        """The labels, in the order of the columns of every result."""
        return self._model.classes_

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
        self._record_type = record_type(len(ledger.classes))

    def _answer(self, prediction: Prediction, keys: list[int], checks: Array | int = 0) -> Prediction:
        """The tracked form of a prediction that the model has already made, for rows with these ``id_keys``."""
        ledger, columns, segments = self._state.ledger, self._columns, prediction.segments
        rows = np.zeros(len(keys), self._record_type)
        rows["key"], rows["checksum"], rows["track"] = keys, checks, self._tracks[0 if segments is None else segments]
        rows["amount"] = 1 if prediction.amounts is None else prediction.amounts
        if len(self._absent):
            rows["scores"] = np.nan
        rows["p"][:, columns], rows["scores"][:, columns] = prediction.p, prediction.scores
        rows, fresh = ledger.answer(rows, prediction.amounts is not None, self._absent)
        p = rows["p"].take(columns, axis=1)
        if not fresh.all():  # Alpha may have changed since, and the set must not.
            p = np.where(
                rows["sets"][:, columns], np.maximum(p, np.nextafter(self._alphas, 1)), p.clip(0, self._alphas)
            )
        return Prediction(prediction.classes, p, prediction.scores, self._alphas, segments, prediction.amounts)

    def _assess(self, X: Any, ids: Any) -> tuple[Prediction, list[int]]:
        model, ids = self._model, id_list(ids)
        rows, keys = model.fitted_.rows(X), id_keys(ids, self._state.salt)
        require_same_length(len(rows), ids=ids)
        refuse_repeats(ids, keys)
        if len(keys) > self.memory:
            note(RowsWarning(len(keys) - self.memory, "are forgotten at once: the batch is larger than the memory."))
        prediction, checks = model.assess_rows(rows), checksums(rows, self._layout)
        with _books:
            # Another thread may have replaced the model meanwhile.
            return (self._answer(prediction, keys, checks), keys) if model is self._model else self._assess(X, ids)

    def _adopt(self, model: ConformalForestClassifier, same_scores: bool) -> None:
        state, fitted, alphas = self._state, model.fitted_, model.alphas()
        names = [plain_text(label) for label in model.classes_.tolist()]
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
        self._expect_labels(model.classes_)
