"""What a source that is no folder gives."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tfrec_cli.classes.table import ClassTable

Row = Mapping[str, Any]
ROW_KEYS = ("image", "label", "mask", "target", "split", "group", "filename", "boxes", "labels", "is_crowd")
TILE_KEYS = ("tile_y", "tile_x")
COLUMN, FURTHER = "column/", "with/"  # start the keys of a source's own columns and images, whatever their names


@dataclass(frozen=True, kw_only=True)
class Rows:
    """A row has some of ROW_KEYS, and any others. None stands for no value.

    A picture is a path, encoded bytes, an array, a Pillow image, an `fs.Extent` or a `Packed`. `boxes` are pixel yxyx,
    and `labels` their classes.
    """

    rows: Iterable[Row]  # read once
    layout: str  # the source, in words
    classes: ClassTable | None = None  # names the ids of `label`, or of `labels`
    mask_classes: ClassTable | None = None
    multilabel: bool = False  # even if every row has one label
    relative_boxes: bool = False  # they are fractions of the image
    tiled: bool = False  # the rows have TILE_KEYS
    prefix: str = ""  # COLUMN, from a reader that has chosen the image, the label and the mask itself
    blank_splits: bool = False  # a split in which every list of labels or boxes is empty is unlabelled
    # The names that are stored without being asked for. The user's --with, --columns and --label-column add to them.
    further: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    answers: tuple[str, ...] = ()
    inputs: Collection[str] = ()  # the files that are read
    lost_groups: Sequence[str] = ()  # what gave the groups that the rows no longer have
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
