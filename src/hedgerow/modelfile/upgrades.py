"""One step for each old format version. A step takes a file's records to those of the next version.

A step never changes once it is released, so it names its own tags and constants, and uses none of today's classes.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.types import Array
from hedgerow.modelfile.codec import Record, parse

FORMAT_VERSION = 2

# Version 1 named each part after its class.
_TAGS_OF_1 = {
    "Schema": "schema", "Column": "column", "Segments": "segments", "Scoring": "scoring", "Staged": "staged",
    "Stage": "stage", "Regrowing": "regrowing", "LocalRegrowing": "local regrowing", "ScorePool": "score pool",
    "PairedPool": "paired pool", "NeighbourPool": "neighbour pool", "Tallies": "tallies", "Trees": "trees",
    "Binning": "binning", "Projections": "projections", "LocalForests": "local forests", "Router": "router",
    "PlainFeatures": "plain features", "BreimanSource": "breiman learner", "RandomForest": "random forest",
    "LocalClusters": "local clusters", "Probability": "measure probability", "RfP": "measure rfP",
    "KProx": "measure kProx", "RelProx": "measure relProx", "NumProx": "measure numProx",
    "NumProxShare": "measure numProxShare", "Outlier": "measure outlier",
}  # fmt: skip


def _records(value: Any) -> Iterator[Record]:
    if isinstance(value, Record):
        yield value
        value = list(value.fields.values())
    for item in value if isinstance(value, list) else ():
        yield from _records(item)


def _from_1(root: Record) -> Record:
    for record in list(_records(root)):
        record.tag = _TAGS_OF_1.get(record.tag, record.tag)
        if record.tag == "trees":
            record.fields |= {"boosted_worth": 2, "share_unit": 15120, "log_odds_unit": 2048}
    fitted = root.fields
    calibration = fitted["calibration"].fields
    scoring, segments = calibration["scoring"], calibration.pop("segments")
    fitted["roles"] = Record("roles", {"segments": segments})
    feature, values = segments.fields.pop("feature"), segments.fields["values"]
    calibration["n_segments"] = len(values)
    whole = {"features": [], "values": np.zeros((0, 0)), "names": []}
    segments.fields |= whole if feature is None else {"features": [feature], "values": values[:, None]}
    if "source" in calibration:
        calibration["learner"], rows = calibration.pop("source"), calibration["values"]
        cells = np.zeros((len(rows), 1)) if feature is None else rows[:, [feature]]
        same = (cells == values) | (np.isnan(cells) & np.isnan(values))
        calibration["segments"] = np.where(same.any(axis=1), same.argmax(axis=1), len(values))
    for stage in calibration.get("stages", ()):
        forest, pools = stage.fields["forest"], stage.fields["pools"]
        stage.fields = {"predictor": forest, "calibrator": Record("calibrator", {"scoring": scoring, "pools": pools})}
        for pool in (pool for pool in pools if pool.tag == "paired pool"):
            voters, trees = forest.fields["voters"], len(forest.fields["tree_bags"])
            each = 1 if scoring.fields["measure"].tag == "measure rfP" else 15120 * (3 if voters < trees else 1)
            pool.fields["unit"] = voters / forest.fields["level_bins"].shape[1] * each
    fitted["class_ratio"] = fitted["class_counts"] / max(1, fitted["class_counts"].sum())
    settings, metadata = fitted.pop("settings").fields, fitted.pop("metadata")
    return Record("model", {"settings": settings, "metadata": metadata, "fitted": Record("fitted", fitted)})


_STEPS = {1: _from_1}


def upgraded(data: Any, version: Any, read_array: Callable[[str], Array]) -> Any:
    """The records of a file of any version, in today's format."""
    known = type(version) is int and 1 <= version <= FORMAT_VERSION
    require(known, f"it has format version {version!r} and this release reads up to {FORMAT_VERSION}; upgrade hedgerow")
    root = parse(data, read_array)
    for old in range(version, FORMAT_VERSION):
        root = _STEPS[old](root)
    return root
