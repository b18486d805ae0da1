"""A real scheduler and two workers on loopback."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tfrec_cli as tfrec
from tests.folders import SAMPLE_DATA, noise, put, snapshot

pytestmark = pytest.mark.heavy


@pytest.fixture
def cluster(serve, tmp_path):
    from distributed import Client

    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    _, port = serve("dask", "scheduler", *local, "--port", "{port}")
    address = f"tcp://127.0.0.1:{port}"
    options = [*local, "--nthreads", "1", "--no-nanny", "--local-directory", str(tmp_path / "dask")]
    workers = [serve("dask", "worker", address, *options, listens=False)[0] for _ in range(2)]
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
    return address, workers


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
