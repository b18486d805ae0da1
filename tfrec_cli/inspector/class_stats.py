"""How often each class occurs, as a label, a box or mask pixels, and whether records are sorted by it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from operator import ne

from tfrec_cli.dataset.faults import Faults, ScannedBatch
from tfrec_cli.dataset.files import RecordSet
from tfrec_cli.images.header import BadImage
from tfrec_cli.schema.label import ClassLabel
from tfrec_cli.schema.schema import Schema
from tfrec_cli.schema.storage import NUMBER_LISTS
from tfrec_cli.tfrecord.example import parse_example

_MOST_CLASSES = 100_000
_LONGEST_NAME = 200
_SAMPLED_MASKS = 500
_SMALL_SET = 50_000_000


class LabelStats:
    def __init__(self, label: ClassLabel | None) -> None:
        self.label = label
        self.counts: dict[str, Counter[int]] = defaultdict(Counter)  # by split
        self.names: dict[int, str] = {}  # as the records store them
        self.changes = 0  # of label, from one training record to the next
        self.are_classes = label is not None  # until they turn out to be measurements or serial numbers
        self._last: int | None = None

    def add(self, rows: ScannedBatch) -> Sequence[int | None]:
        """Returns each record's class, or its first."""
        label = self.label
        if label is None or not self.are_classes:
            return [None] * rows.table.size
        counts = self.counts[rows.file.split]
        firsts: Sequence[int | None]
        if label.type == "int64" and not label.width:
            column = rows.table.column(label.key, "int64")
            counts.update(column.values if column else ())
            firsts = rows.table.firsts(label.key, "int64")
        else:
            lists = list(map(label.ids, rows.table.lists(label.key, label.type)))
            self.are_classes = None not in lists
            counts.update(number for ids in lists for number in ids or ())
            firsts = [ids[0] if ids else None for ids in lists]
        self.are_classes = self.are_classes and len(counts) <= _MOST_CLASSES
        if label.text_key and not counts.keys() <= self.names.keys() and not label.classes:
            for payload in rows.batch.payloads:
                for id_, name in label.stored_names(parse_example(payload)).items():
                    self.names.setdefault(id_, name[:_LONGEST_NAME])
        if rows.file.split == "train":
            self.changes += sum(map(ne, firsts, firsts[1:])) + (self._last not in (None, firsts[0]))
            self._last = firsts[-1]
        return firsts


class MaskStats:
    """Pixels per mask value, from the manifest or else by decoding masks.

    With a class table to check against, all are decoded, since a stray value can be one pixel.
    """

    def __init__(self, schema: Schema, records: RecordSet) -> None:
        mask = schema.mask
        stored = {split: records.stored_counts(split) for split in records.splits} if mask and mask.plain else {}
        self.counts = {split: own["mask"] for split, own in stored.items() if own and "mask" in own}  # by split
        readable = mask and mask.has_ids and (mask.has_shape or (schema.image and schema.image.has_shape))
        self._mask = mask if readable else None
        self._from_manifest = set(self.counts)
        self.first_with: dict[int, str] = {}
        self.unreadable = Faults()
        self.decoded = self.passed_over = 0
        check_all = (mask and mask.classes) or records.bytes < _SMALL_SET
        self._stride = 0 if check_all else records.bytes // _SAMPLED_MASKS
        self._due = 0

    def add(self, rows: ScannedBatch) -> None:
        mask = self._mask
        if mask is None or rows.file.split in self._from_manifest:
            return
        for row, payload in enumerate(rows.batch.payloads):
            self._due -= len(payload)
            if self._due > 0:
                self.passed_over += 1
                continue
            self._due, example = self._stride, parse_example(payload)
            if not example.first(mask.key) and mask.storage not in NUMBER_LISTS:
                continue
            try:
                counts = mask.count(mask.decode(example))
            except BadImage as error:
                self.unreadable.add(rows.place(row), str(error))
                continue
            self.decoded += 1
            if len(self.first_with) < _MOST_CLASSES:
                self.counts.setdefault(rows.file.split, Counter()).update(counts)
                self.first_with.update((value, rows.place(row)) for value in counts.keys() - self.first_with.keys())
