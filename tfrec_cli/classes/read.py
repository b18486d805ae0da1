"""Reads class files: names, `R G B name` lines, CSV, JSON, or a label map."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any, TypeVar

from tfrec_cli import fs
from tfrec_cli.classes.rows import USUAL_IGNORE_ID, ClassRow, table_of
from tfrec_cli.classes.table import MAX_CLASSES, ClassTable, check_class_count
from tfrec_cli.csv_text import DELIMITERS, HEADER_WITHIN, Row, check_text, heading, read_text, split_rows, whole_number
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.images.header import Colour
from tfrec_cli.text import hex_colour, printable

MAX_CLASS_FILE_BYTES = 100_000_000
_MOST_TITLES = 2  # lines above a list
_MOST_DIGITS = 18  # of an id that are read; any such id is refused as too large

# In order of preference.
_NAME_KEYS = ["name", "classname", "classnames", "labelname", "displayname", "title", "label", "class", "category"]
_NAME_KEYS += ["names", "classes", "labels"]
_ID_KEYS = ("id", "classid", "labelid", "index", "idx", "classindex", "pixelvalue", "value", "categoryid")
_TRAIN_ID_KEYS = ("trainid", "trainids", "trainingid")
_COLOUR_KEYS = ("color", "colour", "rgb", "hex", "colorrgb", "rgbvalues")
_CHANNEL_KEYS = (("r", "g", "b"), ("red", "green", "blue"))
_NUMBER = r"(\d{1,3})(?:\.0+)?"
_COLOUR = re.compile(
    rf"#(?P<hex>[0-9a-f]{{6}})\b|(?:rgb)?[(\[]?(?<![\w.]){_NUMBER}[,;|\s]+{_NUMBER}[,;|\s]+{_NUMBER}[)\]]?(?=$|[,;|:\s])",
    re.IGNORECASE,
)
_LEADING_ID = re.compile(r"(?P<id>-?\d+)(?:\.0+)?(?:\s*[,;|:=\t]\s*|[.)]?\s+)(?P<name>\S.*)")
_TRAILING_ID = re.compile(r"(?P<name>.*\S)\s*[,;|:=\t]\s*(?P<id>-?\d+)(?:\.0+)?")
_TITLE = re.compile(r"\b(class(es)?|labels?|categor(y|ies)|names?|ids?)\b|:$", re.IGNORECASE)
_BACKGROUND = re.compile(r"_*(background|bg|none|no .*|other|unlabell?ed|void)_*", re.IGNORECASE)
_NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x1f\x7f\udc80-\udcff]")  # control characters, and bytes that are not UTF-8
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|$)")
_COMMENT = re.compile(r"#(?![0-9a-fA-F]{6}\b)|sep=")
_LABEL_MAP_ITEM = re.compile(r"\bitem ?:? ?\{")
_TRIM = " \t,;|:\"'"

Item = TypeVar("Item")


def read_classes(source: fs.PathLike | Sequence[str]) -> ClassTable:
    if not isinstance(source, str | os.PathLike):
        if not all(isinstance(name, str) for name in source):
            raise OptionError("classes must be a path or a list of names")
        return table_of([ClassRow(name) for name in source], "the list of classes")
    path = fs.absolute(fs.as_path(source))
    text = read_text(path, MAX_CLASS_FILE_BYTES)
    if found := _NOT_TEXT.search(text):
        number = 1 + max(text.count(ending, 0, found.start()) for ending in "\r\n")
        check_text(found[0], path, number)
        raise DataError(
            f"{fs.display_path(path)}, line {number}: it has the control character {found[0]!a}. Remove it."
        )
    warnings: list[str] = []
    if path.lower().endswith(".pbtxt") or _LABEL_MAP_ITEM.search(text):
        entries = _from_label_map(text, path)
    elif path.lower().endswith(".json") or text.lstrip()[:1] == "{":
        entries = _from_json(text, path)
    else:
        entries = _from_text(text, path, warnings)
    return table_of(entries, fs.display_path(path), warnings)


def _within_limit(rows: Iterable[Item], path: str) -> list[Item]:
    """Lists a file's rows, and stops at the first that is past the limit of classes."""
    listed = list(islice(rows, MAX_CLASSES + 1))
    check_class_count(len(listed), fs.display_path(path))
    return listed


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


def _integer(text: str) -> int | None:
    number = whole_number(text.removeprefix("-"))
    return -number if number and text.startswith("-") else number


