"""The Image feature. Its methods import numpy only when they need it, since a plain inspect does not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Self, cast

import msgspec

from tfrec_cli.images.decode import decode
from tfrec_cli.images.header import Array, BadImage, Header, Size
from tfrec_cli.images.probe import probe
from tfrec_cli.schema.feature import Feature, Mismatch
from tfrec_cli.schema.sizes import SizeRange
from tfrec_cli.schema.storage import (
    ITEM_BYTES,
    NUMBER_LISTS,
    SELF_DESCRIBED,
    Shape,
    Storage,
    parse_tensor,
    read_header,
    unwrap,
)
from tfrec_cli.spelling import spell
from tfrec_cli.tfrecord.example import Example
from tfrec_cli.tfrecord.framing import Buffer
from tfrec_cli.tfrecord.serialize import bytes_feature, int_feature, text_feature

if TYPE_CHECKING:
    from tfrec_cli.images.geometry import Transform


class Pixels(msgspec.Struct, frozen=True):
    """A picture that is ready to be encoded."""

    content: Array | bytes  # bytes: a file that is stored as it is
    format: str
    shape: tuple[int, ...]
    counts: Mapping[int, int] | None = None  # of the values in such a file, if it is a mask

    def with_content(self, content: Array) -> "Pixels":
        return Pixels(content, self.format, content.shape)


@lru_cache(maxsize=4096)
def _description(keys: tuple[str | None, ...], format_name: str, dtype: str, shape: tuple[int, ...]) -> bytes:
    """Returns the entries that precede a picture. `keys` are those of the format, the dtype and each side."""
    sides = (int_feature(key, side) for key, side in zip(keys[2:], shape, strict=False) if key)
    texts = (text_feature(key, text) for key, text in zip(keys, (format_name, dtype), strict=False) if key)
    return b"".join((*sides, *texts))


@dataclass(frozen=True, kw_only=True)
class Image(Feature):
    storage: Storage = "encoded"
    dtype: str = "uint8"  # a numpy name
    channels: int = 3  # what the reader returns by default
    depths: tuple[int, ...] = (3,)  # the channel counts that are stored
    formats: tuple[str, ...] = ()  # of encoded files
    size: SizeRange | None = None

    # The keys that describe each picture. Bare pixels need a size from these, from `size` or from `size_from`.
    height_key: str | None = None
    width_key: str | None = None
    depth_key: str | None = None
    shape_key: str | None = None  # a list that starts with the height and the width
    format_key: str | None = None
    dtype_key: str | None = None
    size_from: "Image | None" = None

    # Only other people's records have these.
    bands: tuple[str, ...] = ()  # a key for each channel, of which `key` is the first
    planar: bool = False  # stored as [channels, height, width]
    likely_shapes: tuple[Shape, ...] = ()  # where no shape is stored. `size` is the first, if that one stands out
    holds_bytes: bool = False  # a wider integer type whose values all lie from 0 to 255
    mixed_depths: str | None = None  # if 8-bit and 16-bit files are mixed: where the first of the rarer kind is

    scale: int = 1  # for encoding: how many times larger than the record's image it is
    quality: int = 95  # for encoding JPEGs
    at_least: Size | None = None  # for decoding: a JPEG may come reduced, to no less than this

    @property
    def stores_size(self) -> bool:
        return bool(self.storage in SELF_DESCRIBED or self.height_key or self.shape_key)

    @property
    def has_shape(self) -> bool:
        return self.stores_size or bool(self.size and self.size.fixed)

    @property
    def value_dtype(self) -> str:
        """The type whose range the values have."""
        return "uint8" if self.holds_bytes else self.dtype

    @property
    def band_features(self) -> list["Image"]:
        return [replace(self, key=key, bands=(), channels=1) for key in self.bands]

    def encode(self, value: Pixels) -> Sequence[Buffer]:
        content = value.content
        if not isinstance(content, bytes):
            from tfrec_cli.images.encode import encode

            content = encode(content, value.format, self.quality)  # type: ignore[assignment]
        description = _description(self._description_keys, value.format, self.dtype, value.shape)
        return description, *bytes_feature(self.key, content)  # type: ignore[arg-type]

    @cached_property
    def _description_keys(self) -> tuple[str | None, ...]:
        return self.format_key, self.dtype_key, *self._shape_keys

    @property
    def _shape_keys(self) -> tuple[str | None, ...]:
        return self.height_key, self.width_key, self.depth_key

    def transform(self, value: Pixels, transform: "Transform") -> Pixels:
        from tfrec_cli.images.geometry import transform_image

        return value.with_content(transform_image(cast(Array, value.content), transform.times(self.scale)))

    def merge(self, other: Self) -> Self:
        if (self.key, self.storage, self.dtype) != (other.key, other.storage, other.dtype):
            raise Mismatch("one is not stored like the other (keys, encoding or dtype)")
        return replace(
            self,
            channels=max(self.channels, other.channels),
            depths=tuple(sorted({*self.depths, *other.depths})),
            formats=tuple(sorted({*self.formats, *other.formats})),
            size=self.size | other.size if self.size and other.size else None,
        )

    def decode(self, example: Example) -> Array:
        return self.pixels(example)

    def pixels(self, example: Example) -> Array:
        """Returns [height, width, channels], without any EXIF rotation, as in TensorFlow. Raises BadImage."""
        import numpy as np

        if self.bands:
            planes = [band.pixels(example) for band in self.band_features]
            if len({plane.shape for plane in planes}) > 1:
                raise BadImage(f"the bands {', '.join(self.bands)} have different sizes")
            return np.dstack(planes)
        if self.storage == "encoded":
            data, header = self.file(example)
            return decode(data, header._replace(orientation=1), self.at_least)
        values = unwrap(example.all(self.key), self.storage)
        if self.storage == "tensor" and isinstance(values, bytes) and (tensor := parse_tensor(values)):
            return np.frombuffer(tensor[2], tensor[1]).reshape(tensor[0])
        if (size := self.size_in(example)) is None:
            raise BadImage(f"the shape of {self.key} is not known; pass {spell('shape')}")
        if (depth := self.fitting_depth(len(values), size)) is None:
            raise BadImage(f"the length of {self.key}, {len(values):,}, does not fit {size[0]}×{size[1]}")
        flat = np.frombuffer(values, self.dtype) if isinstance(values, bytes) else np.array(values)
        if flat.dtype.kind not in "buif" or not np.can_cast(flat.dtype, self.dtype, "same_kind"):
            raise BadImage(f"{self.key} has values that are not {self.dtype}")
        flat = flat.astype(self.dtype, copy=False)
        return flat.reshape(depth, *size).transpose(1, 2, 0) if self.planar else flat.reshape(*size, depth)

    def file(self, example: Example) -> tuple[bytes, Header]:
        """Returns an encoded picture's bytes and header."""
        data = example.first(self.key)
        if not isinstance(data, bytes) or not data:
            raise BadImage(f"{self.key} is missing or empty")
        return data, probe(data)

    def size_in(self, example: Example) -> Size | None:
        """Returns the true height and width of one record's picture, without decoding it."""
        if self.storage in SELF_DESCRIBED:
            data = example.first(self.key)
            info = read_header(data, self.storage) if isinstance(data, bytes) else None
            return (info.height, info.width) if info else None
        size = (*example.all(self.height_key)[:1], *example.all(self.width_key)[:1]) or example.all(self.shape_key)[:2]
        if len(size) == 2 and isinstance(size[0], int) and isinstance(size[1], int):
            return size[0], size[1]
        return (self.size and self.size.fixed) or (self.size_from.size_in(example) if self.size_from else None)

    def fitting_depth(self, length: int, size: Size) -> int | None:
        """Returns the stored channel count, if any, with which `length` bytes or numbers fill `size`."""
        plane = size[0] * size[1] * (1 if self.storage in NUMBER_LISTS else ITEM_BYTES[self.dtype])
        return next((depth for depth in self.depths if min(size) > 0 and depth * plane == length), None)
