"""Every command against an S3 server on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
import uuid

import pytest

import tfrec_cli as tfrec
from tests.folders import SAMPLE_DATA, encoded, picture, snapshot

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
        yield s3fs.S3FileSystem(use_listings_cache=False)


@pytest.fixture
def bucket(s3):
    s3.mkdir(name := f"b{uuid.uuid4().hex}")
    return f"s3://{name}"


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
