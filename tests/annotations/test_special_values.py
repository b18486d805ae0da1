"""Reserved names, numbers that are not finite, thin boxes and embedded pictures."""

import base64
import json
import math
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO

import tfrec_cli as tfrec
from tests.annotations.test_annotations import DRAWN, RING, coco, cvat, image, placed  # noqa: F401
from tests.folders import manifest_of, put, read_back

OUT = Path("shards")
CORNER = [0, 0, 4, 0, 4, 4, 0, 4]


def labelme(name="__ignore__"):
    shapes = {name: CORNER, "cat": RING}
    return json.dumps({"shapes": [{"label": n, "points": np.reshape(p, (4, 2)).tolist()} for n, p in shapes.items()]})


def coco_with_ignored(others=0):
    content = json.loads(coco(classes=["cat", "__ignore__", *map(str, range(others))], segmentation=[RING]))
    content["annotations"].append({"image_id": 7, "category_id": 3, "segmentation": [CORNER]})
    return json.dumps(content)


CVAT = cvat(
    '<box label="__ignore__" xtl="0" ytl="0" xbr="4" ybr="4"/><polygon label="cat" points="8,6;24,6;24,12;8,12"/>'
)
IGNORING = {
    "LabelMe": ("a.json", labelme(), None),
    "COCO": ("c.json", coco_with_ignored(), None),
    "CVAT": ("c.xml", CVAT, None),
    "a class file with the name": ("a.json", labelme(), "__ignore__\ncat"),
    "a class file with the id": ("a.json", labelme("unsure"), "id,name\n0,cat\n-1,unsure"),
}


def assert_ignores_the_corner(value):
    expected = DRAWN.astype(int)
    expected[:4, :4] = value
    np.testing.assert_array_equal(read_back(OUT)[0]["mask"], expected)
    assert manifest_of(OUT)["ignore_value"] == value


@pytest.mark.parametrize("case", IGNORING)
def test_ignored_shapes_are_no_class(case):
    name, text, class_file = IGNORING[case]
    put(Path("data", name), text)
    classes = class_file and str(put(Path("names.txt"), class_file))
    tfrec.build("data", task="segmentation", classes=classes)
    assert manifest_of(OUT)["classes"] == ["background", "cat"]
    assert_ignores_the_corner(255)
    tfrec.build("data", "boxes", task="detection", classes=classes)
    assert manifest_of(Path("boxes"))["classes"] == ["cat"]
    assert [boxes.boxes.tolist() for boxes in placed(task="detection", classes=classes)[1]] == [
        [[0.25, 0.25, 0.5, 0.75]]
    ]


def test_the_usual_class_file_of_labelme_is_accepted():
    put(Path("data/a.json"), labelme())
    tfrec.build("data", classes=put(Path("labels.txt"), "__ignore__\n_background_\ncat\n"))
    assert_ignores_the_corner(255)


def test_ignored_shapes_stay_apart_from_class_255():
    put(Path("data/c.json"), coco_with_ignored(others=300))
    tfrec.build("data", task="segmentation")
    assert_ignores_the_corner(65535)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_numbers_that_are_not_finite_are_read_as_pycocotools_reads_them(encoding):
    text = coco(classes=['a "NaN" \\', "-Infinity"], id=1, area=math.nan, score=-math.inf, depth=[math.inf])
    reference = COCO(put(Path("reference.json"), text))
    put(Path("data/c.json"), text.encode(encoding))
    listing, (boxes,) = placed()
    assert list(listing.classes.names) == [category["name"] for category in reference.cats.values()]
    top, left, bottom, right = boxes.boxes[0] * (24, 32, 24, 32)
    assert [left, top, right - left, bottom - top] == reference.anns[1]["bbox"]


def test_a_coordinate_that_is_not_finite_is_a_bad_object():
    put(Path("data/c.json"), coco(bbox=[8, math.nan, 16, 6]))
    with pytest.raises(tfrec.DataError, match="object 1: a number is missing"):
        tfrec.build("data")


@pytest.mark.parametrize(
    ("corners", "expected"),
    [
        ((9, 6, 9, 12), [[6, 8, 12, 9]]),
        ((8, 24, 16, 24), [[23, 8, 24, 16]]),
        ((0, 6, 0, 12), [[6, 0, 12, 1]]),
        ((9, 6, 9, 6), []),
    ],
)
def test_a_voc_box_with_one_side_of_zero_is_a_pixel_wide(corners, expected):
    box = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*corners)
    put(Path("data/a.xml"), f"<annotation><object><name>cat</name><bndbox>{box}</bndbox></object></annotation>")
    assert (placed()[1][0].boxes * (24, 32, 24, 32)).round(3).tolist() == expected


@pytest.mark.parametrize("embedded", [True, False])
def test_a_picture_that_is_only_in_image_data_is_named(embedded):
    data = base64.b64encode(Path("data/a.png").read_bytes()).decode() if embedded else None
    put(Path("export/a.json"), json.dumps(json.loads(labelme()) | {"imagePath": "a.png", "imageData": data}))
    with pytest.raises(tfrec.DataError, match="has no images") as raised:
        tfrec.build("export")
    assert ("a.json: LabelMe keeps the picture in its imageData" in str(raised.value)) == embedded
