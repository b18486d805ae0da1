"""Reads JSON Lines as a table: each line's object is a row, and its keys are the headings."""

import io
import json
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

from tfrec_cli import fs
from tfrec_cli.csv_text import Row, value_cell
from tfrec_cli.errors import DataError

_MOST_CELLS = 200_000_000  # lines that each have keys of their own would make a square table


class JsonTable(NamedTuple):
    header: list[str]
    rows: list[Row]
    nested: tuple[str, ...]  # the keys whose values no cell can hold
    damage: DataError | None  # of the first line that is no object


def read_json_lines(text: str, path: str, most_lines: int | None = None) -> JsonTable:
    """Returns the table. Null is a blank, and a list of plain values is one cell in JSON."""
    objects, damage = {}, None
    lines = ((number, line) for number, line in enumerate(io.StringIO(text, newline=None), 1) if line.strip())
    for number, line in islice(lines, most_lines):
        try:
            objects[number] = _object(line.lstrip("\ufeff"))  # each of several joined files may have the mark
        except (ValueError, RecursionError) as error:
            reason = error.msg if isinstance(error, json.JSONDecodeError) else error
            damage = damage or DataError(
                f"{fs.display_path(path)}, line {number}: {reason}. Write one JSON object on each line."
            )
    keys = dict.fromkeys(key for values in objects.values() for key in values)
    if len(keys) * len(objects) > _MOST_CELLS:
        raise DataError(f"{fs.display_path(path)} has {len(keys):,} different keys. Give every line the same keys.")
    columns = {key: [values.get(key) for values in objects.values()] for key in keys}
    nested = tuple(key for key, values in columns.items() if any(map(_is_nested, values)))
    cells = {key: _cells(values) for key, values in columns.items() if key not in nested}
    rows = [Row(number, row) for number, *row in zip(objects, *cells.values(), strict=True) if any(row)]
    return JsonTable(list(cells), rows, nested, damage)


def _object(line: str) -> dict[str, Any]:
    if not isinstance(values := _DECODER.decode(line), dict):
        raise ValueError("it is not an object")
    return values


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(values := {key.strip(): value for key, value in pairs}) < len(pairs):
        raise ValueError("it has a key twice")
    return values


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def _is_nested(value: object) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(v, dict | list) for v in value))


def _cells(values: list[Any]) -> list[str]:
    """Returns a column's cells. Beside lists, a single value is a list of one."""
    if not any(isinstance(value, list) for value in values):
        return [value_cell(value).strip() for value in values]
    return [_list_cell(value if isinstance(value, list) else [value]) if value_cell(value) else "" for value in values]


def _list_cell(items: Iterable[object]) -> str:
    return json.dumps(list(items), ensure_ascii=False)
