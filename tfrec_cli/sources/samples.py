"""The samples of a source, with their classes and everything that was left aside."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import msgspec

from tfrec_cli.classes.table import ClassTable
from tfrec_cli.schema.feature import ColumnType
from tfrec_cli.schema.label import Label
from tfrec_cli.schema.schema import Task
from tfrec_cli.sources.command import Command

DEFAULT_SPLIT = "train"


class DerivedFile(str):
    """The path of a picture that is made from files, such as several masks or half of an image."""

    def parts(self) -> Sequence[str]:
        """Returns the files that it is made from: by default, the one at its own path."""
        return [str(self)]

    def combine(self, contents: Sequence[bytes]) -> bytes:
        """Returns an image file. Raises BadImage."""
        raise NotImplementedError


class Sample(msgspec.Struct, gc=False):
    """A finder leaves `split` empty where it sees none, and gives a label as a tuple of names."""

    path: str  # absolute
    split: str = ""
    values: Mapping[str, Any] = {}  # by feature name; a picture's is its path. Samples share equal ones, for memory
    groups: tuple[Hashable, ...] = ()  # samples that share any of these stay in one split

    def replace(self, **changes: Any) -> "Sample":
        return msgspec.structs.replace(self, **changes)

    @property
    def class_ids(self) -> tuple[int, ...]:
        if "boxes" in self.values:
            return cast(tuple[int, ...], self.values["boxes"].class_ids)
        label: Label = self.values.get("label", ())
        return (label,) if isinstance(label, int) else label

    def path_of(self, picture: str) -> str:
        return self.path if picture == "image" else cast(str, self.values[picture])

    def files(self, further: Sequence[str] = ()) -> Iterator[str]:
        for path in (self.path, *(self.values[name] for name in (*further, "mask", "target") if name in self.values)):
            yield from path.parts() if isinstance(path, DerivedFile) else [path]


def paths_of(samples: Iterable[Sample], picture: str) -> list[str]:
    """Returns the picture's path in each sample that has it."""
    if picture == "image":
        return [sample.path for sample in samples]
    return [sample.values[picture] for sample in samples if picture in sample.values]


class BadFile(NamedTuple):
    path: str  # absolute
    reason: str


@dataclass(kw_only=True)
class SourceListing:
    root: str  # records name their files relative to this
    layout: str  # how the source was read, in words
    samples: list[Sample] = field(default_factory=list)  # those of unlabelled splits come last
    pictures: tuple[str, ...] = ("image",)  # the image, and any picture that is predicted
    further: tuple[str, ...] = ()  # the names of the other input images
    columns: dict[str, ColumnType] = field(default_factory=dict)  # those that are stored and not predicted
    labelled: bool = False  # samples have a class label
    label_column: str = ""  # the table and column that the labels were typed into, in words
    classes: ClassTable | None = None  # of the label, once its names are numbered
    multilabel: bool = False
    has_boxes: bool = False  # labelled samples have an Annotation as "boxes", and `classes` are its objects'
    from_annotations: bool = False  # the boxes or masks come from annotation files
    mask_classes: ClassTable | None = None  # the class file of the masks, if there is one
    answers: tuple[str, ...] = ()  # the columns that a regression predicts
    unlabelled: set[str] = field(default_factory=set)  # the splits that have inputs alone, beside labelled ones
    grouped_by: list[str] = field(default_factory=list)  # what gave the samples' groups, in words
    column_uses: dict[str, str] = field(default_factory=dict)  # what each column of a table became
    command: Command = field(default_factory=Command)
    bad: list[BadFile] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unused: Counter[str] = field(default_factory=Counter)  # images, by absolute folder
    inputs: set[str] = field(default_factory=set)  # the folders and tables that were read

    @property
    def all_pictures(self) -> tuple[str, ...]:
        return "image", *self.further, *self.pictures[1:]

    def distinct_values(self) -> list[dict[str, Any]]:
        """Returns each mapping of values once. Changing one changes all the samples that share it."""
        return cast(list[dict[str, Any]], list({id(each.values): each.values for each in self.samples}.values()))

    @property
    def task(self) -> Task:
        if "mask" in self.pictures or "target" in self.pictures:
            return "segmentation" if "mask" in self.pictures else "image_to_image"
        if self.has_boxes:
            return "detection"
        if self.labelled:
            return "multilabel" if self.multilabel else "classification"
        return "regression" if self.answers else "unlabelled"
