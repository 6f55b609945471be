"""The file itself: a zip archive of model.json and .npy arrays."""

import io
import json
import math
import os
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.settings import MAX_MODEL_BYTES
from hedgerow.core.types import Array
from hedgerow.tables.atomic import FilePath, whole_file

MANIFEST = "model.json"
_MOST_MANIFEST_BYTES = 2**27
# We store members as they are. A file that some other tool has compressed may unpack to this many times its size.
_MOST_EXPANSION = 200
_CHUNK = 2**22


def write_container(path: FilePath, manifest: dict[str, Any], arrays: dict[str, Array]) -> None:
    text = json.dumps(manifest, allow_nan=False).encode()
    size = len(text) + sum(array.nbytes + 256 for array in arrays.values())
    fits = size <= MAX_MODEL_BYTES and len(text) <= _MOST_MANIFEST_BYTES
    require(fits, f"the model takes {size / 2**30:.1f} GiB, more than a model file holds; use fewer or smaller trees")
    with whole_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A ZipInfo has a fixed date, so the same model gives the same bytes.
        archive.writestr(zipfile.ZipInfo(MANIFEST), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=array.nbytes > 2**30) as member:
                np.lib.format.write_array(member, np.ascontiguousarray(array), (1, 0), allow_pickle=False)


@contextmanager
def opened(path: FilePath, kind: str, purpose: str = "load") -> Iterator["Container"]:
    """The file, open for the block. Whatever goes wrong there is put down to its not being a sound ``kind``."""
    try:
        file = open(path, "rb")  # noqa: SIM115
    except OSError as error:
        raise HedgerowError(f"Cannot read {path}: {error.strerror or error}.") from error
    try:
        with file:
            yield Container(file)
    # Damaged bytes can make zipfile, json and NumPy raise nearly anything.
    except Exception as error:
        cause = str(error) if isinstance(error, HedgerowError) else f"it is damaged or not a {kind} ({error!r:.120})"
        raise HedgerowError(f"Cannot {purpose} {path}: {cause.rstrip('.')}.") from error


class Container:
    """An open model file whose sizes are within the limits."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._archive, self._read = zipfile.ZipFile(file), set[str]()
        members = self._archive.infolist()
        limit = min(MAX_MODEL_BYTES, _MOST_EXPANSION * os.fstat(file.fileno()).st_size)
        require(sum(member.file_size for member in members) <= limit, f"it unpacks to more than {limit:,} bytes")
        plain = all(member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members)
        require(plain, "it uses an unknown compression")

    def manifest(self) -> Any:
        size = self._archive.getinfo(MANIFEST).file_size
        require(size <= _MOST_MANIFEST_BYTES, f"{MANIFEST} is too large")
        with self._archive.open(MANIFEST) as member:
            return json.loads(member.read(size + 1))

    def array(self, name: str) -> Array:
        """An array, whose header is checked against the member's size before any memory is taken."""
        require(name not in self._read, f"{name} is used twice")
        self._read.add(name)
        with self._archive.open(name) as member:
            require(np.lib.format.read_magic(member) == (1, 0), f"{name} has an unknown layout")
            shape, by_column, dtype = np.lib.format.read_array_header_1_0(member)
            require(dtype.kind in "biufSUMm" and dtype.isnative and not by_column, f"{name} has an unknown type")
            size = self._archive.getinfo(name).file_size - member.tell()
            sound = dtype.itemsize and all(0 <= length < 2**31 for length in shape)
            require(sound and math.prod(shape) * dtype.itemsize == size, f"{name} has the wrong size")
            raw = np.empty(size, np.uint8)
            for start in range(0, size, _CHUNK):
                part = raw[start : start + _CHUNK]
                part[:] = np.frombuffer(member.read(len(part)), np.uint8)
            readable = dtype.kind != "U" or raw.view(np.uint32).max(initial=0) <= sys.maxunicode
            require(readable, f"{name} holds something that is not text")
            return raw.view(dtype).reshape(shape)
