"""What a reader makes of one annotation file, before its images are found and its classes are numbered."""

import json
import math
import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import msgspec

from tfrec_cli import fs
from tfrec_cli.csv_text import parse_number
from tfrec_cli.images.header import Size
from tfrec_cli.sources.annotations.outlines import Invalid, Outline, Runs, Xyxy, pack
from tfrec_cli.text import format_list, human_bytes, nfc

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

MAX_JSON_BYTES, MAX_XML_BYTES, MAX_TEXT_BYTES = 4_000_000_000, 500_000_000, 100_000_000
MAX_POINTS = 1_000_000  # of one polygon
_DEEPEST_XML = 100  # levels of elements
_XML_PIECE = 1_000_000  # bytes
_LARGEST_NUMBER = 1e9
_QUOTED = 40  # characters of a wrong value
_STRING_OR_NOT_FINITE = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(NaN|-?Infinity)')
_NO_BOX = (math.nan,) * 4

Decoded = TypeVar("Decoded")


class Shape(NamedTuple):
    name: str
    box: Xyxy  # NaN for run lengths
    at: int
    crowd: bool = False
    z_order: int = 0
    outline: Outline | None = None


@dataclass(slots=True)
class Entry:
    """What one file says of one image."""

    file: str
    names: Sequence[str]  # by which the image may be found, the surest first
    unit: str = "object"
    where: str = ""  # the place that names the image, such as "line 3: "
    size: Size = (0, 0)
    relative: bool = False
    split: str = ""
    shapes: list[Shape] = field(default_factory=list)
    is_bad: bool = False
    image: str = ""  # its path, once it is found


@dataclass
class Document:
    path: str
    entries: list[Entry] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)  # in the file's own order, if it lists them
    has_outlines: bool = False
    has_points: bool = False  # keypoints or other values of its objects, which are not read
    namesakes: list[str] = field(default_factory=list)  # classes that had one name, and now end in their ids
    problems: list[str] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)  # shapes without an area, by kind
    column_uses: dict[str, str] = field(default_factory=dict)

    def entry(self, *names: str, **fields: Any) -> Entry:
        self.entries.append(Entry(self.path, names, **fields))
        return self.entries[-1]

    def set_image(self, entry: Entry, found: Sequence[str]) -> None:
        """Gives an entry the one image that its name means, or notes why there is none."""
        if len(found) == 1:
            entry.image = found[0]
        else:
            cause = (
                f"may be any of {format_list(map(fs.display_path, found), 3)}" if found else "is not among the images"
            )
            self.problems.append(f"{entry.where}{entry.names[-1] or entry.names[0] or 'a blank name'} {cause}")

    def skip(self, kind: str) -> None:
        """Counts a shape without an area."""
        self.skipped[kind] += 1
        self.has_points |= kind in ("point", "skeleton")

    def refuse(self, entry: Entry, at: int, error: Exception) -> None:
        entry.is_bad = True
        self.problems.append(f"{entry.unit} {at}: {error}")


def number(value: object) -> float:
    """Returns a coordinate or a count, which some tools write as text."""
    parsed = value
    if isinstance(value, str):
        try:
            parsed = float(value)
        except ValueError:
            parsed = parse_number(value.strip())
    if not isinstance(parsed, int | float) or not -_LARGEST_NUMBER <= parsed <= _LARGEST_NUMBER:
        raise Invalid("a number is missing" if value in (None, "") else f"{quoted(value)} is not a usable number")
    return parsed


def quoted(value: object) -> str:
    return repr(str(value)[:_QUOTED])


def stated_size(height: object, width: object) -> Size:
    return round(number(height or 0)), round(number(width or 0))


def object_class(value: object) -> str:
    name = nfc(" ".join(str(value).split())) if isinstance(value, str | int) else ""
    if not name:
        raise Invalid("its class has no name")
    if not name.isprintable() and any(c < " " or "\ud800" <= c <= "\udfff" for c in name):
        raise Invalid(f"its class {quoted(name)} has control characters, or the file is not UTF-8")
    return sys.intern(name)


