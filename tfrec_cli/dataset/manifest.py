"""tfrec.json: what a dataset holds. It is written last, so its presence marks a whole dataset."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from tfrec_cli import fs
from tfrec_cli.errors import DataError
from tfrec_cli.images.formats import Encoding
from tfrec_cli.schema.feature import ColumnType
from tfrec_cli.schema.schema import Task
from tfrec_cli.schema.sizes import Count, SizeRange
from tfrec_cli.text import format_list, human_bytes, plural, printable

MANIFEST_NAME = "tfrec.json"
FORMAT_VERSION = 3  # the newest. A dataset is written as the oldest version whose readers do not misread it
BOXES_EACH = "boxes in a record"  # the name of `box_counts` among a split's counts
MAX_MANIFEST_BYTES = 256_000_000
_COUNT_BYTES = len("    0,\n")  # the least that one class count takes in the file

Dtype = Literal["uint8", "uint16", "float32"]
Level = Annotated[int, Meta(ge=0, le=255)]
# No name in a manifest may lead out of its folder.
FileName = Annotated[str, Meta(pattern=r"\A[^/\\:.\x00][^/\\:\x00]*\Z")]
SideFileName = Annotated[str, Meta(pattern=r"\A(index/)?[^/\\:.\x00][^/\\:\x00]*\Z")]


class ImageSummary(Struct, frozen=True, kw_only=True):
    """What all images, all masks or all targets of a dataset have in common."""

    channels: Annotated[int, Meta(ge=1, le=65535)]  # what the reader returns
    dtype: Dtype
    formats: list[Literal["jpeg", "png", "raw"]]  # raw is never mixed with another
    depths: list[Count]  # the stored channel counts: [1, 3] if grey files are kept among colour ones
    size: SizeRange


class Shard(Struct, frozen=True, kw_only=True):
    name: FileName
    records: Count
    bytes: Count
    checksum: str  # "crc32c:" and eight hex digits, over the file as stored


class Split(Struct, frozen=True, kw_only=True):
    records: Count
    bytes: Count
    shards: list[Shard]
    image_size: SizeRange | None = None
    target_size: SizeRange | None = None
    class_counts: list[Count] | None = None  # records, or boxes, per class id
    box_counts: dict[Count, Count] | UnsetType = UNSET  # records per number of boxes, crowds aside
    mask_pixels: dict[int, Count] | None = None  # pixels per stored mask value
    labelled: bool | UnsetType = UNSET  # false for a split of inputs alone, beside labelled ones

    @property
    def is_labelled(self) -> bool:
        return self.labelled is not False

    def counts(self) -> dict[str, Mapping[int, int]]:
        """Returns the counts of each class, by feature."""
        labels = self.class_counts and {id_: count for id_, count in enumerate(self.class_counts) if count}
        counts = {"label": labels, "mask": self.mask_pixels, BOXES_EACH: self.box_counts}
        return {name: own for name, own in counts.items() if isinstance(own, dict)}


class Column(Struct, frozen=True):
    key: str
    type: ColumnType


class Skipped(Struct, frozen=True):
    path: str
    reason: str


class Manifest(Struct, frozen=True, kw_only=True):
    format_version: int = 1
    task: Task
    layout: Literal["default", "tf-models", "foreign"] = "default"
    encoding: Encoding = "auto"
    compression: Literal["none", "gzip"] = "none"
    classes: list[str] | None = None  # names in id order
    mask_colours: list[tuple[Level, Level, Level]] | None = None  # in id order
    # Source value ("255") or colour ("64,128,64") to stored id; None where values are stored as they are.
    mask_mapping: dict[str, Count] | None = None
    mask_threshold: Count | None = None  # source values from here up are stored as 1, others as 0
    ignore_value: Count | None = None
    image: ImageSummary | None = None  # None only for the task "records"
    mask: ImageSummary | None = None
    target: ImageSummary | None = None
    further: dict[str, ImageSummary] | UnsetType = UNSET  # the other input images, by name
    label_classes: list[str] | UnsetType = UNSET  # of a label that is stored beside a mask or a target
    several_labels: bool | UnsetType = UNSET  # true if that label is a list of ids
    columns: dict[str, Column] | UnsetType = UNSET  # by name
    answers: list[str] | UnsetType = UNSET  # the columns that a regression predicts
    splits: dict[FileName, Split]
    side_files: list[SideFileName] = []  # everything else that was written, apart from this file
    conversions: dict[str, Count] = {}
    skipped: list[Skipped] = []
    left_out: dict[str, Count] | UnsetType = UNSET  # samples, by the option that left them out
    grouped_by: list[str] | UnsetType = UNSET  # what gave the samples' groups, which records do not hold
    options: dict[str, Any] = {}

    def __repr__(self) -> str:
        splits = format_list(f"{name} {split.records:,}" for name, split in self.splits.items())
        classes = f", {plural(len(self.classes), 'class')} ({format_list(self.classes, 4)})" if self.classes else ""
        return f"<Manifest: {self.task}, {plural(self.records, 'record')} ({splits}){classes}>"

    @property
    def records(self) -> int:
        return sum(split.records for split in self.splits.values())

    @property
    def files(self) -> list[str]:
        """Every file of the dataset but the manifest, relative to its folder."""
        return [shard.name for split in self.splits.values() for shard in split.shards] + self.side_files

    def versioned(self) -> "Manifest":
        """Returns the manifest with the oldest format version whose readers do not misread the dataset."""
        has_unlabelled = not all(split.is_labelled for split in self.splits.values())
        is_new = self.task in ("regression", "detection") or self.further or has_unlabelled
        return msgspec.structs.replace(self, format_version=3 if self.several_labels else 2 if is_new else 1)

    def to_json(self) -> bytes:
        """Refuses a manifest that is too large to be read back."""
        data = msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"
        shards = sum(len(split.shards) for split in self.splits.values())
        _check_size(len(data), len(self.classes or ()), len(self.splits), shards, len(self.skipped))
        return data


def check_class_counts_fit(classes: int, splits: int) -> None:
    """Refuses class counts that alone would pass the manifest's limit, before memory is taken for them."""
    _check_size(classes * splits * _COUNT_BYTES, classes, splits)