def _entry(fields: dict[str, str], where: str) -> ClassRow:
    """Reads a class from named fields: a CSV row under its header, or a JSON object."""

    def first(keys: Sequence[str]) -> str | None:
        return next((fields[key] for key in keys if fields.get(key)), None)

    cells = ([fields.get(key, "") for key in keys] for keys in _CHANNEL_KEYS)
    channels = [" ".join(_plain(cell) for cell in own) for own in cells if any(own)]
    colour, id_text = channels[0] if channels else first(_COLOUR_KEYS), first(_ID_KEYS)
    id_, value = _integer(id_text or ""), None
    if train_id := first(_TRAIN_ID_KEYS):
        id_, value = _integer(train_id), id_
        if id_ is None or (id_text and value is None):
            raise DataError(f"{where}: the id and the train_id must be whole numbers. Correct them.")
    elif fields.keys() & _TRAIN_ID_KEYS:
        raise DataError(f"{where}: this class has no train_id. Give it one, or 255 to ignore it.")
    name = first(_NAME_KEYS) or id_text
    if not name:
        raise DataError(f"{where}: this class has no name. Add one, or remove the row.")
    return ClassRow(name, id_, _colour(colour, where) if colour else None, value)


def _from_text(text: str, path: str, warnings: list[str]) -> list[ClassRow]:
    """Reads a table with a header, perhaps under a title, or else plain lines."""
    for line in islice(_LINE.finditer(text), HEADER_WITHIN):  # all names may stand on one
        check_class_count(line[1].count(",") + 1, fs.display_path(path))
    for delimiter in DELIMITERS:
        rows = split_rows(text, delimiter, path)
        for _, cells in islice(rows, HEADER_WITHIN):
            keys = [heading(cell) for cell in cells]
            known = [
                key for key in keys if key in chain(_NAME_KEYS, _ID_KEYS, _TRAIN_ID_KEYS, _COLOUR_KEYS, *_CHANNEL_KEYS)
            ]
            if len(known) > 1 and delimiter in text and not any(_COLOUR.search(cell) for cell in cells):
                if not set(keys) & set(_NAME_KEYS):  # the names stand under a heading of the author's own
                    spare = next((key for key in keys if key and key not in known), None)
                    keys = ["name" if key == spare else key for key in keys]
                return [_row_entry(keys, row, path) for row in _within_limit(rows, path) if row.cells != cells]
    return _from_lines(text, path, warnings)


def _row_entry(keys: list[str], row: Row, path: str) -> ClassRow:
    where = f"{fs.display_path(path)}, line {row.line}"
    if sum(map(bool, row.cells)) < 2 or any(row.cells[len(keys) :]):
        raise DataError(f"{where}: this row does not fit the header. Complete it or remove it.")
    return _entry(dict(zip(keys, row.cells, strict=False)), where)


def _from_lines(text: str, path: str, warnings: list[str]) -> list[ClassRow]:
    """Reads a name from each line, perhaps with a colour before or after it, or an id."""
    filled = ((number, line[1].strip()) for number, line in enumerate(_LINE.finditer(text), 1) if line[1].strip(_TRIM))
    lines = _within_limit((line for line in filled if not _COMMENT.match(line[1])), path)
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
        elif entries and heading(entries[0].name) in _ID_KEYS and all(row.name.isdecimal() for row in entries[1:]):
            raise DataError(f"{fs.display_path(path)} has a column of ids and no names. Add a name column.")
    # The entries are the last lines, or else they all stand on the only one.
    numbers = [lines[max(place, -len(lines))][0] for place in range(-len(entries), 0)]
    return _with_ids(entries, numbers, path, warnings)


def _find_colour(line: str) -> re.Match[str] | None:
    """In `3 64 0 128 road` the id comes first, so the colour is the last three of four numbers."""
    id_first = re.search(r"(?<![\w.#])\d+[,;|\s]+(?=(\d+[,;|\s]+){2}\d+\b)", line)
    return _COLOUR.search(line, id_first.end() if id_first else 0)


def _unquoted(line: str) -> str:
    return line[1:-1].replace('""', '"') if re.fullmatch(r'"([^"]|"")*"', line) else line


