"""The samples of a source, with their classes and everything that was left aside."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tfrec_cli.classes.table import ClassTable
from tfrec_cli.errors import DataError
from tfrec_cli.schema.label import Label
from tfrec_cli.schema.schema import Task
from tfrec_cli.text import plural

DEFAULT_SPLIT = "train"
_PICTURES = {"segmentation": ("mask",), "image_to_image": ("target",)}


class Sample(NamedTuple):
    path: str  # absolute
    split: str = DEFAULT_SPLIT
    values: Mapping[str, Any] = {}  # by feature name; a picture's is its path. Samples share equal ones, for memory
    group: str | None = None

    @property
    def class_ids(self) -> tuple[int, ...]:
        label: Label = self.values.get("label", ())
        return (label,) if isinstance(label, int) else label

    def path_of(self, picture: str) -> str:
        return self.path if picture == "image" else str(self.values[picture])


class BadFile(NamedTuple):
    path: str  # absolute
    reason: str


@dataclass(kw_only=True)
class SourceListing:
    root: str  # records name their files relative to this
    task: Task
    layout: str  # how the source was read, in words
    samples: list[Sample]
    classes: ClassTable | None = None  # for masks, the class file if there is one
    bad: list[BadFile] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unused: Counter[str] = field(default_factory=Counter)  # images, by absolute folder
    inputs: set[str] = field(default_factory=set)  # the folders and tables that were read

    @property
    def pictures(self) -> tuple[str, ...]:
        """The names of the features that are files, the image first."""
        return "image", *_PICTURES.get(self.task, ())

    def leave_out_test(self, images: int, lacking: str) -> None:
        if images:
            self.notes.append(f"The test split ({plural(images, 'image')}) has no {lacking} and is left out.")


def choose_one(cause: str, commands: Mapping[str, int], noun: str = "image") -> DataError:
    """Returns the stop for a source with several readings. `commands` has each one's count of samples."""
    lines = [f"  {plural(count, noun)}:  {command}" for command, count in commands.items()]
    return DataError(f"{cause} Choose one:\n" + "\n".join(lines[:19] + lines[19:][-1:]))
