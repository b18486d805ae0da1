"""Real processes, stopped at every step that touches the output."""

import shutil
import signal
import subprocess
import sys
from itertools import count

import psutil
import pytest

import tfrec_cli as tfrec
from tests.folders import encoded, lay_out, picture, put, snapshot

pytestmark = pytest.mark.crash

# Runs the command, and does something to it just before its nth change to the output folder.
DRIVER = """
import errno, os, signal, sys
from tfrec_cli.cli.main import main
fault, left, words = sys.argv[1], int(sys.argv[2]), sys.argv[3:]
out = os.path.abspath(words[words.index("-o") + 1])
def hook(event, arguments):
    global left
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if (writes or event in ("os.rename", "os.remove", "os.rmdir")) and str(arguments[0]).startswith(out):
        left -= 1
        if left == 0 and fault == "ENOSPC":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), arguments[0])
        if left == 0:
            os.kill(os.getpid(), getattr(signal, fault))
sys.addaudithook(hook)
signal.signal(signal.SIGINT, signal.default_int_handler)
main(words)
"""


def start(fault, step, *words):
    command = [sys.executable, "-c", DRIVER, fault, str(step), *map(str, words)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)


def stopped_at(fault, step, *words):
    process = start(fault, step, *words)
    errors = process.communicate(timeout=120)[1]
    assert "Traceback" not in errors
    return process.returncode


def paused_at(step, *words):
    process = start("SIGSTOP", step, *words)
    while psutil.Process(process.pid).status() != psutil.STATUS_STOPPED:
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.02)
    return process


def visible(folder):
    return {name: data for name, data in snapshot(folder).items() if not name.startswith(".")}


@pytest.fixture
def source(tmp_path):
    return lay_out(tmp_path / "in", [f"{name}/{number}.png" for name in "ab" for number in range(4)])


@pytest.mark.parametrize(
    ("job", "fault", "code", "stride"),
    [
        ("build", "SIGKILL", -9, 1),
        ("build", "SIGINT", 130, 5),
        ("build", "ENOSPC", 1, 4),
        ("tile", "SIGKILL", -9, 7),
        ("repack", "SIGKILL", -9, 4),
    ],
)
def test_a_stopped_overwrite_loses_nothing_and_resumes_to_the_same_bytes(
    cli, tmp_path, source, job, fault, code, stride
):
    cli("build", source, "-o", tmp_path / "old", "--min-shards", 3, "--seed", 9)
    words = {
        "build": ["build", source],
        "tile": ["build", source, "--tile", 16],
        "repack": ["repack", tmp_path / "old", "--shuffle"],
    }[job]
    words += ["--min-shards", 2, "--overwrite", "-o"]
    cli(*words, tmp_path / "new")
    old, new, out, states = snapshot(tmp_path / "old"), snapshot(tmp_path / "new"), tmp_path / "out", set()
    for step in count(1, stride):
        shutil.rmtree(out, ignore_errors=True)
        shutil.copytree(tmp_path / "old", out)
        if (result := stopped_at(fault, step, *words, out)) == 0:
            break
        assert result == code
        if (out / "tfrec.json").exists():
            states.add([old, new].index(visible(out)))
        else:  # inside the commit, where every old byte still exists and nothing opens as a dataset
            assert set(old.values()) <= set(snapshot(out).values())
            cli("inspect", out, code=1)
        cli(*words, out)
        assert snapshot(out) == new
    assert states == {0, 1}


def test_a_killed_first_build_looks_unfinished_and_needs_no_overwrite(cli, tmp_path, source):
    cli("build", source, "-o", tmp_path / "whole", "--min-shards", 2)
    for step in range(2, 24, 3):
        words = ["build", source, "--min-shards", 2, "-o", tmp_path / str(step)]
        assert stopped_at("SIGKILL", step, *words) == -9
        if not (tmp_path / str(step) / "tfrec.json").exists():
            cli("inspect", tmp_path / str(step), code=1)
        cli(*words)
        assert snapshot(tmp_path / str(step)) == snapshot(tmp_path / "whole")


