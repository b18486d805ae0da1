"""Converts the values of a row: pictures to image files, labels to names, and further keys to columns."""

import io
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfrec_cli import fs
from tfrec_cli.classes.table import class_name
from tfrec_cli.csv_text import AS_FLOAT, AS_TEXT, FLOAT32_MAX
from tfrec_cli.images import npy
from tfrec_cli.schema.feature import ColumnType
from tfrec_cli.sources.pictures import Content, Embedded

_ARRAY_MODES = ("L", "RGB", "I", "I;16", "F")  # Pillow's modes that an array says all of
_EXACT_FLOATS = 2**24


class BadValue(Exception):
    """The text reads on from the name of a sample's key."""


class Packed(NamedTuple):
    """Bytes from which a worker makes an image file, such as a record with raw pixels."""

    data: bytes | fs.Extent
    unpack: Callable[[bytes], bytes]  # raises BadImage


class _Unpacked(Embedded, frozen=True):
    unpack: Callable[[bytes], bytes]

    def read(self) -> bytes:
        return self.unpack(super().read())


def as_content(value: Any, path: str, spool: fs.Spool) -> Content:
    """Returns a picture that can be read twice. All but paths and extents go into the spool."""
    if isinstance(value, Mapping) and "bytes" in value:  # as Hugging Face gives a picture that it has not decoded
        value = value["bytes"] or value.get("path")
    if isinstance(value, str | os.PathLike):
        return fs.absolute(fs.as_path(value))
    data, unpack = value if isinstance(value, Packed) else (value, None)
    extent = data if isinstance(data, fs.Extent) else spool.add(_as_file(data))
    return _Unpacked(path, (), extent, unpack) if unpack else Embedded(path, (), extent)


def _as_file(value: Any) -> bytes | memoryview:
    if isinstance(value, bytes | bytearray | memoryview):
        return memoryview(value)
    if hasattr(value, "getpalette") and value.mode not in _ARRAY_MODES:  # a Pillow image; a palette may hold ids
        out = io.BytesIO()
        image = value if value.mode in ("1", "P", "LA", "RGBA") else value.convert("RGB")
        image.save(out, "PNG", compress_level=1, exif=b"")
        return out.getbuffer()
    try:
        pixels = np.asarray(value)
    except (ValueError, TypeError, OSError) as error:
        raise BadValue(f"cannot be read as an array ({error})") from error
    if pixels.dtype.kind in "SO" and not pixels.ndim and isinstance(pixels.item(), bytes):  # a string tensor
        return memoryview(value.numpy() if hasattr(value, "numpy") else pixels.item())
    if pixels.dtype.kind not in "buif" or pixels.ndim not in (2, 3):
        raise BadValue(
            f"is {type(value).__name__} of shape {pixels.shape}. Give an array [H, W] or [H, W, C], a Pillow image, "
            "encoded bytes or a path"
        )
    return npy.encode(pixels)


def plain(value: Any) -> Any:
    """Returns an array or a tensor as Python's numbers, text and lists."""
    if hasattr(value, "__array__"):
        value = np.asarray(value).tolist()
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value


def as_list(value: Any) -> list[Any]:
    value = plain(value)
    return list(map(plain, value)) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def label_name(label: Any, names: Sequence[str]) -> str:
    """Returns the name of a label. A whole number is an id if the source has `names`."""
    if label is None or label != label or label == "":
        raise BadValue("is empty. Give a name or an integer")
    if isinstance(label, bool) or (isinstance(label, float) and label.is_integer()):
        label = int(label)
    if not (names and isinstance(label, int)):
        return class_name(str(label))
    if not 0 <= label < len(names):
        raise BadValue(f"is {label}, and the source names only the classes from 0 to {len(names) - 1}")
    return names[label]


def as_numbers(value: Any) -> list[float]:
    numbers = as_list(value)
    if not all(isinstance(number, int | float) and abs(number) <= FLOAT32_MAX for number in numbers):
        raise BadValue(f"is {str(value)[:40]}, and not a number that tfrec can store")
    return numbers


def as_cell(value: Any) -> str | float | None:
    if not isinstance(value := plain(value), str | int | float | None):
        raise BadValue(f"is {type(value).__name__}, and a column holds one number or text")
    return int(value) if isinstance(value, bool) else value


def typed_column(cells: Sequence[Any], ending: str) -> tuple[ColumnType, list[Any]]:
    """Returns the type that holds these cells, and them in it. `ending` is the type that the user asked for."""
    filled = [cell for cell in cells if cell is not None and cell == cell]
    are_whole = all(isinstance(cell, int) for cell in filled)
    is_complete, largest = len(filled) == len(cells), max(map(abs, filled), default=0) if are_whole else 0
    if not ending and are_whole and is_complete and largest < 2**63:
        return "int64", list(cells)
    has_text = any(isinstance(cell, str) or FLOAT32_MAX < abs(cell) < math.inf for cell in filled)
    if ending == AS_TEXT or has_text or (largest > _EXACT_FLOATS and not ending):
        return "text", ["" if cell is None or cell != cell else str(cell) for cell in cells]
    numbers = [math.nan if cell is None else float(cell) for cell in cells]
    return "float", np.array(numbers, np.float32).tolist() if ending == AS_FLOAT else numbers
