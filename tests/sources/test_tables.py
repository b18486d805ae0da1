"""Label tables and class files as people save them."""

import json
import os

import pytest

from tests.folders import put
from tfrec_cli import DataError
from tfrec_cli.classes.read import read_classes
from tfrec_cli.csv_text import split_rows, table_text
from tfrec_cli.sources.find import find_samples
from tfrec_cli.sources.options import Inputs

CLEAN = {"001.jpg": "cat", "002.jpg": "big dog", "003.jpg": "cat"}


@pytest.fixture
def find(tmp_path):
    for name in CLEAN:
        put(tmp_path / "pics" / name, b"")

    def run(table, name="labels.csv", **options):
        put(tmp_path / name, table)
        return find_samples(tmp_path, Inputs(**options))

    return run


def labels(found):
    def named(label):
        return found.classes.names[label] if isinstance(label, int) else [found.classes.names[id_] for id_ in label]

    return {os.path.basename(sample.path): named(sample.values["label"]) for sample in found.samples}


@pytest.mark.parametrize(
    "table",
    [
        "001.jpg,cat\n002.jpg,big dog\n003.jpg,cat",
        "\ufeffFile Name;Label\r\n001.JPG; cat\r\n;\r\n002.jpg;big dog\r\n\r\n003.jpg;cat\r\n",
        "id\tbreed\n001\tcat\n002\tbig dog\n003\tcat\n".encode("utf-16"),
        "My pets,\nexported today,\n,\nid,label\n1,cat\n2,big dog\n3,cat\n",
        'sep=|\nlabel|path\n"cat"|pics\\001.jpg\n"big dog"|pics\\002.jpg\n"cat"|./pics/003.jpg\n',
        "pics/001.jpg cat\npics/002.jpg big dog\npics/003.jpg  cat\n",
        ",image,width,class\n0,/old/pics/001.jpg,5,cat\n1,/old/pics/002.jpg,6,big dog\n2,/old/pics/003.jpg,7,cat\n",
        "image_id,cat,big dog\n001,1,0\n002,0,1\n003,1.0,0.0\n",
        "image_id,cat,big dog\n001,TRUE,FALSE\n002,false,true\n003,TRUE,FALSE\n",
        "id,label\n1,cat\n2,big dog\nid,label\n3,cat\n1,cat\n",
    ],
)
def test_every_spelling_gives_the_clean_result(find, table):
    found = find(table)
    assert (labels(found), found.bad) == (CLEAN, [])


def test_integers_are_kept_as_ids(find):
    found = find("id,label\n1,10\n2,２\n3,2.0E+00\n", task="classification")
    assert [sample.values["label"] for sample in found.samples] == [10, 2, 2]
    assert labels(find("id,label\n1,1\n2,0\n", classes=["no", "yes"])) == {"001.jpg": "yes", "002.jpg": "no"}


@pytest.mark.parametrize("cell", ["a;b", "a|b", '"a, b"', "a b", "\"['a', 'b']\""])
def test_cells_with_several_labels(find, cell):
    one = "\"['{}']\"" if "[" in cell else "{}"
    found = find(f"id,labels\n1,{cell}\n2,{one.format('a')}\n3,{one.format('b')}\n")
    assert (found.task, labels(found)) == ("multilabel", {"001.jpg": ["a", "b"], "002.jpg": ["a"], "003.jpg": ["b"]})


def test_split_and_group_columns(find):
    found = find("id,label,Split,group\n1,a,Train,p\n2,a,validation,q\n3,,test,q\n")
    assert [sample.split for sample in found.samples] == ["train", "val", "test"]
    assert found.samples[0].groups != found.samples[1].groups == found.samples[2].groups
    assert "test split (1 image) has no labels" in found.notes[0]


def test_one_table_for_each_split_and_no_submission(find, tmp_path):
    put(tmp_path / "val.csv", "id,label\n3,b\n")
    put(tmp_path / "sample_submission.csv", "id,label\n1,0\n2,0\n")
    assert [sample.split for sample in find("id,label\n1,a\n2,b\n", "train.csv").samples] == ["train", "train", "val"]


