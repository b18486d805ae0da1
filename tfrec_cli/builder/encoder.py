"""One sample to its record, or to one record for each of its tiles."""

from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from tfrec_cli import fs
from tfrec_cli.builder.encoding import Format, ImageEncoding
from tfrec_cli.builder.files import read_file
from tfrec_cli.builder.survey import mask_rotates_with_image
from tfrec_cli.dataset.keys import KEYS, TILE_X, TILE_Y, PixelKeys
from tfrec_cli.images.channels import to_channels
from tfrec_cli.images.decode import check, decode
from tfrec_cli.images.encode import encode
from tfrec_cli.images.geometry import cut_tile, place_image, place_mask, tile_corners
from tfrec_cli.images.header import Array, BadImage, Header, Size
from tfrec_cli.images.orientation import orient
from tfrec_cli.masks.rules import MaskRule
from tfrec_cli.masks.values import count_values, read_mask_file
from tfrec_cli.sources.samples import NO_LABEL, Label
from tfrec_cli.tfrecord.framing import Buffer
from tfrec_cli.tfrecord.serialize import bytes_feature, example, int_feature, text_feature
from tfrec_cli.writer.shards import EncodedBatch


class Item(NamedTuple):
    """A sample with what the survey found of its files."""

    path: str
    label: Label
    digest: int
    header: Header
    partner: str | None = None
    partner_digest: int = 0
    partner_header: Header | None = None
    mask_counts: bytes = b""


class WorkBatch(NamedTuple):
    columns: list[list[Any]]  # of items: columns pickle several times faster than rows
    memory: int

    def items(self) -> Iterator[Item]:
        return map(Item, *self.columns)


class Picture(NamedTuple):
    """ImageSummary that are ready to encode, or a file's own bytes."""

    content: Array | bytes
    format: str
    dtype: str
    shape: tuple[int, ...]


class Pictures(NamedTuple):
    image: Picture
    partner: Picture | None


class BadPartner(BadImage):
    """The fault is the mask's or the target's."""


@dataclass(frozen=True, kw_only=True)
class ExampleEncoder:
    """Everything dataset-wide that a worker needs."""

    root: str
    image: ImageEncoding
    target: ImageEncoding | None = None
    mask: MaskRule | None = None
    mask_fill: int = 0
    label_names: tuple[str, ...] = ()  # only for layouts that store them

    @property
    def mask_format(self) -> Format:
        return "raw" if self.image.options.encoding == "raw" else "png"

    def corners(self, size: Size) -> list[Size] | list[None]:
        """One for each record of a picture of this size."""
        options = self.image.options
        return tile_corners(size, options.tile, options.overlap) if options.tile else [None]

    def keeps_mask(self, image: Header, mask: Header) -> bool:
        """Whether a mask whose values all stay is stored byte for byte. TensorFlow would show a palette's colours."""
        assert self.mask
        return (
            (mask.format, mask.channels, mask.dtype, mask.orientation) == (self.mask_format, 1, self.mask.dtype, 1)
            and mask.portable
            and mask.bits >= 8
            and not (mask_rotates_with_image(image, mask) or self.image.placement(image) or self.image.options.tile)
        )

    def make(self, batch: WorkBatch) -> EncodedBatch:
        """One record for each sample. Tiled sets go through `tiles.py` instead."""
        made = EncodedBatch()
        for item in batch.items():
            try:
                made.payloads.append(self.record(item, self.load(item), None, made.tally))
                made.names.append(item.path)
            except BadImage as error:
                made.failures.append(failure(item, error))
        return made

    def load(self, item: Item) -> Pictures:
        image = _picture(read_file(item.path, item.digest), item.header, self.image)
        if item.partner is None or item.partner_header is None:
            return Pictures(image, None)
        try:
            data = read_file(item.partner, item.partner_digest)
            if self.target:
                return Pictures(image, _picture(data, item.partner_header, self.target))
            return Pictures(image, self._mask(data, item.partner_header, item.header, item.mask_counts))
        except BadImage as error:
            raise BadPartner(str(error)) from error

    def _mask(self, data: bytes, header: Header, image: Header, counts: bytes) -> Picture:
        rule = self.mask
        assert rule
        if self.keeps_mask(image, header) and all(rule.ids[key] == key for key in _unpack_counts(counts)):
            return Picture(data, "png", rule.dtype, (*header.size, 1))
        ids = rule.apply(read_mask_file(data, header))
        if mask_rotates_with_image(image, header):
            ids = orient(ids, image.orientation)
        if where := self.image.placement(image):
            ids = place_mask(ids, where, self.mask_fill)
        return Picture(ids, self.mask_format, rule.dtype, ids.shape)

    def record(self, item: Item, pictures: Pictures, corner: Size | None, mask_pixels: Counter[int]) -> bytes:
        """The whole sample, or its tile at `corner`. Adds the stored mask's pixels to `mask_pixels`."""
        options = self.image.options
        keys, label, (image, partner) = KEYS[options.layout], item.label, pictures
        features: list[Buffer] = []
        if corner:
            features += (int_feature(TILE_Y, corner[0]), int_feature(TILE_X, corner[1]))
            image = self._tile(image, corner, 1, 0)
            if partner:
                partner = self._tile(partner, corner, self.target.scale if self.target else 1, self.mask_fill)
        features += _features(keys.image, image, options.quality)
        if partner and self.target and keys.target:
            features += _features(keys.target, partner, options.quality)
        elif partner:
            features += _features(keys.mask, partner, options.quality)
            ids = partner.content
            mask_pixels.update(_unpack_counts(item.mask_counts) if isinstance(ids, bytes) else count_values(ids))
        features.append(_label_features(options.layout, label))
        if self.label_names and keys.label_text and isinstance(label, int):
            features.append(text_feature(keys.label_text, self.label_names[label]))
        features += bytes_feature(keys.filename, fs.relative(item.path, self.root).encode(errors="surrogateescape"))
        return example(features)

    def _tile(self, whole: Picture, corner: Size, scale: int, fill: int) -> Picture:
        tile = self.image.options.tile
        assert tile and not isinstance(whole.content, bytes)
        pixels = cut_tile(
            whole.content, (corner[0] * scale, corner[1] * scale), (tile[0] * scale, tile[1] * scale), fill
        )
        return whole._replace(content=pixels, shape=pixels.shape)


