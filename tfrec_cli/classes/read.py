"""Reads class files: names, `R G B name` lines, CSV, JSON, or a label map."""

import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

from tfrec_cli import fs
from tfrec_cli.classes.table import MAX_CLASSES, ClassTable
from tfrec_cli.csv_text import DELIMITERS, Row, check_text, heading, read_text, split_rows, whole_number
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.images.header import Colour
from tfrec_cli.text import format_list, hex_colour, nfc, printable

MAX_CLASS_FILE_BYTES = 100_000_000

# In order of preference.
_NAME_KEYS = ["name", "classname", "classnames", "labelname", "displayname", "title", "label", "class", "category"]
_NAME_KEYS += ["names", "classes", "labels"]
_ID_KEYS = ("id", "classid", "labelid", "index", "idx", "classindex", "pixelvalue", "value", "categoryid")
_COLOUR_KEYS = ("color", "colour", "rgb", "hex", "colorrgb", "rgbvalues")
_CHANNEL_KEYS = (("r", "g", "b"), ("red", "green", "blue"))
_NUMBER = r"(\d{1,3})(?:\.0+)?"
_COLOUR = re.compile(
    rf"#(?P<hex>[0-9a-f]{{6}})\b|(?:rgb)?[(\[]?(?<![\w.]){_NUMBER}[,;|\s]+{_NUMBER}[,;|\s]+{_NUMBER}[)\]]?(?=$|[,;|:\s])",
    re.IGNORECASE,
)
_LEADING_ID = re.compile(r"(-?\d+)(?:\s*[,;|:\t]\s*|\s+)(\S.*)")
_TRAILING_ID = re.compile(r"(.*\S)\s*[,;|:=\t]\s*(-?\d+)")
_TRIM = " \t,;|:\"'"


class ClassRow(NamedTuple):
    name: str
    id: int | None = None
    colour: Colour | None = None


def read_classes(source: fs.PathLike | Sequence[str]) -> ClassTable:
    if not isinstance(source, str | os.PathLike):
        if not all(isinstance(name, str) for name in source):
            raise OptionError("classes must be a path or a list of names")
        return _table([ClassRow(name) for name in source], "the list of classes")
    path = fs.absolute(fs.as_path(source))
    text = read_text(path, MAX_CLASS_FILE_BYTES)
    for number, line in enumerate(text.splitlines(), 1):
        check_text(line, path, number)
    if path.lower().endswith(".pbtxt") or re.search(r"\bitem ?:? ?\{", text):
        entries = _from_label_map(text, path)
    elif path.lower().endswith(".json") or text.lstrip()[:1] == "{":
        entries = _from_json(text, path)
    else:
        entries = _from_text(text, path)
    return _table(entries, fs.display_path(path))


def _table(entries: list[ClassRow], origin: str) -> ClassTable:
    numbered = [entry.id for entry in entries if entry.id is not None]
    # labelme's `__ignore__` has the id -1, and 255 is the id of ignored pixels unless the classes go that far.
    outside = (-1,) if 254 in numbered or origin.lower().endswith(".pbtxt") else (-1, 255)
    ignored = [entry for entry in entries if entry.name == "__ignore__" or entry.id in outside]
    entries = [entry for entry in entries if entry not in ignored]
    if not entries or not all(entry.name for entry in entries):
        raise DataError(f"{origin} has no classes, or one with no name. Write one name on each line.")
    if len(numbered) not in (0, len(entries) + sum(entry.id is not None for entry in ignored)):
        raise DataError(f"{origin} gives ids to some classes and not to others. Give one to each, or to none.")
    ids = [entry.id if entry.id is not None else position for position, entry in enumerate(entries)]
    if not 0 <= min(ids) <= max(ids) < MAX_CLASSES:
        raise DataError(f"{origin} has ids outside 0 to {MAX_CLASSES - 1:,}. Number the classes from 0.")
    if twice := [id_ for id_, count in Counter(ids).items() if count > 1]:
        raise DataError(f"{origin} gives the id {format_list(twice)} to more than one class. Give each its own.")
    by_id = dict(zip(ids, entries, strict=True))
    rows = [by_id.get(id_, ClassRow(str(id_))) for id_ in range(max(ids) + 1)]
    return ClassTable(
        names=tuple(nfc(row.name) for row in rows),
        colours=tuple(row.colour for row in rows) if any(row.colour for row in rows) else None,
        ignored_colours=tuple(entry.colour for entry in ignored if entry.colour),
        origin=origin,
    )


