"""Detects an annotation file's format from its content."""

import json
import re
from functools import partial

from tfrec_cli import fs
from tfrec_cli.images.formats import extension
from tfrec_cli.sources.annotations.box_table import box_form
from tfrec_cli.sources.annotations.run_table import has_runs
from tfrec_cli.sources.annotations.sheet import find_header
from tfrec_cli.sources.annotations.yolo import is_yolo

COCO, CVAT, LABELME, VOC, YOLO = "COCO JSON", "CVAT XML", "LabelMe JSON", "Pascal VOC XML", "YOLO labels"
BOXES, RUNS = "a table of boxes", "a table of run lengths"
FORMATS = (COCO, CVAT, LABELME, VOC, YOLO, RUNS, BOXES)  # of two that say as much, the earlier is read
PER_IMAGE = (LABELME, VOC, YOLO)
TABLE_EXTENSIONS = ("csv", "tsv")
EXTENSIONS = ("json", "xml", "txt", *TABLE_EXTENSIONS)

_READ_BYTES = 65_536  # at each end of a file
# A file is of the first format whose every sign it has. The first three are only named to the user.
_SIGNS = {
    "VIA": (r'"shape_attributes"|region_shape_attributes|"_via_',),
    "Label Studio": (r'"from_name"|"(rectangle|polygon|brush)labels"',),
    "Supervisely": (r'"classTitle"',),
    LABELME: (r'"shapes"\s*:\s*\[', r'"(imagePath|points)"'),
    COCO: (r'"(images|annotations|categories)"\s*:\s*\[', r'"(file_name|image_id|coco_url)"'),
    CVAT: (r"<annotations[\s>]", r"<(image|track)\s|<labels>"),
    VOC: (r"<annotation[\s>]", r"<(bndbox|size)>"),
}


def detect_format(path: str) -> str | None:
    """Returns one of FORMATS, or the name of a tool whose files are not read."""
    data = fs.read_start(path, _READ_BYTES)
    encoding = json.detect_encoding(data)
    start = text = data.decode(encoding, "replace")
    if len(data) == _READ_BYTES and extension(path) == "json":
        text += fs.read_range(path, fs.file_size(path) - _READ_BYTES, _READ_BYTES).decode(encoding, "replace")
    if kind := next((kind for kind, signs in _SIGNS.items() if all(re.search(s, text) for s in signs)), None):
        return kind
    if extension(path) in ("json", "xml"):
        return None
    if find_header(start, partial(has_runs, text=start)):
        return RUNS
    return BOXES if find_header(start, box_form) else YOLO if is_yolo(start) else None
