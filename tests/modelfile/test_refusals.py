import io
import json
import pickle
import zipfile

import numpy as np
import pytest

from benchmarks import corrupt_models
from hedgerow import HedgerowError, load
from hedgerow.modelfile import container


@pytest.fixture
def path(tmp_path):
    corrupt_models.example_model("cross_nearest").save(tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, change=None, compression=zipfile.ZIP_STORED):
    """Let ``change`` alter the manifest and the other members, and pack them again."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members.pop("model.json"))
    if change:
        change(manifest, members)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in {"model.json": json.dumps(manifest), **members}.items():
            archive.writestr(name, data)


def as_npy(array):
    out = io.BytesIO()
    np.save(out, array)
    return out.getvalue()


def stage(manifest):
    return manifest["model"]["fields"]["fitted"]["fields"]["calibration"]["fields"]["stages"][0]["fields"]


def with_largest_values(part, name):
    def change(manifest, members):
        found = (stage(manifest) | stage(manifest)["calibrator"]["fields"])[part]
        member = (found[0] if isinstance(found, list) else found)["fields"][name]["array"]
        array = np.load(io.BytesIO(members[member]))
        members[member] = as_npy(np.full_like(array, np.iinfo(array.dtype).max))

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest, _: manifest.update(format_version=3), "format version 3 .* upgrade hedgerow"),
        (lambda manifest, _: manifest.update(format="other"), "another program's file"),
        (lambda manifest, _: stage(manifest)["predictor"].update(type="Popen"), "predictor has the wrong type"),
        (lambda manifest, _: stage(manifest).update(extra=1), "wrong fields"),
        (lambda _, members: members.update({"0.npy": as_npy(np.array([{}]))}), "0.npy has an unknown type"),
        (lambda _, members: members.update({"0.npy": as_npy(np.zeros(9))[:-8]}), "0.npy has the wrong size"),
        (lambda _, members: members.update({"0.npy": as_npy(np.array(["a"]))[:-1] + b"\xff"}), "not text"),
        (with_largest_values("predictor", "nodes"), "outside its tree"),
        (with_largest_values("predictor", "leaf_rows"), "out of range"),
        (with_largest_values("pools", "leaves"), "not in its tree"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(path, change, message):
    rewrite(path, change)
    with pytest.raises(HedgerowError, match=f"Cannot load .*{message}"):
        load(path)


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", pickle.dumps([1])])
def test_other_files_are_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(HedgerowError, match="damaged or not a model"):
        load(path)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    for place in (tmp_path / "absent", tmp_path):
        with pytest.raises(HedgerowError, match=f"Cannot read .*{place.name}"):
            load(place)


def test_a_recompressed_file_loads_unless_it_unpacks_to_far_more(path):
    rewrite(path, compression=zipfile.ZIP_DEFLATED)
    assert load(path).classes_.tolist() == ["fraud", "ok"]
    rewrite(path, lambda _, members: members.update(zeros=bytes(2**24)), zipfile.ZIP_DEFLATED)
    with pytest.raises(HedgerowError, match="unpacks to more than"):
        load(path)


def test_the_size_limit_holds_for_saving_and_loading(path, monkeypatch):
    model = load(path)
    monkeypatch.setattr(container, "MAX_MODEL_BYTES", 1000)
    with pytest.raises(HedgerowError, match="more than 1,000 bytes"):
        load(path)
    with pytest.raises(HedgerowError, match="fewer or smaller trees"):
        model.save(path)


def test_seeded_corruptions_are_refused_or_harmless():
    outcomes, _ = corrupt_models.run(range(200))
    assert all(outcomes[way, "refused at load"] for way in ("bytes", "arrays", "json"))
    assert outcomes["arrays", "well-formed"]


def test_a_field_that_a_file_lacks_takes_its_default(path):
    X = corrupt_models.example_table(5, 1)[0]
    expected = load(path).predict_p(X)
    rewrite(path, lambda manifest, _: stage(manifest)["calibrator"]["fields"]["pools"][0]["fields"].pop("weights"))
    np.testing.assert_array_equal(load(path).predict_p(X), expected)
