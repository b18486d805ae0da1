"""Decodes a record's picture to pixels, [B, H, W, C]. B is 1 unless all pictures have one size."""

import functools
from dataclasses import replace
from typing import Any

import tensorflow as tf

from tfrec_cli.augment import xla
from tfrec_cli.augment.xla import Tensor
from tfrec_cli.errors import DataError
from tfrec_cli.reader import jpeg
from tfrec_cli.reader.parse import Features
from tfrec_cli.reader.plan import ReadPlan
from tfrec_cli.reader.png_ids import png_ids
from tfrec_cli.schema.image import Image
from tfrec_cli.schema.mask import Mask
from tfrec_cli.text import printable

_LUMA = (0.299, 0.587, 0.114)


def decode_picture(features: Features, feature: Image, plan: ReadPlan, image_size: Tensor | None = None) -> Tensor:
    """Decodes to `feature.channels` channels. `image_size` is for raw masks and targets that store no size."""
    if feature.bands:
        return tf.concat([decode_picture(features, band, plan, image_size) for band in feature.band_features], -1)
    data, fixed = features[feature.key], plan.fixed_size(feature)
    if feature.storage == "encoded":
        one_op = feature.formats == ("png",) or plan.has_only_jpegs(feature)
        pixels = _each(lambda file: decode_file(file, feature, plan), data, feature.dtype, one_op)
    elif feature.storage == "tensor":
        pixels = _each(lambda tensor: _with_depth(tf.io.parse_tensor(tensor, feature.dtype)), data, feature.dtype)
        pixels = _to_field_channels(pixels, feature)
    else:
        pixels = _raw(data, feature, fixed or _stored_size(features, feature, image_size))
    return tf.ensure_shape(
        tf.cast(pixels, feature.value_dtype), [data.shape[0], *(fixed or (None, None)), feature.channels]
    )


def check_decodable(plan: ReadPlan) -> None:
    for feature in plan.schema.pictures.values():
        if "webp" in feature.formats and not hasattr(tf.io, "decode_webp"):
            raise DataError(
                f"{printable(feature.key)} holds WebP files, which TensorFlow {tf.__version__} cannot decode. "
                "Upgrade TensorFlow, or run tfrec extract and build from what it writes."
            )


def _each(function: Any, data: Tensor, dtype: str, unroll: bool = False) -> Tensor:
    if data.shape[0] == 1 or unroll:  # one loop iteration costs a third as much as decoding a tiny file
        return tf.stack([function(each) for each in tf.unstack(data)])
    return tf.map_fn(function, data, fn_output_signature=tf.as_dtype(dtype))


def decode_file(data: Tensor, feature: Image, plan: ReadPlan) -> Tensor:
    """Decodes one image file to [H, W, C]."""
    # Colour is decoded as colour, since libpng's own conversion to grey depends on the file's gamma.
    # No decoder gives grey with alpha.
    channels = {1: 3 if max(feature.depths) > 2 else 1, 2: 4}.get(feature.channels, feature.channels)

    def any_format() -> Tensor:
        converts = set(feature.formats) <= {"jpeg", "png"}  # the other decoders refuse some channel counts
        pixels = tf.raw_ops.DecodeImage(
            contents=data, channels=channels if converts else 0, dtype=feature.dtype, expand_animations=False
        )
        return pixels if converts else _any_to_channels(tf.ensure_shape(pixels, [None] * 3), channels)

    def of_jpeg() -> Tensor:
        return to_channels(jpeg.decode(data, min(channels, 3)), channels)

    if "jpeg" not in feature.formats or feature.dtype != "uint8":
        pixels = any_format()
    elif plan.has_only_jpegs(feature):
        pixels = of_jpeg()
    else:
        pixels = tf.cond(tf.io.is_jpeg(data), of_jpeg, any_format)
    return to_channels(tf.ensure_shape(pixels, [None, None, channels]), feature.channels)


def _with_depth(pixels: Tensor) -> Tensor:
    return tf.reshape(pixels, [tf.shape(pixels)[0], tf.shape(pixels)[1], -1])


def _stored_size(features: Features, feature: Image, image_size: Tensor | None) -> Any:
    if feature.height_key and feature.width_key:
        return [tf.cast(features[key][0], tf.int32) for key in (feature.height_key, feature.width_key)]
    size = tf.cast(features[feature.shape_key][0], tf.int32) if feature.shape_key else image_size
    return tf.unstack(tf.convert_to_tensor(size)[:2], 2)