@pytest.mark.parametrize("ending", ["", ".jpg"])
def test_a_first_row_whose_file_is_missing_is_no_header(find, ending):
    found = find(f"gone{ending},cat\n001{ending},cat\n002{ending},dog\n")
    assert [bad.reason for bad in found.bad] == [f"line 1: gone{ending} is not among the images"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("id,age,sex\n1,30,f\n2,40,m\n", r"label_column=\W+sex"),
        ("id,label\n1,cat\n2,Cat\n", "differ only in case"),
        ("id,label\n1,cat\n2,dog\n1,dog\n", "lines 2 and 4"),
        ("id,label\n1,cat\n2,ｃａｔ.\n", "differ only in case"),
        ("id,label\n1,0\n2,1\n3,#DIV/0!\n", "stands among numbers"),
        ("id,label\n1,0.5\n2,1.25\n", "measurements"),
        ("id,label\n1,0\n2,NaN\n", "stands among numbers"),
        ("id,label\n1,café\n2,thé\n".encode("cp1252"), "line 2: the text is not UTF-8"),
        ("id,label\n1,cat,dog\n2,cat\n", "line 2: this row has more cells"),
        ("id,tags\n1,clear forest\n2,hazy forest\n", "label_separator="),
        ("id,label\n1,99999999\n2,1\n", "measurements"),
        ("id,label\n1,-1\n2,1\n", "measurements"),
        ("id,label,split\n1,a,\n2,a,train\n", "line 2: its split is empty"),
        ('id,label\n1,cat\n"2,dog\n3,cat\n', "line 3: a quote opens"),
        ("id,a,b\n1,1,0\n2,0,-1\n3,0,1\n", r"label_column=\W+a'"),
    ],
)
def test_an_ambiguous_table_names_the_cause(find, table, cause):
    with pytest.raises(DataError, match=cause):
        find(table)


def test_a_given_table_without_labels_is_refused(find, tmp_path):
    with pytest.raises(DataError, match="holds no column of labels"):
        find("id,label,site\n1,,a\n2,,b\n", labels=tmp_path / "labels.csv")


@pytest.mark.parametrize("test_table", ["id,site\n3,a\n", "id,site,sex\n3,a,f\n"])
def test_a_test_table_without_labels_is_an_unlabelled_split(find, tmp_path, test_table):
    put(tmp_path / "test.csv", test_table)
    found = find("id,site,label\n1,a,x\n2,b,y\n", "train.csv")
    assert [(each.split, each.class_ids) for each in found.samples] == [("train", (0,)), ("train", (1,)), ("test", ())]


def test_a_split_cell_is_never_a_path(find):
    assert {sample.split for sample in find("id,label,split\n1,a,../x\n2,a,train\n").samples} == {"x", "train"}


def test_ids_past_the_limit_are_refused(find):
    with pytest.raises(DataError, match="past the limit"):
        find("id,label\n1,99999999\n2,1\n", task="classification")


def test_numbers_that_are_no_ids_become_classes_in_numeric_order(find):
    found = find("id,label\n1,10\n2,-1\n3,2.5\n", task="classification")
    assert (found.classes.names, [each.values["label"] for each in found.samples]) == (("-1", "2.5", "10"), [2, 0, 1])


def test_a_heading_that_names_a_measure_gets_a_warning(find):
    (warning,) = find("id,age\n1,0\n2,1\n3,2\n").warnings
    assert warning.endswith("task='regression')")


def test_ids_of_patients_are_groups_however_a_spreadsheet_wrote_them(find):
    found = find("id,PatientID,note,label\n1,1,x,a\n2,1.0,y,b\n3,2,z,a\n")
    first, second, third = (sample.groups for sample in found.samples)
    assert first == second != third
    assert found.column_uses == {"id": "path", "PatientID": "group", "note": "unused", "label": "label"}


@pytest.mark.parametrize("heading", ["mode", "Usage", "is for"])
def test_a_column_of_split_words_gives_the_splits_under_any_heading(find, heading):
    found = find(f"id,label,{heading}\n1,a,Training\n2,a,test\n3,b,dev\n")
    assert [sample.split for sample in found.samples] == ["train", "test", "dev"]


def test_a_row_in_the_tables_of_two_splits_names_both(find, tmp_path):
    put(tmp_path / "test.csv", "id,label\n2,b\n3,a\n")
    with pytest.raises(DataError, match=r"test.csv, line 2 and .*train.csv, line 3 put .*002.jpg into both"):
        find("id,label\n1,a\n2,b\n", "train.csv")


def test_a_row_whose_file_is_missing_takes_no_other_file(find, tmp_path):
    for name in ("train/a.jpg", "train/b.jpg", "val/a.jpg", "val/b.jpg", "val/c.jpg"):
        put(tmp_path / name, b"")
    found = find("file,label\na.jpg,x\nb.jpg,y\nc.jpg,y\n", "train.csv", labels=tmp_path / "train.csv")
    assert [bad.reason for bad in found.bad] == ["line 4: c.jpg is not among the images"]