def _with_ids(entries: list[ClassRow], lines: list[int], path: str, warnings: list[str]) -> list[ClassRow]:
    """Takes the numbers that start or end the names as ids, if all have one. A title may stand above.

    `lines` has each entry's line number. A file in which only most lines are numbered is refused or warned of.
    """
    readings = [[_split_id(entry, pattern) for entry in entries] for pattern in (_LEADING_ID, _TRAILING_ID)]
    each = max(readings, key=lambda rows: (_are_ids(rows), sum(map(bool, rows))))
    rows = [row for row in each if row]
    ids = [row.id for row in rows if row.id is not None]
    lacking = [place for place, row in enumerate(each) if row is None]
    on_top = lacking == list(range(len(lacking))) and len(lacking) <= min(_MOST_TITLES, len(rows) - 1)
    # Above the id 1, a line may be class 0, as in `background`, `1 lane`, `2 lanes`.
    are_titles = on_top and (0 in ids or all(_TITLE.search(entries[place].name) for place in lacking))
    if are_titles and _are_ids(each):
        return rows
    usual = [id_ for id_ in ids if id_ not in (-1, USUAL_IGNORE_ID)]
    counts_up = len(set(usual)) > 1 and 2 * len(rows) > len(each) and sorted(usual)[len(usual) // 2] <= len(each)
    if not counts_up:
        return entries
    where = fs.display_path(path)
    if lacking and not on_top:
        place = next((place for before, place in enumerate(lacking) if place != before), lacking[0])
        raise DataError(
            f"{where}, line {lines[place]}: {printable(entries[place].name)!r} has no id, though most lines have one. "
            "Correct the line. If the numbers are parts of the names, write the names as a JSON list."
        )
    if not (lacking and _BACKGROUND.fullmatch(entries[0].name)):
        warnings.append(
            f"{where} is read as a list of names, such as {printable(entries[-1].name)!r}. If its numbers are ids, "
            "give every line one of its own, or write it as CSV with the columns id and name."
        )
    return entries


def _split_id(entry: ClassRow, pattern: re.Pattern[str]) -> ClassRow | None:
    found = pattern.fullmatch(entry.name.replace('"', ""))
    return ClassRow(found["name"].strip(_TRIM), int(found["id"][:_MOST_DIGITS]), entry.colour) if found else None


def _are_ids(rows: list[ClassRow | None]) -> bool:
    """Ids start at 0 or 1, unlike `10 cents`. They repeat only if they start at 0, unlike `1 cent` and `1 euro`."""
    ids = [row.id for row in rows if row and row.id is not None]
    return 2 * len(ids) > len(rows) and min(ids) <= 1 and (0 in ids or len(set(ids)) == len(ids))


def _from_label_map(text: str, path: str) -> list[ClassRow]:
    """Reads the Object Detection API's `item { id: 1 name: "cat" }`, and prefers `display_name`."""
    from google.protobuf import text_format

    from tfrec_cli.tfrecord.messages import message

    check_class_count(sum(1 for _ in _LABEL_MAP_ITEM.finditer(text)), fs.display_path(path))
    try:
        items = text_format.Merge(text, message("LabelMap")(), allow_unknown_field=True).item
    except (text_format.ParseError, RecursionError) as error:
        raise DataError(f"{fs.display_path(path)} is not a valid label map ({error}). Correct it.") from error
    return [ClassRow(item.display_name or item.name, item.id) for item in items]


def _from_json(text: str, path: str) -> list[ClassRow]:
    where = fs.display_path(path)
    try:
        value = json.loads(text, object_pairs_hook=_without_repeats)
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
        return [_json_entry(None, item, where) for item in _within_limit(value, path)]
    if isinstance(value, dict):
        return [_json_entry(key, item, where) for key, item in _within_limit(value.items(), path)]
    raise DataError(f"{where} holds no list of classes. Write a list of names, or of objects with name and color.")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuses an object with a repeated key, of which JSON would silently keep the last."""
    if twice := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"the key {printable(twice[0])!r} is repeated")
    return dict(pairs)


def _json_entry(key: str | None, item: Any, where: str) -> ClassRow:
    """Reads a name, an object, or one pair of `{name: id}`, `{id: name}` or `{name: colour}`."""
    is_number = isinstance(item, int | float)
    numbered = key is not None and _integer(key) is not None and not is_number
    fields = {} if key is None else {"id" if numbered else "name": key}
    if isinstance(item, dict):
        fields |= {heading(name): str(value).strip() for name, value in item.items() if value is not None}
    elif _COLOUR.fullmatch(str(item)):
        fields["color"] = str(item)
    elif key is not None and not numbered and isinstance(item, str | int | float):
        if _integer(str(item).strip()) is None:
            raise DataError(f"{where}: {printable(key)!r} has {item!r:.80}, which is no id or colour. Correct it.")
        fields["id"] = str(item).strip()
    elif isinstance(item, str | int) and "name" not in fields:
        fields["name"] = str(item).strip()
    elif numbered and isinstance(item, list) and item:  # Keras's {"0": ["n01440764", "tench"]}
        fields["name"] = str(item[0])
    else:
        raise DataError(f"{where}: {printable(repr(key or item))[:80]} is not a class. Give a name, an id or a colour.")
    entry = _entry(fields, where)
    check_text(entry.name.encode(errors="surrogatepass").decode(errors="surrogateescape"), where, 1)
    return entry
