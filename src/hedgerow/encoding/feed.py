"""Stop on a gross break in a column that a model relies on. docs/files.md has the rules in words.

A table is cut into windows of consecutive rows, and some rows of each are looked at. A window either shows a symptom
or not. The verdict comes after the last batch, because it depends on the share of the whole table that shows one: a
sorted table has all its blanks, or all its largest values, side by side.
"""

import math
from collections.abc import Callable, Collection
from typing import Self, TypeAlias

import numpy as np

from hedgerow.core.errors import RowError
from hedgerow.core.parts import run_starts
from hedgerow.core.rows import Rows
from hedgerow.core.types import Bools, Floats, Ints, Matrix
from hedgerow.encoding.cells import category_code
from hedgerow.encoding.column import NUMBER
from hedgerow.encoding.profile import EXTREME, UNUSUAL, Profile
from hedgerow.encoding.schema import Schema

# A model's p-values for encoded rows.
Answers: TypeAlias = Callable[[Floats], Floats]

FEWEST_ROWS = 10
_WINDOWS, _WINDOW_ROWS, _LOOKED_AT = 16, 100, 64
_BLANK, _ZERO, _UNKNOWN, _FAR_LARGER, _FAR_SMALLER, _LARGER, _SMALLER = _SYMPTOMS = range(7)
# Between a factor of 10, which drift can bring, and the 60 of minutes and seconds.
_FACTOR = 30
# A symptom must be this many times as common as in training, or else fill the table.
_EXCESS = 10
# Columns with more categories than this, such as customers, may well have only new ones.
_MOST_CATEGORIES, _ROWS_PER_CATEGORY = 1000, 20
# The model relies on columns that can move a class's mean p-value by this much. Noise seldom does.
_RELIANCE = 0.2
_MOST_TRIED = 30
_MARGINS = np.array([[0.9], [0.9], [1], [1.1], [1.1]])
_CODE_OF_ZERO = category_code(0)


class BrokenFeedError(RowError):
    """A column that the model relies on is grossly unlike that of training, so the bound would not hold.

    Attributes
    ----------
    column : str
        The column's name. Unnamed columns are x0, x1 and so on.
    position : int
        The row, from 0, near which the break starts.

    Examples
    --------
    >>> from hedgerow import BrokenFeedError, ConformalForestClassifier, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> X[:, 10] *= 1000
    >>> try:
    ...     model.predict(X[400:])
    ... except BrokenFeedError as error:
    ...     print(error.column)
    x10
    """

    def __init__(self, before: str, position: int, after: str, column: str = "") -> None:
        super().__init__(before, position, after)
        self.column = column

    def at(self, position: int) -> Self:
        return type(self)(self.before, position, self.after, self.column)