def _raw(data: Tensor, feature: Image, size: Any) -> Tensor:
    if feature.storage == "base64-raw":  # TensorFlow knows only the URL-safe alphabet
        data = tf.io.decode_base64(tf.strings.regex_replace(tf.strings.regex_replace(data, r"\+", "-"), "/", "_"))
    values = tf.io.decode_raw(data, feature.dtype) if data.dtype == tf.string else tf.cast(data, feature.dtype)
    batch, depth = xla.dimensions(values)[0], feature.depths[0] if len(feature.depths) == 1 else -1
    if feature.planar:
        return tf.transpose(tf.reshape(values, [batch, depth, *size]), [0, 2, 3, 1])
    return _to_field_channels(tf.reshape(values, [batch, *size, depth]), feature)


def _to_field_channels(pixels: Tensor, feature: Image) -> Tensor:
    if len(feature.depths) > 1:
        return _any_to_channels(pixels, feature.channels)
    return to_channels(tf.ensure_shape(pixels, [None, None, None, feature.depths[0]]), feature.channels)


def _any_to_channels(pixels: Tensor, channels: int) -> Tensor:
    """Does what `to_channels` does, for pixels whose channel count is known only at run time."""
    *others, depth = xla.dimensions(pixels)

    def convert(known: int) -> Tensor:
        return to_channels(tf.reshape(pixels, [*others, known]), channels)

    return tf.switch_case(depth - 1, [functools.partial(convert, known) for known in (1, 2, 3, 4)])


def to_channels(pixels: Tensor, channels: int) -> Tensor:
    """Converts between grey (1), grey with alpha (2), RGB (3) and RGBA (4). Alpha is dropped for 1 and 3."""
    depth = pixels.shape[-1]
    if depth == channels:
        return pixels
    colour = pixels[..., : 3 if depth > 2 else 1]
    if depth > 2 and channels <= 2:
        luma = tf.tensordot(tf.cast(colour, tf.float32), tf.constant(_LUMA)[:, None], 1)
        colour = tf.cast(luma + 0.5 if pixels.dtype.is_integer else luma, pixels.dtype)
    planes = [colour] * (3 if depth <= 2 < channels else 1)
    if channels in (2, 4):
        opaque = tf.ones_like(colour[..., :1]) * (pixels.dtype.max if pixels.dtype.is_integer else 1)
        planes.append(pixels[..., -1:] if depth in (2, 4) else opaque)
    return tf.concat(planes, -1)


def decode_mask(features: Features, feature: Mask, plan: ReadPlan, image_size: Tensor) -> Tensor:
    """Returns class ids in one channel, or the colours of a foreign mask that has no ids."""
    if feature.has_png_ids:
        data = features[feature.key]

        def ids(file: Tensor) -> Tensor:
            if feature.formats == ("png",):
                return png_ids(file)
            other = replace(feature, dtype="uint8")
            is_png = tf.strings.substr(file, 1, 3) == "PNG"
            return tf.cond(is_png, lambda: png_ids(file), lambda: tf.cast(decode_file(file, other, plan), tf.int32))

        shape = [data.shape[0], *(plan.fixed_size(feature) or (None, None)), 1]
        return tf.ensure_shape(tf.cast(_each(ids, data, "int32"), feature.dtype), shape)
    if not feature.by_colour:
        return decode_picture(features, feature, plan, image_size)
    rgb = replace(feature, channels=3)
    colours = tf.cast(decode_picture(features, rgb, plan, image_size), tf.int32)
    codes = tf.reshape(colours[..., 0] * 65536 + colours[..., 1] * 256 + colours[..., 2], [-1])
    ids_of = feature.coding.packed_ids()
    known = list(ids_of)
    places = tf.minimum(tf.searchsorted(known, codes), len(known) - 1)
    listed = tf.Assert(
        tf.reduce_all(tf.gather(known, places) == codes),
        ["the mask has a colour that belongs to no known class"],
    )
    with tf.control_dependencies([listed]):
        ids = tf.gather(list(ids_of.values()), places)
    return tf.reshape(ids, [*xla.dimensions(colours)[:3], 1])