def test_columns_aligned_with_spaces(find):
    table = "001.jpg   0.5  mono\n002.jpg   1.0  poly\n003.jpg   0.0  mono\n"
    assert labels(find(table, label_column=3)) == {"001.jpg": "mono", "002.jpg": "poly", "003.jpg": "mono"}


@pytest.mark.parametrize("table", ["image,mask\n001.jpg,001.jpg\n", "/old/pics/001.jpg /old/masks/001.jpg\n"])
def test_a_table_pairs_images_with_masks(find, tmp_path, table):
    mask = put(tmp_path / "masks/001.jpg", b"")
    (sample,) = find(table, labels=tmp_path / "labels.csv").samples
    assert (sample.path, sample.values["mask"]) == (str(tmp_path / "pics/001.jpg"), str(mask))


def test_column_options_settle_what_is_open(find):
    found = find("a,b,c\n1,3,x\n2,2,y\n3,1,z\n", path_column="b", label_column=3)
    assert labels(found) == {"003.jpg": "x", "002.jpg": "y", "001.jpg": "z"}


def test_a_table_of_boxes_is_not_taken_for_labels(find):
    with pytest.raises(DataError, match="holds boxes"):
        find("file,xmin,ymin,class\n001.jpg,1,2,cat\n002.jpg,3,4,dog\n")


COLOURS = ((0, 0, 0), (128, 64, 255))


@pytest.mark.parametrize(
    ("name", "text", "colours"),
    [
        ("c.txt", "\ufeffsky\r\n\r\nroad sign \r\n", None),
        ("c.txt", "__ignore__\nsky\nroad sign\n", None),
        ("c.txt", "1: road sign\n0: sky\n", None),
        ("c.txt", "My classes\n0 sky\n1 road sign\n", None),
        ("c.csv", "road sign,1,128,64,255\nsky,0,0,0,0\n", COLOURS),
        ("c.txt", "0 0 0\tsky\tchecked\n128 64 255\troad sign\t\n", COLOURS),
        ("c.csv", "name,r,g,b\nsky,0E+00,0.0,0\nroad sign,1.28E+02,64,255\n", COLOURS),
        ("c.csv", "name\nsky\nroad sign\n", None),
        ("c.csv", "Classes;\nID;Class Name\n1;road sign\n0;sky\n255;void\n", None),
        ("c.json", '["sky", "road sign"]', None),
        ("c.json", '{"road sign": 1, "sky": 0}', None),
        ("c.json", '{"id2label": {"1": "road sign", "0": "sky"}}', None),
        ("c.txt", "My colours\n0 0 0\tsky\n128 64 255\troad sign\n", COLOURS),
        ("c.txt", "# label:color_rgb:parts:actions\nsky:0,0,0::\nroad sign:128,64,255::\n", COLOURS),
        ("c.txt", "1 128 64 255 road sign\n0 0 0 0 sky\n", COLOURS),
        ("c.csv", "name, r, g, b\nsky, 0, 0, 0\nroad sign, 128, 64, 255\n", COLOURS),
        ("c.csv", "B;G;R;Object\n0;0;0;sky\n255;64;128;road sign\n", COLOURS),
        ("c.csv", "sky,#000000\nroad sign,#8040FF\n", COLOURS),
        ("c.json", json.dumps({"sky": [0, 0, 0], "road sign": [128, 64, 255]}), COLOURS),
        (
            "c.json",
            json.dumps({"classes": [{"title": "sky", "color": "#000000"}, {"title": "road sign", "color": "#8040ff"}]}),
            COLOURS,
        ),
    ],
)
def test_class_files(tmp_path, name, text, colours):
    table = read_classes(put(tmp_path / name, text))
    assert (table.names, table.colours) == (("sky", "road sign"), colours)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no classes"),
        ("name,r,g,b\n", "no classes"),
        ("name,r,g,b\nsky,,1,2\n", "line 2"),
        ("0 0 0 sky\n300 0 0 road\n", "line 2"),
        ("{", "JSON"),
    ],
)
def test_a_bad_class_file_names_the_cause(tmp_path, text, cause):
    with pytest.raises(DataError, match=cause):
        read_classes(put(tmp_path / "c.txt", text))


def test_written_cells_are_no_formulas_and_read_back():
    cells = ["=1+1", "-x", "@a", "'=b", 'c,"d"']
    text = table_text(list("abcde"), [cells])
    assert text.splitlines()[1].startswith("'=1+1,'-x,'@a,''=b,")
    assert list(split_rows(text, ",", "t.csv"))[1].cells == cells
