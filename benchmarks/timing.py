"""Clocks, memory and Markdown tables for the benchmarks."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np


def median_seconds(job, budget=2.0, most=9):
    """The median time of ``job`` over up to ``most`` runs, stopping once ``budget`` is spent, and its last result."""
    times = []
    while len(times) < most and sum(times) < budget:
        result = None  # Freed before the clock starts, so that two results are never in memory together.
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return float(np.median(times)), result


def memory_mb(field, process="self"):
    """A field of Linux's process status, such as VmRSS (now) or VmHWM (peak)."""
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) / 1024 for line in lines if line.startswith(field))


def restart_peak():
    """Forget the peak so far, and return the memory now in use."""
    Path("/proc/self/clear_refs").write_text("5")
    return memory_mb("VmRSS")


def in_new_process(function, *arguments):
    """Run a function with memory and thread pools of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(function, *arguments).result()


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))


def print_table(title, header, rows):
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(f'{cell:.3g}' if isinstance(cell, float) else str(cell) for cell in row)} |", flush=True)


def describe_machine():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), "unknown")
    return f"{os.cpu_count()} cores, {model}"


def run_command(*arguments, environment=None):
    """Run ``hedgerow`` with its output discarded, and return its seconds and its peak memory in MB."""
    start, peak = time.perf_counter(), 0.0
    command = [sys.executable, "-m", "hedgerow", *map(str, arguments)]
    with tempfile.TemporaryFile() as notes:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=notes, env=environment)
        while process.poll() is None:
            with suppress(OSError, StopIteration):  # It may end between the two looks.
                peak = memory_mb("VmHWM", process.pid)
            time.sleep(0.005)
        notes.seek(0)
        if process.returncode:
            raise RuntimeError(notes.read().decode())
    return time.perf_counter() - start, peak
