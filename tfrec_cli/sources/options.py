"""The options that say how to read the sources."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from tfrec_cli.csv_text import list_items
from tfrec_cli.errors import OptionError
from tfrec_cli.fs import PathLike, as_path
from tfrec_cli.options import Options, check_choice, flag, option
from tfrec_cli.spelling import flag_name, option_name

Source = PathLike | Sequence[PathLike]

TASKS = ("classification", "multilabel", "regression", "segmentation", "detection", "image_to_image", "unlabelled")
_OWN_NAMES = ("image", "mask", "target", "label", "labels", "boxes", "filename", "tile_y", "tile_x", "path", "split")
ROLES = {"segmentation": "mask", "image_to_image": "target"}  # the picture that each task predicts


def is_list(value: object) -> bool:
    return value is not None and not isinstance(value, str | os.PathLike)


def _optional_choice(text: str, *choices: str) -> Any:
    return option(None, text, check=partial(check_choice, choices=choices), choices=choices)


def _columns(name: str, value: Any) -> tuple[str, ...]:
    return tuple(map(str, [value] if isinstance(value, str | int) else value))


def _column_list(name: str, value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item for text in _columns(name, value) for item in list_items(text)))


def _further(name: str, value: Any) -> dict[str, Any]:
    given = [value] if isinstance(value, str) else value
    pairs = list(value.items()) if isinstance(value, Mapping) else [str(each).partition("=")[::2] for each in given]
    for own, where in pairs:
        if not re.fullmatch(r"[A-Za-z]\w*", str(own), re.ASCII) or (isinstance(where, str) and not where):
            raise OptionError(
                f"{name} must look like depth=folder, with a name of letters, digits and _, not {value!r}"
            )
        if own in _OWN_NAMES or sum(own == other for other, _ in pairs) > 1:
            raise OptionError(f"{name}: the name {own} is taken. Choose another.")
    return dict(pairs)


def _paths(name: str, value: Any) -> tuple[str, ...]:
    return tuple(map(as_path, value if isinstance(value, list | tuple) else [value]))


@dataclass(frozen=True, kw_only=True)
class Inputs(Options):
    """In Python, `masks`, `targets` and `labels` may also be lists or arrays that are parallel to the source."""

    task: str | None = _optional_choice("What the data is for. Give it when tfrec finds several readings.", *TASKS)
    masks: Source | None = option(None, "Masks, paired by name. NAME is a folder in each split.", "DIR|PATTERN|NAME")
    targets: Source | None = option(None, "Target images for image-to-image training.", "DIR|PATTERN|NAME")
    with_: Mapping[str, Any] = option(
        (), "A further input image for each sample. Repeat it for more.", "NAME=DIR|PATTERN", _further, repeatable=True
    )
    side_by_side: str | None = _optional_choice("Each file's halves are the image (A) and its target (B).", "AB", "BA")
    classes: PathLike | Sequence[str] | None = option(
        None, "Class names, ids and colours from a file or an earlier build. none uses no file.", "FILE|DATASET|none"
    )
    labels: PathLike | Sequence[Any] | None = option(None, "A CSV, TSV or `path label` list.", "TABLE")
    path_column: str | int | None = option(None, "The table's column of file names.", "NAME|N")
    label_column: tuple[str, ...] = option(
        (),
        "The table's column of labels. Repeat it for multi-label or regression.",
        "NAME|N",
        _columns,
        repeatable=True,
    )
    columns: tuple[str, ...] = option(
        (), "Table columns to store too. NAME:text or NAME:float sets the type.", "A,B", _column_list, repeatable=True
    )
    label_separator: str | None = option(None, "What separates the labels in a cell, or `none`.", "TEXT")
    mask_suffix: str | None = option(None, "Use the masks whose names end with this.", "TEXT")
    annotations: tuple[str, ...] = option(
        (),
        "Boxes or outlines: COCO, VOC, YOLO, LabelMe, CVAT, a table. Repeatable.",
        "FILE|DIR",
        _paths,
        repeatable=True,
    )
    rle_order: str | None = _optional_choice("Which way a table's run lengths go.", "column", "row")
    exclude: tuple[str, ...] = option(
        (),
        "Leave out what a list of filenames, a glob, a picture or a folder names. Repeatable.",
        "FILE|GLOB",
        _paths,
        repeatable=True,
    )
    only_class: tuple[str, ...] = option(
        (), "Keep only these classes, numbered in the order given. Repeatable.", "NAME", _columns, repeatable=True
    )
    skip_empty: bool = flag("Leave out of train the tiles or images that have no object.")

    def check_together(self) -> None:
        others = (self.masks, self.targets, self.side_by_side, self.labels)
        if self.annotations and (
            self.task not in (None, "detection", "segmentation") or any(o is not None for o in others)
        ):
            raise OptionError(
                f"{option_name('annotations')} is for detection or segmentation, without {option_name('masks')}, "
                f"{option_name('targets')} or {option_name('labels')}"
            )
        given = {"masks": "segmentation", "targets": "image_to_image", "side_by_side": "image_to_image"}
        given = {flag_name(name): task for name, task in given.items() if getattr(self, name) is not None}
        if len(given) > 1:
            raise OptionError(f"{' and '.join(given)} exclude each other: a mask holds class ids, a target is an image")
        for name, task in given.items():
            if self.task not in (None, task):
                raise OptionError(f"{name} is for the task {task}, not {self.task}. Leave out one of them.")
        if self.task == "unlabelled" and self.names_labels:
            raise OptionError(
                f"the task unlabelled takes the images alone, so leave out {option_name('labels')} and "
                f"{option_name('label_column')}"
            )
        if self.label_separator == "":
            raise OptionError(
                f"{option_name('label_separator')} must not be empty; pass none for one label in each cell"
            )

    def changed(self, changes: Mapping[str, Any]) -> "Inputs":
        """Returns these options with the `changes` that concern them. None restores a default."""
        return self.take({field.name: getattr(self, field.name) for field in self.declared()} | dict(changes))

    @property
    def names_labels(self) -> bool:
        return self.labels is not None or bool(self.label_column)
