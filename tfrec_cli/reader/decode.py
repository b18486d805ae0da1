"""A record's picture as pixels, [B, H, W, C]. B is 1 unless all pictures have one size."""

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
from tfrec_cli.schema.schema import PixelField
from tfrec_cli.text import printable

_LUMA = (0.299, 0.587, 0.114)


def decode(features: Features, field: PixelField, plan: ReadPlan, image_size: Tensor | None = None) -> Tensor:
    """With `field.channels` channels. `image_size` serves raw masks and targets that store no size."""
    data, fixed = features[field.key], plan.fixed_size(field)
    if field.storage == "encoded":
        one_op = field.formats == ("png",) or plan.has_only_jpegs(field)
        pixels = _each(lambda file: decode_file(file, field, plan), data, field.dtype, one_op)
    elif field.storage == "tensor":
        pixels = _each(lambda tensor: _with_depth(tf.io.parse_tensor(tensor, field.dtype)), data, field.dtype)
        pixels = _to_field_channels(pixels, field)
    else:
        pixels = _raw(data, field, fixed or _stored_size(features, field, image_size))
    return tf.ensure_shape(
        tf.cast(pixels, field.value_dtype), [data.shape[0], *(fixed or (None, None)), field.channels]
    )


def check_decodable(plan: ReadPlan) -> None:
    for field in filter(None, (plan.image, plan.layout.mask, plan.layout.target)):
        if "webp" in field.formats and not hasattr(tf.io, "decode_webp"):
            raise DataError(
                f"{printable(field.key)} holds WebP files, which TensorFlow {tf.__version__} cannot decode. "
                "Upgrade TensorFlow, or run tfrec extract and build from what it writes."
            )


def _each(function: Any, data: Tensor, dtype: str, unroll: bool = False) -> Tensor:
    if data.shape[0] == 1 or unroll:  # a turn of a loop costs a third of what decoding a tiny file does
        return tf.stack([function(each) for each in tf.unstack(data)])
    return tf.map_fn(function, data, fn_output_signature=tf.as_dtype(dtype))


def decode_file(data: Tensor, field: PixelField, plan: ReadPlan) -> Tensor:
    """One image file, [H, W, C]."""
    # Colour is decoded as colour, since libpng's own conversion to grey depends on the file's gamma.
    # No decoder gives grey with alpha.
    channels = {1: 3 if max(field.depths) > 2 else 1, 2: 4}.get(field.channels, field.channels)

    def any_format() -> Tensor:
        converts = set(field.formats) <= {"jpeg", "png"}  # the other decoders refuse some channel counts
        pixels = tf.raw_ops.DecodeImage(
            contents=data, channels=channels if converts else 0, dtype=field.dtype, expand_animations=False
        )
        return pixels if converts else _any_to_channels(tf.ensure_shape(pixels, [None] * 3), channels)

    def of_jpeg() -> Tensor:
        return to_channels(jpeg.decode(data, min(channels, 3)), channels)

    if "jpeg" not in field.formats or field.dtype != "uint8":
        pixels = any_format()
    elif plan.has_only_jpegs(field):
        pixels = of_jpeg()
    else:
        pixels = tf.cond(tf.io.is_jpeg(data), of_jpeg, any_format)
    return to_channels(tf.ensure_shape(pixels, [None, None, channels]), field.channels)


def _with_depth(pixels: Tensor) -> Tensor:
    return tf.reshape(pixels, [tf.shape(pixels)[0], tf.shape(pixels)[1], -1])


def _stored_size(features: Features, field: PixelField, image_size: Tensor | None) -> Any:
    if field.height_key and field.width_key:
        return [tf.cast(features[key][0], tf.int32) for key in (field.height_key, field.width_key)]
    size = tf.cast(features[field.shape_key][0], tf.int32) if field.shape_key else image_size
    return tf.unstack(tf.convert_to_tensor(size)[:2], 2)


def _raw(data: Tensor, field: PixelField, size: Any) -> Tensor:
    if field.storage == "base64-raw":  # TensorFlow knows only the URL-safe alphabet
        data = tf.io.decode_base64(tf.strings.regex_replace(tf.strings.regex_replace(data, r"\+", "-"), "/", "_"))
    values = tf.io.decode_raw(data, field.dtype) if data.dtype == tf.string else tf.cast(data, field.dtype)
    batch, depth = xla.dimensions(values)[0], field.depths[0] if len(field.depths) == 1 else -1
    if field.planar:
        return tf.transpose(tf.reshape(values, [batch, depth, *size]), [0, 2, 3, 1])
    return _to_field_channels(tf.reshape(values, [batch, *size, depth]), field)


def _to_field_channels(pixels: Tensor, field: PixelField) -> Tensor:
    if len(field.depths) > 1:
        return _any_to_channels(pixels, field.channels)
    return to_channels(tf.ensure_shape(pixels, [None, None, None, field.depths[0]]), field.channels)


def _any_to_channels(pixels: Tensor, channels: int) -> Tensor:
    """`to_channels` for pixels whose own count is known only as they come."""
    *others, depth = xla.dimensions(pixels)

    def convert(known: int) -> Tensor:
        return to_channels(tf.reshape(pixels, [*others, known]), channels)

    return tf.switch_case(depth - 1, [functools.partial(convert, known) for known in (1, 2, 3, 4)])


def to_channels(pixels: Tensor, channels: int) -> Tensor:
    """Between grey (1), grey with alpha (2), RGB (3) and RGBA (4). Alpha that has no place is left out."""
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


def decode_mask(features: Features, field: PixelField, plan: ReadPlan, image_size: Tensor) -> Tensor:
    """Class ids in one channel, or the colours of a foreign mask that has no ids."""
    if plan.layout.mask_has_png_ids:
        data = features[field.key]

        def ids(file: Tensor) -> Tensor:
            if field.formats == ("png",):
                return png_ids(file)
            other = replace(field, dtype="uint8")
            is_png = tf.strings.substr(file, 1, 3) == "PNG"
            return tf.cond(is_png, lambda: png_ids(file), lambda: tf.cast(decode_file(file, other, plan), tf.int32))

        shape = [data.shape[0], *(plan.fixed_size(field) or (None, None)), 1]
        return tf.ensure_shape(tf.cast(_each(ids, data, "int32"), field.dtype), shape)
    if not plan.layout.mask_is_coloured:
        return decode(features, field, plan, image_size)
    rgb = replace(field, channels=3)
    colours = tf.cast(decode(features, rgb, plan, image_size), tf.int32)
    codes = tf.reshape(colours[..., 0] * 65536 + colours[..., 1] * 256 + colours[..., 2], [-1])
    first_ids: dict[int, int] = {}
    for class_id, (red, green, blue) in enumerate(plan.layout.mask_colours or ()):
        first_ids.setdefault(red << 16 | green << 8 | blue, class_id)
    known = sorted(first_ids)
    places = tf.minimum(tf.searchsorted(known, codes), len(known) - 1)
    listed = tf.Assert(
        tf.reduce_all(tf.gather(known, places) == codes),
        ["the mask has a colour that belongs to no known class"],
    )
    with tf.control_dependencies([listed]):
        ids = tf.gather([first_ids[code] for code in known], places)
    return tf.reshape(ids, [*xla.dimensions(colours)[:3], 1])
