"""The Mask feature: a picture whose values are class ids."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self, cast

from tfrec_cli.images.header import Array, BadImage, Colour
from tfrec_cli.schema.feature import Mismatch, merge_classes
from tfrec_cli.schema.image import Image, Pixels
from tfrec_cli.tfrecord.example import Example

if TYPE_CHECKING:  # these import numpy, which a plain inspect does without
    from tfrec_cli.images.geometry import Transform
    from tfrec_cli.masks.coding import MaskCoding
    from tfrec_cli.masks.values import MaskValues


@dataclass(frozen=True, kw_only=True)
class Mask(Image):
    """With one channel it holds ids. Other people's masks that keep more hold none, and are read as pictures."""

    classes: tuple[str, ...] | None = None  # names in id order
    colours: tuple[Colour, ...] | None = None  # in id order
    by_colour: bool = False  # an id is the first index of the pixel's colour in `colours`, not its stored value
    plain: bool = False  # files are greys of 8 or 16 bits, which TensorFlow decodes to their ids
    ignore_value: int | None = None
    fill: int = 0  # for encoding: the value of padding

    @classmethod
    def of(cls, image: Image) -> "Mask":
        return cls(**{each.name: getattr(image, each.name) for each in fields(Image)})

    @property
    def has_ids(self) -> bool:
        return self.channels == 1

    @property
    def has_png_ids(self) -> bool:
        """Whether files may be palette or low-bit PNGs whose stored values are the ids."""
        return self.has_ids and "png" in self.formats and not (self.by_colour or self.plain)

    @cached_property
    def coding(self) -> "MaskCoding":
        from tfrec_cli.masks.coding import MaskCoding

        return MaskCoding.of_colours(self.colours or ())

    @property
    def _shape_keys(self) -> tuple[str | None, ...]:
        return ()  # the image has written them

    def transform(self, value: Pixels, transform: "Transform") -> Pixels:
        from tfrec_cli.images.geometry import transform_mask

        return value.with_content(transform_mask(cast(Array, value.content), transform, self.fill))

    def count(self, value: Pixels | Array) -> Mapping[int, int]:
        from tfrec_cli.masks.values import count_values

        if isinstance(value, Pixels):
            return value.counts or count_values(cast(Array, value.content))
        return count_values(value)

    def merge(self, other: Self) -> Self:
        classes = merge_classes(self.classes, other.classes)
        if self.colours and other.colours and self.colours != other.colours:
            raise Mismatch("they have different mask colours")
        ignore_value = other.ignore_value if self.ignore_value is None else self.ignore_value
        return replace(super().merge(other), classes=classes, ignore_value=ignore_value)

    def decode(self, example: Example) -> Array:
        """Returns the class ids, [height, width], or the pixels of a mask that holds none."""
        from tfrec_cli.masks.values import unpack

        if not self.has_ids:
            return self.pixels(example)
        mask = self.stored_values(example)
        if self.by_colour and (mask.palette is None or tuple(map(unpack, mask.palette.tolist())) != self.colours):
            return self.coding.apply(mask)
        if mask.kind == "colour":
            raise BadImage("the mask has colours that stand for no class")
        return mask.values

    def stored_values(self, example: Example) -> "MaskValues":
        """Returns the mask's scalars, palette indices or colours."""
        from tfrec_cli.masks.values import mask_values, read_mask_file

        if self.storage != "encoded":
            return mask_values(self.pixels(example))
        data, header = self.file(example)
        return read_mask_file(data, header._replace(orientation=1))
