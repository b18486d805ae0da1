"""What only all of other people's records tell about a label: its names, its largest id, and whether ids repeat."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tfrec_cli.classes.table import MAX_CLASSES, names_in_order
from tfrec_cli.dataset.faults import ScannedBatch
from tfrec_cli.schema.label import ClassLabel
from tfrec_cli.tfrecord.example import as_text


class LabelScan:
    def __init__(self, label: ClassLabel, of_boxes: bool = False) -> None:
        self._label = label
        self._seeks_names = bool(label.text_key and not label.classes)
        self._seeks_repeats = label.multi and not of_boxes
        self._named: set[tuple[int, bytes]] = set()
        self._largest = self._longest = 0
        self._repeats = False

    @property
    def is_needed(self) -> bool:
        return self._seeks_names or self._seeks_repeats

    def add(self, rows: ScannedBatch) -> None:
        label = self._label
        lists = rows.table.lists(label.key, label.type)
        if label.type == "int64":
            self._largest = max((self._largest, *(max(ids) for ids in lists if ids)))
        if self._seeks_repeats:
            self._longest = max((self._longest, *map(len, lists)))
            self._repeats = self._repeats or any(map(_has_repeats, lists))
        if self._seeks_names and len(self._named) <= MAX_CLASSES:
            for ids, names in zip(lists, rows.table.lists(label.text_key, "bytes"), strict=True):
                if len(ids) == len(names):
                    self._named.update((id_, name) for id_, name in zip(ids, names, strict=True) if id_ >= 0 and name)

    def fitted(self) -> ClassLabel:
        """Returns the label with what was found. Texts are names only if no id has two of them."""
        label, names = self._label, {id_: as_text(name) for id_, name in self._named}
        if 0 < len(names) == len(self._named):
            label = replace(label, classes=names_in_order({self._largest: str(self._largest)} | names))
        if self._seeks_repeats and label.type == "int64" and not label.classes:
            label = replace(label, id_count=1 + self._largest)
        return replace(label, longest=self._longest) if self._repeats else label


def _has_repeats(values: Sequence[Any]) -> bool:
    """Negative numbers are padding, and do not count."""
    ids = [value for value in values if isinstance(value, bytes) or value >= 0]
    return len(set(ids)) < len(ids)
