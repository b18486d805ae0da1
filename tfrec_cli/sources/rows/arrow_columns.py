"""Says what each column of an Arrow schema holds, from its type and from Hugging Face's description of it."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from pyarrow import types

from tfrec_cli.dataset.infer.key_names import OBJECT, mentions
from tfrec_cli.errors import DataError
from tfrec_cli.text import printable

Kind = Literal["picture", "binary", "integer", "float", "text", "fields", "other"]


class Column(NamedTuple):
    kind: Kind
    is_list: bool = False
    classes: tuple[str, ...] | None = None  # the names of its ids
    fields: Mapping[str, "Column"] = {}


def describe_columns(schema: Any) -> dict[str, Column]:
    try:
        features = dict(json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"])
    except (KeyError, TypeError, ValueError):
        features = {}
    return {field.name: _column(field.type, features.get(field.name)) for field in schema}


def _column(kind: Any, feature: Any) -> Column:
    described = feature if isinstance(feature, dict) else {}
    if types.is_dictionary(kind):
        return _column(kind.value_type, feature)
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        inner = feature[0] if isinstance(feature, list) and feature else described.get("feature", feature)
        return _column(kind.value_type, inner)._replace(is_list=True)
    if types.is_struct(kind):
        if "bytes" in (field.name for field in kind):  # sound and video are stored alike
            return Column("picture" if described.get("_type", "Image") == "Image" else "other")
        inner = described.get("feature", described)
        return Column("fields", fields={field.name: _column(field.type, inner.get(field.name)) for field in kind})
    if types.is_integer(kind) or types.is_boolean(kind):
        return Column("integer", classes=tuple(map(str, described.get("names") or ())) or None)
    name = str(kind).removeprefix("large_").removesuffix("_view")
    kinds: dict[str, Kind] = {"binary": "binary", "string": "text"}
    return Column("float" if types.is_floating(kind) else kinds.get(name, "other"))


def holds_objects(name: str, column: Column) -> bool:
    """Returns whether a column looks like the boxes or other annotations of a picture's objects."""
    names = (name, *column.fields) if column.is_list or column.fields else ()
    return any(mentions(each, (*OBJECT, "box", "boxes")) for each in names) and not column.classes


def merge_columns(described: Iterable[tuple[str, Mapping[str, Column]]]) -> dict[str, Column]:
    """Returns the columns of all files or splits. One may lack a column, as a test set lacks its labels."""
    merged: dict[str, tuple[str, Column]] = {}
    for where, columns in described:
        for name, column in columns.items():
            first, known = merged.setdefault(name, (where, column))
            if known.kind == "other":  # as a column of nulls is
                merged[name] = where, column
            elif column.kind != "other" and known != column:
                raise DataError(
                    f"The column {printable(name)} has another type or other classes in {where} than in {first}. "
                    "Build them one at a time."
                )
    return {name: column for name, (_, column) in merged.items()}