def _check_size(size: int, classes: int, splits: int, shards: int = 0, skipped: int = 0) -> None:
    if size > MAX_MANIFEST_BYTES:
        counts = {"class": classes, "split": splits, "shard": shards, "skipped file": skipped}
        listed = ", ".join(plural(count, noun) for noun, count in counts.items() if count)
        raise DataError(
            f"{MANIFEST_NAME} would take at least {human_bytes(size)}, past its limit of "
            f"{human_bytes(MAX_MANIFEST_BYTES)}, to list {listed}. Use fewer of those, or make several datasets."
        )


class DamagedManifest(DataError):
    """The file cannot be parsed. Its shards may still be read without it."""


class _Versioned(Struct):
    format_version: Annotated[int, Meta(ge=1)]


def parse_manifest(data: bytes, path: str) -> Manifest:
    try:
        version = msgspec.json.decode(data, type=_Versioned).format_version
        if version > FORMAT_VERSION:
            raise DataError(
                f"{printable(path)} has format version {version}, and this tfrec reads up to version "
                f"{FORMAT_VERSION}. Upgrade tfrec."
            )
        return msgspec.json.decode(data, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise DamagedManifest(
            f"{printable(path)} is damaged: {printable(str(error))}. Restore it from a copy or build again; "
            "the shards can still be read by naming them instead of their folder."
        ) from error


def find_manifest(folder: str) -> Manifest | None:
    """Returns the manifest in `folder`, if it has one."""
    path = fs.join(folder, MANIFEST_NAME)
    if not fs.exists(path):
        return None
    if fs.file_size(path) > MAX_MANIFEST_BYTES:
        raise DataError(f"{printable(path)} is too large to be a tfrec manifest. Restore it or build again.")
    return parse_manifest(fs.read_bytes(path), path)
