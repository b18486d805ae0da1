"""What a source that is no folder gives."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from tfrec_cli.classes.table import ClassTable

Row = Mapping[str, Any]
ROW_KEYS = ("image", "label", "mask", "target", "split", "group", "filename", "boxes", "labels", "is_crowd")
TILE_KEYS = ("tile_y", "tile_x")


@dataclass(frozen=True, kw_only=True)
class Rows:
    """A row has some of ROW_KEYS, and any others. None stands for no value.

    A picture is a path, encoded bytes, an array, a Pillow image or an `fs.Extent`. `boxes` are pixel yxyx, and `labels`
    their classes.
    """

    rows: Iterable[Row]  # read once
    layout: str  # the source, in words
    classes: ClassTable | None = None  # names the ids of `label`, or of `labels`
    mask_classes: ClassTable | None = None
    multilabel: bool = False  # even if every row has one label
    relative_boxes: bool = False  # they are fractions of the image
    tiled: bool = False  # the rows have TILE_KEYS
    # The keys that are stored without being asked for. The user's --with, --columns and --label-column add to them.
    further: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    answers: tuple[str, ...] = ()
    inputs: Collection[str] = ()  # the files that are read
