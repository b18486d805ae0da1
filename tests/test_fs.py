"""Stores that refuse and disks that fill up. The store is a mock that raises what gcsfs raises."""

import builtins
import os
import shutil
import threading
from itertools import count
from types import SimpleNamespace

import fsspec
import pytest
from fsspec.registry import _registry
from fsspec.spec import AbstractBufferedFile, AbstractFileSystem

import tfrec_cli as tfrec
from tests.folders import lay_out, read_back, snapshot
from tests.reading import built, noise, numbered, numbers


class HttpError(Exception):
    """gcsfs.retry.HttpError is no OSError."""


def requester_pays():
    error = ValueError("Bucket is requester pays. Set `requester_pays=True` when creating the GCSFileSystem.")
    error.__cause__ = HttpError("Bucket is a requester pays bucket but no user project provided., 400")
    return error


REFUSALS = {
    "Invalid Credentials": lambda: HttpError("Invalid Credentials, 401"),
    "Forbidden": lambda: OSError("Forbidden: b/bucket/o\nThe caller does not have storage.objects.get access."),
    "requester pays": requester_pays,
    "Access Denied": lambda: PermissionError("Access Denied"),
}


@pytest.fixture
def store(monkeypatch):
    """gs://. `before(operation, key)` runs ahead of each request, and `log` lists the requests."""
    objects = {}
    store = SimpleNamespace(objects=objects, log=[], before=lambda operation, key: None)
    store.upload = lambda folder, key: objects.update({f"{key}/{n}": data for n, data in snapshot(folder).items()})
    store.below = lambda key: {n.removeprefix(key + "/"): d for n, d in objects.items() if n.startswith(key + "/")}

    def request(operation, path):
        key = Store._strip_protocol(path)
        store.log.append((operation, key))
        store.before(operation, key)
        return key

    class File(AbstractBufferedFile):
        def _upload_chunk(self, final=False):
            if final:
                self.fs.pipe_file(self.path, self.buffer.getvalue())
            return final

    class Store(AbstractFileSystem):
        protocol, cachable = ("gs", "gcs"), False

        def info(self, path, **options):
            key = request("info", path)
            if key not in objects and not store.below(key):
                raise FileNotFoundError(key)
            return {"name": key, "size": len(objects.get(key, b"")), "type": "file" if key in objects else "directory"}

        def ls(self, path, detail=True, **options):
            key = request("list", path)
            parts = {name.partition("/")[:2] for name in store.below(key)}
            return [{"name": f"{key}/{name}", "type": "directory" if slash else "file"} for name, slash in parts]

        def cat_file(self, path, start=None, end=None, **options):
            key = request("read", path)
            if key not in objects:
                raise FileNotFoundError(key)
            if start is not None and start >= len(objects[key]):
                raise HttpError("The requested range cannot be satisfied., 416")
            return objects[key][start:end]

        def pipe_file(self, path, value, mode="overwrite", **options):
            objects[request("write", path)] = value

        def cp_file(self, source, destination, **options):
            self.pipe_file(destination, objects[self._strip_protocol(source)])

        def rm_file(self, path):
            objects.pop(request("remove", path), None)

        def _open(self, path, mode="rb", block_size=None, cache_type="none", **options):
            return File(self, path, mode, block_size, cache_type=cache_type)

    for protocol in Store.protocol:
        monkeypatch.setitem(_registry, protocol, Store)
    assert isinstance(fsspec.filesystem("gs"), Store)
    return store


def refuse(store, reason, when):
    def before(operation, key):
        if when(operation, key):
            raise REFUSALS[reason]()

    store.before = before


@pytest.fixture
def source(tmp_path):
    return lay_out(tmp_path / "in", "a/0.png a/1.png b/2.png b/3.png")


@pytest.mark.parametrize("reason", REFUSALS)
@pytest.mark.parametrize("command", ["build", "inspect", "extract", "repack"])
def test_a_store_that_refuses_everything_gives_its_reason(cli, store, tmp_path, monkeypatch, command, reason):
    monkeypatch.chdir(tmp_path)
    refuse(store, reason, lambda *request: True)
    (line,) = cli(command, "gs://bucket/in", code=1).stderr.splitlines()
    assert line.startswith("Error: gs://bucket/in: ") and reason in line


