"""Turns the names that finders give as labels into class ids."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from tfrec_cli.classes.table import ClassTable, number_classes
from tfrec_cli.csv_text import BLANKS, parse_number, table_text, whole_number
from tfrec_cli.errors import DataError, Doubt, Way
from tfrec_cli.sources.samples import SourceListing
from tfrec_cli.spelling import spell
from tfrec_cli.text import format_list, split_words

_AS_NUMBERS = Way("", {"task": "regression"})
_MEASURES = {"age", "score", "price", "weight", "count", "angle", "rating", "year", "years", "length", "height", "size"}


def are_plain_ids(names: Collection[str]) -> bool:
    """Returns whether labels are whole numbers that fill at least half of the range from 0."""
    ids = {whole_number(name) for name in names}
    return None not in ids and 2 * len(ids) > max(filter(None, ids), default=0)


def number_labels(listing: SourceListing, classes: ClassTable | None, task: str | None, can_ask: bool) -> None:
    """Sets the listing's classes, and gives each sample its ids. Typed integers are kept as ids."""
    distinct = listing.distinct_values()
    names = {name for values in distinct for name in values.get("label", ())}
    table = classes or listing.classes
    if table is None and listing.label_column and names:
        table = _numeric_table(names, listing, task, can_ask)
        refuse_misspellings(names, listing.label_column)
    listing.classes, ids = number_classes(names, table, numbers_are_ids=bool(listing.label_column))
    listing.multilabel |= task == "multilabel"
    if listing.multilabel and task == "classification":
        raise DataError(f"{listing.label_column} gives some images several labels. Pass {spell('task', 'multilabel')}.")
    for values in distinct:
        if "label" in values:
            labels = tuple(sorted({ids[name] for name in values["label"]}))
            values["label"] = labels if listing.multilabel else labels[0]


def _numeric_table(names: set[str], listing: SourceListing, task: str | None, can_ask: bool) -> ClassTable | None:
    """Returns the classes of numbers that cannot be ids, in numeric order. Stops where they may be measurements."""
    where, numbers = listing.label_column, {name: parse_number(name) for name in names}
    words = sorted(name for name, number in numbers.items() if number is None and whole_number(name) is None)
    if words:
        # One stray word would turn a column of ids into names, and so give every class another id.
        count = len(names) - len(words)
        if count and (len(words) <= min(2, count / 2) or {word.casefold() for word in words} <= BLANKS):
            raise DataError(
                f"{where}: {format_list(words)} stands among numbers. Correct those rows, or list the true classes in "
                f"a file for {spell('classes')}."
            )
        return None
    are_whole = all(whole_number(name) is not None for name in names)
    ordered = sorted(names, key=lambda name: numbers[name] or 0)
    if task is None and not listing.multilabel and not are_plain_ids(names):
        cause = f"{where}: labels from {ordered[0]} to {ordered[-1]} may be measurements or classes."
        if can_ask:
            raise Doubt(cause, _AS_NUMBERS, Way("", {"task": "classification"}))
        if any((number or 0) % 1 for number in numbers.values()):
            raise DataError(f'{cause} Pass task="regression" or task="classification".')
    elif task is None and _MEASURES.intersection(split_words(listing.label_heading)):
        listing.alternatives.append(
            Doubt(f"{where} is read as class ids, and may hold numbers to predict.", _AS_NUMBERS)
        )
    if are_whole:
        return None
    # `-1` and `-1.0` are one class, named as it is first spelled.
    spelled = {numbers[name]: name for name in reversed(ordered)}
    for values in listing.distinct_values():
        if "label" in values:
            values["label"] = tuple(spelled[numbers.get(name)] for name in values["label"])
    names.intersection_update(spelled.values())
    return ClassTable(names=tuple(name for name in ordered if name in names))


def class_file_advice(rows: Iterable[Sequence[object]]) -> str:
    """Returns the sentence that offers a class file, and that file. The first row is its header."""
    header, *rest = rows
    lines = table_text(list(map(str, header)), rest).splitlines()
    return f"This file for {spell('classes')} settles it:\n" + "\n".join(f"  {line}" for line in lines)


def refuse_misspellings(names: Collection[str], where: str, *ways: Way) -> None:
    """Raises Doubt if class names differ only in case, spacing or punctuation. Single letters may differ in case."""
    spellings = defaultdict(list)
    for name in sorted(names):
        plain = " ".join(unicodedata.normalize("NFKC", name).casefold().strip(".*\0").replace("_", " ").split())
        spellings[plain if len(plain) > 1 and whole_number(name) is None else name].append(name)
    if same := next((alike for alike in spellings.values() if len(alike) > 1), None):
        rows = ((name, id_) for id_, alike in enumerate(spellings.values()) for name in alike)
        raise Doubt(
            f"{where}: the labels {format_list(map(repr, same))} differ only in case, spacing or punctuation. Spell "
            f"them alike, or give them one train_id or two.",
            *ways,
            ending=class_file_advice([("name", "train_id"), *rows]),
        )
