"""Damage model files in seeded ways. Each must be refused clearly, or load as a model with well-formed answers."""

import argparse
import faulthandler
import io
import json
import tempfile
import tracemalloc
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np

from hedgerow import (
    ConformalForestClassifier,
    ConformalForestRegressor,
    HedgerowError,
    KProx,
    LocalClusters,
    NumProxShare,
    Precomputed,
    RandomForest,
    load,
)

MOST_BYTES = 2**28
MOST_SECONDS = 300
_FEW = RandomForest(4)
KINDS = {
    "default": {"forest": None},
    "oob_segments": {"measure": "rfP", "segments": "city", "smoothing": True, "alpha": {"fraud": 0.2}},
    "split_delta": {"calibration": "split", "delta": 0.2},
    "cross_nearest": {"measure": KProx(3), "folds": 2},
    "marginal_outlier": {"measure": "outlier", "conditional": "marginal"},
    "local_clusters": {"forest": LocalClusters(forest=_FEW), "measure": NumProxShare({"ok": 0.3}), "folds": 2},
    "transductive": {"calibration": "transductive", "measure": "relProx"},
    "local": {"calibration": "local"},
    "precomputed": {"forest": Precomputed({"fraud": "amount"}), "weight": "paid"},
    "weighted_margin": {"measure": "margin", "weight": "paid", "segments": ["city", "web"]},
    "clustered": {"measure": "RAPS", "conditional": "clustered", "wanted": "ok", "prevalence": {"fraud": 0.1}},
    "ordered": {"forest": None, "time": "day"},
    "few_groups": {"groups": "site"},
    "proven": {"calibration": "proven", "segments": "web"},
}
REGRESSORS = {
    "regressor": {"forest": None, "segments": "web"},
    "split_regressor": {"forest": None, "calibration": "split", "weight": "paid"},
    "proximity_regressor": {"measure": "proximity", "folds": 2},
    "precomputed_regressor": {"forest": Precomputed({"prediction": "amount", "spread": "paid"})},
}
_ODD_VALUES = [None, True, -1, 0, 1, 2, 255, 2**31 - 1, 2**63, 10**30, 0.5, -1e300, float("nan"), "", "oob", [], {}]
_ODD_TYPES = ["?", "i1", "u1", "i2", "i4", "u4", "i8", ">i8", "u8", "f4", "f8", "c16", "U3", "O"]


def example_table(rows: int, seed: int) -> tuple[dict[str, list], list[str]]:
    random = np.random.default_rng(seed)
    y = (np.arange(rows) % 3 == 0).astype(int)
    X = {
        "amount": random.normal(y).round(2).tolist(),
        "age": np.where(random.random(rows) < 0.2, np.nan, random.integers(5, size=rows) + y).tolist(),
        "city": random.choice(["Oslo", "Rome"], rows).tolist(),
        "paid": random.exponential(size=rows).round(2).tolist(),
        "web": (random.random(rows) < 0.5).tolist(),
        "day": [f"2024-01-{day:02}" for day in random.integers(1, 29, rows)],
        "remark": [" ".join(random.choice(["late", "paid", "glass", "door", "rain"], 4)) for _ in range(rows)],
        "site": (4 * seed + random.integers(4, size=rows)).tolist(),
    }
    return X, [("ok", "fraud")[label] for label in y]


def example_model(kind: str):
    settings, (X, y) = {"forest": _FEW, "alpha": 0.3, "n_jobs": 1, "random_state": 0}, example_table(60, 0)
    if kind in REGRESSORS:
        model, y = ConformalForestRegressor(**settings | REGRESSORS[kind]), np.add(X["amount"], X["paid"]) ** 2
    else:
        model = ConformalForestClassifier(**settings | KINDS[kind])
    model.fit(X, y).metadata["target"] = "label"
    return model


def _pick(options, random):
    return options[random.integers(len(options))]


def damage_bytes(data: bytes, random: np.random.Generator) -> bytes:
    # Half of the damage is near the end, where the archive's directory is.
    at = int(random.integers(_pick([0, max(0, len(data) - 2000)], random), len(data)))
    size = int(random.geometric(0.3))
    flipped = bytes([data[at] ^ 1 << int(random.integers(8))])
    middle, rest = _pick(
        [(flipped, 1), (random.bytes(size), size), (b"", size), (b"\xff" * size, 0), (b"", 2**40)], random
    )
    return data[:at] + middle + data[at + rest :]


