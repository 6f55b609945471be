"""Proximity p-values straight from their definitions: rebuild F and rescore every row, in exact fractions."""

from fractions import Fraction
from math import inf
from statistics import median

import numpy as np


def nearest_total(shared, labels, row, own, k):
    """A(i, y) if ``own``, else A(i, not y)."""
    counts = [shared[row][j] for j in range(len(labels)) if j != row and (labels[j] == labels[row]) == own]
    return sum(sorted(counts, reverse=True)[:k])


def k_prox(shared, labels, trees, k=10):
    sides = [[nearest_total(shared, labels, i, own, k) for own in (False, True)] for i in range(len(labels))]
    return [Fraction(other, same) if same else inf for other, same in sides]


def rel_prox(shared, labels, trees, k=10):
    same = [nearest_total(shared, labels, i, True, k) for i in range(len(labels))]

    def mean(label, own):
        chosen = [total for total, other in zip(same, labels, strict=True) if (other == label) == own]
        return Fraction(sum(chosen), len(chosen)) if chosen else 0

    factors = {y: mean(y, True) / mean(y, False) if mean(y, True) and mean(y, False) else 1 for y in set(labels)}
    return [score * factors[y] for score, y in zip(k_prox(shared, labels, trees, k), labels, strict=True)]


def count_above(shared, labels, trees, row, label, theta):
    limit = Fraction(str(theta[label] if isinstance(theta, list | dict) else theta)) * trees
    limit = limit.numerator // limit.denominator
    return sum(j != row and labels[j] == label and shared[row][j] > limit for j in range(len(labels)))


def num_prox(shared, labels, trees, theta=0.1):
    return [1 - count_above(shared, labels, trees, i, y, theta) for i, y in enumerate(labels)]


def num_prox_share(shared, labels, trees, theta=0.1):
    scores = []
    for i, y in enumerate(labels):
        u = {c: Fraction(count_above(shared, labels, trees, i, c, theta), labels.count(c)) for c in set(labels)}
        scores.append(1 - u[y] / sum(u.values()) if any(u.values()) else 1)
    return scores


def outlier(shared, labels, trees):
    rows = range(len(labels))
    sums = [sum(shared[i][j] ** 2 for j in rows if j != i and labels[j] == labels[i]) for i in rows]
    raw = [Fraction(len(labels) * trees**2, total) if total else inf for total in sums]
    scores = list(raw)
    for label in set(labels):
        inside = [i for i in rows if labels[i] == label]
        centre = median(raw[i] for i in inside)
        if centre != inf:
            spread = median(abs(raw[i] - centre) for i in inside) or 1
            for i in inside:
                scores[i] = (raw[i] - centre) / spread
    return scores


TWINS = {
    "kProx": k_prox,
    "relProx": rel_prox,
    "numProx": num_prox,
    "numProxShare": num_prox_share,
    "outlier": outlier,
}


def twin_ranks(measure, leaves, labels, new_leaves, n_classes, marginal, score=None, weights=None):
    """Counts of greater and equal scores and the pool's size, as (3, new rows, classes)."""
    score, counts = score or TWINS[measure.name], np.zeros((3, len(new_leaves), n_classes))
    for row, new in enumerate(new_leaves):
        together = np.vstack([leaves, new])
        shared = (together[:, None] == together[None]).sum(axis=2).tolist()
        for label in range(n_classes):
            *scores, own = score(shared, [*map(int, labels), label], len(new), **measure.get_params())
            for i, (s, y) in enumerate(zip(scores, labels, strict=True)):
                if marginal or y == label:
                    counts[:, row, label] += np.multiply(1 if weights is None else weights[i], (s > own, s == own, 1))
    return counts


def twin_p(counts):
    greater, equal, size = counts
    return (greater + equal + 1) / (size + 1)


def margin(shares, label, draw):
    return max(share for other, share in enumerate(shares) if other != label) - shares[label]


def aps(shares, label, draw):
    return sum(share for share in shares if share > shares[label]) + draw * shares[label]


def raps(shares, label, draw):
    return aps(shares, label, draw) + max(0, sum(share >= shares[label] for share in shares) - 2) / 100


VOTE_TWINS = {"margin": margin, "APS": aps, "RAPS": raps}
