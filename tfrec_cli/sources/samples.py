"""The samples of a source, with their classes and everything that was left aside."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import msgspec

from tfrec_cli import fs
from tfrec_cli.classes.table import ClassTable
from tfrec_cli.errors import DataError, Doubt, Way
from tfrec_cli.schema.feature import ColumnType
from tfrec_cli.schema.label import Label
from tfrec_cli.schema.schema import Task
from tfrec_cli.sources.command import Command
from tfrec_cli.sources.pictures import Content, Picture, files_of, path_of
from tfrec_cli.text import plural

DEFAULT_SPLIT = "train"
_FEW_BAD, _FEW_SHARE = 2, 0.1  # so many bad files are few, as is this share of the good ones


class Sample(msgspec.Struct, gc=False):
    """A finder leaves `split` empty where it sees none, and gives a label as a tuple of names."""

    path: str  # absolute
    split: str = ""
    values: Mapping[str, Any] = {}  # by feature name. Samples share equal ones, for memory
    groups: tuple[Hashable, ...] = ()  # samples that share any of these stay in one split
    image: Picture | None = None  # where the image is not the file at `path`

    def replace(self, **changes: Any) -> "Sample":
        return msgspec.structs.replace(self, **changes)

    @property
    def class_ids(self) -> tuple[int, ...]:
        if "boxes" in self.values:
            return cast(tuple[int, ...], self.values["boxes"].class_ids)
        label: Label = self.values.get("label", ())
        return (label,) if isinstance(label, int) else label

    def picture(self, name: str) -> Content:
        return self.image or self.path if name == "image" else cast(Content, self.values[name])

    def path_of(self, name: str) -> str:
        return path_of(self.picture(name))

    def files(self, further: Sequence[str] = ()) -> Iterator[str]:
        yield self.path
        for name in (*further, "mask", "target"):
            if name in self.values:
                yield from files_of(self.values[name])


def pictures_of(samples: Iterable[Sample], name: str) -> list[Content]:
    """Returns the picture of this name in each sample that has it."""
    if name == "image":
        return [sample.image or sample.path for sample in samples]
    return [sample.values[name] for sample in samples if name in sample.values]


def paths_of(samples: Iterable[Sample], name: str) -> list[str]:
    return list(map(path_of, pictures_of(samples, name)))


class BadFile(NamedTuple):
    path: str  # absolute
    reason: str


@dataclass(kw_only=True)
class SourceListing:
    """One reading of a source: which files it uses as what."""

    root: str  # records name their files relative to this
    layout: str  # how the source was read, in words
    samples: list[Sample] = field(default_factory=list)  # those of unlabelled splits come last
    pictures: tuple[str, ...] = ("image",)  # the image, and any picture that is predicted
    further: tuple[str, ...] = ()  # the names of the other input images
    columns: dict[str, ColumnType] = field(default_factory=dict)  # those that are stored and not predicted
    labelled: bool = False  # samples have a class label
    label_column: str = ""  # the table and column that the labels were typed into, in words
    label_heading: str = ""  # that column's own name
    classes: ClassTable | None = None  # of the label, once its names are numbered
    multilabel: bool = False
    has_boxes: bool = False  # labelled samples have an Annotation as "boxes", and `classes` are its objects'
    tiled: bool = False  # samples are tiles already, and have tile_y and tile_x
    from_annotations: bool = False  # the boxes or masks come from annotation files
    mask_classes: ClassTable | None = None  # the class file of the masks, if there is one
    kept_mask_classes: tuple[str, ...] = ()  # if only some are kept, in their new order
    answers: tuple[str, ...] = ()  # the columns that a regression predicts
    unlabelled: set[str] = field(default_factory=set)  # the splits that have inputs alone, beside labelled ones
    grouped_by: list[str] = field(default_factory=list)  # what gave the samples' groups, in words
    lost_groups: list[str] = field(default_factory=list)  # what gave the groups that its records do not hold
    column_uses: dict[str, str] = field(default_factory=dict)  # what each column of a table became
    command: Command = field(default_factory=Command)
    way: Way = field(default_factory=Way)  # the options that say this reading outright
    declared: dict[str, str] = field(default_factory=dict)  # the split that data.yaml gives each image
    backgrounds: dict[str, Mapping[str, Any]] = field(default_factory=dict)  # for images without an annotation file
    omitted: set[str] = field(default_factory=set)  # pictures that the source itself sets aside
    excluded: set[str] = field(default_factory=set)  # pictures that the user sets aside, with their partners
    unanswered: int = 0  # how many of the bad files only lack their answer, or their image
    alternatives: list[Doubt] = field(default_factory=list)  # other readings, which become warnings with a command
    others: list[tuple[Way, str, int]] = field(default_factory=list)  # those that work, with their task and records
    inventory: list[str] = field(default_factory=list)  # in a dry run: the families of files, and what each became
    left_out: Counter[str] = field(default_factory=Counter)  # samples, by the option that left them out
    scratch: fs.Scratch = field(default_factory=fs.Scratch)  # holds what its pictures are read from
    bad: list[BadFile] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unused: Counter[str] = field(default_factory=Counter)  # images, by absolute folder
    inputs: set[str] = field(default_factory=set)  # the folders and tables that were read

    @property
    def all_pictures(self) -> tuple[str, ...]:
        return "image", *self.further, *self.pictures[1:]

    def stop(self, cause: str, ways: Iterable[Way], count: int | None = None, ending: str = "") -> DataError:
        """Returns the error that offers ways which keep this reading, and then the other readings."""
        count = count or len(self.samples)
        return self.stop_with_counts(cause, [(way, count) for way in ways], "image", ending)

    def stop_with_counts(self, cause: str, ways: Iterable[tuple[Way, int]], noun: str, ending: str = "") -> DataError:
        """Returns what `stop` does, for ways that each give their own number of records."""
        tried = [
            (way._replace(meaning=f"{plural(count, noun)}, {way.meaning}"), self.task, count) for way, count in ways
        ]
        return self.command.stop(cause, [*tried, *self.others], ending)

    def are_few(self, bad: Sequence[BadFile], good: int) -> bool:
        """Returns whether bad files are mishaps that may be skipped, and no sign of a wrong reading."""
        # A table whose rows name absent images is one bad file, and loses no picture.
        damaged = len({file.path for file in bad}) - self.unanswered
        return good > 0 and self.unanswered <= good and damaged <= max(_FEW_BAD, _FEW_SHARE * good)

    def used_files(self) -> set[str]:
        return {path for sample in self.samples for path in sample.files(self.further)}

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
