"""The layout of a record set: from its manifests if tfrec built it, and otherwise from its content."""

from collections.abc import Sequence
from dataclasses import replace

from tfrec_cli import fs
from tfrec_cli.dataset.files import Paths, RecordSet, find_records
from tfrec_cli.dataset.infer.classes import class_table
from tfrec_cli.dataset.infer.labels import with_label
from tfrec_cli.dataset.infer.own import own_ignore_value, own_layout
from tfrec_cli.dataset.infer.roles import Overrides, detect_layout
from tfrec_cli.dataset.infer.sample import RecordSample, take_sample
from tfrec_cli.dataset.infer.side_files import is_tfds, tfds_names
from tfrec_cli.dataset.keys import KEYS
from tfrec_cli.dataset.manifest import MANIFEST_NAME, Manifest, find_manifest
from tfrec_cli.errors import DataError
from tfrec_cli.schema.schema import Layout, PixelField, manifest_layout
from tfrec_cli.text import format_list, printable


def find_layout(everything: RecordSet, split: str | None, given: Overrides) -> Layout:
    """The layout of one split, or of all. Class ids are those of `everything`, so that splits agree."""
    records = everything.select(split)
    known = built_layout(records)
    if known and given == Overrides():
        return known
    sample = take_sample(records)
    if known is None and (known := own_layout(sample, everything)):
        known = replace(known, classes=class_table(records, everything, known, sample))
        known = replace(known, ignore_value=own_ignore_value(known, everything))
    layout = _overridden(known, sample, given) if known else detect_layout(sample, given)
    if known is None or layout.label_key not in (None, known.label_key):
        layout = replace(layout, classes=class_table(records, everything, layout, sample))
    folder = fs.parent(records.files[0].path) if records.files else ""
    if layout.boxes:
        classes = tfds_names(folder, layout.boxes.label_key) if layout.label_key else layout.classes
        layout = replace(layout, boxes=replace(layout.boxes, classes=classes))
    if not known and not records.manifests and folder and is_tfds(folder):
        layout = replace(layout, name="TFDS")
    if layout.mask and not (known and layout.mask == known.mask):
        from tfrec_cli.dataset.infer.masks import with_mask_meaning

        layout = with_mask_meaning(layout, sample, everything)
    return layout


def _overridden(layout: Layout, sample: RecordSample, given: Overrides) -> Layout:
    """Changes only the parts of one of our own layouts that the user names."""
    given.check_keys(sample)
    pictures = {field.key: field for field in (layout.image, layout.mask, layout.target) if field}
    image, mask, target = layout.image, layout.mask, layout.target
    if given.image_key or given.shape:
        image = (None if given.shape else pictures.get(given.image_key or "")) or detect_layout(sample, given).image
    if given.mask_key:
        mask, target = pictures.get(given.mask_key) or detect_layout(sample, given).mask, None
    mask, target = (field if field and image and field.key != image.key else None for field in (mask, target))
    layout = replace(layout, image=image, mask=mask, target=target)
    if given.label_key in (None, layout.label_key, KEYS["default"].label):
        return layout
    return replace(with_label(layout, sample, given.label_key), name="custom", mask=None, target=None)


def built_layout(records: RecordSet) -> Layout | None:
    """None unless manifests describe every file."""
    if any(file.expected is None for file in records.files):
        return None
    layouts = []
    for folder, manifest in records.manifests.items():
        if manifest.layout == "foreign":
            return None
        layouts += [manifest_layout(manifest, split) for split in records.splits if split in manifest.splits]
        if layouts and _essence(layouts[-1]) != _essence(layouts[0]):
            raise DataError(
                f"{printable(folder)} is not stored like {format_list(list(records.manifests)[:1])} "
                "(keys, encoding, dtype or ignore value). Use them one at a time, or build both alike."
            )
    if not layouts:
        return None
    image, mask, target = (_widest([getattr(each, role) for each in layouts]) for role in ("image", "mask", "target"))
    ignore_value = next((each.ignore_value for each in layouts if each.ignore_value is not None), None)
    return replace(layouts[0], image=image, mask=mask, target=target, ignore_value=ignore_value)


def _essence(layout: Layout) -> object:
    fields = (layout.image, layout.mask, layout.target)
    return [field and (field.key, field.storage, field.dtype) for field in fields]


def _widest(fields: list[PixelField | None]) -> PixelField | None:
    widest = fields[0]
    for field in fields[1:]:
        if widest and field and widest.size and field.size:
            widest = replace(
                widest,
                channels=max(widest.channels, field.channels),
                depths=tuple(sorted({*widest.depths, *field.depths})),
                formats=tuple(sorted({*widest.formats, *field.formats})),
                size=widest.size | field.size,
            )
    return widest


def open_records(
    paths: Paths,
    *,
    split: str | None = None,
    image_key: str | None = None,
    mask_key: str | None = None,
    label_key: str | None = None,
    shape: str | Sequence[int] | None = None,
) -> tuple[RecordSet, Layout]:
    """The files of `split`, or of all splits, and their layout, whose `image` is None if they hold none.

    A set with a file that is missing, has the wrong size or holds no records is refused.
    """
    given = Overrides(image_key=image_key, mask_key=mask_key, label_key=label_key, shape=shape)
    everything = find_records(paths)
    records = everything.select(split)
    records.check_whole()
    return records, find_layout(everything, split, given)


def info(dataset: fs.PathLike) -> Manifest:
    """Classes, splits, counts and sizes of a folder that tfrec wrote. Needs no TensorFlow."""
    folder = fs.as_path(dataset)
    manifest = find_manifest(folder)
    if manifest is None:
        raise DataError(
            f"{printable(folder)} has no {MANIFEST_NAME}, so it is not a finished tfrec dataset. "
            "Build it, or use tfrec.inspect on shards that something else wrote."
        )
    return manifest
