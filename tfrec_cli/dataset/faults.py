"""Counts faults of one kind, and remembers where the first one is."""

from dataclasses import dataclass
from typing import NamedTuple

from tfrec_cli.dataset.files import RecordFile, place_text
from tfrec_cli.tfrecord.columns import ColumnBatch, to_columns
from tfrec_cli.tfrecord.scan import RecordBatch


class ScannedBatch(NamedTuple):
    """A batch of records, in the form that every statistics collector takes."""

    file: RecordFile
    batch: RecordBatch
    table: ColumnBatch

    @classmethod
    def of(cls, file: RecordFile, batch: RecordBatch) -> "ScannedBatch":
        return cls(file, batch, to_columns(batch.payloads))

    def place(self, row: int) -> str:
        return place_text(self.file.path, self.batch.record + row)


@dataclass
class Faults:
    count: int = 0
    first: str = ""

    def add(self, place: str, detail: str = "", count: int = 1) -> None:
        self.first = self.first or (f"{place}: {detail}" if detail else place)
        self.count += count

    def __bool__(self) -> bool:
        return self.count > 0
