"""The layout of a record set: from its manifests if tfrec built it, and otherwise from its content."""

from dataclasses import replace

from tfrec_cli import storage
from tfrec_cli.errors import DataError
from tfrec_cli.inspector.detect import Overrides, detect_layout
from tfrec_cli.inspector.sample import Sample, every_example, take_sample
from tfrec_cli.inspector.side_files import MAX_CLASSES, find_class_names, is_tfds
from tfrec_cli.records.example import as_text
from tfrec_cli.records.files import RecordSet, check_same_classes
from tfrec_cli.records.layout import Layout, PixelField, manifest_layout
from tfrec_cli.text import printable, some


def find_layout(everything: RecordSet, split: str | None, given: Overrides) -> Layout:
    """The layout of one split, or of all. Class ids are those of `everything`, so that splits agree."""
    records = everything.select(split)
    if given == Overrides() and (built := built_layout(records)):
        return built
    sample = take_sample(records)
    layout = detect_layout(sample, given)
    if layout.label_type == "bytes":
        layout = replace(layout, classes=_distinct_names(everything, layout))
    else:
        layout = replace(layout, classes=_class_table(records, layout, sample))
    if not records.manifests and records.files and is_tfds(storage.parent(records.files[0].path)):
        layout = replace(layout, name="TFDS")
    if layout.mask:
        from tfrec_cli.inspector.mask_meaning import with_mask_meaning

        layout = with_mask_meaning(layout, sample, everything)
    return layout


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
                f"{printable(folder)} is not stored like {some(list(records.manifests)[:1])} "
                "(keys, encoding, dtype or ignore value). Use them one at a time, or build both alike."
            )
    if not layouts:
        return None
    image, mask, target = (
        _widest([getattr(each, role) for each in layouts]) for role in ("image", "mask", "target")
    )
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


def _distinct_names(records: RecordSet, layout: Layout) -> tuple[str, ...] | None:
    names: set[bytes] = set()
    for example in every_example(records):
        names.update(example.all(layout.label_key))
        if len(names) > MAX_CLASSES:
            return None
    return tuple(sorted(map(as_text, names)))


def id_and_name_keys(layout: Layout) -> tuple[str | None, str | None]:
    """The keys of the class ids, a label's or else the boxes', and of the names stored with them."""
    if layout.label_key is None and layout.boxes:
        return layout.boxes.label_key, layout.boxes.text_key
    return layout.label_key, layout.label_text_key


def _class_table(records: RecordSet, layout: Layout, sample: Sample) -> tuple[str, ...] | None:
    id_key, name_key = id_and_name_keys(layout)
    if id_key is None and layout.mask is None:
        return None
    stored = {
        number: as_text(name)
        for example in sample.examples
        for number, name in zip(example.all(id_key), example.all(name_key), strict=False)
    }
    tables: dict[str, list[str] | None] = {}
    for folder in dict.fromkeys(storage.parent(file.path) for file in records.files):
        manifest = records.manifests.get(folder)
        names = manifest.classes if manifest else find_class_names(folder, id_key, stored)
        tables[folder] = None if names is None else list(names)
    check_same_classes(tables)
    return next((tuple(names) for names in tables.values() if names is not None), None)
