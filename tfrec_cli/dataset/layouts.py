"""The layouts that tfrec writes, and the schema that a manifest describes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, cast

from msgspec import UNSET

from tfrec_cli.csv_text import heading
from tfrec_cli.dataset.manifest import BOXES_EACH, Column, ImageSummary, Manifest, Split
from tfrec_cli.schema.boxes import Boxes
from tfrec_cli.schema.feature import Feature, Scalar, Text, column_feature
from tfrec_cli.schema.image import Image
from tfrec_cli.schema.label import ClassLabel
from tfrec_cli.schema.mask import Mask
from tfrec_cli.schema.schema import Schema

if TYPE_CHECKING:
    from tfrec_cli.masks.coding import MaskCoding

_COLUMN = "column/"
INTERNAL = "tfrec/"  # starts the names of values that only a build has, which no column or further image can take
BOX_HEADER = ("path", "width", "height", "class", "xmin", "ymin", "xmax", "ymax", "is_crowd", "split")
GROUP_HEADING = "group_key"
_TABLE_HEADINGS = set(map(heading, (*BOX_HEADER, GROUP_HEADING, "label", "label_id")))
TILE_Y, TILE_X = Scalar(key="tile_y"), Scalar(key="tile_x")
SOURCE_ID = Text(key="image/source_id")


def _picture(key: str, prefix: str) -> Image:
    names = ("height", "width", "depth", "format", "dtype")
    return Image(key=key, **{f"{name}_key": prefix + name for name in names})  # type: ignore[arg-type]


# The keys of each feature that a layout can hold. "labels" is the label of a multi-label set.
LAYOUTS = {
    "default": Schema(
        {
            "image": _picture("image_raw", ""),
            "mask": Mask(
                key="mask_raw", format_key="mask_format", dtype_key="mask_dtype", height_key="height", width_key="width"
            ),
            "target": _picture("target_raw", "target_"),
            "label": ClassLabel(key="label"),
            "labels": ClassLabel(key="labels", multi=True),
            "boxes": Boxes(
                key="objects/bbox",
                sides=("objects/bbox",),
                label=ClassLabel(key="objects/label", multi=True),
                crowd_key="objects/is_crowd",
            ),
            "filename": Text(key="filename"),
        }
    ),
    "tf-models": Schema(
        {
            "image": replace(_picture("image/encoded", "image/"), depth_key="image/channels", dtype_key=None),
            "mask": Mask(key="image/segmentation/class/encoded", format_key="image/segmentation/class/format"),
            "label": ClassLabel(key="image/class/label", text_key="image/class/text"),
            "labels": ClassLabel(key="image/class/label", multi=True),
            "boxes": Boxes(
                key="image/object/bbox/xmin",
                sides=tuple(f"image/object/bbox/{side}" for side in ("ymin", "xmin", "ymax", "xmax")),
                label=ClassLabel(key="image/object/class/label", text_key="image/object/class/text", multi=True),
                crowd_key="image/object/is_crowd",
                first_id=1,
            ),
            "filename": Text(key="image/filename"),
        }
    ),
}


def are_default_keys(keys: Collection[str]) -> bool:
    """Returns whether a record with these keys is of tfrec's default layout."""
    return all(key in keys for key in ("image_raw", "height", "width", "depth", "format", "dtype", "label", "filename"))


def picture_keys(layout: str, name: str) -> Image:
    """A further input image has keys as a target does, under its own name."""
    return LAYOUTS[layout].pictures.get(name) or _picture(f"{name}_raw", f"{name}_")


def stored_picture(layout: str, name: str, summary: ImageSummary) -> Image:
    """Returns the feature under which a layout stores the picture `name`."""
    raw = "raw" in summary.formats
    picture = replace(
        picture_keys(layout, name),
        storage="raw" if raw else "encoded",
        dtype=summary.dtype,
        channels=summary.channels,
        depths=tuple(summary.depths),
        formats=() if raw else tuple(summary.formats),
        size=summary.size,
    )
    return replace(picture, plain=True) if isinstance(picture, Mask) else picture


def stored_label(layout: str, multi: bool, classes: Sequence[str] | None) -> ClassLabel:
    label = LAYOUTS[layout].of_type(ClassLabel)["labels" if multi else "label"]
    return replace(label, classes=None if classes is None else tuple(classes))


def stored_boxes(layout: str, classes: Sequence[str] | None) -> Boxes:
    boxes = LAYOUTS[layout].of_type(Boxes)["boxes"]
    assert boxes.label
    names = None if classes is None else (*["background"][: boxes.first_id], *classes)
    return replace(boxes, label=replace(boxes.label, classes=names))


