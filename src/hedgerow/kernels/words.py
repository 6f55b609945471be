"""Sentences to tokens, and a linear model of those."""

from typing import Any

import numpy as np

from hedgerow.kernels.bits import random_bits
from hedgerow.kernels.compiling import helper, kernel
from hedgerow.kernels.types import Array, unsigned

# Saved models depend on everything in this file that is not ``fit_words``.
WEIGHT_UNIT = 1024
_BINS_PER_UNIT = 48
_SPACE, _LETTER, _DIGIT, _SIGN = range(4)
_STEM_LETTERS = 4

_PASSES, _RIDGE = 3, 0.5


@helper
def _kind(code: Any) -> int:
    if code <= 32:
        return _SPACE
    if 48 <= code <= 57:
        return _DIGIT
    # Punctuation and symbols stand alone, as do the characters of scripts that are written without spaces.
    letter = 97 <= code <= 122 or 0xC0 <= code < 0xE00 or 0xF00 <= code < 0x2000 or 0xAC00 <= code < 0xD7B0
    return _LETTER if letter else _SIGN


@helper
def _add_token(key: Any, seen: Array, tokens: Array, used: int) -> int:
    token = random_bits(key, 0) % len(seen)
    tokens[used] = token
    new, seen[token] = not seen[token], True
    return used + int(new)


@kernel
def find_tokens(codes: Array, ends: Array, seen: Array, tokens: Array, starts: Array) -> None:
    """Write each text's different tokens, as hashes below ``len(seen)``: its words, their stems, and pairs of words.

    ``codes`` has the texts' characters, in lower case. A stem is a word's first letters, with all digits alike.
    ``seen`` starts and ends all false, and ``tokens`` needs three places for each character, and one more.
    """
    at = used = starts[0] = 0
    for text in range(len(ends)):
        previous = 0
        while at < ends[text]:
            kind, first, word, stem = _kind(codes[at]), at, 1, 2
            while at < ends[text] and (at == first or (_SPACE < kind < _SIGN and _SPACE < _kind(codes[at]) < _SIGN)):
                word = random_bits(word, codes[at])
                if at - first < _STEM_LETTERS:
                    stem = random_bits(stem, 48 if _kind(codes[at]) == _DIGIT else codes[at])
                at += 1
            if kind != _SPACE:
                used = _add_token(word, seen, tokens, used)
                used = _add_token(random_bits(previous, word), seen, tokens, used)
                if kind != _SIGN:
                    used = _add_token(stem, seen, tokens, used)
                previous = word
        starts[text + 1] = used
        for place in range(starts[text], used):
            seen[tokens[place]] = False


@helper
def _as_bin(score: Any) -> int:
    return int(min(254.0, max(0.0, 127.5 + _BINS_PER_UNIT * score)))


@kernel
def fit_words(
    tokens: Array,
    starts: Array,
    rows: Array,
    held: Array,
    targets: Array,
    costs: Array,
    hinge: bool,
    scales: Array,
    duals: Array,
    weights: Array,
    bins: Array,
) -> None:
    """Fit ``targets`` on the tokens of ``rows`` by dual coordinate descent. Rows that are ``held`` out get ``bins``.

    The loss is squared error times ``costs``; with ``hinge``, none beyond a target. Token t counts for the square root
    of ``scales[t]`` over the row's length, and the last of ``weights`` is the intercept.
    """
    intercept = unsigned(len(weights) - 1)
    for turn in range(_PASSES + 1):
        for i in range(len(rows)):
            if held[i] != (turn == _PASSES):
                continue
            own = tokens[starts[rows[i]] : starts[rows[i] + 1]]
            norm, score, square = 1 / np.sqrt(max(1, len(own))), 0.0, 0.0
            for token in own:
                score, square = score + weights[token], square + scales[token]
            score, square = score * norm + weights[intercept], square * norm * norm + scales[intercept]
            if held[i]:
                bins[i] = _as_bin(score)
                continue
            ridge = _RIDGE / costs[i]
            step = (targets[i] - score - ridge * duals[i]) / (square + ridge)
            if hinge and (duals[i] + step) * targets[i] < 0:
                step = -duals[i]
            if step:
                duals[i] += step
                weights[intercept] += step * scales[intercept]
                for token in own:
                    weights[token] += step * norm * scales[token]


@kernel
def score_words(tokens: Array, starts: Array, weights: Array, sums: Array, out: Array, first: int) -> None:
    """Write every model's bin for each text to the columns ``out[first:]``. ``weights[token]`` has one per model."""
    for text in range(len(starts) - 1):
        for model in range(len(sums)):
            sums[model] = 0
        for token in tokens[starts[text] : starts[text + 1]]:
            for model in range(unsigned(len(sums))):
                sums[model] += weights[token, model]
        norm = 1 / np.sqrt(max(1, starts[text + 1] - starts[text]))
        for model in range(len(sums)):
            out[first + model, text] = _as_bin((sums[model] * norm + weights[len(weights) - 1, model]) / WEIGHT_UNIT)
