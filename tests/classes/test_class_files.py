"""Class files give the names and ids that their authors meant, or say what is in doubt."""

import pytest

import tfrec_cli as tfrec
from tests.folders import by_name, lay_out, put, put_pairs, stripes


@pytest.fixture
def build(tmp_path):
    source = put_pairs(tmp_path / "in", stripes(0, 1))
    return lambda text: tfrec.build(source, tmp_path / "out", classes=put(tmp_path / "c.txt", text), dry_run=True)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("background\n1 lane\n2 lanes\n", ["background", "1 lane", "2 lanes"]),
        ("Classes\n1 cat\n2 dog\n", ["0", "cat", "dog"]),
        ("0. cat\n1. dog\n", ["cat", "dog"]),
        ("0.0,cat\n1.0,dog\n", ["cat", "dog"]),
        ("10 cents\n50 cents\nother\n", ["10 cents", "50 cents", "other"]),
        ("0 cat\n0 kitten\n1 dog\n", ["cat", "dog"]),
        ('{"dog": 1.0, "cat": 0.0}', ["cat", "dog"]),
        ('{"dog": "1", "cat": "0"}', ["cat", "dog"]),
        ('{"classes": [{"id": "1", "name": "dog"}, {"id": 0.0, "name": "cat"}]}', ["cat", "dog"]),
    ],
)
def test_names(build, text, names):
    report = build(text)
    assert (report.classes, list(report.warnings)) == (names, [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 cat\n1dog\n2 bird\n", "line 2: '1dog'"),
        ("My classes\n0 cat\n1 dog\n2 bird\n3\n", "line 5"),
        ("id\n0\n1\n", "no names"),
        ("cat\ndog\0\n", "line 2: it has the control character"),
        ("cat,0\ndog,l\nbird,2\n", "line 2"),
        ('{"cat": 0, "dog": 1.5}', "'dog' has 1.5"),
        ('{"cat": 0, "dog": 1, "cat": 2}', "'cat' is repeated"),
        ("id,train_id,name\n0,0,cat\n1,,dog\n", "line 3"),
        ("id,train_id,name\n0,0,cat\n0,1,dog\n", "more than one train_id"),
    ],
)
def test_a_fault_is_named_with_its_file(build, text, cause):
    with pytest.raises(tfrec.DataError, match=f"c.txt.*{cause}"):
        build(text)


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("cat\ndog\ncat\n", "cat (0, 2)"),
        ("O cat\n1 dog\n2 bird\n", "list of names"),
        ("0 cat\n1 dog\n1 bird\n3 fish\n", "the id 1 to several names"),
        ("0 cat\n1 dog\n2002 bird\n", "'bird' the id 2002"),
    ],
)
def test_a_doubt_is_a_warning(build, text, doubt):
    (warning,) = build(text).warnings
    assert "c.txt" in warning and doubt in warning


def test_class_folders_that_share_an_id_are_merged(tmp_path):
    source = lay_out(tmp_path / "in", [f"{name}/{n}.png" for name in ("cat", "dog", "kitten") for n in (name, "a")])
    tfrec.build(source, tmp_path / "out", classes=put(tmp_path / "c.csv", "id,name\n0,dog\n1,cat\n1,kitten\n"))
    labels = {(name.split("/")[0], record["label"]) for name, record in by_name(tmp_path / "out").items()}
    assert labels == {("dog", 0), ("cat", 1), ("kitten", 1)}


def test_train_ids_remap_integer_labels(tmp_path):
    images = sorted(lay_out(tmp_path / "in", "a.png b.png c.png").iterdir())
    classes = put(tmp_path / "c.csv", "id,train_id,name\n0,1,cat\n1,0,dog\n7,1,kitten\n")
    tfrec.build(images, tmp_path / "out", labels=[0, 1, 7], classes=classes)
    assert [record["label"] for _, record in sorted(by_name(tmp_path / "out").items())] == [1, 0, 1]
