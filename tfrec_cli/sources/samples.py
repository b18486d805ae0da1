"""What finding yields: samples, their classes, and everything that was left aside."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from tfrec_cli.classes.table import ClassTable
from tfrec_cli.dataset.manifest import Task

NO_LABEL = -1
DEFAULT_SPLIT = "train"

Label = int | tuple[int, ...]


class Sample(NamedTuple):
    path: str  # absolute
    split: str = DEFAULT_SPLIT
    label: Label = NO_LABEL  # a tuple in multi-label sets
    partner: str | None = None  # the mask or the target
    group: str | None = None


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