def box_shape(name: str, at: int, box: Xyxy, crowd: bool = False) -> Shape:
    if box[2] < box[0] or box[3] < box[1]:
        raise Invalid(f"its box ends before it starts (x {box[0]:g} to {box[2]:g}, y {box[1]:g} to {box[3]:g})")
    return Shape(name, box, at, crowd)


def check_polygon_length(numbers: int) -> None:
    """Refuses too many coordinates. Readers count them by their commas, since parsed they take far more memory."""
    if numbers > 2 * MAX_POINTS:
        raise Invalid(f"its polygon is past the limit of {MAX_POINTS:,} points")


def polygon_shape(name: str, at: int, parts: Iterable[Sequence[object]]) -> Shape | None:
    """Takes the x, y, x, y, … of each part. Returns None if all are lines or points."""
    polygons = []
    for part in parts:
        check_polygon_length(len(part))
        if len(part) % 2:
            raise Invalid("its polygon has an odd count of numbers")
        if len(part) >= 6:
            polygons.append(list(map(number, part)))
    if not polygons:
        return None
    xs, ys = ([side for part in polygons for side in part[axis::2]] for axis in (0, 1))
    return Shape(name, (min(xs), min(ys), max(xs), max(ys)), at, outline=tuple(map(pack, polygons)))


def runs_shape(name: str, at: int, runs: Runs) -> Shape:
    return Shape(name, _NO_BOX, at, outline=runs)


def read_limited(path: str, most: int) -> bytes:
    if fs.file_size(path) > most:
        raise Invalid(f"it is past the limit of {human_bytes(most)} for such a file")
    return fs.read_bytes(path)


def read_json(path: str, kind: type[Decoded]) -> Decoded:
    data = read_limited(path, MAX_JSON_BYTES)
    try:
        encoding = json.detect_encoding(data)
        data = data if encoding == "utf-8" else data.decode(encoding).encode()
        try:
            return msgspec.json.decode(data, type=kind)
        except msgspec.DecodeError:
            if b"NaN" not in data and b"Infinity" not in data:
                raise
            return msgspec.json.decode(_with_nulls(data), type=kind)
    except (ValueError, msgspec.DecodeError) as error:
        raise Invalid(f"its JSON cannot be read ({error})") from error
    except RecursionError as error:
        raise Invalid("its JSON is nested too deeply") from error


def _with_nulls(data: bytes) -> bytearray:
    """Puts null for each NaN and Infinity, which Python writes though JSON has neither."""
    strict, start = bytearray(), 0
    for found in _STRING_OR_NOT_FINITE.finditer(data):
        if found[1]:
            strict += data[start : found.start()] + b"null"
            start = found.end()
    strict += data[start:]
    return strict


def read_xml(path: str) -> "Element":
    from xml.etree import ElementTree

    class Builder(ElementTree.TreeBuilder):
        depth = 0

        def start(self, tag: str, attributes: dict[str, str], /) -> "Element":
            self.depth += 1
            if self.depth > _DEEPEST_XML:
                raise Invalid("it is nested too deeply")
            return super().start(tag, attributes)

        def end(self, tag: str, /) -> "Element":
            self.depth -= 1
            return super().end(tag)

        def doctype(self, *_: object) -> None:
            raise Invalid("it has a DOCTYPE, whose entities could fill the memory; remove that")

    data = read_limited(path, MAX_XML_BYTES)
    try:
        # The parser goes on to the end of what it was fed, even after a refusal.
        pieces = (data[at : at + _XML_PIECE] for at in range(0, len(data), _XML_PIECE))
        parser = ElementTree.XMLParser(target=Builder())
        for piece in pieces:
            parser.feed(piece)
        root: Element = parser.close()
        return root
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise Invalid(f"its XML cannot be read ({error})") from error
