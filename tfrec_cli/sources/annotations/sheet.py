"""Reads what tables of boxes and tables of run lengths share: the header, and each row's image, class and split."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from tfrec_cli import fs
from tfrec_cli.csv_text import DELIMITERS, HEADER_WITHIN, Row, column_named, heading, is_blank, read_text, split_rows
from tfrec_cli.dataset.splits import split_name
from tfrec_cli.sources.annotations.document import Document, Entry, object_class, stated_size
from tfrec_cli.sources.annotations.outlines import Invalid
from tfrec_cli.sources.options import Inputs
from tfrec_cli.sources.tables.columns import split_column
from tfrec_cli.sources.tables.index import FileIndex, has_picture_ending
from tfrec_cli.sources.tables.read import SAMPLE_ROWS
from tfrec_cli.spelling import spell

ONLY_CLASS = "object"  # of a table without a column of classes
_CLASS = (r"(class|label|category|object)names?", r"class(es)?|labels?|category")
_LIKELY_CLASS = r"(class|label|category)(id|idx|index)|cls|name|celltype|organ|species|type|tag|object"
_IMAGE_AND_CLASS = r"image(id)?(classid|label)"  # one cell, as in `0002cc93b.jpg_1`
_RETINANET = ["path", "xmin", "ymin", "xmax", "ymax", "class"]  # its tables have no header


def find_header(text: str, fits: Callable[[Sequence[str]], object]) -> tuple[str, Row] | None:
    """Returns the separator and the first row whose headings fit. Line 0 stands for a header that is implied."""
    only_images = True  # no line so far is a header; a background's row has only its image
    for line, content in enumerate(text.splitlines()[:HEADER_WITHIN], 1):
        for delimiter in DELIMITERS:
            cells = [cell.strip(' "') for cell in content.split(delimiter)]
            if len(cells) > 1 and fits(list(map(heading, cells))):
                return delimiter, Row(line, cells)
            is_row = only_images and len(cells) == len(_RETINANET) and has_picture_ending(cells[0])
            if is_row and fits(_RETINANET) and _ends_corners(cells):
                return delimiter, Row(0, _RETINANET)
        only_images &= has_picture_ending(content.rstrip(' "' + "".join(DELIMITERS)))
    return None


def _ends_corners(cells: list[str]) -> bool:
    if not all(re.fullmatch(r"\d+(\.\d*)?", cell) for cell in cells[1:5]) or not any(map(str.isalpha, cells[5])):
        return False
    return float(cells[1]) < float(cells[3]) and float(cells[2]) < float(cells[4])


class Sheet:
    def __init__(self, path: str, fits: Callable[[Sequence[str]], object]) -> None:
        self.document, self._text = Document(path), read_text(path)
        if not (found := find_header(self._text[:100_000], fits)):
            raise Invalid("its header names no boxes or run lengths")
        self._delimiter, self._header = found
        self.headings = list(map(heading, self._header.cells))
        self._uses: dict[int, str] = {}

    def take(self, use: str, *patterns: str) -> int | None:
        """Returns the unused column whose heading matches the earliest pattern."""
        free = [(column, name) for column, name in enumerate(self.headings) if column not in self._uses]
        column = next((column for each in patterns for column, name in free if re.fullmatch(each, name)), None)
        if column is not None:
            self._uses[column] = use
        return column

    def rows(self) -> Iterator[Row]:
        for line, cells in split_rows(self._text, self._delimiter, self.document.path):
            is_comment = cells[0].startswith("#") and not any(cells[1:]) and not has_picture_ending(cells[0])
            if line > self._header.line and cells != self._header.cells and not is_comment:
                yield Row(line, cells + [""] * (len(self.headings) - len(cells)))

    def objects(self, index: FileIndex, inputs: Inputs) -> Iterator[tuple[Entry, Row, str]]:
        """Yields each row with its image and its class, which may be blank."""
        joined = self.take("path and class", _IMAGE_AND_CLASS)
        if (path := self._path_column(index, inputs) if joined is None else joined) is None:
            return
        chosen = [self._heading(name) for name in inputs.label_column]
        label = self.take("class", *(chosen or _CLASS))
        if chosen and label is None:
            raise Invalid(f"it has no column {inputs.label_column[0]} for {spell('label_column')}")
        height, width = (self.take("image size", f"(image|img){side}", side) for side in ("height", "width"))
        split = self._split_column()
        label = self.take("class", _LIKELY_CLASS) if label is None else label
        self.document.column_uses = {
            name: self._uses.get(c, "unused") for c, name in enumerate(self._header.cells) if name
        }
        entries: dict[tuple[str, str], Entry] = {}
        for row in self.rows():
            image, name = row.cells[path], ONLY_CLASS if label is None else row.cells[label]
            if joined is not None:
                image, _, name = image.rpartition("_")
            key = image, "" if split is None else row.cells[split]
            if key not in entries:
                own = key[1] and split_name(key[1])
                entries[key] = self.document.entry(image, unit="line", where=f"line {row.line}: ", split=own)
            entry = entries[key]
            try:
                if any(row.cells[len(self.headings) :]):
                    raise Invalid("it has more cells than the header")
                if split is not None and not row.cells[split]:
                    raise Invalid("its split is empty")
                size = stated_size(
                    *(0 if c is None or is_blank(row.cells[c]) else row.cells[c] for c in (height, width))
                )
                if any(size) and any(entry.size) and size != entry.size:
                    raise Invalid("an earlier row gives its image another size")
                entry.size = size if any(size) else entry.size
                yield entry, row, name and object_class(re.sub(r"^(\d+)\.0$", r"\1", name))  # pandas writes 1 as 1.0
            except Invalid as error:
                self.document.refuse(entry, row.line, error)

    def _heading(self, name: str | int) -> str:
        column = column_named(self._header.cells, name)
        return heading(str(name)) if column is None else self.headings[column]

    def _path_column(self, index: FileIndex, inputs: Inputs) -> int | None:
        if inputs.path_column is not None:
            return self.take("path", self._heading(inputs.path_column))
        rows, folder = list(islice(self.rows(), SAMPLE_ROWS)), fs.parent(self.document.path)
        scores = {}
        for column, name in enumerate(self.headings):
            cells = {row.cells[column] for row in rows} if column not in self._uses else set()
            if named := sum(any(index.candidates(n, folder) for n in (c, fs.last_name(c))) for c in cells):
                says_so = bool(re.fullmatch(r"(image|img|file|frame)+(id|name|path)?|path", name))
                scores[column] = (any(map(has_picture_ending, cells)), says_so, name == "id", named)
        if not scores:
            return None
        self._uses[best := max(scores, key=scores.__getitem__)] = "path"
        return best

    def _split_column(self) -> int | None:
        values = {column: set[str]() for column in range(len(self.headings)) if column not in self._uses}
        for row in self.rows() if values else ():
            for column, own in values.items():
                own.add(row.cells[column])
        split = split_column(self.headings, {column: cells for column, own in values.items() if (cells := own - {""})})
        if split is not None:
            self._uses[split] = "split"
        return split
