"""Detects which keys of other people's records are the label, the file name and the boxes."""

import re

from tfrec_cli.dataset.infer import key_names
from tfrec_cli.dataset.infer.key_names import key_words, mentions
from tfrec_cli.dataset.infer.sample import RecordSample
from tfrec_cli.schema.boxes import Boxes
from tfrec_cli.schema.label import ClassLabel

_LONGEST_LABEL = 100_000  # values
_LONGEST_TEXT = 1024  # bytes of a label or a file name
_NOT_A_LABEL = {"num", "n", "count", "weight", "weights", "score", "confidence", "conf", "format", "is", "mask"}
_NOT_A_LABEL |= {*key_names.HEIGHT, *key_names.WIDTH, *key_names.DEPTH, "shape", "dtype", "path", "filename"}


def is_text(value: bytes) -> bool:
    text = value[:256].decode(errors="replace")[:200]
    return "\ufffd" not in text and "".join(text.split()).isprintable()


def find_label(sample: RecordSample, keys: list[str]) -> str | None:
    def unlikeliness(key: str) -> tuple[bool, bool, int, int]:
        rank = min(key_names.LABEL.index(word) for word in key_words(key) if word in key_names.LABEL)
        return sample.lengths(key) != {1}, sample.types[key] != "int64", rank, len(key)

    named = [
        key
        for key in keys
        if mentions(key, key_names.LABEL[:-1]) or key.lower() == "y"
        if not mentions(key, key_names.OBJECT | _NOT_A_LABEL) and max(sample.lengths(key)) <= _LONGEST_LABEL
        if sample.types[key] != "bytes" or holds_names(sample, key)
    ]
    return min(named, key=unlikeliness, default=None)


def holds_names(sample: RecordSample, key: str) -> bool:
    values = sample.firsts(key) if sample.types[key] == "bytes" else []
    return (
        any(values)
        and all(len(value) <= _LONGEST_TEXT and b"\0" not in value for value in values)
        and any(map(is_text, values))
    )


def describe_label(sample: RecordSample, key: str | None) -> ClassLabel | None:
    if key is None:
        return None
    kind, lengths = sample.types[key], sample.lengths(key)
    many = max(lengths) > 1
    values = [example.all(key) for example in sample.having(key)]
    # Ids never repeat within a record; the zeros of a one-hot vector do.
    is_vector = (
        many
        and len(lengths) == 1
        and kind != "bytes"
        and (
            kind == "float"
            or all(set(each) <= {0, 1} for each in values)
            or any(len(set(each)) < len(each) for each in values)
        )
    )
    texts = [
        other
        for other in sample.types
        if mentions(other, key_names.LABEL) and mentions(other, {"text", "name", "names", "str", "string"})
        if not mentions(other, key_names.OBJECT) and kind == "int64" and holds_names(sample, other)
    ]
    if is_vector:
        return ClassLabel(key=key, type=kind, width=max(lengths))
    return ClassLabel(key=key, type=kind, multi=many, text_key=texts[0] if texts else None)


def find_filename(sample: RecordSample, keys: list[str]) -> str | None:
    texts = [
        key
        for key in keys
        if holds_names(sample, key) and not mentions(key, {*key_names.LABEL, *key_names.OBJECT, *key_names.MASK})
    ]
    for ending in key_names.FILENAME:
        if found := [key for key in texts if key_words(key)[-1:] == [ending]]:
            return min(found, key=len)
    return None


def find_boxes(sample: RecordSample) -> Boxes | None:
    floats = [key for key, kind in sample.types.items() if kind == "float"]
    corners = None
    for key in floats:
        if key.endswith("xmin"):
            names = [key.removesuffix("xmin") + corner for corner in ("ymin", "xmin", "ymax", "xmax")]
            corners = corners or (names if set(names) <= set(floats) else None)
        elif key_words(key)[-1:] == ["bbox"] and all(length % 4 == 0 for length in sample.lengths(key)):
            corners = corners or [key] * 4
    if corners is None:
        return None
    group = re.split(r"bbox|xmin", corners[1])[0]
    beside = [key for key in sample.types if key.startswith(group) and mentions(key, key_names.LABEL[:-1])]
    label, text = (next((key for key in beside if sample.types[key] == kind), None) for kind in ("int64", "bytes"))
    named = ClassLabel(key=text, type="bytes", multi=True) if text else None
    ids = ClassLabel(key=label, multi=True, text_key=text) if label else named
    crowds = (key for key, kind in sample.types.items() if key.startswith(group) and "crowd" in key and kind == "int64")
    return Boxes(key=corners[1], sides=tuple(dict.fromkeys(corners)), label=ids, crowd_key=next(crowds, None))
