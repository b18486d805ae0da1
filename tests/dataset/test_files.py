import pytest

import tfrec_cli as tfrec
from tests.foreign import class_folders, write
from tfrec_cli.dataset.files import find_records


def splits(paths):
    return {file.path.rpartition("/")[2]: file.split for file in find_records(paths).files}


def test_files_are_found_by_content_and_each_once(tmp_path):
    write(tmp_path / "deep" / "no extension", [b"a"], "GZIP")
    write(tmp_path / "empty.tfrecord", [])
    (tmp_path / "notes").write_text("not records")
    (tmp_path / "link").symlink_to(tmp_path / "deep" / "no extension")
    assert len(find_records([tmp_path, tmp_path / "*", tmp_path / "empty.tfrecord"]).files) == 2


def test_splits_come_from_names_and_folders(tmp_path):
    expected = {
        "coco_train.record-00000-of-00001": "train",
        "validation-00000-of-00001": "val",
        "trainval-0.tfrecord": "trainval",
        "Split-eval/part.gz": "eval",
        "test/00-512x512.tfrec": "test",
        "latest_contest.tfrecord": "other",
    }
    for name in expected:
        write(tmp_path / name, [b"a"])
    assert splits(tmp_path) == {name.rpartition("/")[2]: split for name, split in expected.items()}
    assert splits(tmp_path / "latest_contest.tfrecord") == {"latest_contest.tfrecord": "train"}
    assert find_records(tmp_path).select("validation").splits == ["val"]
    with pytest.raises(tfrec.OptionError, match="Choose from"):
        find_records(tmp_path).select("nope")


def test_an_unfinished_build_is_named_as_such(tmp_path):
    (tmp_path / ".tfrec-staging").mkdir()
    write(tmp_path / "train-00000-of-00002.tfrecord", [b"a"])
    with pytest.raises(tfrec.DataError, match="unfinished build"):
        find_records(tmp_path)


def test_paths_without_records_are_refused(tmp_path):
    for path, message in (
        (tmp_path, "no TFRecord files"),
        (tmp_path / "*.x", "no TFRecord"),
        (tmp_path / "x", "not exist"),
    ):
        with pytest.raises(tfrec.DataError, match=message):
            find_records(path)


def test_datasets_with_different_classes_are_not_combined(tmp_path):
    for name, classes in (("a", ("ant", "bee")), ("b", ("bee", "cat"))):
        tfrec.build(class_folders(tmp_path / f"{name}-source", classes), tmp_path / name)
    with pytest.raises(tfrec.DataError, match="class tables differ"):
        find_records([tmp_path / "a", tmp_path / "b" / "train-*"])