@pytest.mark.parametrize("change", [None, "source", "option", "staged bytes"])
def test_finished_chunks_are_reused_unless_something_changed(cli, tmp_path, source, change):
    words = ["build", source, "--min-shards", 4, "-o"]
    stopped_at("SIGKILL", 9, *words, tmp_path / "out")
    pieces = [path for path in (tmp_path / "out/.tfrec-staging").glob("piece.*") if path.suffix != ".idx"]
    for number, piece in enumerate(pieces):  # a second name keeps the file's number from being given out again
        (tmp_path / f"link{number}").hardlink_to(piece)
        if change == "staged bytes":
            piece.write_bytes(bytes(piece.stat().st_size))
    if change == "source":
        put(source / "a/0.png", picture(99))
    words[2:2] = ["--seed", 1] * (change == "option")
    cli(*words, tmp_path / "out")
    cli(*words, tmp_path / "fresh")
    assert snapshot(tmp_path / "out") == snapshot(tmp_path / "fresh")
    assert sum(path.stat().st_nlink > 1 for path in (tmp_path / "out").glob("train-*")) == (0 if change else 2)


@pytest.mark.parametrize("fault", ["emptied", "zeroed", "removed"])
def test_a_damaged_staged_index_is_written_again(cli, tmp_path, source, fault):
    words = ["build", source, "--min-shards", 4, "-o"]
    stopped_at("SIGKILL", 9, *words, tmp_path / "out")
    indexes = list((tmp_path / "out/.tfrec-staging").glob("*.idx"))
    assert indexes
    for index in indexes:
        if fault == "removed":
            index.unlink()
        else:
            index.write_bytes(bytes(index.stat().st_size if fault == "zeroed" else 0))
    cli(*words, tmp_path / "out")
    cli(*words, tmp_path / "fresh")
    assert snapshot(tmp_path / "out") == snapshot(tmp_path / "fresh")


def test_a_second_build_into_one_output_is_refused(cli, tmp_path, source):
    first = paused_at(4, "build", source, "-o", tmp_path / "out")
    try:
        assert "Another tfrec is writing" in cli("build", source, "-o", tmp_path / "out", "--overwrite", code=1).stderr
    finally:
        first.send_signal(signal.SIGCONT)
    assert first.wait(60) == 0
    assert tfrec.inspect(tmp_path / "out").ok


def test_a_source_that_changes_during_the_build_is_named(tmp_path, source):
    process = paused_at(2, "build", source, "-o", tmp_path / "out")
    put(source / "a/0.png", picture(99))
    process.send_signal(signal.SIGCONT)
    assert "a/0.png: it changed during the build" in process.communicate(timeout=60)[1]


@pytest.mark.parametrize("victim", ["worker", "parent"])
def test_a_dead_process_ends_the_others_and_the_build_resumes(cli, tmp_path, victim):
    data = encoded(picture(size=(4, 4)))
    for number in range(4100):
        put(tmp_path / f"in/{number}.png", data)
    words = ["build", tmp_path / "in", "--workers", 2, "--min-shards", 8, "-o"]
    process = paused_at(6, *words, tmp_path / "out")
    workers = [child for child in psutil.Process(process.pid).children() if "popen_loky" in " ".join(child.cmdline())]
    (workers[0] if victim == "worker" else process).kill()
    process.send_signal(signal.SIGCONT)
    errors = process.communicate(timeout=60)[1]  # returns only once every process has let go of the pipe
    assert (
        victim == "parent"
        or errors == "Error: A worker process died, perhaps for lack of memory. Run the same command again to resume.\n"
    )
    cli(*words, tmp_path / "out")
    cli(*words, tmp_path / "fresh")
    assert snapshot(tmp_path / "out") == snapshot(tmp_path / "fresh")
