"""Reads tables with pictures in a column as rows, whether they are Parquet files or Hugging Face datasets."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from tfrec_cli import fs
from tfrec_cli.classes.table import NO_LABEL, ClassTable
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.sources.rows.arrow_columns import Column, merge_columns
from tfrec_cli.sources.rows.column_boxes import BoxColumn, prove_boxes
from tfrec_cli.sources.rows.column_roles import choose_roles
from tfrec_cli.sources.rows.request import UNLABELLED, Request
from tfrec_cli.sources.rows.rows import COLUMN, Row, Rows
from tfrec_cli.sources.samples import DEFAULT_SPLIT
from tfrec_cli.spelling import option_name, spell
from tfrec_cli.text import format_list, printable

_PROVING_ROWS = 500  # with objects


class Part(NamedTuple):
    """One file, or one split of a dataset."""

    name: str  # for messages
    split: str | None
    columns: Mapping[str, Column]
    size: int  # in rows, or 0 if that is not known
    read: Callable[[list[str]], Iterable[Row]]  # gives these columns of each row
    folder: str | None = None  # of a file, from which the paths in it start

    def rows(self, names: Iterable[str]) -> Iterable[Row]:
        return self.read([name for name in dict.fromkeys(names) if name in self.columns])


def column_rows(parts: Sequence[Part], request: Request, layout: str) -> Rows:
    request, count = request.checked(layout, allowed=["targets"]), sum(part.size for part in parts)
    if request.keys.shape:
        raise OptionError(f"{option_name('shape')} is for records of raw pixels, not for {layout}")
    columns = merge_columns((part.name, part.columns) for part in parts)
    roles = choose_roles(columns, request, layout, count)
    if len({part.split for part in parts}) > 1:
        roles.pop("split", None)
    boxes = _box_column(parts, roles["boxes"], columns, request, count) if "boxes" in roles else None
    reader, label = _PartReader(roles, boxes, request), columns.get(roles.get("label", ""), Column("other"))
    notes = [f"Columns: {printable(', '.join(f'{name} as {role}' for role, name in roles.items()))}."]
    notes += [f"Boxes are read as {boxes.format}, as their areas show."] if boxes else []
    if unused := [name for name in columns if name not in reader.names]:
        notes.append(f"Not stored: {printable(format_list(unused))}. {spell('columns')} stores numbers and text.")
    names = boxes.classes if boxes else label.classes
    return Rows(
        rows=chain.from_iterable(map(reader.rows, parts)),
        layout=layout,
        classes=ClassTable(names=names, origin=f"The {layout}") if names else None,
        multilabel=label.is_list and bool(label.classes),
        prefix=COLUMN,
        blank_splits=True,
        notes=notes,
    )


def _box_column(
    parts: Sequence[Part], name: str, columns: Mapping[str, Column], request: Request, count: int
) -> BoxColumn:
    cells = (row[name] for part in parts if name in part.columns for row in part.rows([name]))
    filled = (cell for cell in cells if (cell.get("bbox") if isinstance(cell, Mapping) else cell))
    if boxes := prove_boxes(columns[name], islice(filled, _PROVING_ROWS)):
        return boxes
    raise request.stop(
        f"The column {printable(name)} holds objects, and nothing says whether their numbers are corners or sizes. "
        "tfrec reads a `bbox` whose `area` shows that. For others, give tfrec.build dicts with `image`, `labels`, "
        "and `boxes` as ymin, xmin, ymax and xmax in pixels.",
        [UNLABELLED],
        count,
    )


class _PartReader:
    def __init__(self, roles: Mapping[str, str], boxes: BoxColumn | None, request: Request) -> None:
        further = {COLUMN + str(name): str(name) for name in request.inputs.with_.values()}
        self._keys = {**roles, **further, **{COLUMN + name: name for name in request.cells}}
        self._pictures = [key for key in ("image", "mask", "target", *further) if key in self._keys]
        self._boxes, self._has_numbers = boxes, request.inputs.task == "regression"
        self._filenames: set[str] = set()
        self.names = list(self._keys.values())

    def rows(self, part: Part) -> Iterator[Row]:
        for number, cells in enumerate(part.rows(self.names)):
            row = {key: cells.get(name) for key, name in self._keys.items()}
            row["split"] = row.get("split") or part.split or DEFAULT_SPLIT
            row["filename"] = self._filename(row)
            for key in self._pictures:
                row[key] = _picture(row[key], part, number)
            row["image"] = row["image"] or b""  # a bad file, which may be skipped
            if row.get("label") in (NO_LABEL, [NO_LABEL], "") and not self._has_numbers:
                row["label"] = None
            yield {**row, **self._boxes.row(row["boxes"])} if self._boxes else row

    def _filename(self, row: Row) -> str | None:
        """Returns the picture's own name, unless an earlier sample has it: such names lack their folders."""
        path = row["image"].get("path") if isinstance(row["image"], Mapping) else None
        if (name := row.get("filename") or (path and fs.base_name(path))) in self._filenames or not name:
            return None
        self._filenames.add(name)
        return str(name)


def _picture(cell: Any, part: Part, number: int) -> Any:
    """Returns a cell's bytes, or else the file that it names."""
    content = cell.get("bytes") or cell.get("path") if isinstance(cell, Mapping) else cell
    if not isinstance(content, str) or part.folder is None:
        return content
    if fs.is_url(content):
        raise DataError(
            f"Row {number:,} of {part.name} has the address {printable(content)} and no picture. tfrec fetches "
            "nothing that a Parquet file names, so download the pictures first."
        )
    return content if content.startswith("/") else fs.join(part.folder, content)