@pytest.mark.parametrize("reason", ["Invalid Credentials", "Access Denied"])
def test_a_refusal_from_any_request_on_is_an_error_and_the_build_resumes(store, source, tmp_path, reason):
    options = {"min_shards": 2, "skip_bad": True, "workers": 1}
    tfrec.build(source, tmp_path / "whole", **options)
    for step in count():
        store.objects.clear()
        store.log.clear()
        store.upload(source, "bucket/in")
        refuse(store, reason, lambda *request, step=step: len(store.log) > step)
        try:
            tfrec.build("gs://bucket/in", "gs://bucket/out", **options)
            break
        except tfrec.DataError as error:
            assert reason in str(error)
        refuse(store, reason, lambda *request: False)
        if "bucket/out/tfrec.json" not in store.objects:
            tfrec.build("gs://bucket/in", "gs://bucket/out", **options)
        assert {n: d for n, d in store.below("bucket/out").items() if n[0] != "."} == snapshot(tmp_path / "whole")
    assert step > 50


@pytest.mark.parametrize("reason", REFUSALS)
def test_a_refused_source_is_never_skipped_and_staged_work_is_kept(store, source, tmp_path, reason):
    store.upload(source, "bucket/in")
    refuse(store, reason, lambda *request: request == ("read", "bucket/in/b/3.png"))
    with pytest.raises(tfrec.DataError, match=f"gs://bucket/in/b/3.png: .*{reason}"):
        tfrec.build("gs://bucket/in", tmp_path / "out", skip_bad=True)
    staged = tmp_path / "out/.tfrec-staging"
    refuse(store, reason, lambda *request: any(staged.glob("chunk.*")))
    with pytest.raises(tfrec.DataError, match=f"{reason}.* resumes"):
        tfrec.build("gs://bucket/in", tmp_path / "out", min_shards=4, workers=1)
    assert any(staged.glob("chunk.*"))


@pytest.mark.parametrize(
    ("key", "path"), [("tfrec.json", "/train-00000-of-00001.tfrecord"), ("train-00000-of-00001.tfrecord", "")]
)
def test_a_refused_file_of_a_dataset_is_not_taken_for_damage(store, tmp_path, key, path):
    store.upload(numbered(tmp_path, 3), "bucket/out")
    refuse(store, "Invalid Credentials", lambda *request: request == ("read", f"bucket/out/{key}"))
    with pytest.raises(tfrec.DataError, match=f"{key}: Invalid Credentials"):
        tfrec.repack(f"gs://bucket/out{path}", tmp_path / "repacked", salvage=True)


def test_a_glob_does_not_leave_out_a_refused_folder(store, source, tmp_path):
    store.upload(source, "bucket/in")
    assert tfrec.build("gs://bucket/in/*/[013].png", tmp_path / "all").records == 3
    refuse(store, "Forbidden", lambda *request: request == ("list", "bucket/in/b"))
    with pytest.raises(tfrec.DataError, match="gs://bucket/in/b: Forbidden"):
        tfrec.build("gs://bucket/in/*/*.png", tmp_path / "some")


def test_an_empty_object_is_passed_over(store, source, tmp_path):
    store.upload(source, "bucket/in")
    store.objects.update({"bucket/in/_SUCCESS": b"", "bucket/in/a/_SUCCESS": b""})
    tfrec.build("gs://bucket/in", tmp_path / "out")
    assert len(read_back(tmp_path / "out")) == 4


def test_the_lease_is_renewed_after_a_renewal_failed(store, source, monkeypatch):
    monkeypatch.setattr("tfrec_cli.writer.lock.LEASE_SECONDS", 0.06)
    lease, renewed = ("write", "bucket/out/.tfrec-staging/lock"), threading.Event()

    def before(*request):
        if request == lease and store.log.count(lease) == 2:
            raise HttpError("The object exceeded the rate limit for object mutation operations., 429")
        if request == lease and store.log.count(lease) > 2:
            renewed.set()
        if request == ("write", "bucket/out/.tfrec-staging/job"):
            renewed.wait(30)

    store.before = before
    tfrec.build(source, "gs://bucket/out")
    assert renewed.is_set()