def failure(item: Item, error: BadImage) -> tuple[str, str]:
    return (item.partner if isinstance(error, BadPartner) and item.partner else item.path), str(error)


def _unpack_counts(counts: bytes) -> dict[int, int]:
    numbers = array("q", counts)
    return dict(zip(numbers, numbers[len(numbers) // 2 :], strict=False))


def _picture(data: bytes, header: Header, storing: ImageEncoding) -> Picture:
    if storing.keeps(header):
        check(data, header)
        return Picture(data, header.format, header.dtype, (header.height, header.width, header.channels))
    where = storing.placement(header)
    pixels = decode(data, header, where.scaled if where else None).astype(storing.dtype, copy=False)
    pixels = to_channels(pixels, header.alpha, storing.channels)
    if where:
        pixels = place_image(pixels, where)
    return Picture(pixels, storing.format(header), storing.dtype, pixels.shape)


def _features(keys: PixelKeys, picture: Picture, quality: int) -> tuple[Buffer, ...]:
    content, format_name, dtype, shape = picture
    data = content if isinstance(content, bytes) else encode(content, format_name, quality)
    return (_description(keys, format_name, dtype, shape), *bytes_feature(keys.data, data))


@lru_cache(maxsize=1024)
def _description(keys: PixelKeys, format_name: str, dtype: str, shape: tuple[int, ...]) -> bytes:
    sides = [
        int_feature(key, side) for key, side in zip((keys.height, keys.width, keys.depth), shape, strict=True) if key
    ]
    return b"".join(
        [
            *sides,
            text_feature(keys.format, format_name),
            text_feature(keys.dtype, dtype) if keys.dtype else b"",
        ]
    )


@lru_cache(maxsize=4096)
def _label_features(layout: str, label: Label) -> bytes:
    keys = KEYS[layout]
    if isinstance(label, int):
        return int_feature(keys.label, label)
    several = int_feature(str(keys.labels), *label)
    return several if keys.labels == keys.label else int_feature(keys.label, NO_LABEL) + several
