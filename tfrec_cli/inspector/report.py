"""What inspect found, as plain values: the Python result, the JSON output and the input of each rendering."""

from collections import Counter
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, cast

import msgspec

from tfrec_cli.classes.table import names_in_order
from tfrec_cli.dataset.box_stats import SIZE_NAMES
from tfrec_cli.dataset.image_stats import ImageStats
from tfrec_cli.inspector.deep import DeepReport
from tfrec_cli.inspector.feature_stats import FeatureStats, Range
from tfrec_cli.inspector.findings import Finding
from tfrec_cli.inspector.listing import ListedRecord, list_name, shown_value
from tfrec_cli.inspector.stats import DatasetStats
from tfrec_cli.schema.boxes import Boxes
from tfrec_cli.schema.schema import Schema
from tfrec_cli.schema.sizes import SizeRange
from tfrec_cli.tfrecord.example import FeatureType, Kind
from tfrec_cli.tfrecord.scan import Damage

_PICTURE_KEYS = ["key", "storage", "dtype", "channels", "depths", "formats", "size", "planar", "likely_shapes"]
_PICTURE_KEYS += ["height_key", "width_key", "depth_key", "shape_key"]


@dataclass(frozen=True)
class FileReport:
    path: str
    split: str
    records: int
    bytes: int
    compression: str


@dataclass(frozen=True)
class SplitReport:
    records: int
    bytes: int
    shards: int
    labelled: bool


@dataclass(frozen=True, kw_only=True)
class FeatureReport:
    key: str
    type: FeatureType
    sequence: bool  # one of a SequenceExample's feature lists
    records: int  # those that have the key
    share: float
    length: Range  # fewest and most values in a record
    range: Range | None  # of the numbers
    sizes: Range | None  # of the byte strings
    commonest: list[tuple[Any, int]] | None  # None if values are many or long
    distinct: int | None
    example: Any


@dataclass(frozen=True, kw_only=True)
class PictureReport:
    key: str
    formats: dict[str, int]
    channels: dict[int, int]
    dtypes: dict[str, int]
    size: SizeRange | None
    commonest_sizes: list[tuple[int, int, int]]  # height, width, pictures


@dataclass(frozen=True)
class DuplicateReport:
    split: str
    filename: str | None  # as the record stores it
    path: str  # of the record file
    record: int


@dataclass(frozen=True, kw_only=True)
class Report:
    ok: bool
    records: int
    bytes: int
    verified: bool  # whether every checksum was read; not so with `quick`
    kind: Kind | None
    image_key: str | None
    mask_key: str | None
    label_key: str | None
    classes: list[str] | None
    splits: dict[str, SplitReport]
    files: list[FileReport]
    features: dict[str, FeatureReport]
    schema: Schema
    pictures: dict[str, PictureReport]  # of the image, the mask and the target
    class_counts: dict[str, dict[int, int]]  # split, class id: records, or boxes
    box_sizes: dict[str, dict[str, int]]  # split, and small, medium or large: boxes
    images_without_boxes: dict[str, int]  # by split
    mask_pixels: dict[str, dict[int, int]]  # split, value: pixels
    masks_sampled: int | None  # how many masks `mask_pixels` is from, if not from all
    problems: list[Damage]
    more_problems: int  # past those that are listed
    warnings: list[Finding]
    near_duplicates: list[list[DuplicateReport]] | None = None  # with `duplicates`; identical images count too
    first_records: list[ListedRecord] = field(default_factory=list)
    deep: DeepReport | None = None
    code: str | None = None

    @property
    def layout(self) -> SimpleNamespace:
        """The schema in the flat form that the JSON has."""
        schema, mask, label, boxes = self.schema, self.schema.mask, self.schema.label, self.schema.boxes
        pictures = {name: {key: getattr(each, key) for key in _PICTURE_KEYS} for name, each in schema.pictures.items()}
        return SimpleNamespace(
            name=schema.origin,
            **dict.fromkeys(("image", "mask", "target")) | pictures,
            label_key=self.label_key,
            label_type=label.type if label else "int64",
            multilabel=bool(label and label.multi),
            label_width=label and label.width,
            label_text_key=label and label.text_key,
            boxes=boxes and _box_keys(boxes),
            filename_key=getattr(schema.features.get("filename"), "key", None),
            classes=schema.classes,
            mask_colours=mask and mask.colours,
            mask_is_coloured=bool(mask and mask.by_colour),
            ignore_value=mask and mask.ignore_value,
            sampled=not schema.exact,
        )

    def to_dict(self) -> dict[str, Any]:
        """Returns the report as `inspect --json` prints it."""
        values = {name: value for name, value in vars(self).items() if name != "schema"} | {"layout": vars(self.layout)}
        return cast(dict[str, Any], msgspec.to_builtins(values, str_keys=True))


