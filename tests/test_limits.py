"""What is past a limit that the manual states is refused by name, before the memory for it is taken."""

import os
import struct
import tracemalloc
from pathlib import Path

import pytest
from PIL import Image

import tfrec_cli as tfrec
from tests.annotations.test_annotations import BOXES, CORNERS, RING, coco, cvat, image  # noqa: F401
from tests.folders import encoded, picture, png_file, put
from tests.foreign import write
from tfrec_cli.classes.read import read_classes

MB = 1_000_000


def peak_of_refusal(cause, function, *arguments, **options):
    """Returns the most bytes that Python held at once."""
    tracemalloc.start()
    try:
        with pytest.raises(tfrec.DataError, match=cause):
            function(*arguments, **options)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


LARGE_FILES = {
    "JSON": ("data/c.json", coco(), 4000 * MB, "limit of 4.0 GB"),
    "XML": ("data/a.xml", BOXES[1][1], 500 * MB, "limit of 500.0 MB"),
    "YOLO": ("data/a.txt", "0 .5 .5 .5 .5\n" * 9, 100 * MB, "limit of 100.0 MB"),
    "box table": ("data/b.csv", "file,xmin,ymin,xmax,ymax\n" + "a.png,1,1,9,9\n" * 9999, 4000 * MB, "limit of 4.0 GB"),
    "label table": ("labels.csv", "file,label\na.png,cat\n", 4000 * MB, "limit of 4.0 GB"),
    "class file": ("classes.txt", "cat\n", 100 * MB, "limit of 100.0 MB"),
    "manifest": ("classes/tfrec.json", "{}", 256 * MB, "too large"),
    "picture": ("data/a.png", encoded(picture()), 2**33, "too large"),
}


@pytest.mark.skipif(os.name == "nt", reason="the files must be sparse")
@pytest.mark.parametrize("case", LARGE_FILES)
def test_a_large_file_is_refused_unread(case):
    name, start, limit, cause = LARGE_FILES[case]
    os.truncate(put(Path(name), start), limit + 1)
    if case == "YOLO":  # a lone text file might be a label table
        put(Path("data/b.png"), picture(1))
        put(Path("data/b.txt"), start)
    given = Path(name).parts[0]
    options = {} if given == "data" else {Path(given).stem: given}
    assert peak_of_refusal(cause, tfrec.build, "data", workers=1, **options) < 50 * MB


LONG_POLYGONS = {
    "COCO": ("c.json", coco(segmentation=[["…"]]).replace('"\\u2026"', "…0,0"), "10.5,10.5,"),
    "LabelMe": ("a.json", '{"shapes": [{"label": "cat", "points": […[0,0]]}]}', "[10.5,10.5],"),
    "CVAT": ("c.xml", cvat('<polygon label="cat" points="…0,0"/>'), "10.5,10.5;"),
}


@pytest.mark.parametrize("case", LONG_POLYGONS)
def test_a_long_polygon_is_refused_unparsed(case):
    name, text, point = LONG_POLYGONS[case]
    size = put(Path("data", name), text.replace("…", point * 1_000_000)).stat().st_size
    assert peak_of_refusal("1,000,000 points", tfrec.build, "data", task="segmentation") < 7 * size


def test_xml_may_have_100_levels():
    def nested(levels):
        box = f"<object><name>cat</name><bndbox>{CORNERS}</bndbox></object>"
        put(Path("data/a.xml"), f"<annotation>{box}{'<a>' * (levels - 1)}{'</a>' * (levels - 1)}</annotation>")

    nested(101)
    with pytest.raises(tfrec.DataError, match="nested too deeply"):
        tfrec.build("data")
    nested(100)
    tfrec.build("data")


CLASS_FILES = {
    "names.txt": lambda names: "\n".join(names),
    "line.txt": lambda names: ",".join(names),
    "table.csv": lambda names: "id,name\n" + "".join(f"{id_},{name}\n" for id_, name in enumerate(names)),
    "list.json": lambda names: str(names).replace("'", '"'),
    "map.pbtxt": lambda names: "".join(f'item {{ id: {id_} name: "{name}" }}\n' for id_, name in enumerate(names)),
}