class FeedCheck:
    """Takes the batches of one table with ``add``, and judges them in ``finish``.

    Without ``answers``, the model is taken to rely on every column. It always relies on the features of ``segments``,
    where a new category is no break, and on the other ``required`` ones. The features of ``chances`` are probabilities.
    """

    def __init__(
        self,
        schema: Schema,
        profile: Profile,
        answers: Answers | None = None,
        segments: Collection[int] = (),
        required: Collection[int] = (),
        chances: Collection[int] = (),
    ) -> None:
        self._schema, self._profile, self._answers = schema, profile, answers
        self._required, self._chances = [*segments, *required], list(chances)
        self._known = {
            int(feature): known
            for feature in np.flatnonzero(schema.categorical)
            # Categories that came in runs, as months do, are expected to give way to new ones.
            if feature not in segments
            and profile.pace[feature] > 0.5
            and len(known := schema.columns[schema.source_column[feature]].known) > 1
            and len(known) <= min(_MOST_CATEGORIES, profile.rows / _ROWS_PER_CATEGORY)
        }
        shape = len(_SYMPTOMS), len(schema.categorical)
        self._rows, self._affected, self._first = 0, np.zeros(shape, np.int64), np.zeros(shape, np.int64)
        # How often an unknown category differed from the one before it.
        self._changes = np.zeros(shape[1], np.int64)
        self._example: Floats = np.empty((0, shape[1]))

    def add(self, matrix: Matrix) -> None:
        """Look at the next batch of encoded rows."""
        rows = matrix.shape[0]
        if rows and isinstance(matrix, np.ndarray):
            count = min(_WINDOWS, max(1, rows // _WINDOW_ROWS))
            # The last window is short, so that a break in the last rows is seen too.
            ends = np.array([0, *np.arange(1, count) * (rows - _WINDOW_ROWS) // max(1, count - 1), rows])
            lengths = np.diff(ends)
            starts = run_starts(sizes := np.minimum(lengths, _LOOKED_AT))
            own = np.arange(count).repeat(sizes)
            places = ends[own] + (np.arange(len(own)) - starts[own]) * lengths[own] // sizes[own]
            windows = Rows(matrix, self._schema.categorical, positions=places)
            found = self._symptoms(windows, starts)
            if len(showing := np.flatnonzero(found.any(axis=(1, 2)))):
                new = found.any(axis=0) & (self._affected == 0)
                self._first[new] = self._rows + ends[found[:, new].argmax(axis=0)]
                self._affected += np.einsum("w,wsf->sf", lengths, found)
                self._example = windows.take(slice(*starts[showing[-1] :][:2])).values()
        self._rows += rows

    def finish(self) -> None:
        """Raise ``BrokenFeedError`` if the rows so far are broken."""
        if self._affected.max() < FEWEST_ROWS or not (broken := self._broken()).any():
            return
        suspects = np.flatnonzero(broken.any(axis=0))
        reliance = self._reliance(suspects)
        if np.linalg.norm(reliance) < _RELIANCE:
            return
        feature = suspects[reliance.argmax()]
        symptom, position = int(broken[:, feature].argmax()), int(self._schema.source_column[feature])
        others = len(set(self._schema.source_column[suspects])) - 1
        raise BrokenFeedError(
            f"The feed looks broken: {self._schema.title(position)} {self._describe(symptom, feature)}, from about ",
            int(self._first[symptom, feature]),
            f" on{f', and {others:,} other column(s) look broken too' if others else ''}. Correct it, or fit again if "
            "the change is real. --no-feed-check (check_feed=False) goes on regardless, and lets such rows "
            "calibrate the model afresh.",
            self._schema.name(position),
        )

    def _symptoms(self, windows: Rows, starts: Ints) -> Bools:
        """For each window, which runs from one of ``starts`` to the next, each symptom in each feature."""
        profile, rows = self._profile, np.diff(starts)[:, None]
        # The quantiles are rounded, so a clump of values at one of them must not count as beyond it.
        least, small, usual, large, most = profile.sizes * _MARGINS
        # A table of one class alone is no break, however far apart the classes lie.
        lowest, highest = profile.class_sizes
        floor, ceiling = np.minimum(usual / _FACTOR, lowest / 3), np.maximum(usual * _FACTOR, highest * 3)
        lows = np.nextafter(np.fmax(np.minimum([least, small], floor), 0), 0)
        limits = np.vstack([usual * 1.1, usual / 1.1, np.maximum([most, large], ceiling), lows])
        blank, zero, higher, not_lower, *beyond = windows.counted(starts, limits).swapaxes(0, 1)
        found, others = np.zeros((len(_SYMPTOMS), *blank.shape), bool), rows - blank - zero
        # What training never had needs less proof than what it had at times.
        found[_BLANK] = blank >= rows * np.where(profile.blank > 0, 1, 0.9)
        found[_ZERO] = (zero > blank) & (zero >= (rows - blank) * np.where(profile.zero > 0, 1, 0.9))
        # A change of unit moves every value, so hardly any stay on the other side of the usual size.
        rose, fell = (higher >= 0.95 * others) & (others >= 5), (not_lower <= 0.05 * others) & (others >= 5)
        needed = np.multiply.outer([1 / 2, 2 / 3], others)
        found[[_FAR_LARGER, _LARGER]] = rose & (beyond[:2] > needed)
        found[[_FAR_SMALLER, _SMALLER]] = fell & (others - beyond[2:] > needed)
        # A rare class's probabilities span so many powers of ten that, as percentages, most would still look usual.
        for feature in self._chances:
            found[_FAR_LARGER, :, feature] |= np.add.reduceat(windows.column(feature) > 2, starts[:-1]) >= 2
        for feature, known in self._known.items():
            codes = windows.column(feature)
            familiar = np.logical_or.reduceat(known[known.searchsorted(codes) % len(known)] == codes, starts[:-1])
            found[_UNKNOWN, :, feature] = ~familiar & (blank[:, feature] < rows[:, 0])
            for window in np.flatnonzero(found[_UNKNOWN, :, feature]):
                own = codes[starts[window] : starts[window + 1]]
                own = own[~np.isnan(own)]
                # A formula that was never calculated leaves 0 in a column of text too, and that is no new segment.
                self._changes[feature] += np.count_nonzero(np.diff(own)) + np.count_nonzero(own == _CODE_OF_ZERO)
        return found.swapaxes(0, 1)

    def _broken(self) -> Bools:
        """For each symptom and feature, whether too many rows show it for chance, sorting or one segment to explain."""
        profile, schema = self._profile, self._schema
        usual = np.zeros(self._affected.shape)
        usual[_BLANK], usual[_ZERO] = profile.blank, profile.zero
        usual[[_FAR_LARGER, _FAR_SMALLER]], usual[[_LARGER, _SMALLER]] = EXTREME, UNUSUAL
        needed = np.full(usual.shape, float(FEWEST_ROWS))
        slowness = 1 / np.maximum(profile.pace, 0.05)
        for symptom in (_BLANK, _ZERO):
            share = usual[symptom]
            at_times = np.where(share < UNUSUAL, 50, 200 / np.maximum(1 - share, 0.1)) * slowness
            needed[symptom] = np.select([share == 0, share < 0.9], [FEWEST_ROWS, at_times], np.inf)
        needed[[_LARGER, _SMALLER]] = 100 * np.sqrt(slowness)
        by_chance = np.minimum(1, _EXCESS * (usual + 1 / profile.rows))
        broken: Bools = self._affected >= np.maximum(needed, self._rows * by_chance)

        is_number = np.array([column.kind == NUMBER for column in schema.every_column])[schema.source_column]
        broken[_FAR_LARGER:] &= is_number
        # In a column of a few levels, 0 is one of them, and a batch may well be of that level alone.
        levels = 1 + np.count_nonzero(np.diff(profile.typical, axis=0), axis=0)
        few = (levels <= 3) | (profile.sizes[-1] <= 10) & (profile.sizes[0] == 1)
        broken[_ZERO] &= is_number & ((profile.zero == 0) | ~few)
        # One new category is a new segment.
        for feature, known in self._known.items():
            broken[_UNKNOWN, feature] &= self._changes[feature] >= min(len(known) - 1, 5)
        return broken

    def _reliance(self, suspects: Ints) -> Floats:
        """How far each suspect's column moves a mean p-value, across its usual and its present values."""
        if self._answers is None or (required := np.isin(suspects, self._required)).any():
            return np.ones(len(suspects)) if self._answers is None else required.astype(np.float64)
        typical, sources = self._profile.typical, self._schema.source_column
        # The other suspects are mended meanwhile, since one extreme column can hide the effect of another.
        mended = self._example[np.arange(_LOOKED_AT) % len(self._example)]
        present = mended.copy()
        draws = np.random.default_rng(0).integers(2, len(typical) - 2, (_LOOKED_AT, len(suspects)))
        mended[:, suspects] = typical[draws, suspects]
        reliance = np.zeros(len(suspects))
        for place, feature in enumerate(suspects[:_MOST_TRIED]):
            trials, own = np.tile(mended, (len(typical) + 1, 1, 1)), sources == sources[feature]
            trials[:-1, :, own], trials[-1, :, own] = typical[:, None, own], present[:, own].T
            means = self._answers(np.vstack(list(trials))).reshape(len(trials), _LOOKED_AT, -1).mean(axis=1)
            reliance[place] = np.ptp(means, axis=0).max()
        return reliance * math.sqrt(max(1, len(suspects) / _MOST_TRIED))

    def _describe(self, symptom: int, feature: int) -> str:
        if symptom in (_BLANK, _ZERO):
            share = (self._profile.zero if symptom == _ZERO else self._profile.blank)[feature]
            before = "no" if not share else "under 1% of" if share < 0.01 else f"{share:.0%} of"
            return f"was {'0' if symptom == _ZERO else 'blank'} in {before} training rows, and is so in nearly all now"
        if symptom == _UNKNOWN:
            return "holds only categories that training never had"
        direction = "larger" if symptom in (_FAR_LARGER, _LARGER) else "smaller"
        return f"seems to have another unit or percent sign: it is over {_FACTOR} times {direction} than in training"
