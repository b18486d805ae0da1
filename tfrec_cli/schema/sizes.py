"""The range of the picture sizes in a dataset."""

from collections.abc import Iterable, Sequence
from typing import Annotated

from msgspec import Meta, Struct, structs

Count = Annotated[int, Meta(ge=0, le=2**62)]


class SizeRange(Struct, frozen=True):
    min_height: Count
    max_height: Count
    min_width: Count
    max_width: Count

    @classmethod
    def of(cls, sizes: Iterable[Sequence[int]]) -> "SizeRange":
        """Returns the range of one or more (height, width) pairs."""
        heights, widths = zip(*sizes, strict=True)
        return cls(min(heights), max(heights), min(widths), max(widths))

    @property
    def fixed(self) -> tuple[int, int] | None:
        """(height, width) if all images have one size."""
        same = (self.min_height, self.min_width) == (self.max_height, self.max_width)
        return (self.min_height, self.min_width) if same else None

    def times(self, scale: int) -> "SizeRange":
        return SizeRange(*(scale * side for side in structs.astuple(self)))

    def __or__(self, other: "SizeRange") -> "SizeRange":
        return SizeRange(
            min(self.min_height, other.min_height),
            max(self.max_height, other.max_height),
            min(self.min_width, other.min_width),
            max(self.max_width, other.max_width),
        )

    def __str__(self) -> str:
        smallest = f"{self.min_height}×{self.min_width}"
        return smallest if self.fixed else f"{smallest} to {self.max_height}×{self.max_width}"
