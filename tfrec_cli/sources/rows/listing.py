"""Turns rows into samples. It reads them once, and keeps no picture in memory."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from tfrec_cli import fs
from tfrec_cli.classes.table import IGNORE_NAME, ClassTable, number_classes
from tfrec_cli.csv_text import split_type
from tfrec_cli.dataset.layouts import column_name
from tfrec_cli.dataset.options import Overrides
from tfrec_cli.dataset.splits import split_name
from tfrec_cli.errors import DataError
from tfrec_cli.sources.annotations.annotation import Annotation
from tfrec_cli.sources.annotations.document import Entry, Shape
from tfrec_cli.sources.mask_classes import chosen_mask_classes
from tfrec_cli.sources.options import Inputs, is_list
from tfrec_cli.sources.rows.rows import FURTHER, ROW_KEYS, TILE_KEYS, Row, Rows
from tfrec_cli.sources.rows.values import (
    BadValue,
    as_cell,
    as_content,
    as_list,
    as_numbers,
    label_name,
    plain,
    typed_column,
)
from tfrec_cli.sources.samples import DEFAULT_SPLIT, Sample, SourceListing
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, printable

_ANSWER_KEYS = ("label", "mask", "target", "boxes")


def row_samples(
    source: Rows, inputs: Inputs, keys: Overrides, classes: ClassTable | None, scratch: fs.Scratch
) -> SourceListing:
    """Returns the samples in the rows' own order. `keys` name the rows' keys, and `classes` are the user's."""
    with fs.Spool(scratch) as spool:
        reader = _RowReader(source, inputs, keys, spool)
        samples = list(map(reader.sample, source.rows))
    if not samples:
        raise DataError(f"There are no {source.layout}. An iterator is empty once it has been read.")
    if source.blank_splits:
        _drop_blank_answers(samples)
    found = {name for values in {id(each.values): each.values for each in samples}.values() for name in values}
    are_files = not any(sample.image for sample in samples)
    listing = SourceListing(
        root=fs.common_folder({fs.parent(sample.path) for sample in samples}) if are_files else reader.root,
        layout=source.layout,
        samples=samples,
        pictures=("image", *[name for name in ("mask", "target") if name in found][:1]),
        further=tuple(reader.further),
        answers=tuple(reader.answers),
        mask_classes=chosen_mask_classes(source.mask_classes, classes),
        grouped_by=["group"] * any(sample.groups for sample in samples),
        inputs=set(source.inputs) | reader.folders,
        tiled=source.tiled,
        lost_groups=list(source.lost_groups),
        notes=list(source.notes),
        warnings=list(source.warnings),
    )
    if found >= {"mask", "target"} or ("boxes" in found and found & {"label", "mask", "target"}):
        raise DataError(
            f"The {source.layout} have {format_list(name for name in _ANSWER_KEYS if name in found)}, which one "
            f"dataset cannot hold. Choose with {spell('task')}."
        )
    if "label" in found:
        _add_labels(listing, source, reader)
    if "boxes" in found:
        _add_boxes(listing, classes or reader.classes)
    for name, (_, ending) in reader.columns.items():
        listing.columns[name], cells = typed_column(reader.cells[name], ending)
        for sample, cell in zip(samples, cells, strict=True):
            sample.values = {**sample.values, name: cell}
    return listing


def _drop_blank_answers(samples: Sequence[Sample]) -> None:
    """Removes the labels and boxes of each split that has only empty lists of them, as test sets do."""
    for name, is_filled in (("label", bool), ("boxes", lambda entry: entry.shapes)):
        filled = {sample.split for sample in samples if name in sample.values and is_filled(sample.values[name])}
        for sample in samples:
            if sample.split not in filled and name in sample.values:
                sample.values = {key: value for key, value in sample.values.items() if key != name}


def _add_labels(listing: SourceListing, source: Rows, reader: "_RowReader") -> None:
    distinct = [values for values in listing.distinct_values() if "label" in values]
    rows = [values["label"] for values in distinct]
    widths, names = set(map(len, rows)), {name for row in rows for name in row}
    is_hot = len(widths) == 1 and names <= {"0", "1"} and any(len(set(r)) < len(r) or r == ("1", "0") for r in rows)
    listing.classes = reader.classes
    if is_hot and not reader.classes:  # one-hot or multi-hot rows, not lists of ids
        listing.classes = ClassTable(names=tuple(map(str, range(widths.pop()))))
        for values in distinct:
            values["label"] = tuple(str(id_) for id_, flag in enumerate(values["label"]) if flag == "1")
    listing.multilabel = source.multilabel or any(len(values["label"]) != 1 for values in distinct)
    listing.labelled, listing.label_column = True, "labels"


