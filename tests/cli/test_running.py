"""The command as a process: help, signals, pipes, full disks and caches."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import hedgerow
from hedgerow.cli import jobs
from hedgerow.core import progress

resource = pytest.importorskip("resource")

HANG_SECONDS = 120
HEDGEROW = (sys.executable, "-m", "hedgerow")
# One call into C that would take many minutes, like a long kernel, with a file and a folder half written.
STUCK = """
import hashlib
from hedgerow.cli import run_until_stopped
from hedgerow.tables.atomic import scratch_folder, whole_file

def work():
    with scratch_folder(), whole_file("out.csv"):
        hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)

run_until_stopped(work)
"""


@pytest.fixture
def start(tmp_path):
    """Start a process in an empty folder, which is also its place for temporary files."""
    processes = []

    def start(*command, stdout=subprocess.PIPE, **environment):
        environment = os.environ | {"TMPDIR": str(tmp_path)} | environment
        pipes = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": subprocess.PIPE, "text": True}
        # A test run in the background inherits, and would pass on, an ignored Ctrl-C.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        processes.append(subprocess.Popen(command, cwd=tmp_path, env=environment, **pipes))
        signal.signal(signal.SIGINT, before)
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


def stop_while_writing(process, folder, number):
    (folder / "out.csv").write_text("old")
    deadline = time.monotonic() + HANG_SECONDS
    while not list(folder.glob("*.part")):
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)
    process.send_signal(number)
    status = process.wait(HANG_SECONDS)
    assert (folder / "out.csv").read_text() == "old"
    return status


def test_help_lists_the_commands_without_importing_the_library(start):
    out, err = start(sys.executable, "-X", "importtime", "-m", "hedgerow", "--help").communicate(timeout=HANG_SECONDS)
    names = [line.split()[0] for line in out.partition("Commands:\n")[2].splitlines()]
    assert names[:5] == ["demo", "fit", "predict", "evaluate", "info"]
    imported = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "polars", "sklearn", "numba", "rich", "matplotlib"}


def test_version_and_no_arguments(run):
    assert run("--version")[:2] == (0, f"hedgerow {hedgerow.__version__}\n")
    assert run().stdout.startswith("Usage: hedgerow")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("fitt", "Did you mean 'fit'"), ("fit t.csv -o m", "--target"), ("info", "MODEL"), ("demo --fast", "--fast")],
)
def test_a_usage_error_is_one_line(run, arguments, cause):
    result = run(*arguments.split())
    assert cause in result.error
    assert result.status == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_compiled_work_and_leaves_nothing(start, tmp_path, number):
    assert stop_while_writing(start(sys.executable, "-c", STUCK), tmp_path, number) == 128 + number
    assert os.listdir(tmp_path) == ["out.csv"]


def test_ctrl_c_ends_a_command_quietly(start, claims, tmp_path):
    process = start(*HEDGEROW, "predict", claims.model, "-", "-o", "out.csv")
    assert stop_while_writing(process, tmp_path, signal.SIGINT) == 130
    assert process.stderr.read() == ""
    assert os.listdir(tmp_path) == ["out.csv"]


def test_a_kill_spares_the_old_file(start, tmp_path):
    assert stop_while_writing(start(sys.executable, "-c", STUCK), tmp_path, signal.SIGKILL) == -signal.SIGKILL


def test_a_closed_pipe_is_quiet(start, claims):
    process = start(*HEDGEROW, "info", claims.model)
    process.stdout.close()
    assert (process.wait(HANG_SECONDS), process.stderr.read()) == (141, "")


@pytest.mark.parametrize("output", ["m", "out.csv", "out.csv.gz", "out.parquet", "out.xlsx"])
def test_a_full_disk_spares_the_old_file(run, claims, output):
    work = ("fit", claims.train, "--target", "label") if output == "m" else ("predict", claims.model, claims.test)
    assert run(*work, "-o", output).status == 0
    old, limits = Path(output).read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        result = run(*work, "-o", output)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"Cannot write {output}" in result.error
    assert Path(output).read_bytes() == old
    assert os.listdir() == [output]


def test_it_runs_without_a_writable_cache_and_says_that_it_compiles(run, start, claims):
    run("fit", claims.train, "--target", "label", "--forest", "breiman", "--calibration", "split", "-o", "m")
    expected = run("predict", "m", claims.test).stdout
    # Numba may use only the folder that is named, and nobody can make a folder inside a file.
    cache = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": f"{claims.test}/cache"}
    out, err = start(*HEDGEROW, "predict", "m", claims.test, **cache).communicate(timeout=HANG_SECONDS)
    assert out == expected
    assert err.count("Compiling") == err.count("NUMBA_CACHE_DIR") == 1
    assert "Compiling" not in run("predict", "m", claims.test).stderr


def test_progress_through_a_file_goes_to_standard_error(run, claims, monkeypatch):
    monkeypatch.setattr(jobs, "_BATCH_RESULTS", 100)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_LINE_SECONDS", 0)
    result = run("predict", claims.model, claims.test)
    assert result.table.height == 200
    assert "Scoring: step 75 of 100" in result.stderr


@pytest.mark.parametrize("command", ["predict", "triage", "info", "evaluate", "update", "track"])
def test_a_command_that_uses_a_saved_model_does_not_import_what_only_fitting_needs(claims, command, tmp_path):
    more = {"update": ["-o", "new"], "track": ["--state", "state", "--id", "id"], "predict": ["--reasons", "1"]}
    arguments = [command, claims.model, *([] if command == "info" else [claims.test]), *more.get(command, ())]
    code = f"""
import sys
from hedgerow.cli.running import run
assert run({arguments!r}) == 0
sys.exit(str({{"sklearn", "pandas", "matplotlib", "dask", "mlflow"}} & set(sys.modules) or "") or None)
"""
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
