"""Each format gives the boxes and masks that were drawn, and bad input is named."""

import io
import json
import random
import shlex
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from pycocotools import mask as coco_mask

import tfrec_cli as tfrec
from tests.folders import encoded, manifest_of, picture, put, read_back
from tfrec_cli.errors import DataError
from tfrec_cli.images.header import BadImage
from tfrec_cli.images.probe import probe
from tfrec_cli.sources.find import find_samples
from tfrec_cli.sources.options import Inputs

DRAWN = np.zeros((24, 32), np.uint8)
DRAWN[6:12, 8:24] = 1
RING = [8, 6, 24, 6, 24, 12, 8, 12]
RLE = coco_mask.encode(np.asfortranarray(DRAWN))["counts"].decode()


def coco(size=(24, 32), classes=("cat",), **fields):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": "a.png", "height": size[0], "width": size[1]}],
            "categories": [{"id": 3 * n, "name": name} for n, name in enumerate(classes)],
            "annotations": [{"image_id": 7, "category_id": 0, "bbox": [8, 6, 16, 6]} | fields],
        }
    )


def cvat(shape):
    return f'<annotations><image name="a.png" width="32" height="24">{shape}</image></annotations>'


def runs(starts, length):
    return "id,class,rle\na,cat," + " ".join(f"{start + 1} {length}" for start in starts)


OUTLINES = [
    ("c.json", coco(segmentation=[RING])),
    ("c.json", coco(segmentation={"size": [24, 32], "counts": RLE})),
    ("a.json", json.dumps({"shapes": [{"label": "cat", "points": np.reshape(RING, (4, 2)).tolist()}]})),
    ("c.xml", cvat('<mask label="cat" rle="1,16,1,16,1,16,1,16,1,16,1,16" left="7" top="6" width="17" height="6"/>')),
    ("a.txt", "0 0.25 0.25 0.75 0.25 0.75 0.5 0.25 0.5"),
    ("r.csv", runs(range(8 * 24 + 6, 24 * 24, 24), 6)),
    ("r.csv", runs(range(6 * 32 + 8, 12 * 32, 32), 16)),
]
CORNERS = "<xmin>8</xmin><ymin>6</ymin><xmax>24</xmax><ymax>12</ymax>"
BOXES = [
    ("c.json", coco(size=(0, 0))),
    ("a.xml", f"<annotation><object><name>cat</name><bndbox>{CORNERS}</bndbox></object></annotation>"),
    ("c.xml", cvat('<box label="cat" xtl="13" ytl="1" xbr="19" ybr="17" rotation="90"/>')),
    ("a.txt", "0 0.5 0.375 0.5 0.25"),
    ("b.csv", "file;xmin;xmax;ymin;ymax;label\na.png;8;24;6;12;cat"),
    ("b.csv", 'image_id,bbox\na,"[8, 6, 16, 6]"'),
]


@pytest.fixture(autouse=True)
def image(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put(Path("data/a.png"), picture())


def placed(**options):
    listing = find_samples("data", Inputs(**options))
    boxed = [each for each in listing.samples if each.values]
    return listing, [each.values["boxes"].place(probe(Path(each.path).read_bytes())) for each in boxed]


def painted():
    masks = [each.values["mask"] for each in find_samples("data", Inputs(task="segmentation")).samples]
    return [np.array(Image.open(io.BytesIO(mask.read()))) for mask in masks]


@pytest.mark.parametrize(("name", "text"), BOXES + OUTLINES)
def test_each_format_gives_the_drawn_box(name, text):
    put(Path("data", name), text)
    np.testing.assert_allclose(placed(task="detection")[1][0].boxes, [[0.25, 0.25, 0.5, 0.75]], atol=1e-6)


@pytest.mark.parametrize(("name", "text"), OUTLINES)
def test_each_format_gives_the_drawn_mask(name, text):
    put(Path("data", name), text)
    np.testing.assert_array_equal(painted(), [DRAWN])


@pytest.mark.parametrize("count", [1, 255, 300])
def test_the_offered_command_stores_the_class_id(cli, count):
    put(
        Path("data/c.json"),
        coco(classes=[f"c{n}" for n in range(count)], segmentation=[RING], category_id=3 * (min(count, 255) - 1)),
    )
    cli(*shlex.split(cli("build", "data", code=1).output.rpartition("tfrec ")[2]))
    assert len(manifest_of(Path("shards"))["classes"]) == count + 1
    np.testing.assert_array_equal(np.squeeze(read_back(Path("shards"))[0]["mask"]), DRAWN * min(count, 255))


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_shapes_on_the_stored_pixels_are_turned_upright(orientation):
    put(Path("data/a.png"), encoded(picture(), orientation=orientation))
    put(Path("data/c.json"), coco(segmentation=[[2, 6, 24, 6, 24, 12, 2, 12]], bbox=[2, 6, 22, 6]))
    drawn = DRAWN.copy()
    drawn[6:12, 2:8] = 1
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded(drawn, orientation=orientation))))
    np.testing.assert_array_equal(painted()[0], upright)
    box = placed(task="detection")[1][0].boxes[0, [1, 0, 3, 2]] * (upright.size * 2)
    np.testing.assert_allclose(box, upright.getbbox(), atol=1e-4)