def _colour(text: str, where: str) -> Colour:
    found = _COLOUR.fullmatch("#" + text if re.fullmatch("[0-9a-fA-F]{6}", text) else text)
    levels = (bytes.fromhex(found["hex"]) if found["hex"] else map(int, found.groups()[1:])) if found else ()
    colour = tuple(level for level in levels if level <= 255)
    if len(colour) != 3:
        raise DataError(f"{where}: {printable(text)!r} is not a colour. Write R G B from 0 to 255, or #rrggbb.")
    return colour


def _plain(cell: str) -> str:
    number = whole_number(cell)
    return cell if number is None else str(number)


def _entry(fields: dict[str, str], where: str) -> ClassRow:
    """A class from named fields: a CSV row under its header, or a JSON object."""

    def first(keys: Sequence[str]) -> str | None:
        return next((fields[key] for key in keys if fields.get(key)), None)

    cells = ([fields.get(key, "") for key in keys] for keys in _CHANNEL_KEYS)
    channels = [" ".join(_plain(cell) for cell in own) for own in cells if any(own)]
    colour, id_text = channels[0] if channels else first(_COLOUR_KEYS), first(_ID_KEYS)
    id_ = -1 if id_text == "-1" else whole_number(id_text or "")
    name = first(_NAME_KEYS) or id_text
    if not name:
        raise DataError(f"{where}: this class has no name. Add one, or remove the row.")
    return ClassRow(name, id_, _colour(colour, where) if colour else None)


def _from_text(text: str, path: str) -> list[ClassRow]:
    """A table with a header, perhaps under a title; or else plain lines."""
    for delimiter in DELIMITERS:
        rows = list(split_rows(text, delimiter, path))
        for position, (_, cells) in enumerate(rows[:10]):
            keys = [heading(cell) for cell in cells]
            known = [key for key in keys if key in chain(_NAME_KEYS, _ID_KEYS, _COLOUR_KEYS, *_CHANNEL_KEYS)]
            if len(known) > 1 and delimiter in text and not any(_COLOUR.search(cell) for cell in cells):
                if not set(keys) & set(_NAME_KEYS):  # the names stand under a heading of the author's own
                    spare = next((key for key in keys if key and key not in known), None)
                    keys = ["name" if key == spare else key for key in keys]
                return [_row_entry(keys, row, path) for row in rows[position + 1 :] if row.cells != cells]
    return _from_lines(text, path)


def _row_entry(keys: list[str], row: Row, path: str) -> ClassRow:
    where = f"{fs.display_path(path)}, line {row.line}"
    if sum(map(bool, row.cells)) < 2 or any(row.cells[len(keys) :]):
        raise DataError(f"{where}: this row does not fit the header. Complete it or remove it.")
    return _entry(dict(zip(keys, row.cells, strict=False)), where)


def _from_lines(text: str, path: str) -> list[ClassRow]:
    """No header: a name on each line, perhaps with a colour before or after it, or an id."""
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1) if line.strip(_TRIM)]
    lines = [(number, line) for number, line in lines if not re.match(r"#(?![0-9a-fA-F]{6}\b)|sep=", line)]
    bare = [(number, line.replace('"', "")) for number, line in lines]
    colours = [_find_colour(line) for _, line in bare]
    if sum(map(bool, colours)) * 2 >= len(lines) > 0:
        start = next(position for position, found in enumerate(colours) if found)  # a title may stand above
        entries = []
        for (number, line), found in zip(bare[start:], colours[start:], strict=True):
            colour = _colour(found[0] if found else line, f"{fs.display_path(path)}, line {number}")
            assert found
            before, after = line[: found.start()].strip(_TRIM), line[found.end() :].strip(_TRIM)
            name = "\t".join(filter(None, (before, after.partition("\t")[0])))  # a further column is a remark
            entries.append(ClassRow(name or hex_colour(colour), None, colour))
    else:
        entries = [ClassRow(_unquoted(line.rstrip(",;\t"))) for _, line in lines]
        if len(entries) == 1 and "," in entries[0].name:
            entries = [ClassRow(name.strip(_TRIM + "[]")) for name in entries[0].name.split(",")]
        elif path.lower().endswith((".csv", ".tsv")) and entries and heading(entries[0].name) in _NAME_KEYS:
            entries = entries[1:]
    return _with_ids(entries)


