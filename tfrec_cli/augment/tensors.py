"""Applies an Augment to the caller's tensors."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import tensorflow as tf

from tfrec_cli.augment import draws, xla
from tfrec_cli.augment.apply import ImageStep, MaskStep, augment_record, whole_image
from tfrec_cli.augment.boxes import as_fractions, moved_boxes
from tfrec_cli.augment.normalize import Normalization, normalization_for
from tfrec_cli.augment.options import BOX_FORMATS, WIDE_RMS, AugmentOptions, Geometry, Pair, check_range
from tfrec_cli.augment.xla import Tensor
from tfrec_cli.errors import OptionError
from tfrec_cli.options import check_choice
from tfrec_cli.schema.feature import Record


@xla.no_autograph
def augment_tensors(
    augment: AugmentOptions, named: dict[str, Any], boxes: Any, form: str, value_range: Any, seed: Any
) -> Any:
    try:
        augment = augment if boxes is None else replace(augment, fill="constant")
        value_range = None if value_range is None else check_range("value_range", value_range)
        return _augment_named(augment, named, boxes, form, value_range, seed)
    except OptionError as error:
        vars(error)["ag_pass_through"] = True  # or AutoGraph, in the caller's map, would change its type
        raise


def _augment_named(
    augment: AugmentOptions, named: dict[str, Any], boxes: Any, form: str, value_range: Pair | None, seed: Any
) -> Any:
    given = {name: tf.convert_to_tensor(value) for name, value in named.items() if value is not None}
    batched = given["image"].shape.rank == 4
    blocks = {name: _as_block(name, tensor, batched) for name, tensor in given.items()}
    multiple = _checked_multiple(augment, blocks)
    seeds = _seeds(seed, xla.dimensions(blocks["image"])[0], batched)
    if augment.needs_range and value_range is None and blocks["image"].dtype.is_floating:
        blocks["image"] = _checked_narrow(blocks["image"])
    if tf.executing_eagerly():
        specs = tuple(
            (name, tf.TensorSpec([None] * 3 + [block.shape[3]], block.dtype)) for name, block in blocks.items()
        )
        moved = _traced(augment, specs, multiple, value_range)(blocks, seeds)
    else:
        moved = _augmented(blocks, seeds, augment, multiple, value_range)
    results = [moved[name] if batched else moved[name][0] for name in given]
    results = [
        result if result.shape.rank == tensor.shape.rank else result[..., 0]
        for result, tensor in zip(results, given.values(), strict=True)
    ]
    if boxes is not None:
        results.append(_moved_boxes(boxes, form, seeds, xla.size_of(blocks["image"]), Geometry(augment), batched))
    return results[0] if len(results) == 1 else tuple(results)


def _moved_boxes(given: Any, form: str, seeds: Tensor, size: Tensor, geometry: Geometry, batched: bool) -> Record:
    """Returns as many rows as it is given. Those of dropped boxes come last, as -1."""
    check_choice("box_format", form, BOX_FORMATS)
    if not isinstance(given, Mapping) or given.keys() != {"boxes", "labels"}:
        raise OptionError('boxes must be {"boxes": [N, 4], "labels": [N]}, with the label -1 in rows of padding')
    boxes, labels = (tf.convert_to_tensor(given[name]) for name in ("boxes", "labels"))
    boxes, labels = (boxes, labels) if batched else (boxes[None], labels[None])
    if not boxes.shape.is_compatible_with([*labels.shape, 4]) or labels.shape.rank != 2 or labels.shape[1] is None:
        raise OptionError(
            f"boxes must be [N, 4] with N known and labels [N], not {boxes.shape[1:]} and {labels.shape[1:]}"
        )
    fixed = {"geometry": geometry, "count": labels.shape[1], "form": form}
    if labels.shape[1]:
        boxes, labels = moved_boxes(as_fractions(boxes, size, form), labels, seeds, size, **fixed)
    return {"boxes": boxes, "labels": labels} if batched else {"boxes": boxes[0], "labels": labels[0]}


def _as_block(name: str, tensor: Tensor, batched: bool) -> Tensor:
    rank = None if tensor.shape.rank is None else tensor.shape.rank - batched
    if rank not in (2, 3) or (rank == 3 and tensor.shape[-1] is None):
        raise OptionError(
            f"the {name} must be [H, W], [H, W, C] or a batch [N, H, W, C], with C known, not {tensor.shape}. "
            "Decode with channels= and expand_animations=False, or use tf.ensure_shape."
        )
    tensor = tensor if batched else tensor[None]
    return tensor if rank == 3 else tensor[..., None]


def _checked_multiple(augment: AugmentOptions, blocks: dict[str, Tensor]) -> tuple[int, int] | None:
    """Returns how many times larger than the image the target is, or None if that is known only at run time."""
    if "mask" in blocks and Geometry(augment).has_fill and augment.mask_fill is None:
        raise OptionError("fill='constant' needs a mask value for the empty area: pass mask_fill to Augment")
    size, target = blocks["image"].shape[1:3], blocks["target" if "target" in blocks else "image"].shape[1:3]
    if "mask" in blocks and not blocks["mask"].shape[:3].is_compatible_with(blocks["image"].shape[:3]):
        raise OptionError(f"the mask's size, {blocks['mask'].shape[1:3]}, must be the image's, {size}")
    if size.is_fully_defined():
        augment.check_crop(*size)
    if not (size.is_fully_defined() and target.is_fully_defined()):
        return None
    if target[0] % size[0] or target[1] % size[1]:
        raise OptionError(f"the target's size, {target}, must be a whole multiple of the image's, {size}")
    return target[0] // size[0], target[1] // size[1]


def _checked_narrow(image: Tensor) -> Tensor:
    """Returns the floats, and refuses those far outside 0 to 1: at once if eager, and else when the graph runs."""
    message = (
        "brightness and noise are fractions of the range from black to white, and these floats lie far outside 0 to 1. "
        "Pass their range, as in augment(image, value_range=(0, 255))."
    )
    values = tf.cast(image, tf.float32)
    finite = tf.math.is_finite(values)
    is_narrow = tf.reduce_sum(tf.where(finite, tf.square(values) - WIDE_RMS**2, 0.0)) <= 0
    if tf.executing_eagerly() and not is_narrow:
        raise OptionError(message)
    with tf.control_dependencies([tf.Assert(is_narrow, [message])]):
        return tf.identity(image)


def _seeds(seed: Any, count: Tensor, batched: bool) -> Tensor:
    """Returns the seeds as int64 [count]."""
    if seed is None:
        return tf.random.uniform([count], 0, tf.int64.max, tf.int64)
    if not tf.executing_eagerly() and not any(map(tf.is_tensor, tf.nest.flatten(seed))):
        raise OptionError(
            f"seed={seed!r} inside a map would give every sample the same transform. Leave it out, or pass a "
            "tensor of two integers for each sample, such as from Dataset.random(seed).batch(2)."
        )
    pairs = tf.cast(tf.convert_to_tensor((seed, 0) if isinstance(seed, Integral) else seed), tf.int64)
    if pairs.shape.rank not in ((1, 2) if batched else (1,)) or pairs.shape[-1] not in (2, None):
        raise OptionError(f"seed must have the shape [2], or [N, 2] for a batch, not {pairs.shape}")
    places = tf.range(tf.cast(count, tf.int64)) * (pairs.shape.rank == 1)
    return draws.mixed(draws.mixed(draws.mixed(pairs[..., 0], tf.constant(0, tf.int64)), pairs[..., 1]), places)


@functools.lru_cache(maxsize=64)
def _traced(
    augment: AugmentOptions, specs: tuple[Any, ...], multiple: tuple[int, int] | None, value_range: Pair | None
) -> Any:
    """Returns one graph for eager calls on images of any size."""
    function = tf.function(
        lambda blocks, seeds: _augmented(blocks, seeds, augment, multiple, value_range), autograph=False
    )
    return function.get_concrete_function(dict(specs), tf.TensorSpec([None], tf.int64))


def _augmented(
    blocks: Record, seeds: Tensor, augment: AugmentOptions, multiple: Any, value_range: Pair | None
) -> Record:
    image, changes_values = blocks["image"], augment.recolours or augment.noise
    if image.dtype in (tf.int32, tf.int64) and changes_values and value_range is None:
        raise OptionError(f"colour changes need the black and white of {image.dtype.name} pixels. Pass value_range.")

    def same_scale(block: Tensor, ends: Pair | None = None) -> Normalization:
        return normalization_for(block.dtype.name, block.dtype.name, "none", ends)

    steps: dict[str, ImageStep | MaskStep] = {"image": ImageStep(same_scale(image, value_range), augment)}
    if "mask" in blocks:
        steps["mask"] = MaskStep(augment.mask_fill, blocks["mask"].dtype)
    if (target := blocks.get("target")) is not None:
        multiple = multiple or tuple(tf.unstack(xla.size_of(target) // xla.size_of(image)))
        steps["target"] = ImageStep(same_scale(target), AugmentOptions(), multiple)
    record, geometry = {name: whole_image(block) for name, block in blocks.items()}, Geometry(augment)
    seeds, size = tf.ensure_shape(seeds, image.shape[:1]), xla.dimensions(image)[1:3]
    result = augment_record(record, steps, seeds, size, geometry, geometry.most_shrink(None))
    if changes_values and not (image.dtype.is_integer or value_range):  # floats keep within their own range, or 0 to 1
        finite = tf.where(tf.math.is_finite(image), image, tf.zeros([], image.dtype))
        low, high = (reduce(finite, [1, 2, 3], keepdims=True) for reduce in (tf.reduce_min, tf.reduce_max))
        result["image"] = tf.clip_by_value(result["image"], tf.minimum(low, 0), tf.maximum(high, 1))
    return result
