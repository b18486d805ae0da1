"""The two steps from serialized records to model inputs: `decoded`, which can be cached, and `transformed`.

Both work on a block of records: one record, or many if they are small and of one size.
"""

from typing import Any

import tensorflow as tf

from tfrec_cli.augment.apply import BoxStep, ImageStep, ImageWindow, MaskStep, Step, augment_record, whole_image
from tfrec_cli.augment.kernel import SOFTEN_FROM
from tfrec_cli.augment.matrices import least_shrink
from tfrec_cli.augment.normalize import normalization_for
from tfrec_cli.augment.options import AugmentOptions
from tfrec_cli.augment.xla import Tensor
from tfrec_cli.reader import jpeg, parse
from tfrec_cli.reader.decode import decode_file, decode_mask, decode_picture, to_channels
from tfrec_cli.reader.plan import Part, ReadPlan
from tfrec_cli.schema.boxes import Boxes
from tfrec_cli.schema.feature import Record
from tfrec_cli.schema.image import Image
from tfrec_cli.schema.label import ClassLabel
from tfrec_cli.schema.mask import Mask


def decoded(records: Tensor, seeds: Tensor | None, plan: ReadPlan) -> Record:
    """Returns pictures as ImageWindows and the rest as tensors. With `seeds`, only what those draws show is decoded."""
    features, record = parse.parse(records, plan.schema), Record()
    for name, feature in plan.schema.features.items():
        image_size = record["image"].size[0] if record else None
        match feature:
            case Mask():
                record[name] = whole_image(decode_mask(features, feature, plan, image_size))
            case Image():
                record[name] = _picture(features, feature, plan, seeds, image_size)
            case ClassLabel():
                record[name] = parse.labels(features, feature, plan)
            case Boxes():
                record[name] = parse.objects(features, feature)
            case _:
                record[name] = features[feature.key]
    return record


def for_cache(records: Tensor, plan: ReadPlan) -> Record:
    """Decodes records for any draw. A JPEG that every draw resamples keeps only the detail that the closest shows."""
    record = decoded(records, None, plan)
    if not (decodes_parts(plan.image, plan) and plan.geometry.augment.resamples and plan.geometry.interpolates):
        return record
    image = record["image"]
    # A JPEG that was decoded smaller ends inside its last row and column.
    extent = tf.cast(image.size[0], tf.float32) / tf.cast(image.part[0, 0], tf.float32)
    spare = least_shrink(extent, plan.geometry)

    def reduced() -> ImageWindow:
        size = tf.math.ceil(extent / spare)
        where = {"size": tf.cast(size, tf.int32), "scale": size / extent, "translation": [0.0, 0.0]}
        pixels = tf.raw_ops.ScaleAndTranslate(images=image.pixels, kernel_type="triangle", antialias=True, **where)
        return whole_image(tf.cast(pixels + 0.5, tf.uint8))

    return record | {"image": tf.cond(spare > SOFTEN_FROM, reduced, lambda: image)}


def _picture(
    features: parse.Features, feature: Image, plan: ReadPlan, seeds: Tensor | None, image_size: Tensor | None
) -> ImageWindow:
    """Decodes the image or, given `image_size`, a picture that goes with it."""
    if decodes_parts(feature, plan):
        picture = _jpeg_part(tf.reshape(features[feature.key], []), feature, plan, seeds, image_size)
    else:
        picture = whole_image(decode_picture(features, feature, plan, image_size))
    return picture._replace(pixels=to_channels(picture.pixels, plan.channels(feature)))


def decodes_parts(feature: Image, plan: ReadPlan) -> bool:
    drops_pixels = plan.geometry.output_size or plan.geometry.augment.resized_crop
    is_jpeg = (
        "jpeg" in feature.formats and feature.channels in (1, 3) and feature.dtype == "uint8" and not feature.bands
    )
    return bool(drops_pixels) and is_jpeg and plan.block == 1


def _jpeg_part(
    data: Tensor, feature: Image, plan: ReadPlan, seeds: Tensor | None, image_size: Tensor | None
) -> ImageWindow:
    def in_part() -> ImageWindow:
        size = tf.io.extract_jpeg_shape(data)[:2]
        of_image, multiple = (size, (1, 1)) if image_size is None else (image_size, plan.multiple(feature))
        if seeds is None:
            part = jpeg.any_shown_part(size, of_image, plan.geometry, multiple)
        else:
            part = jpeg.shown_part(seeds, size, of_image, geometry=plan.geometry, multiple=multiple)
        return ImageWindow(jpeg.decode_part(data, feature.channels, part)[None], size[None], part[None, :3])

    if plan.has_only_jpegs(feature):
        picture = in_part()
    else:
        picture = tf.cond(tf.io.is_jpeg(data), in_part, lambda: whole_image(decode_file(data, feature, plan)[None]))
    return picture._replace(pixels=tf.ensure_shape(picture.pixels, [1, None, None, feature.channels]))


def transformed(record: Record, seeds: Tensor, plan: ReadPlan) -> Record:
    """Returns the tensors that a model gets, by name and in order."""
    size = plan.fixed_size(plan.image) or tf.unstack(record["image"].size[0])
    steps: dict[str, Step] = {name: _step(name, picture, plan) for name, picture in plan.schema.pictures.items()}
    if boxes := plan.schema.boxes:
        steps["boxes"] = BoxStep(plan.output.max_boxes or boxes.most, plan.output.box_format)
    record = augment_record(record, steps, seeds, size, plan.geometry, plan.most_shrink)
    if plan.output.one_hot and (mask := plan.schema.mask):
        record["mask"] = parse.one_hot(record["mask"][..., 0], mask, plan)
    return record


def element(record: Record, plan: ReadPlan) -> Any:
    """Returns the tensors in the form that the caller has asked for."""

    def tensors(part: Part) -> Any:
        if isinstance(part, dict):
            return {name: record[feature] for name, feature in part.items()}
        return record[part] if isinstance(part, str) else tf.stack([record[name] for name in part], -1)

    return tuple(map(tensors, plan.parts)) if len(plan.parts) > 1 else tensors(plan.parts[0])


def _step(name: str, picture: Image, plan: ReadPlan) -> ImageStep | MaskStep:
    output, dtype = plan.output, picture.value_dtype
    if isinstance(picture, Mask):
        return MaskStep(plan.mask_fill, "float32" if "float" in dtype else "int32")
    if name != "target" and plan.is_like_image(picture):
        scaling = normalization_for(dtype, output.dtype, output.normalize, output.value_range)
        return ImageStep(scaling, plan.geometry.augment, plan.multiple(picture))
    # A target or a measurement keeps a scale that does not depend on the photo.
    normalize = output.normalize if output.normalize in ("signed", "none") else "unit"
    value_range = output.value_range if dtype == plan.image.value_dtype else None
    return ImageStep(
        normalization_for(dtype, output.dtype, normalize, value_range), AugmentOptions(), plan.multiple(picture)
    )
