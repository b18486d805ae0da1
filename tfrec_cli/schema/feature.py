"""What every feature of a record can do, and the two plainest kinds."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

from tfrec_cli.errors import DataError
from tfrec_cli.text import format_list
from tfrec_cli.tfrecord.example import Example, as_text
from tfrec_cli.tfrecord.framing import Buffer
from tfrec_cli.tfrecord.serialize import bytes_feature, float_feature, int_feature

if TYPE_CHECKING:
    from tfrec_cli.images.geometry import Transform

Record = dict[str, Any]  # values by feature name
ColumnType = Literal["int64", "float", "text"]


class Mismatch(DataError):
    """Two datasets cannot be read as one. The message is the reason alone."""


@dataclass(frozen=True, kw_only=True)
class Feature:
    key: str

    def encode(self, value: Any) -> Sequence[Buffer]:
        """Returns the serialized entries of a tf.train.Example that hold `value`."""
        raise TypeError(f"{type(self).__name__} features are only read")

    def decode(self, example: Example) -> Any:
        """Returns the value in a record. This is the reference for the reader and for generated code."""
        return example.first(self.key)

    def transform(self, value: Any, transform: "Transform") -> Any:
        """Returns the value once its image is resized or cut to a tile."""
        return value

    def count(self, value: Any) -> Mapping[int, int]:
        """Returns what the value adds to each class id's count."""
        return {}

    def merge(self, other: Self) -> Self:
        """Returns the feature that describes the records of both, or raises Mismatch."""
        if (type(self), self.key) != (type(other), other.key):
            raise Mismatch("one is not stored like the other (keys, encoding or dtype)")
        return self


@dataclass(frozen=True, kw_only=True)
class Scalar(Feature):
    """One number or, in other people's records, a vector of `width` numbers."""

    type: Literal["int64", "float"] = "int64"
    width: int | None = None

    def encode(self, value: float) -> Sequence[Buffer]:
        return (float_feature(self.key, value) if self.type == "float" else int_feature(self.key, int(value)),)

    def merge(self, other: Self) -> Self:
        if self != other:
            raise Mismatch(f"they store the column {self.key} as different types")
        return self


@dataclass(frozen=True, kw_only=True)
class Text(Feature):
    """One string. Bytes of a file name that are not UTF-8 are stored as they are, and read as escapes."""

    def encode(self, value: str) -> Sequence[Buffer]:
        return bytes_feature(self.key, value.encode(errors="surrogateescape"))

    def decode(self, example: Example) -> str:
        return as_text(example.first(self.key) or "")


def column_feature(key: str, kind: ColumnType) -> Feature:
    return Text(key=key) if kind == "text" else Scalar(key=key, type=kind)


def merge_classes(ours: Sequence[str] | None, theirs: Sequence[str] | None) -> tuple[str, ...] | None:
    if ours is not None and theirs is not None and list(ours) != list(theirs):
        raise Mismatch(
            f"the class tables differ ({format_list(ours)} against {format_list(theirs)}), "
            "so the same id would mean two things"
        )
    return tuple(ours or theirs or ()) or None


class Counts(defaultdict[str, Counter[int]]):
    """What `Feature.count` returns, added up by feature name."""

    def __init__(self, *_: object) -> None:  # pickle passes the factory
        super().__init__(Counter)

    def add(self, counts: Mapping[str, Mapping[int, int]]) -> None:
        for name, own in counts.items():
            self[name].update(own)