def test_gcs_is_another_name_for_gs(store, tmp_path, monkeypatch):
    """TensorFlow would open the URLs on the real store, so it is given the local copies of the same shards."""
    import tensorflow as tf

    store.upload(shards := numbered(tmp_path, 3), "bucket/out")
    real = tf.data.TFRecordDataset
    monkeypatch.setattr(tf.io.gfile, "get_registered_schemes", lambda: ["gs"])
    monkeypatch.setattr(
        tf.data,
        "TFRecordDataset",
        lambda path, *rest, **options: real(tf.strings.regex_replace(path, ".*/out", str(shards)), *rest, **options),
    )
    assert numbers(tfrec.load("gcs://bucket/out", batch_size=3, dtype="uint8")) == [0, 1, 2]


def test_batches_reads_the_index_and_then_only_the_records_asked_for(store, tmp_path):
    store.upload(numbered(tmp_path, 60), "bucket/out")
    batches = tfrec.batches("gs://bucket/out", batch_size=1, dtype="uint8")
    store.log.clear()
    assert numbers([batches[40], batches[59], batches[0]]) == [40, 59, 0]
    shard = "train-00000-of-00001.tfrecord"
    assert store.log == [
        ("read", f"bucket/out/index/{shard}.idx"),
        ("info", f"bucket/out/{shard}"),
        *[("read", f"bucket/out/{shard}")] * 3,
    ]


def lines(sizes):
    return "".join(f"{sum(sizes[:number])} {size}\n" for number, size in enumerate(sizes))


WRONG_INDEXES = {
    "missing": lambda sizes: None,
    "empty": lambda sizes: "",
    "text": lambda sizes: "no index\n" * len(sizes),
    "short": lambda sizes: lines(sizes[:-1]),
    "huge": lambda sizes: lines([10**22] * len(sizes)),
    "lines swapped": lambda sizes: "".join(reversed(lines(sizes).splitlines(keepends=True))),
    "another order": lambda sizes: lines(sizes[::-1]),
    "renumbered": lambda sizes: lines([sizes[0] + sizes[1], sizes[2], 20, sizes[3] - 20, *sizes[4:]]),
}


@pytest.mark.parametrize("fault", WRONG_INDEXES)
def test_a_wrong_index_gives_the_right_records(store, tmp_path, fault):
    images = [noise(number) // (1 + 9 * number) for number in range(6)]
    shards = built(tmp_path, images)
    (index,) = shards.glob("index/*")
    text = WRONG_INDEXES[fault]([int(size) for size in index.read_text().split()[1::2]])
    index.unlink() if text is None else index.write_text(text)
    store.upload(shards, "bucket/out")
    for path in (shards, "gs://bucket/out"):
        batches = tfrec.batches(path, batch_size=1, dtype="uint8")
        store.log.clear()
        for number in (1, 5, 0, 2, 3, 4):
            assert (batches[number][0] == images[number]).all()
        assert len(store.log) <= len(images) + 6


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("job", ["build", "tile", "repack"])
def test_a_full_disk_names_the_file_at_every_write_and_the_job_resumes(source, tmp_path, monkeypatch, job):
    tfrec.build(source, tmp_path / "old")
    run = {
        "build": lambda out: tfrec.build(source, out, min_shards=2, workers=1),
        "tile": lambda out: tfrec.build(source, out, min_shards=2, workers=1, tile=16),
        "repack": lambda out: tfrec.repack(tmp_path / "old", out, min_shards=2),
    }[job]
    run(tmp_path / "whole")
    out, real, opened = tmp_path / "out", open, []

    def open_until_full(path, mode="r", *rest, **options):
        if mode == "wb":
            opened.append(path)
            if len(opened) > step:
                real(path, mode).close()
                path = "/dev/full"
        return real(path, mode, *rest, **options)

    for step in count():  # noqa: B007
        opened.clear()
        with monkeypatch.context() as patch:
            patch.setattr(builtins, "open", open_until_full)
            try:
                run(out)
                break
            except tfrec.DataError as error:
                assert str(error).startswith(f"{opened[-1]}: No space left on device") and "resumes" in str(error)
        run(out)
        assert snapshot(out) == snapshot(tmp_path / "whole")
        shutil.rmtree(out)
    assert step > 8
