"""The ClassLabel feature."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from tfrec_cli.classes.table import name_of
from tfrec_cli.schema.feature import Feature, Mismatch, merge_classes
from tfrec_cli.tfrecord.example import Example, FeatureType, as_text
from tfrec_cli.tfrecord.framing import Buffer
from tfrec_cli.tfrecord.serialize import int_feature, text_feature

Label = int | tuple[int, ...]  # a tuple in multi-label sets


class Class(NamedTuple):
    id: int | None  # None for a value that stands for no class, such as a measurement
    name: str


@dataclass(frozen=True, kw_only=True)
class ClassLabel(Feature):
    type: FeatureType = "int64"  # bytes: a name that is in `classes`
    multi: bool = False  # a record has any number of ids
    longest: int | None = None  # if those ids are a sequence, such as a word's letters: the most in a record
    width: int | None = None  # the label is a vector this long (one-hot, say), to be given as it is
    text_key: str | None = None  # the key of the class's name
    classes: tuple[str, ...] | None = None  # names in id order
    id_count: int | None = None  # without names: one more than the largest id

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {name: id_ for id_, name in enumerate(self.classes or ())}

    def encode(self, value: Label) -> Sequence[Buffer]:
        if not isinstance(value, int):
            return (int_feature(self.key, *value),)
        if self.text_key:
            return int_feature(self.key, value), text_feature(self.text_key, name_of(value, self.classes))
        return (int_feature(self.key, value),)

    def ids(self, values: Sequence[Any]) -> list[int] | None:
        """Returns the ids in stored ids, names or a one-hot vector. Returns None if they stand for no classes."""
        if self.width:
            return [id_ for id_, value in enumerate(values) if value] if set(values) <= {0, 1} else None
        ids = [self._ids.get(as_text(value)) if isinstance(value, bytes) else value for value in values]
        return [int(id_ or 0) for id_ in ids] if all(id_ is not None and id_ % 1 == 0 for id_ in ids) else None

    def stored_names(self, example: Example) -> dict[int, str]:
        """Returns the names that the record itself pairs with its ids."""
        pairs = zip(example.all(self.key), example.all(self.text_key), strict=False)
        return {id_: as_text(name) for id_, name in pairs if isinstance(id_, int) and name}

    def decode(self, example: Example) -> list[Class]:
        values, names = example.all(self.key), self.stored_names(example)
        if (ids := self.ids(values)) is None:
            return [Class(None, f"{value:.7g}" if isinstance(value, float) else as_text(value)) for value in values]
        return [Class(id_, names.get(id_) or name_of(id_, self.classes)) for id_ in ids]

    def count(self, value: Label | Iterable[int]) -> Mapping[int, int]:
        return Counter([value] if isinstance(value, int) else value)

    def merge(self, other: Self) -> Self:
        if self.multi != other.multi:
            raise Mismatch("only one of them is multi-label")
        return replace(super().merge(other), classes=merge_classes(self.classes, other.classes))