def _find_colour(line: str) -> re.Match[str] | None:
    """In `3 64 0 128 road` the id comes first, so the colour is the last three of four numbers."""
    id_first = re.search(r"(?<![\w.#])\d+[,;|\s]+(?=(\d+[,;|\s]+){2}\d+\b)", line)
    return _COLOUR.search(line, id_first.end() if id_first else 0)


def _unquoted(line: str) -> str:
    return line[1:-1].replace('""', '"') if re.fullmatch(r'"([^"]|"")*"', line) else line


def _with_ids(entries: list[ClassRow]) -> list[ClassRow]:
    """If every name starts or ends with a number of its own, those are ids. A title may stand above."""
    for pattern, id_group in ((_LEADING_ID, 1), (_TRAILING_ID, 2)):
        each = [pattern.fullmatch(entry.name.replace('"', "")) for entry in entries]
        matches = [found for found in each if found]
        titles = len(entries) - len(matches)
        if titles > min(2, len(matches) - 1) or any(each[:titles]):
            continue
        ids = [int(found[id_group][:18]) for found in matches]
        if len(set(ids)) == len(ids) and min(ids) <= 1:  # "10 cents" and "50 cents" are names
            names = [found[3 - id_group].strip(_TRIM) for found in matches]
            return [
                ClassRow(name, id_, entry.colour) for name, id_, entry in zip(names, ids, entries[titles:], strict=True)
            ]
    return entries


def _from_label_map(text: str, path: str) -> list[ClassRow]:
    """Reads the Object Detection API's `item { id: 1 name: "cat" }`, and prefers `display_name`."""
    from google.protobuf import text_format

    from tfrec_cli.tfrecord.messages import LabelMap

    try:
        items = text_format.Merge(text, LabelMap(), allow_unknown_field=True).item
    except (text_format.ParseError, RecursionError) as error:
        raise DataError(f"{fs.display_path(path)} is not a valid label map ({error}). Correct it.") from error
    return [ClassRow(item.display_name or item.name, item.id) for item in items]


def _from_json(text: str, path: str) -> list[ClassRow]:
    where = fs.display_path(path)
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{where} is not valid JSON ({error}). Correct it.") from error
    if isinstance(value, dict):
        lists = [
            item
            for key, item in value.items()
            if heading(key) in ("classes", "labels", "categories", "names", "id2label")
        ]
        value = next((item for item in lists if isinstance(item, list | dict)), value)
    if isinstance(value, list):
        return [_json_entry(None, item, where) for item in value]
    if isinstance(value, dict):
        return [_json_entry(key, item, where) for key, item in value.items()]
    raise DataError(f"{where} holds no list of classes. Write a list of names, or of objects with name and color.")


def _json_entry(key: str | None, item: Any, where: str) -> ClassRow:
    """A name, an object, or one pair of `{name: id}`, `{id: name}` or `{name: colour}`."""
    numbered = key is not None and whole_number(key) is not None and not isinstance(item, int)
    fields = {} if key is None else {"id" if numbered else "name": key}
    if isinstance(item, dict):
        fields |= {heading(name): str(value).strip() for name, value in item.items() if value is not None}
    elif _COLOUR.fullmatch(str(item)):
        fields["color"] = str(item)
    elif isinstance(item, int) and key is not None:
        fields["id"] = str(item)
    elif isinstance(item, str | int) and "name" not in fields:
        fields["name"] = str(item).strip()
    elif numbered and isinstance(item, list) and item:  # Keras's {"0": ["n01440764", "tench"]}
        fields["name"] = str(item[0])
    else:
        raise DataError(f"{where}: {printable(repr(key or item))[:80]} is not a class. Give a name, an id or a colour.")
    entry = _entry(fields, where)
    check_text(entry.name.encode(errors="surrogatepass").decode(errors="surrogateescape"), where, 1)
    return entry
