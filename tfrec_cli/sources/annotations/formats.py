"""Detects an annotation file's format from its content."""

import json
import re

from tfrec_cli import fs
from tfrec_cli.csv_text import heading
from tfrec_cli.images.formats import extension
from tfrec_cli.images.unread import GENERATOR_ADVICE
from tfrec_cli.sources.annotations.yolo import is_yolo
from tfrec_cli.sources.tables.find import ReadTable
from tfrec_cli.sources.tables.read import CELL_READERS, SAMPLE_ROWS
from tfrec_cli.sources.tables.shapes import box_form, has_runs

COCO, CVAT, LABELME, VOC, YOLO = "COCO JSON", "CVAT XML", "LabelMe JSON", "Pascal VOC XML", "YOLO labels"
BOXES, RUNS = "a table of boxes", "a table of run lengths"
FORMATS = (COCO, CVAT, LABELME, VOC, YOLO, RUNS, BOXES)  # ties go to the earlier format
PANOPTIC = "COCO panoptic"
VOC_IMAGES = "JPEGImages"
PER_IMAGE = (LABELME, VOC, YOLO)
EXTENSIONS = ("json", "xml", "txt", "csv", "tsv", *CELL_READERS)

_READ_BYTES = 65_536  # at each end of a file
# A file is of the first format whose every sign it has. The first four are only named to the user.
_SIGNS = {
    PANOPTIC: (r'"segments_info"',),
    "VIA": (r'"shape_attributes"|region_shape_attributes|"_via_',),
    "Label Studio": (r'"from_name"|"(rectangle|polygon|brush)labels"',),
    "Supervisely": (r'"classTitle"',),
    LABELME: (r'"shapes"\s*:\s*\[', r'"(imagePath|points)"'),
    COCO: (r'"(images|annotations|categories)"\s*:\s*\[', r'"(file_name|image_id|coco_url)"'),
    CVAT: (r"<annotations[\s>]", r"<(image|track)\s|<labels>"),
    VOC: (r"<annotation[\s>/]",),
}


def detect_format(path: str) -> str | None:
    """Returns one of FORMATS but for the tables, or the name of a format that is not read."""
    if extension(path) in CELL_READERS:
        return None
    data = fs.read_start(path, _READ_BYTES)
    encoding = json.detect_encoding(data)
    start = text = data.decode(encoding, "replace")
    if len(data) == _READ_BYTES and extension(path) == "json":
        text += fs.read_range(path, fs.file_size(path) - _READ_BYTES, _READ_BYTES).decode(encoding, "replace")
    if kind := next((kind for kind, signs in _SIGNS.items() if all(re.search(sign, text) for sign in signs)), None):
        return kind
    return YOLO if extension(path) not in ("json", "xml") and is_yolo(start) else None


def table_format(read: ReadTable | None) -> str | None:
    """Returns BOXES or RUNS for a table that holds such."""
    if not (read and read.columns.has_boxes):
        return None
    headings = list(map(heading, read.table.header or ()))
    cells = (cell for row in read.table.rows[:SAMPLE_ROWS] for cell in row.cells)
    return RUNS if has_runs(headings, cells) else BOXES if box_form(headings) else None


def describe_unread(path: str, kind: str) -> str:
    """Says what to do with a file in a format that is only recognized."""
    if kind == PANOPTIC:
        return (
            f"{fs.display_path(path)} is {kind}, whose masks number their segments, and tfrec does not read it. "
            f"Convert it to class masks, or give COCO's instances file. {GENERATOR_ADVICE}."
        )
    return (
        f"{fs.display_path(path)} is from {kind}, whose files tfrec does not read. Export COCO JSON from that tool. "
        f"{GENERATOR_ADVICE}."
    )