@pytest.mark.parametrize(("text", "cause"), [(coco(size=(48, 64)), "48×64"), (coco(bbox=[40, 1, 2, 2]), "outside")])
def test_a_box_that_does_not_fit_its_image_is_named(text, cause):
    put(Path("data/c.json"), text)
    with pytest.raises(BadImage, match=f"c.json, object 1: .*{cause}"):
        placed()


def test_short_run_lengths_are_a_bad_file():
    put(Path("data/c.json"), coco(segmentation={"size": [24, 32], "counts": [5, 5]}))
    with pytest.raises(DataError, match="object 1: its run lengths cover 10 pixels"):
        tfrec.build("data", task="segmentation")


def test_yolo_has_backgrounds_unlabelled_splits_and_bad_images_left_out_whole():
    for name in ("one/images/a", "one/images/b", "one/images/c", "two/images/d"):
        put(Path(f"data/{name}.png"), picture())
    put(Path("data/data.yaml"), "train: ../one/images\ntest: ../two/images\nnames: [no, 010]")
    put(Path("data/one/labels/a.txt"), "1 .9 .5 .4 .2\n1 .9 .5 .4 .2\n0 .5 .5 0 0")
    put(Path("data/one/labels/b.txt"), "0 .5 .5 .2 .2\n2 .5 .5 .2 .2")
    listing, (first, _) = placed(task="detection")
    found = [(Path(each.path).stem, each.split, each.class_ids) for each in listing.samples]
    assert found == [("a", "train", (0, 1)), ("c", "train", ()), ("d", "test", ())]
    assert (listing.classes.names, listing.unlabelled, listing.bad[0].reason[:7]) == (
        ("no", "010"),
        {"test"},
        "line 2:",
    )
    assert first.dropped == {"box_clipped": 1, "repeated_box_dropped": 1, "empty_box_dropped": 1}


def test_a_table_gives_class_order_crowds_and_splits_whatever_the_folders():
    for name in ("x/a.png", "y/a.png"):
        put(Path("data", name), picture())
    rows = "x/a.png,32,24,ant,8.0,6.0,24.0,12.0,1,train\ny/a.png,32,24,,,,,,,val\n"
    put(Path("data/boxes.csv"), "path,width,height,class,xmin,ymin,xmax,ymax,is_crowd,split\n" + rows)
    put(Path("data/classes.txt"), "zebra\nant\n")
    listing, boxes = placed()
    assert [each.split for each in listing.samples] == ["train", "val"]
    assert [(each.labels.tolist(), each.crowds.tolist()) for each in boxes] == [([1], [True]), ([], [])]


@pytest.mark.parametrize("answer", [("label", "cat"), ("xmin,ymin,xmax,ymax", "8,6,24,12"), ("rle", "30 3 54 3 78 3")])
@pytest.mark.parametrize(
    ("heading", "cells", "splits"),
    [
        ("stage", "train train test", "train train test"),
        ("Type", "Training valid TEST", "train val test"),
        ("dataset", "train val holdout", "train val holdout"),
        ("dataset", "train tram bus", "train train train"),
    ],
)
def test_every_kind_of_table_finds_its_splits_alike(answer, heading, cells, splits):
    rows = [f"{name}.png,{answer[1]},{cell}" for name, cell in zip("abc", cells.split(), strict=True)]
    for name in "bc":
        put(Path(f"data/{name}.png"), picture())
    put(Path("data/t.csv"), "\n".join([f"file,{answer[0]},{heading}", *rows]))
    assert [each.split for each in find_samples("data", Inputs()).samples] == splits.split()


def test_a_box_without_a_split_is_named():
    put(Path("data/b.png"), picture())
    put(Path("data/t.csv"), "file,x,y,w,h,split\na.png,1,1,5,5,train\nb.png,1,1,5,5,\n")
    with pytest.raises(DataError, match="line 3: its split is empty"):
        tfrec.build("data")


@pytest.mark.parametrize(("name", "text"), BOXES + OUTLINES)
def test_damaged_files_raise_only_data_errors(name, text):
    draw = random.Random(0)
    pieces = ["", "-", "9" * 30, "1e999", "null", "[]", "{}", '"', ",", " ", "\n", "\0", "é", "nan", "[" * 5000]
    for _ in range(60):
        at = draw.randrange(len(text))
        put(Path("data", name), text[:at] + draw.choice(pieces) + text[at + draw.randrange(3) :])
        for read in (painted, lambda: placed(task="detection")):
            with suppress(DataError):
                read()
