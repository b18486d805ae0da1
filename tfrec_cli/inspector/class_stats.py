"""How often each class occurs, as a label, a box or mask pixels, and whether records are sorted by it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from operator import ne

from tfrec_cli.dataset.faults import Faults, ScannedBatch
from tfrec_cli.dataset.files import RecordSet
from tfrec_cli.dataset.infer.classes import id_and_name_keys
from tfrec_cli.dataset.infer.side_files import names_in_order
from tfrec_cli.images.header import BadImage
from tfrec_cli.schema.annotations import LabelReader
from tfrec_cli.schema.schema import Layout
from tfrec_cli.tfrecord.columns import ColumnBatch
from tfrec_cli.tfrecord.example import as_text, parse_example

_MOST_CLASSES = 100_000
_SAMPLED_MASKS = 500
_SMALL_SET = 50_000_000


class LabelStats:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.key, self.name_key = id_and_name_keys(layout)
        self.counts: dict[str, Counter[int]] = defaultdict(Counter)  # by split
        self.names: dict[int, str] = {}  # as the records store them
        self.changes = 0  # of label, from one training record to the next
        self.are_classes = self.key is not None  # until they turn out to be measurements or serial numbers
        self._last: int | None = None
        self._reader = LabelReader(layout)

    @property
    def one_each(self) -> bool:
        return self.layout.label_key is not None and not self.layout.multilabel

    def classes(self) -> tuple[str, ...] | None:
        """The layout's class table, or else the names that the records store."""
        return self.layout.classes or (names_in_order(self.names) if self.are_classes else None)

    def add(self, rows: ScannedBatch) -> Sequence[int | None]:
        """Gives each record's class, or its first."""
        if not self.are_classes:
            return [None] * rows.table.size
        counts = self.counts[rows.file.split]
        firsts: Sequence[int | None]
        if self.layout.label_type == "int64" and not self.layout.label_width:
            column = rows.table.column(self.key, "int64")
            counts.update(column.values if column else ())
            firsts = rows.table.firsts(self.key, "int64")
        else:
            lists = list(map(self._reader.ids, rows.table.lists(self.key, self.layout.label_type)))
            self.are_classes = None not in lists
            counts.update(number for ids in lists for number in ids or ())
            firsts = [ids[0] if ids else None for ids in lists]
        self.are_classes = self.are_classes and len(counts) <= _MOST_CLASSES
        if self.name_key and not counts.keys() <= self.names.keys():
            self._learn_names(rows.table)
        if rows.file.split == "train":
            self.changes += sum(map(ne, firsts, firsts[1:])) + (self._last not in (None, firsts[0]))
            self._last = firsts[-1]
        return firsts

    def _learn_names(self, table: ColumnBatch) -> None:
        for ids, names in zip(table.lists(self.key, "int64"), table.lists(self.name_key, "bytes"), strict=True):
            if len(ids) == len(names):
                for number, name in zip(ids, names, strict=True):
                    if name and number not in self.names:
                        self.names[number] = as_text(name[:200])


class MaskStats:
    """Pixels per mask value, from the manifest or else by decoding masks.

    With a class table to check against, all are decoded, since a stray value can be one pixel.
    """

    def __init__(self, layout: Layout, records: RecordSet) -> None:
        self.layout = layout
        self.counts: dict[str, Counter[int]] = defaultdict(Counter)  # by split
        self.first_with: dict[int, str] = {}
        self.unreadable = Faults()
        self.decoded = self.passed_over = 0
        self._from_manifest = self._read_manifests(records)
        check_all = layout.classes is not None or records.bytes < _SMALL_SET
        self._stride = 0 if check_all else records.bytes // _SAMPLED_MASKS
        self._due = 0

    def _read_manifests(self, records: RecordSet) -> bool:
        parts = [
            (name, split)
            for manifest in records.manifests.values()
            for name, split in manifest.splits.items()
            if name in records.splits
        ]
        whole = sum(split.records for _, split in parts) == records.records
        if self.layout.name != "tfrec" or not whole or any(split.mask_pixels is None for _, split in parts):
            return False
        for name, split in parts:
            self.counts[name].update(split.mask_pixels)
        return True

    def add(self, rows: ScannedBatch) -> None:
        if self._from_manifest or self.layout.mask is None or self.layout.mask.channels != 1:
            return
        if self.layout.image and not self.layout.image.has_shape and not self.layout.mask.has_shape:
            return
        from tfrec_cli.masks.values import count_values
        from tfrec_cli.schema.pixels import read_mask

        for row, payload in enumerate(rows.batch.payloads):
            self._due -= len(payload)
            if self._due > 0:
                self.passed_over += 1
                continue
            self._due, example = self._stride, parse_example(payload)
            if not example.first(self.layout.mask.key) and self.layout.mask.storage not in ("floats", "ints"):
                continue
            try:
                counts = count_values(read_mask(example, self.layout))
            except BadImage as error:
                self.unreadable.add(rows.place(row), str(error))
                continue
            self.decoded += 1
            if len(self.first_with) < _MOST_CLASSES:
                self.counts[rows.file.split].update(counts)
                self.first_with.update((value, rows.place(row)) for value in counts.keys() - self.first_with.keys())
