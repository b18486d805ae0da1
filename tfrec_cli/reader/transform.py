"""The two steps from serialized records to model inputs: `decoded`, which can be cached, and `finished`.

Both work on a block of records: one record, or many if they are small and of one size.
"""

import tensorflow as tf

from tfrec_cli.augment.apply import ImageWindow, Warper, whole_image
from tfrec_cli.augment.normalize import normalization_for, normalize_pixels
from tfrec_cli.augment.options import Augment
from tfrec_cli.augment.xla import Tensor
from tfrec_cli.reader import jpeg, parse
from tfrec_cli.reader.decode import decode, decode_file, decode_mask, to_channels
from tfrec_cli.reader.plan import ReadPlan
from tfrec_cli.schema.schema import PixelField

Sample = dict[str, Tensor]  # Pictures under image, mask and target; tensors under label and filename


def decoded(records: Tensor, seeds: Tensor | None, plan: ReadPlan) -> Sample:
    """With `seeds`, only what those draws show is decoded."""
    layout, features = plan.layout, parse.parse(records, plan)
    image = _picture(features, plan.image, plan, seeds, None)
    sample: Sample = {"image": image}
    if layout.mask:
        sample["mask"] = whole_image(decode_mask(features, layout.mask, plan, image.size[0]))
    if layout.target:
        sample["target"] = _picture(features, layout.target, plan, seeds, image.size[0])
    if layout.label_key and not (layout.mask or layout.target):
        sample["label"] = parse.labels(features, plan)
    if plan.output.with_filenames:
        sample["filename"] = features[layout.filename_key or ""]
    return sample


def _picture(
    features: parse.Features, field: PixelField, plan: ReadPlan, seeds: Tensor | None, image_size: Tensor | None
) -> ImageWindow:
    """The image or, given `image_size`, its target."""
    if decodes_parts(field, plan):
        picture = _jpeg_part(tf.reshape(features[field.key], []), field, plan, seeds, image_size)
    else:
        picture = whole_image(decode(features, field, plan, image_size))
    return picture._replace(pixels=to_channels(picture.pixels, plan.channels(field)))


def decodes_parts(field: PixelField, plan: ReadPlan) -> bool:
    drops_pixels = plan.geometry.output_size or plan.geometry.augment.resized_crop
    is_jpeg = "jpeg" in field.formats and field.channels in (1, 3) and field.dtype == "uint8"
    return bool(drops_pixels) and is_jpeg and plan.block == 1


def _jpeg_part(
    data: Tensor, field: PixelField, plan: ReadPlan, seeds: Tensor | None, image_size: Tensor | None
) -> ImageWindow:
    def in_part() -> ImageWindow:
        size = tf.io.extract_jpeg_shape(data)[:2]
        of_image, multiple = (size, (1, 1)) if image_size is None else (image_size, plan.target_multiple)
        if seeds is None:
            part = jpeg.any_shown_part(size, of_image, plan.geometry, multiple)
        else:
            part = jpeg.shown_part(seeds, size, of_image, geometry=plan.geometry, multiple=multiple)
        return ImageWindow(jpeg.decode_part(data, field.channels, part)[None], size[None], part[None, :3])

    if plan.has_only_jpegs(field):
        picture = in_part()
    else:
        picture = tf.cond(tf.io.is_jpeg(data), in_part, lambda: whole_image(decode_file(data, field, plan)[None]))
    return picture._replace(pixels=tf.ensure_shape(picture.pixels, [1, None, None, field.channels]))


def finished(sample: Sample, seeds: Tensor, plan: ReadPlan) -> Sample:
    """The tensors that a model gets, by name and in order."""
    output, layout = plan.output, plan.layout
    size = plan.fixed_size(plan.image) or tf.unstack(sample["image"].size[0])
    warper = Warper(seeds, size, plan.geometry, plan.most_shrink)
    scaling = normalization_for(plan.image.value_dtype, output.dtype, output.normalize or "none", output.value_range)
    result = {"image": normalize_pixels(*warper.image(sample["image"]), seeds, output.augment, scaling)}
    if layout.mask:
        mask = warper.mask(sample["mask"], plan.mask_fill, "float32" if "float" in layout.mask.dtype else "int32")
        result["mask"] = parse.one_hot(mask[..., 0], plan) if output.one_hot else mask
    if layout.target:
        # A target is there to be predicted, so it keeps a scale that does not depend on the input.
        normalize = scaling.normalize if scaling.normalize in ("signed", "none") else "unit"
        value_range = output.value_range if layout.target.value_dtype == plan.image.value_dtype else None
        target_scaling = normalization_for(layout.target.value_dtype, output.dtype, normalize, value_range)
        moved = warper.image(sample["target"], plan.target_multiple)
        result["target"] = normalize_pixels(*moved, seeds, Augment(), target_scaling)
    return result | {name: sample[name] for name in ("label", "filename") if name in sample}
