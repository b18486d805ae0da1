"""Reads what tables of boxes and tables of run lengths share: each row's image, size and class."""

import re
from collections.abc import Iterator

from tfrec_cli import fs
from tfrec_cli.csv_text import Row, heading, is_blank, parse_number
from tfrec_cli.errors import Doubt, Way
from tfrec_cli.sources.annotations.document import Document, Entry, object_class, stated_size
from tfrec_cli.sources.annotations.outlines import Invalid
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.tables.columns import is_metadata
from tfrec_cli.sources.tables.find import ReadTable
from tfrec_cli.sources.tables.read import find_column
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list

ONLY_CLASS = "object"  # of a table without a column of classes
_CLASS = (
    r"(class|label|category|object)names?",
    r"class(es)?|labels?|category",
    r"(class|label|category)(id|idx|index)|cls|name|celltype|organ|species|type|tag|object",
)
_IMAGE_AND_CLASS = r"image(id)?(classid|label)"  # one cell, as in `0002cc93b.jpg_1`
_MOST_CLASSES = 100  # in a column of an unknown name, which may be the class


class Sheet:
    def __init__(self, read: ReadTable, inputs: Inputs) -> None:
        self.read, self.inputs, self.document = read, inputs, Document(read.path)
        self.headings = list(map(heading, read.table.header or ()))
        self._uses = dict.fromkeys(read.columns.groups, "group") | {read.table.path_column: "path"}
        self._uses |= {} if read.columns.split is None else {read.columns.split: "split"}

    def take(self, use: str, *patterns: str) -> int | None:
        """Returns the unused column whose heading matches the earliest pattern."""
        free = [(column, name) for column, name in enumerate(self.headings) if column not in self._uses]
        column = next((column for pattern in patterns for column, name in free if re.fullmatch(pattern, name)), None)
        if column is not None:
            self._uses[column] = use
        return column

    def objects(self, task: str) -> Iterator[tuple[Entry, Row, str]]:
        """Yields each row with its image and its class, which may be blank."""
        table = self.read.table
        is_joined = re.fullmatch(_IMAGE_AND_CLASS, self.headings[table.path_column])
        sides = [self.take("image size", f"(image|img){side}", side) for side in ("height", "width")]
        label = table.path_column if is_joined else self._class_column(task)
        self.document.column_uses = {
            table.name_of(at): self._uses.get(at, "unused") for at, name in enumerate(self.headings) if name
        }
        entries: dict[object, Entry] = {}
        for row, found in zip(table.rows, self.read.images, strict=True):
            cell, name = row.cells[table.path_column], ONLY_CLASS if label is None else row.cells[label]
            if is_joined:
                cell, _, name = cell.rpartition("_")
            if not (entry := entries.get(key := tuple(found) or cell)):
                entry = entries[key] = self.document.entry(cell, unit="line", where=f"line {row.line}: ")
                self.document.set_image(entry, found)
            try:
                size = stated_size(*(0 if at is None or is_blank(row.cells[at]) else row.cells[at] for at in sides))
                if any(size) and any(entry.size) and size != entry.size:
                    raise Invalid("an earlier row gives its image another size")
                entry.size = size if any(size) else entry.size
                yield entry, row, name and object_class(re.sub(r"^(\d+)\.0$", r"\1", name))  # pandas writes 1 as 1.0
            except Invalid as error:
                self.document.refuse(entry, row.line, error)

    def _class_column(self, task: str) -> int | None:
        """Returns the column that the user or a heading names. Raises Doubt if there is none, and another may be it."""
        table, chosen = self.read.table, self.inputs.label_column
        if chosen == ("none",) and "none" not in self.headings:
            return None
        if chosen:
            self._uses[column := find_column(table, chosen[0], spell("label_column"))] = "class"
            return column
        if (label := self.take("class", *_CLASS)) is not None:
            return label
        names = [
            table.name_of(column)
            for column in self.read.columns.candidates
            if column not in self._uses
            and not is_metadata(self.headings[column])
            and 1 < len(cells := set(table.cells(column)) - {""}) <= min(_MOST_CLASSES, len(table.rows) / 2)
            and not any((parse_number(cell) or 0) % 1 for cell in cells)
        ]
        if names:
            ways = (
                Way(f"column {name}" if name != "none" else "", {"label_column": name, "task": task})
                for name in (*names, "none")
            )
            raise Doubt(
                f"In {fs.display_path(table.path)}, {format_list(names)} may hold the class of each object.", *ways
            )
        return None
