"""--exclude leaves out what it names, from any source."""

import shlex
import shutil

import pytest

import tfrec_cli as tfrec
from tests.folders import by_name, lay_out, manifest_of, noise, picture, put, put_pairs, stripes
from tfrec_cli.errors import DataError

NAMES = {"cat/a.png", "cat/b[1].png", "cat/b1.png", "dog/c.png", "dog/d é.png", "fox/e.png", "fox/f.png"}


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def data(tmp_path):
    return lay_out(tmp_path / "data", sorted(NAMES))


@pytest.mark.parametrize(
    ("entry", "gone"),
    [
        ("cat/a.png", {"cat/a.png"}),
        ("./data/cat/a.png", {"cat/a.png"}),
        ("cat/b[1].png", {"cat/b[1].png"}),
        ("data/fox/", {"fox/e.png", "fox/f.png"}),
        ("*/[ac].png", {"cat/a.png", "dog/c.png"}),
        ("data/*/e.*", {"fox/e.png"}),
        ("b*", {"cat/b[1].png", "cat/b1.png"}),
        ("{root}/dog/c.png", {"dog/c.png"}),
        ("{root}/**/c.png", {"dog/c.png"}),
    ],
)
def test_an_entry_is_a_name_a_path_or_a_glob(tmp_path, data, entry, gone):
    tfrec.build("data", exclude=entry.format(root=data))
    records, manifest = by_name(tmp_path / "shards"), manifest_of(tmp_path / "shards")
    assert records.keys() == NAMES - gone and manifest["left_out"] == {"exclude": len(gone)}
    classes = sorted({name[:3] for name in records})
    assert manifest["classes"] == classes and all(classes[r["label"]] == name[:3] for name, r in records.items())


@pytest.mark.parametrize("place", ["bad.txt", "data/bad.txt", "data/test.txt"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_list_is_read_as_people_save_it(tmp_path, data, place, encoding):
    put(tmp_path / place, "cat\\b[1].png\r\n\r\ndog/d e\u0301.png \r\n".encode(encoding))
    tfrec.build("data", exclude=place)
    assert by_name(tmp_path / "shards").keys() == NAMES - {"cat/b[1].png", "dog/d é.png"}


def test_what_matches_nothing_is_named(tmp_path, data):
    put(tmp_path / "bad.txt", "cat/a.png\n\ndog/*\n")
    with pytest.raises(DataError, match=r"matches dog/\* \(bad.txt, line 3\), cow/\*\."):
        tfrec.build("data", exclude=["bad.txt", "fox", "cow/*"])
    with pytest.raises(DataError, match="leaves none"):
        tfrec.build("data", exclude="*.png")
    assert not (tmp_path / "shards").exists()


def test_bad_files_and_partners_go_too(tmp_path):
    put_pairs(tmp_path / "data", *[stripes(0, 1)] * 12)
    put(tmp_path / "data/images/0.png", b"damaged")
    (tmp_path / "data/masks/1.png").unlink()
    tfrec.build("data", exclude=["images/[0-5].png", "masks/6.png"])
    assert by_name(tmp_path / "shards").keys() == {f"images/{number}.png" for number in range(7, 12)}
    assert manifest_of(tmp_path / "shards")["left_out"] == {"exclude": 7}


def test_tables_patterns_archives_and_rows(tmp_path, data):
    put(tmp_path / "labels.csv", "file,label\n" + "".join(f"data/{name},{name[0]}\n" for name in sorted(NAMES)))
    rows = [{"image": noise(seed), "label": name[:3], "filename": name} for seed, name in enumerate(sorted(NAMES))]
    sources = [("data", "labels.csv"), ("data/{label}/*", None), (shutil.make_archive("all", "zip", data), None)]
    for number, (source, labels) in enumerate([*sources, (iter(rows), None)]):
        tfrec.build(source, f"out{number}", labels=labels, exclude=["cat/a.png", "fox"])
        assert by_name(tmp_path / f"out{number}").keys() == NAMES - {"cat/a.png", "fox/e.png", "fox/f.png"}


def test_an_offer_excludes_a_pool_and_keeps_the_users_entries(tmp_path, cli):
    for number in range(45):
        for folder in ("all", "abc"[number % 3]):
            put(tmp_path / f"data/{folder}/{number}.png", picture(number))
    with pytest.raises(DataError) as stop:
        tfrec.build("data", exclude="a/0.png")
    (offer,) = [offer for offer in stop.value.offers if "data/all" in offer.command and offer.task == "classification"]
    cli(*shlex.split(offer.command)[1:])
    assert by_name(tmp_path / "shards").keys() == {f"{'abc'[number % 3]}/{number}.png" for number in range(1, 45)}


def test_excluding_a_folder_settles_a_doubt_about_it(tmp_path, data):
    lay_out(data, "old/cat/x.png old/dog/y.png")
    with pytest.raises(DataError) as stop:
        tfrec.build("data")
    assert "tfrec build data --exclude data/old" in [offer.command for offer in stop.value.offers]
    tfrec.build("data", exclude="data/old")
    assert by_name(tmp_path / "shards").keys() == NAMES


def test_a_rebuild_with_fewer_samples_moves_no_file(tmp_path):
    for number in range(90):
        put(tmp_path / f"data/{'abc'[number % 3]}/{number}.png", noise(number))
    put(tmp_path / "kinds.csv", "name,train_id\na,0\nb,-1\nc,1\n")

    def splits(**options):
        tfrec.build("data", split_ratio="train=0.6,val=0.4", overwrite=True, **options)
        return {name: split for split in ("train", "val") for name in by_name(tmp_path / "shards", split)}

    first = splits()
    for options, count in (
        ({"exclude": "1?.png"}, 80),
        ({"exclude": "1?.png", "classes": "kinds.csv"}, 54),
        ({"exclude": "1?.png", "only_class": "c"}, 27),
    ):
        assert len(later := splits(**options)) == count and later.items() <= first.items()
