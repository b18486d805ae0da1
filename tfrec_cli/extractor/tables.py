"""The label table, class file and box table that go with extracted images."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tfrec_cli import fs
from tfrec_cli.classes.read import read_classes
from tfrec_cli.csv_text import table_text
from tfrec_cli.dataset.infer.side_files import names_in_order
from tfrec_cli.errors import DataError
from tfrec_cli.schema.annotations import Box, class_name
from tfrec_cli.schema.schema import Colour, Layout
from tfrec_cli.text import hex_colour

LABELS_NAME, CLASSES_NAME, BOXES_NAME = "labels.csv", "classes.txt", "boxes.csv"


class Extracted(NamedTuple):
    """Paths are relative to the output folder."""

    split: str
    path: str
    partner: str  # the mask or the target
    label: list[int] | str  # class ids, or as text the values that are none
    boxes: list[Box]


def complete_classes(layout: Layout, stored: dict[int, str], rows: Iterable[Extracted]) -> tuple[str, ...] | None:
    """The layout's names, else the records' or the mask colours, with a number for each id that has none."""
    names = dict(enumerate(layout.classes or ())) or dict(stored)
    if not names and layout.mask_is_coloured and layout.mask_colours and len(layout.mask_colours) < 256:
        names = {number: "colour_" + hex_colour(colour)[1:] for number, colour in enumerate(layout.mask_colours)}
    used = {number for row in rows if isinstance(row.label, list) for number in row.label if number >= 0}
    return names_in_order({number: str(number) for number in used} | names) if names else None


def write_tables(folder: str, rows: Sequence[Extracted], layout: Layout, classes: Sequence[str] | None) -> list[str]:
    """Gives the names of the files. The label table is written last."""
    names = []
    if classes:
        _write_classes(fs.join(folder, CLASSES_NAME), classes, layout.mask_colours)
        names.append(CLASSES_NAME)
    if layout.boxes:
        boxes = (
            (row.path, *(f"{side:.7g}" for side in box[:4]), "" if box.label is None else box.label, box.name)
            for row in rows
            for box in row.boxes
        )
        _write(fs.join(folder, BOXES_NAME), table_text(("path", *Box._fields), boxes))
        names.append(BOXES_NAME)
    spelled = classes if classes and _name_their_ids(classes, layout) else None
    columns: dict[str, Iterable[str]] = {"path": (row.path for row in rows)}
    if layout.mask or layout.target:
        columns["mask" if layout.mask else "target"] = (row.partner for row in rows)
    if layout.label_key:
        columns["label"] = (_label_cell(row.label, spelled) for row in rows)
    columns["split"] = (row.split for row in rows)
    _write(fs.join(folder, LABELS_NAME), table_text(list(columns), zip(*columns.values(), strict=True)))
    return [*names, LABELS_NAME]


def _name_their_ids(classes: Sequence[str], layout: Layout) -> bool:
    """Whether a table's cells can hold these names and be read back as the same ids."""
    plain = all(name and name == name.strip() and name.isprintable() for name in classes)
    separable = not (layout.multilabel or layout.label_width) or not any(";" in name for name in classes)
    return plain and separable and len(set(classes)) == len(classes)


def _label_cell(label: list[int] | str, classes: Sequence[str] | None) -> str:
    return (
        label if isinstance(label, str) else ";".join(class_name(number, classes) for number in label if number != -1)
    )


def _write_classes(path: str, classes: Sequence[str], colours: Sequence[Colour] | None) -> None:
    """One name a line, unless there are colours or the names would be misread: `1 euro` looks numbered."""
    classes = [
        "".join(char if char.isprintable() else " " for char in name).strip() or str(number)
        for number, name in enumerate(classes)
    ]
    if colours and len(colours) >= len(classes):
        _write(
            path,
            table_text(
                ("id", "name", "color"), zip(range(len(classes)), classes, map(hex_colour, colours), strict=False)
            ),
        )
        return
    _write(path, "".join(f"{name}\n" for name in classes))
    try:
        misread = list(read_classes(path).names) != classes
    except DataError:
        misread = True
    if misread:
        _write(path, table_text(("id", "name"), enumerate(classes)))


def _write(path: str, text: str) -> None:
    fs.write_bytes(path, text.encode(errors="backslashreplace"))
