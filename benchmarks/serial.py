"""The share of a build's CPU time that no second core can take over."""

import argparse
import contextlib
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks import inputs
from benchmarks.timing import TFREC, print_header, print_row, run

OUT = inputs.WORK / "out"
SAMPLES_A_SECOND = 200


def main_thread_seconds(command: list[str]) -> float:
    """Returns the CPU time of the main thread, which starts up, plans, and writes unless processes do."""
    process, seconds = psutil.Popen(command), 0.0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            own = next(thread for thread in process.threads() if thread.id == process.pid)
            seconds = own.user_time + own.system_time
        time.sleep(0.02)
    return seconds


def gil_seconds(command: list[str]) -> float:
    """Returns how long the building process holds its GIL, as py-spy samples it."""
    with tempfile.NamedTemporaryFile() as stacks:
        spy = ["record", "--gil", "--nonblocking", "-r", str(SAMPLES_A_SECOND), "-f", "raw", "-o", stacks.name, "--"]
        subprocess.run([Path(TFREC[0]).with_name("py-spy"), *spy, *command], capture_output=True)
        return sum(int(line.split()[-1]) for line in stacks) / SAMPLES_A_SECOND


def cpu_seconds(command: list[str]) -> float:
    before = psutil.Process().cpu_times()
    run(command)
    after = psutil.Process().cpu_times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    inputs.add_arguments(parser)
    source = inputs.heavy_photos(10_000, parser.parse_args().photos)

    def measured(measure, encoding: str, workers: int) -> float:
        shutil.rmtree(OUT, ignore_errors=True)
        options = ["-q", "--encoding", encoding, "--workers", str(workers)]
        return measure([*TFREC, "build", str(source), "-o", str(OUT), *options])

    print_header("Encoding", "CPU seconds", "Workers", "Its main thread", "Its GIL")
    for encoding in ("auto", "raw"):
        total = measured(cpu_seconds, encoding, 2)
        for workers in (2, 16):
            shares = (measured(measure, encoding, workers) / total for measure in (main_thread_seconds, gil_seconds))
            print_row(encoding, f"{total:.1f}", workers, *(f"{share:.1%}" for share in shares))
    shutil.rmtree(OUT)


if __name__ == "__main__":
    main()
