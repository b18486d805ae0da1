"""The options that say how to read the sources."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tfrec_cli.errors import OptionError
from tfrec_cli.fs import PathLike
from tfrec_cli.options import Options, option

Source = PathLike | Sequence[PathLike]


@dataclass(frozen=True, kw_only=True)
class Inputs(Options):
    """In Python, `masks`, `targets` and `labels` may also be a list that is parallel to a list of image paths."""

    masks: Source | None = option(None, "Masks, paired by name. NAME is a folder in each split.", "DIR|GLOB|NAME")
    targets: Source | None = option(None, "Target images for image-to-image training.", "DIR|GLOB|NAME")
    classes: PathLike | Sequence[str] | None = option(
        None, "Class names, ids and colours from a file or an earlier build.", "FILE|DATASET"
    )
    labels: PathLike | Sequence[Any] | None = option(None, "A CSV, TSV or `path label` list.", "TABLE")
    path_column: str | int | None = option(None, "The table's column of file names.", "NAME|N")
    label_column: str | int | None = option(None, "The table's column of labels.", "NAME|N")
    label_separator: str | None = option(None, "What separates the labels in a cell, or `none`.", "TEXT")
    mask_suffix: str | None = option(None, "Use the masks whose names end with this.", "TEXT")

    def check_together(self) -> None:
        if self.targets is not None and self.masks is not None:
            raise OptionError("masks and targets exclude each other: a mask holds class ids, a target is an image")
        if self.label_separator == "":
            raise OptionError("label_separator must not be empty; pass none for one label in each cell")
