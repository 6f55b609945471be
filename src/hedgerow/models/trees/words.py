"""Each bag's linear models of a column of sentences. Their scores are more columns for the bag's trees."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.parts import Layout, Part, expect, run_starts
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.threads import cut_evenly
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.kernels.words import WEIGHT_UNIT, find_tokens, fit_words, score_words

_MOST_CHARACTERS = 5_000
_MOST_BUCKETS, _MOST_WEIGHTS = 2**18, 2**20
_MOST_MODELS, _FOLDS = 32, 3
_INTERCEPT_SCALE = 0.02


@dataclass(frozen=True)
class WordModels(Part):
    """Tokens are hashed into ``buckets``. ``weights`` has a column for each model of each bag.

    Its rows are for the tokens of the ``vocabulary``, then for all others, and last for the intercept.
    """

    feature: int
    buckets: int
    vocabulary: Array
    weights: Array
    characters: int = _MOST_CHARACTERS

    @property
    def width(self) -> int:
        return int(self.weights.shape[1])

    def apply(self, rows: Rows, bins: Array, first: int) -> None:
        """Fill the columns ``bins[first:]``."""
        tokens, starts = tokenise(rows.texts(self.feature), self.buckets, self.characters)
        score_words(self._places[tokens], starts, self.weights, np.empty(self.width, np.int32), bins, first)

    def check(self, layout: Layout) -> None:
        require(0 <= self.feature < len(layout.categorical), "a column of sentences is out of range")
        require(0 < self.buckets <= _MOST_BUCKETS and 0 < self.characters <= 10_000, "the tokens are out of range")
        expect("vocabulary", self.vocabulary, np.uint32, (None,), self.buckets)
        expect("words' weights", self.weights, np.int16, (len(self.vocabulary) + 2, None))

    @cached_property
    def _places(self) -> Array:
        return _places(self.vocabulary, self.buckets)


@dataclass(frozen=True)
class Text:
    """One column of a sample, as places in its vocabulary, and the number of models that a bag fits to it."""

    feature: int
    buckets: int
    vocabulary: Array
    tokens: Array
    starts: Ints
    outputs: int

    @classmethod
    def of(cls, sample: Sample, feature: int) -> Self:
        outputs = 1 if sample.n_classes <= 2 else min(sample.n_classes, _MOST_MODELS)
        buckets = min(_MOST_BUCKETS, _MOST_WEIGHTS // outputs)
        tokens, starts = tokenise(sample.rows.texts(feature), buckets, _MOST_CHARACTERS)
        # A bag ignores any token that fewer than two of its own rows hold, so leaving these out changes nothing.
        vocabulary = np.flatnonzero(np.bincount(tokens) > 1).astype(np.uint32)
        return cls(feature, buckets, vocabulary, _places(vocabulary, buckets)[tokens], starts, outputs)

    def fit(self, rows: Array, outcomes: Array, weights: Array, n_classes: int, seed: int, bins: Array) -> Array:
        """One bag's weights: the mean of several fits. A quantity has one class, and outcomes of deviation 1.

        Each row's ``bins`` come from a fit without it, so that trees learn how far to trust the score of a new row.
        """
        random = np.random.default_rng(seed)
        order, folds = random.permutation(len(rows)), np.arange(len(rows)) % _FOLDS
        rows, outcomes, costs = rows[order], outcomes[order], weights[order] * (len(rows) / max(1, weights.sum()))
        scales, total = self._scales(rows), np.zeros((self.outputs, len(self.vocabulary) + 2), np.float32)
        followed, found = random.permutation(n_classes), np.empty(len(rows), np.uint8)
        for model in range(self.outputs):
            targets = outcomes if n_classes == 1 else np.where(outcomes == followed[model], 1.0, -1.0)
            for fold in range(_FOLDS):
                duals, own, held = np.zeros(len(rows)), np.zeros_like(scales), folds == fold
                fit_words(
                    self.tokens, self.starts, rows, held, targets, costs, n_classes > 1, scales, duals, own, found
                )
                total[model] += own
            bins[order, model] = found
        return np.asarray(np.rint(total * (WEIGHT_UNIT / _FOLDS)).clip(-32767, 32767), np.int16)

    def models(self, by_bag: list[Array]) -> WordModels:
        return WordModels(self.feature, self.buckets, self.vocabulary, np.ascontiguousarray(np.concatenate(by_bag).T))

    def _scales(self, rows: Array) -> Floats:
        """Each token's inverse document frequency in the bag, squared, such that a usual token has about 1."""
        inside = np.zeros(len(self.starts) - 1, bool)
        inside[rows] = True
        counts = np.bincount(self.tokens[inside.repeat(np.diff(self.starts))], minlength=len(self.vocabulary) + 2)
        counts[-2] = 0
        scales = (counts > 1) * np.log((len(rows) + 1) / np.maximum(counts, 1)) ** 2
        scales /= (scales * counts).sum() / max(1, counts[counts > 1].sum()) or 1
        scales[-1] = _INTERCEPT_SCALE
        return np.asarray(scales, np.float32)


def tokenise(texts: list[str], buckets: int, characters: int) -> tuple[Array, Ints]:
    """The tokens of the first ``characters`` of each text, one text after another, and where each text's start."""
    seen, parts, lengths = np.zeros(buckets, bool), [], []
    for block in cut_evenly(len(texts), 2048):
        lowered = [text[:characters].lower() for text in texts[block]]
        codes = np.frombuffer(bytearray("".join(lowered).encode("utf-32-le", "replace")), np.uint32)
        tokens, starts = np.empty(3 * len(codes) + 1, np.uint32), np.empty(len(lowered) + 1, np.int64)
        find_tokens(codes, np.cumsum([len(text) for text in lowered], dtype=np.int64), seen, tokens, starts)
        parts.append(tokens[: starts[-1]].copy())
        lengths.append(np.diff(starts))
    return np.concatenate(parts), run_starts(np.concatenate(lengths))


def _places(vocabulary: Array, buckets: int) -> Array:
    places = np.full(buckets, len(vocabulary), np.uint32)
    places[vocabulary] = np.arange(len(vocabulary))
    return places