@pytest.fixture
def ten_classes(monkeypatch):
    for module in ("table", "read"):
        monkeypatch.setattr(f"tfrec_cli.classes.{module}.MAX_CLASSES", 10)


@pytest.mark.parametrize("name", CLASS_FILES)
def test_a_class_file_is_refused_before_its_rows_are_made(ten_classes, name):
    names = [f"class{number}" for number in range(50_000)]
    assert read_classes(put(Path(name), CLASS_FILES[name](names[:10]))).names == tuple(names[:10])
    size = put(Path(name), CLASS_FILES[name](names)).stat().st_size
    assert peak_of_refusal("limit of 10 classes", read_classes, name) < 10 * size


def test_annotations_have_the_same_limit_of_classes(ten_classes):
    put(Path("data/c.json"), coco(classes=list("abcdefghijk")))
    with pytest.raises(tfrec.DataError, match=r"c\.json is past the limit of 10 classes"):
        tfrec.build("data")


def test_masks_hold_65535_classes():
    """Where each category has no parent, a search for Roboflow's among all the others would not end in time."""
    text = coco(classes=[f"c{number}" for number in range(65_535)], segmentation=[RING])
    put(Path("data/c.json"), text.replace('"name"', '"supercategory": "none", "name"'))
    with pytest.raises(tfrec.DataError, match="65,535 classes"):
        tfrec.build("data", task="segmentation")


def test_folders_may_be_100_levels_deep():
    put(Path("data", *"d" * 101, "b.png"), picture())
    with pytest.raises(tfrec.DataError, match="over 100 levels"):
        tfrec.build("data")


def test_links_may_lead_to_a_folder_in_100_ways():
    target = put(Path("elsewhere/b.png"), picture()).parent.resolve()
    for number in range(101):
        Path("data", f"link{number}").symlink_to(target)
    with pytest.raises(tfrec.DataError, match="over 100 ways"):
        tfrec.build("data")


def test_webp_and_cmyk_tiff_are_refused_from_their_headers():
    webp = encoded(picture(), "WEBP").replace(struct.pack("<HH", 32, 24), struct.pack("<HH", 13_400, 13_400), 1)
    tiff = encoded(Image.new("CMYK", (31, 31)), "TIFF").replace(
        struct.pack("<II", 1, 31), struct.pack("<II", 1, 13_400)
    )
    for data in (webp, tiff):
        put(Path("data/a.png"), data)
        assert peak_of_refusal("limit of 178956970 pixels", tfrec.build, "data", workers=1) < 50 * MB


@pytest.mark.parametrize(("side", "encoding"), [(13_400, "jpeg"), (23_200, "png")])
def test_a_picture_that_tensorflow_could_not_decode_is_refused_from_its_header(side, encoding):
    header = (b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    put(Path("data/a.png"), png_file(header, (b"IDAT", bytes(MB)), (b"IEND", b"")))
    assert peak_of_refusal("TensorFlow", tfrec.build, "data", encoding=encoding, workers=1) < 50 * MB


def test_a_record_past_its_limit_is_refused(monkeypatch):
    monkeypatch.setattr("tfrec_cli.writer.shards.MAX_RECORD_BYTES", 100)
    with pytest.raises(tfrec.DataError, match="No record can pass 2 GiB"):
        tfrec.build("data", workers=1)


def test_inspect_describes_10000_keys():
    report = tfrec.inspect(write(Path("a.tfrecord"), [{f"key{number}": number for number in range(10_001)}]))
    assert "Only the first 10,000 keys" in str(report.warnings)


def test_inspect_lists_1000_problems_and_counts_the_rest():
    path = write(Path("a.tfrecord"), [{"name": b"sound" if number % 2 else b"spoilt"} for number in range(2010)])
    path.write_bytes(path.read_bytes().replace(b"spoilt", b"SPOILT"))
    report = tfrec.inspect(path)
    assert (len(report.problems), report.more_problems) == (1000, 5)
