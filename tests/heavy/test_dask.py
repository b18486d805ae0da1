"""A real scheduler and two workers on loopback."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tfrec_cli as tfrec
from tests.folders import SAMPLE_DATA, noise, put, snapshot

pytestmark = pytest.mark.heavy


LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
# Files that hide the installed tfrec, from a folder that comes first on PYTHONPATH.
WITHOUT = {"tfrec_cli/__init__.py": "raise ModuleNotFoundError('No module named tfrec_cli')"}
OLDER = {"tfrec_cli-0.0.1.dist-info/METADATA": "Metadata-Version: 2.1\nName: tfrec-cli\nVersion: 0.0.1\n"}


@pytest.fixture
def start(serve, tmp_path_factory):
    """Starts a scheduler, or a worker for the one at `address`. Returns the process and the scheduler's address."""
    processes = []

    def start(address=None, files=None):
        folder = tmp_path_factory.mktemp("node")
        for name, text in (files or {}).items():
            put(folder / name, text)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep if "PYTHONPATH" in os.environ else None)
            patch.chdir(folder)
            if address:
                options = ["--nthreads", "1", "--no-nanny", "--local-directory", str(folder)]
                process, _ = serve("dask", "worker", address, *LOCAL, *options, listens=False)
            else:
                process, port = serve("dask", "scheduler", *LOCAL, "--port", "{port}")
        processes.append(process)
        return process, address or f"tcp://127.0.0.1:{port}"

    yield start
    for process in processes:
        process.kill()


@pytest.fixture
def cluster(start):
    from distributed import Client

    _, address = start()
    workers = [start(address)[0] for _ in range(2)]
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
    return address, workers


@pytest.fixture
def command():
    """Starts the real command, so that whatever Dask logs is seen too."""
    processes = []

    def command(*words):
        words = [sys.executable, "-m", "tfrec_cli", *map(str, words), "-q"]
        processes.append(subprocess.Popen(words, stderr=subprocess.PIPE, text=True))
        return processes[-1]

    yield command
    for process in processes:
        process.kill()


def only_error(process):
    (line,) = process.communicate(timeout=120)[1].splitlines()
    assert process.returncode == 1
    return line


def test_the_output_equals_the_local_one_though_a_worker_is_killed(cluster, tmp_path):
    address, workers = cluster
    for number in range(120):
        put(tmp_path / f"in/{number % 3}/{number}.jpg", noise(number, (400, 500)))
    options = {"encoding": "png", "min_shards": 40}
    with ThreadPoolExecutor() as pool:
        build = pool.submit(tfrec.build, tmp_path / "in", tmp_path / "remote", scheduler=address, **options)
        while not list((tmp_path / "remote").glob(".tfrec-staging/chunk.*")) and not build.done():
            time.sleep(0.002)
        workers[0].kill()
        assert not build.done(), build.exception()
        build.result(300)
    tfrec.build(tmp_path / "in", tmp_path / "local", **options)
    assert snapshot(tmp_path / "remote") == snapshot(tmp_path / "local")


def test_masks_tiles_and_bad_files_go_through_the_cluster(cli, cluster, tmp_path):
    for name, extra in {"local": [], "remote": ["--scheduler", cluster[0]]}.items():
        cli("build", SAMPLE_DATA / "pairs", "--tile", 80, "--min-shards", 3, "-o", tmp_path / name, *extra)
    assert snapshot(tmp_path / "remote") == snapshot(tmp_path / "local")
    put(tmp_path / "in/a.jpg", put(tmp_path / "in/b.jpg", noise()).read_bytes()[:-50])
    assert (
        "a.jpg: the JPEG is cut short"
        in cli("build", tmp_path / "in", "-o", tmp_path / "bad", "--scheduler", cluster[0], code=1).stderr
    )


@pytest.mark.parametrize("node", ["scheduler", "worker"])
@pytest.mark.parametrize(("files", "cause"), [(WITHOUT, "No module named"), (OLDER, "0.0.1")], ids=["none", "older"])
def test_a_node_without_our_version_is_named(start, command, tmp_path, node, files, cause):
    _, address = start(files=files if node == "scheduler" else None)
    start(address, files if node == "worker" else None)
    message = only_error(command("build", SAMPLE_DATA / "shapes", "-o", tmp_path / "out", "--scheduler", address))
    assert f"The Dask {node} at tcp://127.0.0.1" in message and cause in message


@pytest.mark.parametrize(
    ("event", "cause"),
    [("scheduler dies", "was lost"), ("older joins", "has tfrec 0.0.1"), ("bare joins", "No module named")],
)
def test_a_cluster_that_fails_midway_gives_one_line_and_the_build_resumes(start, command, tmp_path, event, cause):
    for number in range(120):
        put(tmp_path / f"in/{number % 3}/{number}.jpg", noise(number, (400, 500)))
    scheduler, address = start()
    worker, _ = start(address)
    words = ["build", tmp_path / "in", "--encoding", "png", "--min-shards", 40, "-o"]
    process = command(*words, tmp_path / "out", "--scheduler", address)
    while not list(tmp_path.glob("out/.tfrec-staging/chunk.*")):
        assert process.poll() is None
        time.sleep(0.002)
    if event == "scheduler dies":
        scheduler.kill()
    else:
        worker.kill()
        start(address, OLDER if event == "older joins" else WITHOUT)
    assert cause in only_error(process)
    worker.kill()
    assert list(tmp_path.glob("out/.tfrec-staging/chunk.*"))
    assert [command(*words, tmp_path / name).wait() for name in ("out", "fresh")] == [0, 0]
    assert snapshot(tmp_path / "out") == snapshot(tmp_path / "fresh")
