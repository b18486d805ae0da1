"""The options that say how to read the sources."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tfrec_cli.errors import OptionError
from tfrec_cli.fs import PathLike

Source = PathLike | Sequence[PathLike]


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """`masks`, `targets` and `labels` are a path, or a list parallel to a list of image paths."""

    masks: Source | None = None
    targets: Source | None = None
    labels: PathLike | Sequence[Any] | None = None
    classes: PathLike | Sequence[str] | None = None
    path_column: str | int | None = None
    label_column: str | int | None = None
    label_separator: str | None = None
    mask_suffix: str | None = None

    def __post_init__(self) -> None:
        if self.targets is not None and self.masks is not None:
            raise OptionError("masks and targets exclude each other: a mask holds class ids, a target is an image")
        if self.label_separator == "":
            raise OptionError("label_separator must not be empty; pass none for one label in each cell")