def damage_array(data: bytes, random: np.random.Generator) -> bytes:
    array, way, out = np.load(io.BytesIO(data)), random.integers(8), io.BytesIO()
    if way == 0:  # A header that claims far more than is there.
        np.lib.format.write_array_header_1_0(out, {"descr": "<f8", "fortran_order": False, "shape": (2**30, 2**10)})
        return out.getvalue() + array.tobytes()
    if way == 1 and array.dtype.kind != "U":
        array = array.astype(_pick(_ODD_TYPES, random))
    elif way <= 2 or not array.size:
        shapes = [array[:-1], array[..., 1:], array[:0], array[::-1], array.T, array[None], array.repeat(2, axis=0)]
        array = _pick(shapes, random)
    elif way <= 4 or array.dtype.kind not in "iuf":
        array.reshape(-1).view(np.uint8)[random.integers(array.nbytes)] ^= 1 << int(random.integers(8))
    else:
        limits = np.finfo(array.dtype) if array.dtype.kind == "f" else np.iinfo(array.dtype)
        gaps = [np.nan, np.inf] * (array.dtype.kind == "f")
        value = _pick(
            [0, 1, limits.min, limits.max, array.max(), min(array.max().item() + 1, limits.max), *gaps], random
        )
        array.reshape(-1)[slice(None) if way == 5 else random.integers(array.size)] = value
    np.save(out, array)
    return out.getvalue()


def _places(node):
    """Every (container, key) in some JSON data."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from _places(node[key])


def damage_json(data: bytes, random: np.random.Generator) -> bytes:
    manifest = json.loads(data)
    places = list(_places(manifest))
    (node, key), (other, other_key), way = _pick(places, random), _pick(places, random), random.integers(6)
    if way == 0:
        del node[key]
    elif way == 1:
        node[key] = json.loads(json.dumps(other[other_key]))
    elif way == 2 and isinstance(node[key], str | int):  # The value of another field of the same name or type.
        node[key] = _pick(
            [n[k] for n, k in places if type(n[k]) is type(node[key]) and (k == key or key != "type")], random
        )
    else:
        node[key] = _pick(_ODD_VALUES, random)
    return json.dumps(manifest).encode()


def corrupt(data: bytes, way: str, random: np.random.Generator) -> bytes:
    if way == "bytes":
        return damage_bytes(data, random)
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(out, "w") as target:
        manifest, *arrays = source.namelist()
        victim, damage = (manifest, damage_json) if way == "json" else (_pick(arrays, random), damage_array)
        for name in source.namelist():
            target.writestr(name, damage(source.read(name), random) if name == victim else source.read(name))
    return out.getvalue()


def outcome(path: Path, X: dict[str, list]) -> str:
    """What came of loading and using a file. Anything but a clear refusal or sound p-values raises."""
    try:
        model = load(path)
    except HedgerowError:
        return "refused at load"
    try:
        result, promises = model.assess(X), model.guarantees()
    except HedgerowError:  # A damaged column name, say, no longer matches the table.
        return "refused the table"
    if isinstance(model, ConformalForestRegressor):
        assert (result.lower <= result.upper).all(), result.bounds
        return "well-formed"
    assert result.p.shape == (len(X["city"]), len(promises)) and ((result.p > 0) & (result.p <= 1)).all(), result.p
    result.columns(sets_as_text=True)
    return "well-formed"


def run(seeds: range) -> tuple[Counter[tuple[str, str]], int]:
    """The outcomes by kind of damage, and the most memory that one file took."""
    outcomes, peak, X = Counter[tuple[str, str]](), 0, example_table(2, 1)[0]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path, files = Path(folder, "model.hedgerow"), []
        for kind in KINDS | REGRESSORS:
            example_model(kind).save(path)
            assert outcome(path, X) == "well-formed"
            files.append(path.read_bytes())
        tracemalloc.start()
        try:
            for seed in seeds:
                random = np.random.default_rng(seed)
                way = _pick(["bytes", "arrays", "arrays", "json"], random)
                path.write_bytes(corrupt(_pick(files, random), way, random))
                outcomes[way, outcome(path, X)] += 1
                peak = tracemalloc.get_traced_memory()[1]
                assert peak < MOST_BYTES, f"{peak:,} bytes were taken"
        except Exception as error:
            error.add_note(f"The corruption has seed {seed}.")
            raise
        finally:
            tracemalloc.stop()
    return outcomes, peak


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.corrupt_models", description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    faulthandler.enable()
    outcomes, peak, end = Counter[tuple[str, str]](), 0, options.first + options.count
    for start in range(options.first, end, 500):
        faulthandler.dump_traceback_later(MOST_SECONDS, exit=True)  # A kernel that hangs cannot be interrupted.
        found, most = run(range(start, min(start + 500, end)))
        outcomes, peak = outcomes + found, max(peak, most)
    for (way, result), count in sorted(outcomes.items()):
        print(f"{way:8}{result:20}{count:6,}")
    print(f"The most memory taken was {peak / 2**20:.1f} MiB.")


if __name__ == "__main__":
    main()
