"""One record's name, labels and boxes."""

from collections.abc import Sequence
from math import isfinite
from typing import NamedTuple

from tfrec_cli.schema.schema import Layout
from tfrec_cli.tfrecord.example import Example, as_text


class Box(NamedTuple):
    ymin: float
    xmin: float
    ymax: float
    xmax: float
    label: int | None
    name: str


def stored_name(example: Example, layout: Layout) -> str:
    name = example.first(layout.filename_key)
    return "" if name is None else as_text(name)


def stored_class_names(example: Example, id_key: str | None, name_key: str | None) -> dict[int, str]:
    pairs = zip(example.all(id_key), example.all(name_key), strict=False)
    return {number: as_text(name) for number, name in pairs if isinstance(number, int) and name}


def class_name(number: int, classes: Sequence[str] | None) -> str:
    return classes[number] if classes and 0 <= number < len(classes) else str(number)


class LabelReader:
    """Turns a label's values into class ids, whether they are ids, names or a one-hot vector."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._ids = {name: number for number, name in enumerate(layout.classes or ())}

    def id_of(self, value: int | float | bytes | None) -> int | None:
        if isinstance(value, bytes):
            return self._ids.get(as_text(value))
        return int(value) if value is not None and float(value).is_integer() else None

    def ids(self, values: Sequence[int | float | bytes]) -> list[int] | None:
        """None if the values stand for no classes, as measurements do."""
        if self._layout.label_width:
            return [number for number, value in enumerate(values) if value] if set(values) <= {0, 1} else None
        found = [number for value in values if (number := self.id_of(value)) is not None]
        return found if len(found) == len(values) else None


def read_boxes(example: Example, layout: Layout) -> list[Box]:
    keys = layout.boxes
    if keys is None:
        return []
    sides = [list(example.all(key)) for key in (keys.ymin, keys.xmin, keys.ymax, keys.xmax)]
    if keys.packed:
        sides = [sides[0][start::4] for start in range(4)]
    labels, texts = example.all(keys.label_key), example.all(keys.text_key)
    boxes = []
    for at, (top, left, bottom, right) in enumerate(zip(*sides, strict=False)):
        if all(isinstance(side, float) and isfinite(side) for side in (top, left, bottom, right)):
            label = labels[at] if at < len(labels) and isinstance(labels[at], int) else None
            text = as_text(texts[at]) if at < len(texts) else ""
            name = text or ("" if label is None else class_name(label, keys.classes))
            boxes.append(Box(top, left, bottom, right, label, name))
    return boxes