def manifest_schema(manifest: Manifest, split: str | None = None) -> Schema:
    """Returns the schema of a built dataset, with the picture sizes of `split` or else of all splits."""
    features: dict[str, Feature] = {}
    part = manifest.splits[split] if split else None
    for name in ("image", "mask", "target"):
        if (summary := getattr(manifest, name)) and name in LAYOUTS[manifest.layout].features:
            size = part and (part.target_size if name == "target" else part.image_size)
            features[name] = replace(stored_picture(manifest.layout, name, summary), size=size or summary.size)
    for name, summary in (manifest.further or {}).items() if manifest.image else ():
        assert manifest.image
        scale = summary.size.max_height // (manifest.image.size.max_height or 1)
        size = part.image_size.times(scale) if part and part.image_size else summary.size
        features[name] = replace(stored_picture(manifest.layout, name, summary), size=size)
    if isinstance(mask := features.get("mask"), Mask):
        classes, colours = (None if each is None else tuple(each) for each in (manifest.classes, manifest.mask_colours))
        features["mask"] = replace(mask, classes=classes, colours=colours, ignore_value=manifest.ignore_value)  # type: ignore[arg-type]
    if manifest.task in ("classification", "multilabel"):
        features["label"] = stored_label(manifest.layout, manifest.task == "multilabel", manifest.classes)
    elif manifest.task == "detection":
        most = max((count for each in manifest.splits.values() for count in each.box_counts or ()), default=1)
        features["boxes"] = replace(stored_boxes(manifest.layout, manifest.classes), most=max(most, 1))
    elif manifest.label_classes:
        features["label"] = stored_label(manifest.layout, _has_several_labels(manifest), manifest.label_classes)
    for name, column in (manifest.columns or {}).items():
        features[name] = column_feature(column.key, column.type)
    features["filename"] = LAYOUTS[manifest.layout].features["filename"]
    return Schema(features, "tfrec", answers=tuple(name for name in manifest.answers or () if name in features))


def _has_several_labels(manifest: Manifest) -> bool:
    """Returns whether the label beside a mask or target is a list. Before version 3, only its counts show that."""
    counted = (split for split in manifest.splits.values() if split.class_counts)
    return manifest.several_labels is True or any(sum(split.class_counts or ()) != split.records for split in counted)


def column_name(title: str, further: Collection[str] = ()) -> str:
    """Returns the feature name of a table's column: its heading, unless that is a key or a feature name of ours."""
    name = title.removeprefix(_COLUMN) or title
    is_taken = name in LAYOUTS["default"].features or name in further or name in _reserved_keys(*further)
    return _COLUMN + name if is_taken or name.startswith((INTERNAL, _COLUMN)) else name


def column_title(name: str) -> str:
    """Returns the heading that the column with this feature name has in the user's table."""
    return name.removeprefix(_COLUMN)


def column_key(name: str, further: Collection[str] = ()) -> str:
    """Returns the key of the column with this feature name: its heading, unless that is a key of ours."""
    key = column_title(name)
    return name if key in _reserved_keys(*further) or key.startswith(_COLUMN) else key


@cache
def _reserved_keys(*further: str) -> set[str]:
    features: list[Feature] = [picture_keys("default", name) for name in further]
    keys = {TILE_Y.key, TILE_X.key, SOURCE_ID.key}
    for layout in LAYOUTS.values():
        keys.update(key for boxes in layout.of_type(Boxes).values() for key in boxes.keys)
        features += layout.features.values()
    return keys | {value for each in features for field, value in vars(each).items() if field.endswith("key")}


def column_heading(name: str) -> str:
    """Returns a column's heading in a table that tfrec writes, where it must differ from those tables' own."""
    return _COLUMN + name if heading(name) in _TABLE_HEADINGS else name


def manifest_fields(schema: Schema) -> dict[str, Any]:
    """Returns the fields of a manifest that describe `schema`."""
    mask, label = schema.mask, schema.label
    columns = {
        name: Column(feature.key, feature.type if isinstance(feature, Scalar) else "text")
        for name, feature in schema.columns.items()
    }
    pictures = {name: _summary(picture) for name, picture in schema.pictures.items()}
    return {
        "label_classes": list(label.classes or ()) if label and schema.predicted != ("label",) else UNSET,
        "several_labels": True if label and label.multi and schema.predicted != ("label",) else UNSET,
        "further": {name: pictures.pop(name) for name in schema.inputs[1:]} or UNSET,
        "columns": columns or UNSET,
        "answers": list(schema.answers) or UNSET,
        "task": schema.task,
        "classes": None if schema.class_names is None else list(schema.class_names),
        "mask_colours": list(mask.colours) if mask and mask.colours else None,
        "ignore_value": mask.ignore_value if mask else None,
        **pictures,
    }


def _summary(picture: Image) -> ImageSummary:
    fields = {name: getattr(picture, name) for name in ("channels", "dtype", "size")}
    return ImageSummary(formats=cast(Any, list(picture.formats) or ["raw"]), depths=list(picture.depths), **fields)


def split_of(schema: Schema, records: int, counts: Mapping[str, Mapping[int, int]], labelled: bool) -> Split:
    """Returns a split's entry without its shards. `schema` has its sizes, and `counts` its classes by feature."""
    sizes = {name: picture.size for name, picture in schema.pictures.items()}
    label, labels = schema.label or schema.boxes, counts.get("label", {})
    return Split(
        records=records,
        bytes=0,
        shards=[],
        image_size=sizes.get("image"),
        target_size=sizes.get("target"),
        class_counts=[labels.get(id_, 0) for id_ in range(len(label.classes or ()))] if label else None,
        mask_pixels=dict(sorted(counts["mask"].items())) if "mask" in counts else None,
        box_counts=dict(sorted(counts[BOXES_EACH].items())) if BOXES_EACH in counts else UNSET,
        labelled=UNSET if labelled else False,
    )


def source_coding(manifest: Manifest) -> "MaskCoding | None":
    """Returns how the dataset's source masks became its ids."""
    from tfrec_cli.masks.coding import MaskCoding

    if manifest.mask is None:
        return None
    return MaskCoding.of_mapping(manifest.mask_mapping, manifest.mask_threshold, manifest.ignore_value)
