"""Reads COCO JSON."""

from collections import Counter
from typing import Any

import msgspec
import numpy as np

from tfrec_cli.sources.annotations.document import (
    Document,
    Entry,
    Shape,
    box_shape,
    check_polygon_length,
    number,
    object_class,
    polygon_shape,
    quoted,
    read_json,
    runs_shape,
    stated_size,
)
from tfrec_cli.sources.annotations.outlines import Invalid, Runs, decompress

_Id = int | float | str | None
_NOTHING = b'[] \t\r\n{}"nul'  # the characters of null, "", {} and [[]]


class _Image(msgspec.Struct, gc=False):
    id: _Id = None
    file_name: str = ""
    coco_url: str | None = None  # LVIS has no file names
    height: Any = 0
    width: Any = 0


class _Category(msgspec.Struct):
    id: _Id
    name: str | int
    supercategory: Any = None


class _Object(msgspec.Struct, gc=False):
    image_id: Any = None
    category_id: Any = None
    bbox: Any = None
    iscrowd: Any = 0
    keypoints: msgspec.Raw = msgspec.Raw()
    segmentation: msgspec.Raw = msgspec.Raw()  # most of a file, and decoded only for masks


class _File(msgspec.Struct):
    images: list[_Image] | None = None
    categories: list[_Category] | None = None
    annotations: list[msgspec.Raw] | None = None


def read_coco(path: str, paints: bool) -> Document | None:
    """Returns None for COCO's captions, for its lists of test images, and for labels of whole images."""
    file, document = read_json(path, _File), Document(path)
    if file.images is None or file.categories is None or file.annotations is None:
        return None
    names = {_key(category.id): object_class(category.name) for category in file.categories}
    if len(names) < len(file.categories):
        raise Invalid("several categories have the same id")
    has_parent = _starts_with_parent(file.categories)
    repeats = Counter(list(names.values())[has_parent:])
    namesakes = {id_: f"{name} ({id_})" for id_, name in list(names.items())[has_parent:] if repeats[name] > 1}
    given, names = names, names | namesakes
    entries, used, located = _entries(document, file.images), set(), not file.annotations
    decode, unknown = msgspec.json.Decoder(_Object).decode, Entry(path, ())
    for at, raw in enumerate(file.annotations, 1):
        try:
            each = decode(raw)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise Invalid(f"object {at}: {error}") from error  # its image is not known, so any may lack it
        has_outline = bool(bytes(each.segmentation).strip(_NOTHING))
        document.has_outlines |= has_outline
        document.has_points |= bool(bytes(each.keypoints).strip(_NOTHING + b"0.,"))
        located |= has_outline or each.bbox is not None
        entry = entries.get(_key(each.image_id), unknown)
        try:
            if entry is unknown:
                raise Invalid(f"no image has the id {quoted(each.image_id)}")
            if (category := _key(each.category_id)) not in names:
                raise Invalid(f"no category has the id {quoted(each.category_id)}")
            used.add(category)
            crowd = bool(number(each.iscrowd or 0))
            if not has_outline or (not paints and _has_extent(each.bbox)):
                entry.shapes.append(_box(names[category], at, each.bbox, crowd))
            elif shape := _outline(names[category], at, bytes(each.segmentation), entry):
                entry.shapes.append(shape._replace(crowd=crowd))
            else:
                document.skip("line")
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            document.refuse(entry, at, error)
    document.namesakes = [name for id_, name in namesakes.items() if id_ in used]
    if len({given[id_] for id_ in namesakes.keys() & used}) == len(
        document.namesakes
    ):  # each name has one category in use
        document.namesakes, plain = [], {name: given[id_] for id_, name in namesakes.items()}
        names = given
        for entry in document.entries if namesakes else ():
            entry.shapes = [shape._replace(name=plain.get(shape.name, shape.name)) for shape in entry.shapes]
    if has_parent and (parent := _key(file.categories[0].id)) not in used:
        del names[parent]
    document.classes = list(names.values())
    return document if located else None


def _key(id_: object) -> str:
    return str(id_).removesuffix(".0")


def _starts_with_parent(categories: list[_Category]) -> bool:
    """Roboflow lists the project's name first, as the parent of the true classes."""
    parents = [category.supercategory for category in categories]
    return parents[:1] == ["none"] and categories[0].name in parents[1:]


def _entries(document: Document, images: list[_Image]) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for at, image in enumerate(images, 1):
        entry = document.entry(image.file_name or (image.coco_url or "").rpartition("/")[2], where=f"image {at}: ")
        try:
            if (first := entries.setdefault(_key(image.id), entry)) is not entry:
                first.is_bad = True
                raise Invalid(f"{first.names[0]} has the same id")
            entry.size = stated_size(image.height, image.width)
        except Invalid as error:
            entry.is_bad = True
            document.problems.append(f"{entry.where}{error}")
    return entries


def _has_extent(bbox: object) -> bool:
    """Returns whether a bbox can stand for its outline. Some converters write none, or a negative height."""
    return isinstance(bbox, list) and len(bbox) == 4 and min(map(number, bbox[2:])) >= 0


def _box(name: str, at: int, bbox: object, crowd: bool) -> Shape:
    if not isinstance(bbox, list) or len(bbox) != 4:
        raise Invalid("its bbox is not four numbers")
    x, y, width, height = map(number, bbox)
    return box_shape(name, at, (x, y, x + width, y + height), crowd)


def _outline(name: str, at: int, text: bytes, entry: Entry) -> Shape | None:
    if text.startswith(b"["):
        check_polygon_length(text.count(b",") + 1)
    outline = msgspec.json.decode(text)
    if isinstance(outline, list):
        return polygon_shape(name, at, outline if all(isinstance(part, list) for part in outline) else [outline])
    counts, size = (outline.get("counts"), outline.get("size")) if isinstance(outline, dict) else (None, None)
    if not (isinstance(counts, str | list) and isinstance(size, list) and len(size) == 2):
        raise Invalid("its segmentation is neither polygons nor counts with a size")
    size = stated_size(*size)
    if any(stated not in (0, side) for stated, side in zip(entry.size, size, strict=True)) or min(size) < 1:
        raise Invalid(f"its run lengths are for {size[0]}×{size[1]}, and its image is {entry.size[0]}×{entry.size[1]}")
    entry.size = size
    lengths = decompress(counts.encode()) if isinstance(counts, str) else np.array(list(map(number, counts)), np.int64)
    return runs_shape(name, at, Runs.of(lengths, size=size))
