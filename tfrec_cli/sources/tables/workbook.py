"""Reads the sheets of an .xlsx workbook as rows of text, through the `xlsx` extra."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from tfrec_cli import fs
from tfrec_cli.csv_text import Row, read_table_bytes
from tfrec_cli.errors import DataError, missing_extra
from tfrec_cli.text import human_bytes, printable

MOST_BYTES = 500_000_000  # once it is unpacked
MOST_CELLS = 20_000_000  # in a sheet, with the empty ones before and between the others


class Unopened(DataError):
    """A workbook cannot be looked into, so it may or may not be about the images."""


class Workbook:
    def __init__(self, path: str) -> None:
        self._data, self._name = read_table_bytes(path), fs.display_path(path)
        with self._reading():
            # zipfile gives no more of a member than its stated size.
            if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(self._data)).infolist()) > MOST_BYTES:
                raise self._too_large(human_bytes(MOST_BYTES))
            self._values = self._load(data_only=True)
        self.sheets: list[str] = [sheet.title for sheet in self._values.worksheets]

    def rows(self, sheet: str, most: int | None = None) -> list[Row]:
        """Returns the rows that hold anything. A formula gives the value that was saved with it."""
        with self._reading():
            rows = (Row(line, list(map(_text, cells))) for line, cells in self._cells(self._values, sheet))
            return list(islice((row for row in rows if any(row.cells)), most))

    def check_formulas(self, sheet: str) -> None:
        """Raises for a formula that was saved without its value, as scripts save them. It would pass for a blank."""
        with self._reading():
            formulas = self._cells(self._load(data_only=False), sheet)
            for (_, written), (_, saved) in zip(formulas, self._cells(self._values, sheet), strict=True):
                for cell, result in zip(written, saved, strict=True):
                    if cell.data_type == "f" and result.value is None and result.data_type == "n":
                        raise DataError(
                            f"{self._name}, sheet {printable(sheet)}: the formula in {cell.coordinate} has no saved "
                            "value. Open the workbook in a spreadsheet program, and save it."
                        )

    def _load(self, data_only: bool) -> Any:
        try:
            import openpyxl
        except ImportError:
            raise Unopened(f"{missing_extra(f'The workbook {self._name}', 'xlsx')}") from None
        return openpyxl.load_workbook(io.BytesIO(self._data), read_only=True, data_only=data_only, keep_links=False)

    def _cells(self, book: Any, sheet: str) -> Iterator[tuple[int, Any]]:
        book[sheet].reset_dimensions()  # some programs state a size that leaves rows out
        count = 0
        for line, cells in enumerate(book[sheet].iter_rows(), 1):
            if (count := count + 1 + len(cells)) > MOST_CELLS:
                raise self._too_large(f"{MOST_CELLS:,} cells")
            yield line, cells

    def _too_large(self, limit: str) -> Unopened:
        return Unopened(f"The workbook {self._name} expands to more than {limit}. Save the table as CSV UTF-8.")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Turns openpyxl's errors, which are of every kind, into one. It warns of styles that do not matter here."""
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except (DataError, MemoryError):
            raise
        except Exception as error:
            raise Unopened(
                f"{self._name} is damaged, encrypted or no workbook. Save it again as .xlsx or as CSV UTF-8."
            ) from error


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value).strip()
    if isinstance(value, float) and not value.is_integer():
        return str(value)
    digits = len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0  # 7 may be shown as 007
    return str(int(value)).zfill(digits)
