"""An archive builds to the same bytes as the folder that it was packed from."""

import io
import json
import shlex
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

import tfrec_cli as tfrec
from tests.folders import SAMPLE_DATA, encoded, lay_out, picture, read_back, snapshot
from tfrec_cli import workers
from tfrec_cli.builder import run
from tfrec_cli.fs import archives

PNG = encoded(picture())


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shards(folder):
    return {name: data for name, data in snapshot(Path(folder)).items() if "tfrecord" in name}


@pytest.mark.parametrize(
    ("name", "kind", "options"),
    [
        ("shapes", "zip", {"split_ratio": "train=0.8,val=0.2"}),
        ("shapes", "xztar", {"side_by_side": "AB", "skip_bad": True}),
        ("pairs", "gztar", {"tile": 64}),
        ("objects", "tar", {}),
        ("objects", "zip", {}),
        ("competition", "bztar", {"columns": "age"}),
    ],
)
def test_an_archive_gives_the_shards_of_its_folder(name, kind, options):
    archive = Path(shutil.make_archive("data [1]", kind, SAMPLE_DATA / name))
    tfrec.build(SAMPLE_DATA / name, "plain", **options)
    tfrec.build(archive, "packed", **options)
    assert shards("packed") == shards("plain") != {}
    assert not list(Path("packed").glob(".*"))


def test_worker_processes_read_members_without_opening_the_archive(monkeypatch):
    tfrec.build(SAMPLE_DATA / "pairs", "plain")
    monkeypatch.setattr(run, "local_workers", lambda *_: workers.processes(2))
    tfrec.build(shutil.make_archive("data", "gztar", SAMPLE_DATA / "pairs"), "packed")
    assert shards("packed") == shards("plain")


def test_paths_globs_patterns_and_offers_lead_into_an_archive(cli):
    lay_out(Path("in"), [f"all/{name}.{number}.png" for name in ("cat", "dog") for number in range(3)])
    shutil.make_archive("data", "zip", "in")
    offer = json.loads(cli("build", "data.zip", "--json", code=1).stdout)["offers"][0]
    assert json.loads(cli(*shlex.split(offer["command"])[1:], "--json").stdout)["classes"] == ["cat", "dog"]
    assert tfrec.build("data.zip/**/cat*", "cats").records == 3
    assert tfrec.build("data.zip", "dogs", exclude="data.zip/all/cat*").records == 3
    Path("t.csv").write_text("file,label\ncat.0.png,x\ndog.2.png,y\n")
    assert tfrec.build("data.zip/all", "listed", labels="t.csv").records == 2


def test_an_archive_for_each_split():
    lay_out(Path("in"), "train/a/1.png train/b/2.png val/a/3.png val/b/4.png")
    for split in ("train", "val"):
        shutil.make_archive(split, "zip", Path("in", split))
    report = tfrec.build(["train.zip", "val.zip"], "out", dry_run=True)
    assert ({name: split.records for name, split in report.splits.items()}, report.classes) == (
        {"train": 2, "val": 2},
        ["a", "b"],
    )


def test_the_reader_and_the_preview_take_an_archive():
    archive = shutil.make_archive("data", "gztar", SAMPLE_DATA / "pairs")
    packed, plain = (tfrec.load(each, shuffle=False).as_numpy_iterator() for each in (archive, SAMPLE_DATA / "pairs"))
    assert all((x == a).all() and (y == b).all() for (x, y), (a, b) in zip(packed, plain, strict=True))
    assert tfrec.preview(archive, None).image == tfrec.preview(SAMPLE_DATA / "pairs", None).image


def zip_of(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(out := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return bytearray(out.getvalue())


def tar_of(members, mode="w"):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode=mode) as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.type, member.linkname = (tarfile.SYMTYPE, data) if isinstance(data, str) else (tarfile.REGTYPE, "")
            member.size = 0 if isinstance(data, str) else len(data)
            archive.addfile(member, io.BytesIO(b"" if isinstance(data, str) else data))
    return bytearray(out.getvalue())


def changed(data, at, bits):
    data[at] ^= bits
    return data


def encrypted():
    data = zip_of({"a.png": PNG})
    return changed(data, data.index(b"PK\x01\x02") + 8, 1)


def test_a_link_in_a_tar_gives_the_member_that_it_points_to():
    Path("d.tar").write_bytes(tar_of({"./a/1.png": PNG, "b/2.png": "../a/1.png"}))
    tfrec.build("d.tar", "out", shuffle=False)
    assert [(record["label"], record["image_raw"]) for record in read_back(Path("out"))] == [(0, PNG), (1, PNG)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("d.zip", lambda: zip_of({"a.png": PNG})[:-30], "d.zip is damaged"),
        ("d.zip", lambda: changed(zip_of({"a.png": PNG}), 200, 4), "d.zip/a.png: .*damaged"),
        ("d.zip", lambda: changed(zip_of({"a.png": PNG}, zipfile.ZIP_STORED), 200, 4), "d.zip/a.png: .*damaged"),
        ("d.zip", encrypted, "a.png is encrypted"),
        ("d.zip", lambda: zip_of({"a.png": PNG}, zipfile.ZIP_LZMA), "a.png is compressed by another method"),
        ("d.zip", lambda: zip_of({"a.png": PNG, "../x.png": PNG}), r"\.\./x.png has no place"),
        ("d.zip", lambda: zip_of({"a.png": PNG, "b.png": bytes(5_000_000)}), "expands to over"),
        ("d.tar", lambda: tar_of({"a/../../x.png": PNG}), r"\.\./x.png has no place"),
        ("d.tar", lambda: tar_of({"a.png": PNG, "b.png": "/etc/hostname"}), "d.tar/b.png: the file is empty"),
        ("d.tar", lambda: tar_of({"a.png": bytes(512), "b.png": PNG})[:1024], "cut short"),
        ("d.tar", lambda: tar_of({"a.png": PNG})[:700], "cut short"),
        ("d.tgz", lambda: tar_of({"a.png": PNG}, "w:gz")[:-20], "cut short"),
        ("d.tgz", lambda: changed(tar_of({"a.png": PNG}, "w:gz"), 300, 4), "damaged"),
        ("d.tgz", lambda: tar_of({"a.png": bytes(9_000_000)}, "w:gz"), "expands to over"),
    ],
)
def test_a_bad_archive_is_named_and_nothing_is_written(tmp_path, monkeypatch, name, content, cause):
    monkeypatch.setattr(archives, "FREE_BYTES", 1000)
    Path(name).write_bytes(content())
    with pytest.raises(tfrec.DataError, match=cause):
        tfrec.build(name, "deep/out")
    assert [path.name for path in tmp_path.rglob("*")] == [name]
