"""Recognise rows that SMOTE and its kin have made: they lie on the segment between two rows of their own class."""

import numpy as np
import scipy

from hedgerow.conformal.units.copies import largest_classes
from hedgerow.core.errors import HedgerowError
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.kernels.probes import as_probes, find_nearest
from hedgerow.kernels.vectors import WIDTH

_PROBES, _FIRST_PROBES, _NEIGHBOURS, _MOST_COLUMNS, _MOST_ROWS = 80, 12, 32, 32, 20_000


def refuse_interpolated(sample: Sample, classes: Array) -> None:
    """No unit can hold such rows apart from their parents, since chains of them join a whole class."""
    if found := _on_lines(sample) or _appended(sample):
        label, share, sign = found
        raise HedgerowError(
            f"About {share:.0%} of the rows of class {classes.tolist()[label]!r} are interpolated: {sign}, as "
            "those from SMOTE do. They cannot calibrate a model. Give the original rows, since the default forest "
            "balances the classes itself; or resample inside the model, with preprocess=SMOTE()."
        )


def _on_lines(sample: Sample) -> tuple[int, float, str] | None:
    if sample.rows.is_sparse:
        return None
    by_class, random = largest_classes(sample), np.random.default_rng(0)
    points = [_continuous(sample.rows.take(rows[-_MOST_ROWS:])) for rows in by_class]
    if not any(_share_between(own, _FIRST_PROBES, random) for own in points):
        return None
    shares = [_share_between(own, _PROBES, random) for own in points]
    # Where every class has such rows, they come from the way that the table was measured or filled in.
    if max(shares) < 0.1 or (min(shares) >= max(shares) / 4 and len(shares) > 1):
        return None
    return sample.labels[by_class[int(np.argmax(shares))][0]], max(shares), "each lies on a line between two others"


def _appended(sample: Sample) -> tuple[int, float, str] | None:
    """Samplers put their rows last. That gives them away where rounding to whole numbers has hidden the lines.

    New rows would lie as far from their class's earlier rows as those do from each other. Made ones lie nearer.
    """
    label = sample.labels[-1]
    end = np.flatnonzero(sample.labels != label).max(initial=-1) + 1
    sizes, earlier = np.bincount(sample.labels[:end], minlength=label + 1), np.flatnonzero(sample.labels[:end] == label)
    added = len(sample) - end
    if not (5 < len(earlier) < min(sizes.max(), _MOST_ROWS) and added >= max(20, len(earlier) / 4)):
        return None
    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import StandardScaler

    probes = np.linspace(end, len(sample) - 1, min(added, 200)).astype(np.int64)
    cells, old = sample.rows.take(np.append(earlier, probes)).values(), slice(len(earlier))
    if not sample.rows.is_sparse:
        cells = np.nan_to_num(cells.clip(-1e30, 1e30))
    # The rows may have been made before or after the columns were scaled.
    for space in (
        cells[:, np.flatnonzero(~sample.rows.categorical)],
        StandardScaler(with_mean=False).fit_transform(cells),
    ):
        if space.shape[1]:
            search = NearestNeighbors(algorithm="brute").fit(space[old])
            apart = search.kneighbors(space[old][:: 1 + len(earlier) // 200], 2)[0][:, 1]
            near = search.kneighbors(space[len(earlier) :], 1)[0][:, 0]
            test = scipy.stats.mannwhitneyu(apart, near, alternative="greater", method="asymptotic")
            if test.pvalue < 1e-4 and test.statistic > 0.65 * len(apart) * len(near):
                return label, added / (added + len(earlier)), "they end the table, and lie too near the earlier ones"
    return None


def _continuous(rows: Rows) -> Floats:
    """The features with many values that are not whole. Of many, the widest: those decide which rows SMOTE joins."""
    some = rows.spaced(128).sorted_columns()
    fractions = ((some[:, 1:] > some[:, :-1]) & (some != np.rint(some))[:, 1:]).sum(axis=1)
    features = np.flatnonzero((fractions >= 5) & ~rows.categorical)
    if len(features) < 3:
        return np.empty((0, 0))
    spreads = np.nan_to_num(some[features].clip(-1e30, 1e30)).std(axis=1)
    points = rows.by_column(np.sort(features[np.argsort(-spreads)[:_MOST_COLUMNS]]))
    return np.ascontiguousarray(points.compress((np.abs(points) < 1e30).all(axis=0), axis=1).T)


def _share_between(points: Floats, probes: int, random: np.random.Generator) -> float:
    """The share of some random rows that have two neighbours in exactly opposite directions."""
    if len(points) < 16:
        return 0.0
    scales = 1 / np.maximum((points[:: 1 + len(points) // 512] - points[0]).std(axis=0), 1e-30)
    chosen = points[random.permutation(len(points))[:probes]]
    # The rows may have been made before or after the columns were scaled.
    nearest = np.hstack([_nearest(points, chosen, each) for each in (np.ones_like(scales), scales)])
    steps = (points.take(nearest, axis=0) - chosen[:, None]) * scales
    directions = steps / np.maximum(np.sqrt(np.einsum("pnd,pnd->pn", steps, steps)), 1e-30)[..., None]
    # Rounding in a file bends the line a little. The more columns there are, the more of that can be allowed before
    # chance lines up two neighbours.
    angle = min(0.02, 1e-7 ** (1 / (points.shape[1] - 1)))
    if not (_straightest(directions)[0] < angle).any():
        return 0.0
    # Rounded values lie on a grid, on which short steps line up by chance.
    gaps = np.diff(np.sort(points[:: 1 + len(points) // 1024], axis=0), axis=0) * scales
    grid = gaps.min(axis=0, where=gaps > 1e-9, initial=1)
    directions *= ((np.abs(directions) > 0.02) & (np.abs(steps) > 12 * grid)).sum(axis=2, keepdims=True) >= 3
    bends, lines = _straightest(directions)
    # Rows along a smooth path line up too. But their lines are parallel, or more of them line up roughly than closely.
    lines = lines[bends < angle]
    parallel = (np.abs(lines @ lines.T) > 0.98).sum(axis=1) > max(3, len(lines) / 3)
    return max(0, int((~parallel).sum() - ((bends >= angle) & (bends < 5 * angle)).sum())) / len(chosen)


def _nearest(points: Floats, probes: Floats, scales: Floats) -> Ints:
    """Each probe's neighbours among the points, of which it is one."""
    shape = len(probes), min(_NEIGHBOURS + 1, len(points))
    nearest = np.zeros(shape, np.int64)
    find_nearest(points, as_probes(probes), scales, np.empty((2, WIDTH)), np.full(shape, np.inf), nearest)
    return nearest


def _straightest(directions: Floats) -> tuple[Floats, Floats]:
    """For each probe, the least bend between a direction and the opposite of another, and that direction."""
    cosines = (directions @ directions.transpose(0, 2, 1).copy()).reshape(len(directions), -1)
    probes, best = np.arange(len(directions)), cosines.argmin(axis=1)
    return np.sqrt(np.maximum(0, 2 + 2 * cosines[probes, best])), directions[probes, best // directions.shape[1]]