def _add_boxes(listing: SourceListing, classes: ClassTable | None) -> None:
    boxed = [values for values in listing.distinct_values() if "boxes" in values]
    names = {shape.name for values in boxed for shape in values["boxes"].shapes} - {IGNORE_NAME}
    listing.classes, ids = number_classes(names, classes, True)
    listing.has_boxes = listing.from_annotations = True
    for values in boxed:
        values["boxes"] = Annotation.of(values["boxes"], ids, paints=False)


def _with_distinct_names(table: ClassTable) -> tuple[ClassTable, list[str]]:
    """Returns the table with a further name for each class that shares its own, and the name to use for each id."""
    last = {name: id_ for id_, name in enumerate(table.names)}
    names = [name if last[name] == id_ else f"{name} ({id_})" for id_, name in enumerate(table.names)]
    return replace(table, other_names={name: id_ for id_, name in enumerate(names) if name not in last}), names


class _RowReader:
    def __init__(self, source: Rows, inputs: Inputs, keys: Overrides, spool: fs.Spool) -> None:
        self._source, self._task, self._spool, self.root = source, inputs.task, spool, fs.absolute(".")
        self.classes: ClassTable | None
        self.classes, self._names = _with_distinct_names(source.classes) if source.classes else (None, [])
        prefix, self.further = source.prefix, {name: FURTHER + name for name in source.further}
        self.further |= {name: name if is_list(key) else f"{prefix}{key}" for name, key in inputs.with_.items()}
        named = inputs.label_column if inputs.task == "regression" else ()
        self.answers = {column_name(prefix + key, self.further): prefix + key for key in named or source.answers}
        asked = dict(map(split_type, inputs.columns))
        endings = dict.fromkeys((key for key in source.columns if key not in named), "") | asked
        self.columns = {column_name(prefix + key, self.further): (prefix + key, end) for key, end in endings.items()}
        self.cells: dict[str, list[Any]] = {name: [] for name in self.columns}
        self._has_answer_keys = bool(self.answers)
        label_key = keys.label_key or (
            inputs.label_column[0] if inputs.label_column and not (named or prefix) else None
        )
        given = {"image": keys.image_key, "label": label_key, "mask": keys.mask_key}
        self._keys = {name: given.get(name) or name for name in ROW_KEYS}
        self._needed = [self._keys["image"], *filter(None, given.values())]
        self._needed += (*self.further.values(), *(key for key, _ in self.columns.values()), *self.answers.values())
        self._counts, self._split_keys = Counter[str](), dict[str, set[str]]()
        self._shared: dict[Any, dict[str, Any]] = {}
        self.folders: set[str] = set()  # of the pictures that are files
        self._key = ""

    def sample(self, row: Row) -> Sample:
        given = row.get("split")
        split = "" if given is None else split_name(str(plain(given)))
        name = f"{split or DEFAULT_SPLIT}/{self._counts[split or DEFAULT_SPLIT]}"
        self._counts[split or DEFAULT_SPLIT] += 1
        if set(row) != self._split_keys.get(split):
            self._check_keys(row, split, name)
        try:
            name = str(plain(self._get(row, "filename")) or name)
            path = f"{self.root.rstrip('/')}/{name}"
            image, values = self._picture(row, self._keys["image"], path), self._values(row, path)
        except BadValue as error:
            raise DataError(f"In the {self._source.layout}, {self._key} of {printable(name)} {error}.") from error
        groups = () if row.get("group") is None else (("group", str(plain(row["group"]))),)
        if not isinstance(image, str):
            return Sample(path, split, values, groups, image)
        return Sample(image, split, values, groups)

    def _check_keys(self, row: Row, split: str, name: str) -> None:
        """Raises for a missing key, and for unused keys that may hold the answers which a sample lacks."""
        where, keys = f"In the {self._source.layout}, {name}", printable(format_list(map(str, row), 12))
        first, used = self._split_keys.setdefault(split, set(row)), {*self._keys.values(), *self._needed}
        optional = (
            () if split in ("", DEFAULT_SPLIT) else (self._keys["label"], self._keys["mask"], *self.answers.values())
        )
        if missing := [key for key in self._needed if key not in row and key not in optional]:
            raise DataError(
                f"{where} has no key {printable(missing[0])}, only {keys}. {spell('image_key')}, {spell('label_key')} "
                f"and {spell('mask_key')} name other keys."
            )
        if odd := sorted((first ^ row.keys()) & used - {"filename", "group", "is_crowd"}):
            raise DataError(
                f"{where} {'lacks' if odd[0] in first else 'has'} the key {printable(odd[0])}, unlike the first sample "
                "of its split. Give every sample of a split the same keys."
            )
        if not self._task and (objects := [key for key in ("keypoints", "masks") if key in row and key not in used]):
            raise DataError(
                f"{where} has {objects[0]}, which tfrec does not store. To go on without them, pass {spell('task')}."
            )
        has_answer = self.answers or any(self._keys[name] in row for name in _ANSWER_KEYS)
        unused = [str(key) for key in row if key not in used - {"labels"} and key not in TILE_KEYS]
        if unused and not (has_answer or optional or self._task == "unlabelled"):
            raise DataError(
                f"{where} has no label, mask, target or boxes, and has {printable(format_list(unused))}. Name the "
                f"answer, as in {spell('label_key', printable(unused[0]))}, or pass {spell('task', 'unlabelled')}."
            )

    def _get(self, row: Row, key: str) -> Any:
        """Returns a value, and remembers its key for the message if it turns out bad."""
        self._key = key.removeprefix(self._source.prefix)
        return row.get(key)

    def _picture(self, row: Row, key: str, path: str) -> Any:
        if isinstance(content := as_content(self._get(row, key), path, self._spool), str):
            self.folders.add(fs.parent(content))
        return content

    def _values(self, row: Row, path: str) -> dict[str, Any]:
        values = {name: self._picture(row, key, f"{path} ({name})") for name, key in self.further.items()}
        for name, (key, _) in self.columns.items():
            self.cells[name].append(as_cell(self._get(row, key)))
        if self._source.tiled:
            values |= {key: row[key] for key in TILE_KEYS}
        for name in self._wanted():
            if self._get(row, key := self._keys[name]) is None:
                continue
            if name == "label":
                values |= self._label(row[key])
            else:
                values[name] = (
                    self._boxes(row, path) if name == "boxes" else self._picture(row, key, f"{path} ({name})")
                )
        if self._has_answer_keys and all(row.get(key) is not None for key in self.answers.values()):
            for name, key in self.answers.items():
                (values[name],) = as_numbers(as_cell(self._get(row, key)))
        return self._shared.setdefault(values["label"], values) if values.keys() == {"label"} else values

    def _wanted(self) -> Sequence[str]:
        """Returns the answers that the task takes. A label may go with a mask or a target."""
        by_task = {"detection": ["boxes"], "segmentation": ["mask", "label"], "image_to_image": ["target", "label"]}
        if self._task == "unlabelled" or self._has_answer_keys:
            return ()
        return by_task.get(self._task, ["label"]) if self._task else _ANSWER_KEYS

    def _label(self, value: Any) -> dict[str, Any]:
        if self._task != "regression":
            return {"label": tuple(label_name(label, self._names) for label in as_list(value))}
        numbers = as_numbers(value)
        names = [f"answer_{place}" for place in range(len(numbers))] if len(numbers) > 1 else ["answer"]
        self.answers = self.answers or dict.fromkeys(names, self._key)
        if len(numbers) != len(self.answers):
            raise BadValue(f"has {len(numbers)} numbers, and that of the first sample {len(self.answers)}")
        return dict(zip(names, numbers, strict=True))

    def _boxes(self, row: Row, path: str) -> Entry:
        boxes = list(map(as_numbers, as_list(row["boxes"])))
        labels, crowds = (
            [default] * len(boxes) if row.get(key) is None else as_list(row[key])
            for key, default in (("labels", "object"), ("is_crowd", False))
        )
        if {len(labels), len(crowds)} != {len(boxes)} or any(len(box) != 4 for box in boxes):
            raise BadValue("must be rows of ymin, xmin, ymax and xmax, with one of the labels for each")
        rows: Iterable[Any] = enumerate(zip(boxes, labels, crowds, strict=True), 1)
        shapes = [
            Shape(label_name(label, self._names), (xmin, ymin, xmax, ymax), at, bool(crowd))
            for at, ((ymin, xmin, ymax, xmax), label, crowd) in rows
        ]
        if not self._source.relative_boxes and boxes and max(map(max, boxes)) <= 1:
            raise BadValue("lie within one pixel. Multiply fractions by the image's height and width")
        return Entry(path, (), relative=self._source.relative_boxes, shapes=shapes)
