"""Labels and columns are stored as they were given, or the build stops. TensorFlow alone reads them back."""

import csv
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import tfrec_cli as tfrec
from tests.folders import by_name, lay_out, manifest_of, put, put_pairs, stripes

OUT = Path("shards")
TIMES = [f"{1_700_000_000.5 + number}" for number in range(4)]


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_table(columns):
    """Writes four images with a label and these columns."""
    lay_out(Path("d"), [f"p{number}.png" for number in range(4)])
    rows = zip([f"p{number}.png" for number in range(4)], "abab", *columns.values(), strict=True)
    put(Path("d/t.csv"), "".join(",".join(map(str, row)) + "\n" for row in [("file", "label", *columns), *rows]))


def stored(key, out=OUT):
    return [record[key] for _, record in sorted(by_name(out).items())]


def offered(cli, *arguments):
    message = cli("build", "d", *arguments, code=1).stderr
    assert "would leave 1 of the 4 different numbers in the column time" in message
    assert "Subtracting 1700000000 " in message
    return [shlex.split(command) for command in re.findall(r":  tfrec (build .*)", message)]


@pytest.mark.parametrize("layout", ["default", "tf-models"])
@pytest.mark.parametrize("heading", ["source_id", "no label", "skipped tiles", "self"])
def test_a_column_may_be_named_like_a_value_of_the_build(heading, layout):
    write_table({heading: range(100, 104)})
    tfrec.build("d", columns=heading, layout=layout, shuffle=False)
    assert [int(value) for _, value in tfrec.load(OUT, y=heading, shuffle=False)] == [100, 101, 102, 103]


def test_a_users_own_column_of_label_ids_is_only_a_column():
    write_table({"split": ["train"] * 4, "label_id": range(4)})
    tfrec.build("d", label_column="label", columns="label_id")
    assert (stored("label"), stored("label_id")) == ([0, 1, 0, 1], [0, 1, 2, 3])


def test_two_columns_for_one_key_are_refused():
    write_table({"age": range(4), "column/age": range(4, 8)})
    with pytest.raises(tfrec.DataError, match=r"age and column/age of .*t.csv would be stored under one name"):
        tfrec.build("d", columns="age,column/age")


def test_numbers_that_float32_merges_stop_the_build(cli):
    write_table({"time": TIMES, "age": range(4)})
    as_text, rounded = offered(cli, "--columns", "age,time")
    cli(*as_text)
    assert (stored("time"), stored("age")) == ([time.encode() for time in TIMES], [0, 1, 2, 3])
    cli(*rounded, "--overwrite")
    assert stored("time") == [1_700_000_000] * 4


def test_answers_that_float32_merges_stop_the_build(cli):
    write_table({"time": TIMES})
    (rounded,) = offered(cli, "--task", "regression", "--label-column", "time")
    cli(*rounded)
    assert (manifest_of(OUT)["answers"], stored("time")) == (["time"], [1_700_000_000] * 4)


@pytest.mark.parametrize(("merged", "stops"), [(2, False), (3, True)])
def test_float32_may_merge_one_number_in_a_hundred(merged, stops):
    paths = sorted(lay_out(Path("d"), [f"{number}.png" for number in range(200)]).iterdir())
    answers = [*range(1, 201 - merged), *(number + 1e-9 for number in range(1, merged + 1))]
    if stops:
        with pytest.raises(tfrec.DataError, match=r"197 of the 200 different numbers in labels.*pass them as float32"):
            tfrec.build(paths, labels=answers, task="regression")
    tfrec.build(paths, labels=np.float32(answers) if stops else answers, task="regression")
    assert stored("answer") == np.float32(answers).tolist()


@pytest.mark.parametrize("labels", [np.uint8([[1], [0], [1]]), np.float32([[1], [0], [1]]), [["b"], ["a"], ["b"]]])
def test_labels_of_one_column_are_single(labels):
    paths = sorted(lay_out(Path("d"), "0.png 1.png 2.png").iterdir())
    tfrec.build(paths, labels=labels)
    assert (manifest_of(OUT)["task"], stored("label")) == ("classification", [1, 0, 1])
    tfrec.build(paths, labels=labels, task="multilabel", overwrite=True)
    assert stored("labels") == [[1], [0], [1]]


@pytest.mark.parametrize("as_version_1", [False, True])
def test_several_labels_beside_masks_are_loaded(as_version_1):
    put_pairs(Path("d"), *[stripes(0, 1)] * 3)
    put(Path("d/tags.csv"), "file,label\n0.png,a;b\n1.png,a\n2.png,b;c\n")
    tfrec.build("d", masks="d/masks", labels="d/tags.csv", shuffle=False)
    manifest = manifest_of(OUT)
    assert (manifest["format_version"], stored("labels")) == (3, [[0, 1], [0], [1, 2]])
    if as_version_1:
        del manifest["several_labels"]
        put(OUT / "tfrec.json", json.dumps(manifest | {"format_version": 1}))
    loaded = [labels.numpy().tolist() for _, labels in tfrec.load(OUT, y="label", shuffle=False)]
    assert loaded == [[1, 1, 0], [1, 0, 0], [0, 1, 1]]


def test_one_label_and_several_beside_masks_are_not_merged():
    put_pairs(Path("d"), *[stripes(0, 1)] * 2)
    pictures = {"source": sorted(Path("d/images").iterdir()), "masks": sorted(Path("d/masks").iterdir())}
    for out, labels in (("one", ["a", "b"]), ("several", [["a"], ["a", "b"]])):
        tfrec.build(**pictures, out=out, labels=labels, layout="tf-models")
    with pytest.raises(tfrec.DataError, match="only one of them is multi-label"):
        tfrec.repack(["one", "several"])


def test_a_heading_that_is_a_formula_is_written_as_text_and_read_back():
    write_table({"=1+1": range(4)})
    tfrec.build("d", columns="=1+1", list="list.csv")
    tfrec.extract(OUT)
    for source, table in (("d", "list.csv"), ("extracted", "extracted/labels.csv")):
        assert "'=1+1" in next(csv.reader(Path(table).read_text().splitlines()))
        tfrec.build(source, "again", labels=table, columns="=1+1", overwrite=True)
        assert stored("=1+1", Path("again")) == [0, 1, 2, 3]


def test_a_path_list_keeps_names_that_hold_its_separator():
    paths = sorted(lay_out(Path("d"), "0.png 1.png").iterdir())
    tfrec.build(paths, labels=[["a;b", "c"], ["[d]"]], list="list.csv")
    tfrec.build("d", "again", labels="list.csv")
    assert manifest_of(Path("again"))["classes"] == ["[d]", "a;b", "c"]
    assert stored("labels", Path("again")) == [[1, 2], [0]]
