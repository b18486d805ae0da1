"""Times whole processes in turn, and prints tables."""

import contextlib
import operator
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import psutil

TFREC = [sys.executable, "-m", "tfrec_cli"]
# Peers get their best: compiled bytecode, and no log lines or update checks.
_ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "NO_ALBUMENTATIONS_UPDATE": "1",
}


class Run(NamedTuple):
    seconds: float
    largest_process: int  # peak resident bytes
    all_processes: int
    user_seconds: float  # of CPU time outside the kernel, in all processes


def run(command: Sequence[object]) -> Run:
    peaks: dict[int, int] = {}
    together, done = [0], threading.Event()

    def watch(root: psutil.Process) -> None:
        while not done.wait(0.1):
            with contextlib.suppress(psutil.Error):
                now = {process.pid: process.memory_info().rss for process in (root, *root.children(recursive=True))}
                peaks.update({pid: max(size, peaks.get(pid, 0)) for pid, size in now.items()})
                together.append(sum(now.values()))

    with tempfile.TemporaryFile() as log:
        start, used = time.perf_counter(), os.times().children_user
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=subprocess.STDOUT, env=_ENVIRONMENT)
        threading.Thread(target=watch, args=(psutil.Process(process.pid),), daemon=True).start()
        code = process.wait()
        seconds = time.perf_counter() - start
        done.set()
        if code:
            log.seek(0)
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{log.read().decode()[-3000:]}")
    return Run(seconds, max(peaks.values(), default=0), max(together), os.times().children_user - used)


def in_turn(
    commands: Mapping[str, Sequence[object]], rounds: int, before: Callable[[str], None] = lambda name: None
) -> dict[str, Run]:
    """Median seconds and peak memory. Taking turns spreads a machine's moods over all the contenders."""
    runs: dict[str, list[Run]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            before(name)
            os.sync()  # no run pays for writing out the last one's files
            runs[name].append(run(command))
    columns = {name: list(zip(*own, strict=True)) for name, own in runs.items()}
    summaries = (statistics.median, max, max, statistics.median)
    return {name: Run(*map(operator.call, summaries, own)) for name, own in columns.items()}


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))
