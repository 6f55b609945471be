"""An upgrade never reuses stale compiled code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import hedgerow


def test_a_change_to_any_kernel_file_gives_fresh_kernels(tmp_path):
    package = shutil.copytree(Path(hedgerow.__file__).parent, tmp_path / "hedgerow", ignore=lambda *_: ["__pycache__"])
    (package / "kernels/probe.py").write_text(
        "from hedgerow.kernels.compiling import kernel\n"
        "from hedgerow.kernels.types import PROBE\n"
        "@kernel\ndef probe():\n    return PROBE\n"
    )
    code = "from hedgerow.kernels.probe import probe; print(probe(), len(probe.stats.cache_hits))"

    def probe():
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True).stdout

    for value in (1, 2):
        with open(package / "kernels/types.py", "a") as file:
            file.write(f"PROBE = {value}\n")
        assert probe() == f"{value} 0\n"
    assert probe() == "2 1\n"
