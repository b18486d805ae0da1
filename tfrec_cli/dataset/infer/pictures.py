"""Detects whether a feature holds a picture, and how it is stored."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tfrec_cli.dataset.infer import key_names
from tfrec_cli.dataset.infer.sample import RecordSample
from tfrec_cli.schema.image import Image
from tfrec_cli.schema.sizes import SizeRange
from tfrec_cli.schema.storage import (
    ITEM_BYTES,
    NUMBER_LISTS,
    SELF_DESCRIBED,
    ImageInfo,
    Storage,
    from_base64,
    read_header,
    unwrap,
)
from tfrec_cli.tfrecord.example import as_text

_MOST_CHANNELS = 512
_JUDGED = 8  # pictures whose content is looked at
_FLAT_BYTES = 16  # base64 of a picture has more distinct bytes than this
_USUAL_LENGTH_SHARE = 0.75  # of the pictures, which must be equally long for a shape to be guessed


def self_described(sample: RecordSample, key: str) -> Image | None:
    """Returns the feature, if most values under `key` are image files or serialized tensors."""
    values = [value for value in sample.firsts(key) if value] if sample.types[key] == "bytes" else []
    for storage in SELF_DESCRIBED:
        pictures = [picture for value in values if (picture := read_header(value, storage))]
        if 2 * len(pictures) >= len(values) > 0:
            return _summarize(blank_feature(sample, key, storage), pictures)
    return None


def blank_feature(sample: RecordSample, key: str, storage: Storage) -> Image:
    """Returns a feature that knows only the keys of its stored sizes."""
    numbers = [name for name, kind in sample.types.items() if kind == "int64"]
    single = [name for name in numbers if sample.lengths(name) == {1}]
    height, width, depth = (
        key_names.companion(key, single, endings) for endings in (key_names.HEIGHT, key_names.WIDTH, key_names.DEPTH)
    )
    lists = [name for name in numbers if sample.lengths(name) in ({2}, {3})]
    return Image(
        key=key,
        storage=storage,
        dtype=NUMBER_LISTS.get(storage, "uint8"),
        height_key=height if width else None,
        width_key=width if height else None,
        depth_key=depth,
        shape_key=None if height and width else key_names.companion(key, lists, ["shape"]),
    )


def _summarize(feature: Image, pictures: Sequence[ImageInfo]) -> Image:
    depths = tuple(sorted({picture.channels for picture in pictures}))
    return replace(
        feature,
        dtype=max((picture.dtype for picture in pictures), key=lambda dtype: ITEM_BYTES.get(dtype, 0)),
        channels=depths[0] if len(depths) == 1 else 3,
        depths=depths,
        formats=tuple(sorted({picture.format for picture in pictures})) if feature.storage == "encoded" else (),
        size=SizeRange.of((picture.height, picture.width) for picture in pictures),
    )


def bare_feature(sample: RecordSample, key: str) -> Image:
    """Returns the feature of pixels that do not describe themselves, before their shape is known."""
    if sample.types[key] != "bytes":
        return blank_feature(sample, key, "floats" if sample.types[key] == "float" else "ints")
    values = sample.firsts(key)[:_JUDGED]
    # Flat pixels can all be letters by chance; base64 of any picture has many different ones.
    is_base64 = values and all(from_base64(value) for value in values) and len(set(b"".join(values))) > _FLAT_BYTES
    return blank_feature(sample, key, "base64-raw" if is_base64 else "raw")


def fit_sizes(
    sample: RecordSample, feature: Image, sizes: Sequence[tuple[int, int] | None], depth: int | None = None
) -> Image | None:
    """Returns the feature with the dtype and channels that make most pictures fill `sizes`, which are per record."""
    fits: list[tuple[Sequence[Any], tuple[int, int], int]] = []
    examples = sample.having(feature.key)
    for example, size in zip(examples, sizes, strict=True):
        pixels = unwrap(example.all(feature.key), feature.storage)
        if size and min(size) > 0 and pixels and len(pixels) % (size[0] * size[1]) == 0:
            fits.append((pixels, size, len(pixels) // (size[0] * size[1])))
    if not fits or 2 * len(fits) < len(examples):
        return None
    units = [unit for _, _, unit in fits]  # bytes, or numbers, per pixel
    usual = max(units, key=units.count)
    pictures = [pixels for pixels, _, unit in fits if unit == usual][:_JUDGED]
    dtype = _dtype(sample, feature, pictures, usual, depth)
    item = 1 if feature.storage in NUMBER_LISTS else ITEM_BYTES[dtype]
    if usual % item or usual // item > _MOST_CHANNELS or depth not in (None, usual // item):
        return None
    depths = {usual // item} | ({1, 3, 4} & {unit / item for unit in units} if depth is None else set())
    described = [ImageInfo("raw", *size, int(each), dtype) for _, size, _ in fits for each in depths]
    feature = _summarize(feature, described)
    if len(depths) == 1 and feature.size and feature.size.fixed and feature.channels > 1:
        from tfrec_cli.dataset.infer.shape import is_planar

        feature = replace(feature, planar=is_planar(_arrays(pictures, dtype), (*feature.size.fixed, feature.channels)))
    return feature


def fit_stored_sizes(sample: RecordSample, feature: Image) -> Image | None:
    examples = sample.having(feature.key)
    sizes = [feature.size_in(example) for example in examples]
    depths = {
        example.first(feature.depth_key) or (*example.all(feature.shape_key), None, None, None)[2]
        for example in examples
    }
    depth = depths.pop() if len(depths) == 1 and not key_names.mentions(feature.key, key_names.MASK) else None
    return fit_sizes(sample, feature, sizes, depth) or fit_sizes(sample, replace(feature, depth_key=None), sizes)


def without_size_keys(feature: Image) -> Image:
    return replace(feature, height_key=None, width_key=None, depth_key=None, shape_key=None)


def guessed(sample: RecordSample, feature: Image) -> Image:
    """Returns the feature with the shape its content suggests, left unset if lengths vary or none stands out."""
    from tfrec_cli.dataset.infer.shape import guess_shape

    feature = without_size_keys(feature)
    pictures = [unwrap(example.all(feature.key), feature.storage) for example in sample.having(feature.key)]
    lengths = [len(pixels) for pixels in pictures]
    usual = max(lengths, key=lengths.count, default=0)
    if not usual or lengths.count(usual) < _USUAL_LENGTH_SHARE * len(lengths):
        return feature
    pictures = [pixels for pixels in pictures if len(pixels) == usual][:_JUDGED]
    dtype = _dtype(sample, feature, pictures, usual, None)
    guess = guess_shape(_arrays(pictures, dtype))
    feature = replace(feature, dtype=dtype, likely_shapes=guess.shapes)
    if not guess.sure:
        return feature
    height, width, depth = guess.shapes[0]
    return replace(feature, size=SizeRange.of([(height, width)]), channels=depth, depths=(depth,), planar=guess.planar)


def _dtype(sample: RecordSample, feature: Image, pictures: list[Any], unit: int, depth: int | None) -> str:
    """`unit` is a number of bytes that holds a whole number of values, and `depth` that number if known."""
    if feature.storage in NUMBER_LISTS:
        return feature.dtype
    named = key_names.companion(feature.key, sample.types, ["dtype"])
    stored = as_text(sample.firsts(named)[0]) if named and sample.firsts(named) else ""
    if stored in ITEM_BYTES and unit % ITEM_BYTES[stored] == 0:
        return stored
    widths = [width for width in (8, 4, 2, 1) if unit % width == 0 and depth in (None, unit // width)]
    if widths in ([], [1]):
        return "uint8"
    from tfrec_cli.dataset.infer.shape import guess_dtype

    # Two or six 8-bit channels are far rarer than one or three of 16 bits.
    return guess_dtype(pictures, [2] if unit in (2, 6) and depth is None else widths)


def _arrays(pictures: Sequence[Any], dtype: str) -> list[Any]:
    import numpy as np

    return [np.frombuffer(each, dtype) if isinstance(each, bytes) else np.array(each) for each in pictures]
