"""Every command against an S3 server on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
import uuid
from types import SimpleNamespace

import pytest

import tfrec_cli as tfrec
from tests.folders import SAMPLE_DATA, encoded, picture, snapshot
from tests.reading import numbered, numbers

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def s3(serve):
    import s3fs

    _, port = serve("moto.server", "-H", "127.0.0.1", "-p", "{port}")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        settings = {
            "ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "ACCESS_KEY_ID": "dummy",
            "SECRET_ACCESS_KEY": "dummy",
            "DEFAULT_REGION": "us-east-1",
            "EC2_METADATA_DISABLED": "true",
            "CONFIG_FILE": os.devnull,
            "SHARED_CREDENTIALS_FILE": os.devnull,
        }
        for name, value in settings.items():
            patch.setenv(f"AWS_{name}", value)
        s3fs.S3FileSystem.clear_instance_cache()  # a worker that returns to this module has a server at a new port
        yield s3fs.S3FileSystem(use_listings_cache=False)


@pytest.fixture
def bucket(s3):
    s3.mkdir(name := f"b{uuid.uuid4().hex}")
    return f"s3://{name}"


@pytest.fixture
def calls(monkeypatch):
    """Logs each call of the S3 client, and answers with the error code that `refuse(operation, key)` returns."""
    from aiobotocore.client import AioBaseClient
    from botocore.exceptions import ClientError

    calls, real = SimpleNamespace(log=[], refuse=lambda operation, key: None), AioBaseClient._make_api_call

    async def call(client, operation, parameters):
        key = parameters.get("Key", parameters.get("Prefix", ""))
        calls.log.append((operation, key))
        if code := calls.refuse(operation, key):
            raise ClientError({"Error": {"Code": code, "Message": "Refused"}}, operation)
        return await real(client, operation, parameters)

    monkeypatch.setattr(AioBaseClient, "_make_api_call", call)
    return calls


def objects(s3, url):
    return {name.removeprefix(url[5:] + "/"): s3.cat_file(name) for name in s3.find(url)}


@pytest.mark.parametrize("options", [[], ["--tile", 100, "--compression", "gzip"]])
def test_every_command_gives_what_it_gives_locally(cli, s3, bucket, tmp_path, options):
    s3.put(str(SAMPLE_DATA / "pairs"), f"{bucket}/in", recursive=True)
    for source, base in ((SAMPLE_DATA / "pairs", tmp_path), (f"{bucket}/in", bucket)):
        cli("build", source, "-o", f"{base}/shards", "--min-shards", 2, *options)
        assert json.loads(cli("inspect", f"{base}/shards", "--json").stdout)["ok"]
        cli("repack", f"{base}/shards", "-o", f"{base}/repacked", "--shuffle")
        cli("extract", f"{base}/repacked", "-o", f"{base}/extracted")
    for name in ("shards", "repacked", "extracted"):
        assert objects(s3, f"{bucket}/{name}") == snapshot(tmp_path / name)


def test_a_listing_of_several_pages_and_a_glob(s3, bucket, tmp_path):
    s3.pipe({f"{bucket}/in/{number}.png": encoded(picture(size=(2, 2))) for number in range(1010)})
    assert tfrec.build(f"{bucket}/in", tmp_path / "all").records == 1010
    assert tfrec.build(f"{bucket}/in/10?.png", tmp_path / "some").records == 10


def test_nothing_is_overwritten(cli, s3, bucket):
    cli("build", SAMPLE_DATA / "shapes", "-o", f"{bucket}/out")
    before = objects(s3, bucket)
    assert "already holds a dataset" in cli("build", SAMPLE_DATA / "pairs", "-o", f"{bucket}/out", code=1).stderr
    assert "no rename" in cli("build", SAMPLE_DATA / "pairs", "-o", f"{bucket}/out", "--overwrite", code=1).stderr
    assert objects(s3, bucket) == before


@pytest.mark.parametrize("sign", ["chunk.train.1.json", "train-00001"], ids=["writing", "committing"])
def test_a_running_build_shuts_out_a_second_and_a_killed_one_resumes(cli, s3, bucket, tmp_path, sign):
    words = ["build", str(SAMPLE_DATA / "shapes"), "--min-shards", "40", "-o"]
    first = subprocess.Popen([sys.executable, "-m", "tfrec_cli", *words, f"{bucket}/out"])
    try:
        while not any(sign in name for name in s3.find(bucket)):
            assert first.poll() is None
            time.sleep(0.01)
        first.send_signal(signal.SIGSTOP)
        assert "Another tfrec is writing" in cli(*words, f"{bucket}/out", code=1).stderr
    finally:
        first.kill()
        first.wait()
    assert not s3.exists(f"{bucket}/out/tfrec.json")
    cli(*words, f"{bucket}/out")
    cli(*words, tmp_path / "local")
    assert objects(s3, f"{bucket}/out") == snapshot(tmp_path / "local")


def test_a_missing_bucket_or_key_is_a_plain_error(cli, s3, bucket):
    assert "Nothing is at" in cli("build", "s3://missing-bucket/in", code=1).stderr
    without_key = {name: value for name, value in os.environ.items() if "ACCESS_KEY" not in name}
    command = [sys.executable, "-m", "tfrec_cli", "inspect", f"{bucket}/in"]
    result = subprocess.run(command, env=without_key, capture_output=True, text=True)
    assert (result.returncode, "credentials" in result.stderr, "Traceback" in result.stderr) == (1, True, False)


@pytest.mark.parametrize("code", ["AccessDenied", "ExpiredToken", "InvalidObjectState"])
@pytest.mark.parametrize("reads", [0, 2], ids=["surveying", "writing"])
def test_a_refused_source_is_no_bad_file_and_the_build_resumes(cli, s3, bucket, calls, tmp_path, code, reads):
    s3.pipe({f"{bucket}/in/{number}.png": encoded(picture(number)) for number in range(4)})
    read = ("GetObject", "in/3.png")
    calls.refuse = lambda *call: call == read and calls.log.count(read) > reads and code
    words = ["build", f"{bucket}/in", "--skip-bad", "--min-shards", 4, "-o"]
    message = cli(*words, tmp_path / "out", code=1).stderr
    assert f"{bucket}/in/3.png" in message and code in message and "resumes" in message
    assert len(list(tmp_path.glob("out/.tfrec-staging/chunk.*"))) == (3 if reads else 0)
    calls.refuse = lambda *call: None
    cli(*words, tmp_path / "out")
    cli(*words, tmp_path / "fresh")
    assert snapshot(tmp_path / "out") == snapshot(tmp_path / "fresh")


def test_a_glob_does_not_leave_out_a_refused_folder(s3, bucket, calls, tmp_path):
    s3.pipe({f"{bucket}/in/{name}/0.png": encoded(picture(number)) for number, name in enumerate("abc")})
    assert tfrec.build(f"{bucket}/in/*/*.png", tmp_path / "all").records == 3
    assert tfrec.build(f"{bucket}/in/**/0.png", tmp_path / "deep").records == 3
    calls.refuse = lambda *call: call == ("ListObjectsV2", "in/b/") and "AccessDenied"
    with pytest.raises(tfrec.DataError, match=r"in/b: .*AccessDenied"):
        tfrec.build(f"{bucket}/in/*/*.png", tmp_path / "some")


def test_empty_objects_are_passed_over(cli, s3, bucket, tmp_path):
    s3.pipe({f"{bucket}/in/a/0.png": encoded(picture()), f"{bucket}/in/b/1.png": encoded(picture(1))})
    s3.pipe({f"{bucket}/in/{name}": b"" for name in ("_SUCCESS", "a/_SUCCESS", "a_$folder$", "classes.txt")})
    assert tfrec.build(f"{bucket}/in", f"{bucket}/out").records == 2
    s3.pipe(f"{bucket}/out/_SUCCESS", b"")
    assert tfrec.inspect(f"{bucket}/out").ok
    assert tfrec.repack(f"{bucket}/out", tmp_path / "repacked").records == 2
    cli("extract", f"{bucket}/out", "-o", tmp_path / "extracted")
    assert [len(tfrec.batches(f"{bucket}/{name}", batch_size=1)) for name in ("in", "out")] == [2, 2]


@pytest.mark.parametrize("indexed", [True, False])
def test_batches_needs_few_requests_and_then_one_for_each_record(s3, bucket, calls, tmp_path, indexed):
    s3.put(str(numbered(tmp_path, 200)), f"{bucket}/out", recursive=True)
    if not indexed:
        s3.rm(f"{bucket}/out/index", recursive=True)
    calls.log.clear()
    batches = tfrec.batches(f"{bucket}/out", batch_size=1, dtype="uint8")
    assert numbers([batches[150]]) == [150]
    assert len(calls.log) < 20, calls.log
    calls.log.clear()
    assert numbers([batches[199], batches[0]]) == [199, 0]
    assert [operation for operation, _ in calls.log] == ["GetObject"] * 2
