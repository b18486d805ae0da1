"""One pass over a record set that verifies it and gathers everything that a report says."""

from array import array
from collections import Counter
from typing import TYPE_CHECKING

from tfrec_cli.dataset.box_stats import BoxStats
from tfrec_cli.dataset.faults import ScannedBatch
from tfrec_cli.dataset.files import RecordFile, RecordSet, looks_like_records
from tfrec_cli.dataset.image_stats import ImageStats, add_pictures
from tfrec_cli.errors import DataError
from tfrec_cli.inspector.class_stats import LabelStats, MaskStats
from tfrec_cli.inspector.feature_stats import KeyStats
from tfrec_cli.inspector.gallery import Gallery
from tfrec_cli.inspector.leaks import LeakStats
from tfrec_cli.progress import Advance
from tfrec_cli.schema.feature import Scalar
from tfrec_cli.schema.schema import Schema
from tfrec_cli.tfrecord.compression import read_head
from tfrec_cli.tfrecord.example import Kind
from tfrec_cli.tfrecord.scan import Damage, RecordBatch, count_records, scan

if TYPE_CHECKING:
    from tfrec_cli.inspector.duplicates import DuplicateStats

MAX_PROBLEMS = 1000


class DatasetStats:
    def __init__(self, records: RecordSet, schema: Schema, *, gallery: bool = False) -> None:
        self.records, self.schema = records, schema
        self._unlabelled = records.unlabelled
        self.counts: Counter[str] = Counter()  # intact records by path
        self.problems = records.missing_damage()
        self.more_problems = 0
        self.kinds: Counter[Kind] = Counter()
        self.keys = KeyStats()
        self.pictures = {name: ImageStats(picture) for name, picture in schema.pictures.items()}
        self.labels = LabelStats(schema.class_ids)
        self.masks = MaskStats(schema, records)
        self.boxes = BoxStats(schema.boxes, keeps_sides=gallery) if schema.boxes else None
        self.leaks = LeakStats(schema.image.key) if schema.image and len(records.splits) > 1 else None
        self.gallery = Gallery(len(records.splits)) if gallery and schema.image else None
        measured = [each for each in (schema.label, *schema.of_type(Scalar).values()) if each and not each.width]
        # For the page's histograms.
        self.numbers = {
            each: array("d") for each in measured if gallery and (each.type == "float" or each is not schema.label)
        }
        self.duplicates: DuplicateStats | None = None

    def read(self, file: RecordFile, advance: Advance | None = None) -> None:
        if file.expected and looks_like_records(file.path) and read_head(file.path)[0] != file.compression:
            self._note(file, Damage(file.path, None, None, "mismatch", "it is not compressed as its manifest says."))
        for item in scan(file.path, advance, file.expected):
            self._note(file, item)
            if isinstance(item, RecordBatch):
                self._add(ScannedBatch.of(file, item))

    def count(self, file: RecordFile) -> None:
        """Takes the counts from a manifest, or else reads as little as it can."""
        if file.expected:
            self.counts[file.path] = file.expected.records
            self.problems += filter(None, [file.size_damage])
            return
        try:
            self.counts[file.path] = count_records(file.path)
        except DataError:
            for item in scan(file.path):
                self._note(file, item)

    def _note(self, file: RecordFile, item: RecordBatch | Damage) -> None:
        if isinstance(item, RecordBatch):
            self.counts[file.path] += len(item.payloads)
        elif len(self.problems) < MAX_PROBLEMS:
            self.problems.append(item)
        else:
            self.more_problems += 1

    def _add(self, rows: ScannedBatch) -> None:
        self.kinds.update(rows.table.kinds)
        self.keys.add(rows.table.columns, rows.file.split)
        pictures = add_pictures(rows, self.pictures)
        if self.boxes and rows.file.split not in self._unlabelled:
            self.boxes.add(rows, pictures.get("image"))
        labels = self.labels.add(rows)
        self.masks.add(rows)
        for feature, values in self.numbers.items():
            if column := rows.table.column(feature.key, feature.type):
                values.extend(map(float, column.values))
        if self.leaks:
            self.leaks.add(rows)
        if self.duplicates:
            self.duplicates.add(rows)
        if self.gallery:
            self.gallery.add(rows, labels)

    @property
    def by_split(self) -> dict[str, int]:
        totals = dict.fromkeys(self.records.splits, 0)
        for file in self.records.files:
            totals[file.split] += self.counts[file.path]
        return totals

    @property
    def kind(self) -> Kind | None:
        """A SequenceExample without lists is an Example too, so one with them decides."""
        if not self.kinds:
            return None
        if 2 * self.kinds["other"] > self.kinds.total():
            return "other"
        return "sequence_example" if self.kinds["sequence_example"] else "example"