def _box_keys(boxes: Boxes) -> dict[str, str | None]:
    label, keys = boxes.label, dict(zip(("ymin", "xmin", "ymax", "xmax"), boxes.sides * 4, strict=False))
    ids, names = (
        (None, None) if label is None else (None, label.key) if label.type == "bytes" else (label.key, label.text_key)
    )
    return {**keys, "label_key": ids, "text_key": names}


def make_report(stats: DatasetStats, warnings: list[Finding], *, verified: bool) -> Report:
    records, schema, unlabelled = stats.records, stats.schema, stats.records.unlabelled
    files = [
        FileReport(file.path, file.split, stats.counts[file.path], file.bytes, file.compression)
        for file in records.files
    ]
    total, classes = (
        sum(file.records for file in files),
        schema.classes or (names_in_order(stats.labels.names) if stats.labels.are_classes else None),
    )
    sizes = stats.boxes.sizes if stats.boxes else {}
    return Report(
        ok=not stats.problems,
        records=total,
        bytes=records.bytes,
        verified=verified,
        kind=stats.kind or ("example" if schema.origin == "tfrec" else None),
        image_key=schema.image.key if schema.image else None,
        mask_key=schema.mask.key if schema.mask else None,
        label_key=schema.label.key if schema.label else None,
        classes=None if classes is None else list(classes),
        splits={
            name: _split([file for file in files if file.split == name], name not in unlabelled)
            for name in records.splits
        },
        files=files,
        features={} if stats.kind == "other" else _features(stats.keys.features(), total),
        schema=schema,
        pictures={role: _pictures(each) for role, each in stats.pictures.items() if verified},
        class_counts=_ordered(stats.labels.counts) if stats.labels.are_classes else {},
        box_sizes={split: {name: own[name] for name in SIZE_NAMES} for split, own in sizes.items()},
        images_without_boxes={split: own[0] for split, own in stats.boxes.each.items()} if stats.boxes else {},
        mask_pixels=_ordered(stats.masks.counts),
        masks_sampled=stats.masks.decoded if stats.masks.passed_over else None,
        problems=stats.problems,
        more_problems=stats.more_problems,
        warnings=warnings,
        near_duplicates=_near_duplicates(stats),
    )


def _near_duplicates(stats: DatasetStats) -> list[list[DuplicateReport]] | None:
    if stats.duplicates is None:
        return None
    return [
        [DuplicateReport(place.split, filename, place.path, place.record) for place, filename, _ in group.members]
        for group in stats.duplicates.groups
    ]


def _split(files: list[FileReport], labelled: bool) -> SplitReport:
    return SplitReport(sum(file.records for file in files), sum(file.bytes for file in files), len(files), labelled)


def _ordered(counts: dict[str, Counter[int]]) -> dict[str, dict[int, int]]:
    return {split: dict(sorted(each.items())) for split, each in counts.items() if each}


def _features(features: list[FeatureStats], total: int) -> dict[str, FeatureReport]:
    in_context = {stats.key for stats in features if not stats.in_lists}
    reports: dict[str, FeatureReport] = {}
    for stats in features:
        name = list_name(stats.key, stats.in_lists and stats.key in in_context)
        limits = (shown_value(stats.range[0]), shown_value(stats.range[1])) if stats.range else None
        commonest = stats.counts.most_common(5) if stats.counts else None
        reports[f"{name} (as {stats.type})" if name in reports else name] = FeatureReport(
            key=stats.key,
            type=stats.type,
            sequence=stats.in_lists,
            records=stats.records,
            share=stats.records / total,
            length=stats.length or (0, 0),
            range=None if stats.type == "bytes" else limits,
            sizes=limits if stats.type == "bytes" else None,
            commonest=commonest and [(shown_value(value), count) for value, count in commonest],
            distinct=len(stats.counts) if stats.counts else None,
            example=shown_value(stats.first),
        )
    return reports


def _pictures(stats: ImageStats) -> PictureReport:
    return PictureReport(
        key=stats.feature.key,
        formats=dict(stats.formats.most_common()),
        channels=dict(stats.channels.most_common()),
        dtypes=dict(stats.dtypes.most_common()),
        size=stats.size,
        commonest_sizes=[(*size, count) for size, count in stats.sizes.most_common(500)],
    )
