"""Write a file whole or not at all."""

import os
import shutil
import stat
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO, TypeAlias, cast

from hedgerow.core.errors import HedgerowError, require

FilePath: TypeAlias = str | os.PathLike[str]

PARQUET_ENDINGS = (".parquet", ".pq")
PICTURE_FORMATS = ("png", "svg", "pdf")
# More than this waits on disk.
_HELD_BYTES = 2**24

_unfinished: set[str] = set()
# Held while something temporary is created and recorded, so that nothing is ever one without the other.
_creating = threading.Lock()


def refuse_overwrite(path: FilePath, inputs: Iterable[FilePath] = ()) -> None:
    """Raise unless ``path`` can be written without harming an input. Call it before long work."""
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    require(not os.path.isdir(target), f"Cannot write {path}: it is a folder.")
    require(os.path.isdir(folder), f"Cannot write {path}: the folder {os.path.dirname(path) or folder} does not exist.")
    for source in inputs:
        require(not _is_part_of(target, source), f"Cannot write {path}: it would change the input {source}.")
    if not _is_stream(path):
        writable = os.access(folder, os.W_OK) and (not os.path.exists(target) or os.access(target, os.W_OK))
        require(writable, f"Cannot write {path}: permission denied.")


def check_output(path: str | None, endings: Sequence[str], inputs: Iterable[FilePath]) -> None:
    """``refuse_overwrite`` for a file that is optional, and whose name must choose one of a few formats."""
    if path is not None:
        named = f".{', .'.join(endings[:-1])} or .{endings[-1]}"
        require(path.lower().rpartition(".")[2] in endings, f"Cannot write {path}: end its name in {named}.")
        refuse_overwrite(path, inputs)


@contextmanager
def whole_file(path: FilePath, *, inputs: Iterable[FilePath] = ()) -> Iterator[BinaryIO]:
    """A binary file that takes the place of ``path`` only if the block ends without an error."""
    refuse_overwrite(path, inputs)
    try:
        # Renaming over a pipe or a device would destroy it.
        if _is_stream(path):
            with open(path, "wb") as stream, held_back(stream) as file:
                yield file
        else:
            with _replacement(os.path.realpath(path)) as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise HedgerowError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def held_back(stream: BinaryIO) -> Iterator[BinaryIO]:
    """A binary file whose content goes to ``stream`` only if the block ends without an error."""
    with tempfile.SpooledTemporaryFile(_HELD_BYTES) as file:
        yield cast(BinaryIO, file)
        file.seek(0)
        shutil.copyfileobj(file, stream)
    stream.flush()


@contextmanager
def locked(path: FilePath) -> Iterator[None]:
    """Keep other processes and threads waiting, while the block reads ``path`` and writes it back.

    A thread may lock a path that it already holds. The lock is a hidden, empty file beside ``path``, which stays:
    removing it would let a waiting process and a new one lock two different files.
    """
    from filelock import FileLock  # It imports asyncio, which the command's help should not wait for.

    refuse_overwrite(path)
    folder, name = os.path.split(os.path.realpath(path))
    with FileLock(os.path.join(folder, f".{name[:200]}.lock"), is_singleton=True):
        yield


@contextmanager
def scratch_folder() -> Iterator[str]:
    """A temporary folder that ``discard_unfinished`` knows of."""
    with _creating:
        folder = tempfile.mkdtemp(prefix="hedgerow-")
        _unfinished.add(folder)
    try:
        yield folder
    finally:
        _forget(folder)


def discard_unfinished(*, exiting: bool = False) -> None:
    """Remove the temporary files of writes in progress, from any thread. If ``exiting``, no more can be started."""
    if exiting:
        _creating.acquire(timeout=0.2)
    for temporary in _unfinished.copy():
        _remove(temporary)


@contextmanager
def _replacement(target: str) -> Iterator[BinaryIO]:
    # Beside the target, because a rename is atomic only within one file system.
    folder, name = os.path.split(target)
    temporary = os.path.join(folder, f".{name[:40]}.{os.urandom(6).hex()}.part")
    try:
        with _creating:
            _unfinished.add(temporary)
            file = open(temporary, "xb")  # noqa: SIM115
        with file:
            with suppress(OSError):  # A new file keeps the permissions that the umask gives it.
                os.chmod(temporary, stat.S_IMODE(os.stat(target).st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        _forget(temporary)


def _forget(path: str) -> None:
    _remove(path)
    _unfinished.discard(path)


def _remove(path: str) -> None:
    with suppress(OSError):
        os.remove(path)
    shutil.rmtree(path, ignore_errors=True)


def _is_stream(path: FilePath) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


def _is_part_of(target: str, source: FilePath) -> bool:
    """Whether ``target`` is the input under any name, or a Parquet file within an input folder."""
    if os.path.isdir(source):
        return target.lower().endswith(PARQUET_ENDINGS) and target.startswith(
            os.path.join(os.path.realpath(source), "")
        )
    with suppress(OSError, ValueError):
        # Standard input may be redirected from the target.
        status = os.fstat(0) if os.fspath(source) == "-" else os.stat(source)
        return stat.S_ISREG(status.st_mode) and os.path.samestat(status, os.stat(target))
    return False
