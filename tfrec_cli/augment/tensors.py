"""Calling an Augment on tensors of one's own."""

import functools
from numbers import Integral
from typing import Any

import tensorflow as tf

from tfrec_cli.augment import draws, xla
from tfrec_cli.augment.apply import Warper, whole_image
from tfrec_cli.augment.normalize import normalization_for, normalize_pixels
from tfrec_cli.augment.options import Augment
from tfrec_cli.augment.xla import Tensor
from tfrec_cli.errors import OptionError
from tfrec_cli.reader.options import Geometry


@xla.no_autograph
def augment_tensors(augment: Augment, image: Any, mask: Any, target: Any, seed: Any) -> Any:
    try:
        return _augment_named(augment, {"image": image, "mask": mask, "target": target}, seed)
    except OptionError as error:
        vars(error)["ag_pass_through"] = True  # or AutoGraph, in the caller's map, would change its type
        raise


def _augment_named(augment: Augment, named: dict[str, Any], seed: Any) -> Any:
    given = {name: tf.convert_to_tensor(value) for name, value in named.items() if value is not None}
    batched = given["image"].shape.rank == 4
    blocks = {name: _as_block(name, tensor, batched) for name, tensor in given.items()}
    multiple = _checked_multiple(augment, blocks)
    seeds = _seeds(seed, xla.dimensions(blocks["image"])[0], batched)
    if tf.executing_eagerly():
        specs = tuple(
            (name, tf.TensorSpec([None] * 3 + [block.shape[3]], block.dtype)) for name, block in blocks.items()
        )
        moved = _traced(augment, specs, multiple)(blocks, seeds)
    else:
        moved = _augmented(blocks, seeds, augment, multiple)
    results = [moved[name] if batched else moved[name][0] for name in given]
    results = [
        result if result.shape.rank == tensor.shape.rank else result[..., 0]
        for result, tensor in zip(results, given.values(), strict=True)
    ]
    return results[0] if len(results) == 1 else tuple(results)


def _as_block(name: str, tensor: Tensor, batched: bool) -> Tensor:
    rank = None if tensor.shape.rank is None else tensor.shape.rank - batched
    if rank not in (2, 3) or (rank == 3 and tensor.shape[-1] is None):
        raise OptionError(
            f"the {name} must be [H, W], [H, W, C] or a batch [N, H, W, C], with C known, not {tensor.shape}. "
            "Decode with channels= and expand_animations=False, or use tf.ensure_shape."
        )
    tensor = tensor if batched else tensor[None]
    return tensor if rank == 3 else tensor[..., None]


def _checked_multiple(augment: Augment, blocks: dict[str, Tensor]) -> tuple[int, int] | None:
    """How many times larger than the image the target is; None if that is known only as they come."""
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


def _seeds(seed: Any, count: Tensor, batched: bool) -> Tensor:
    """int64 [count]."""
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
def _traced(augment: Augment, specs: tuple[Any, ...], multiple: tuple[int, int] | None) -> Any:
    """One graph for eager calls on images of any size."""
    function = tf.function(lambda blocks, seeds: _augmented(blocks, seeds, augment, multiple), autograph=False)
    return function.get_concrete_function(dict(specs), tf.TensorSpec([None], tf.int64))


def _augmented(blocks: dict[str, Tensor], seeds: Tensor, augment: Augment, multiple: Any) -> dict[str, Tensor]:
    image = blocks["image"]
    seeds = tf.ensure_shape(seeds, image.shape[:1])
    geometry = Geometry(augment)
    warper = Warper(seeds, xla.dimensions(image)[1:3], geometry, geometry.most_shrink(None))
    result = {"image": _in_own_range(image, *warper.image(whole_image(image)), seeds, augment)}
    if "mask" in blocks:
        result["mask"] = warper.mask(whole_image(blocks["mask"]), augment.mask_fill, blocks["mask"].dtype)
    if "target" in blocks:
        target = blocks["target"]
        multiple = multiple or tuple(tf.unstack(xla.size_of(target) // xla.size_of(image)))
        result["target"] = _in_own_range(target, *warper.image(whole_image(target), multiple), seeds, Augment())
    return result


def _in_own_range(source: Tensor, pixels: Tensor, inside: Tensor | None, seeds: Tensor, augment: Augment) -> Tensor:
    if source.dtype in (tf.int32, tf.int64) and (augment.recolours or augment.noise):
        raise OptionError(f"colour changes need uint8, uint16 or float pixels, not {source.dtype.name}. Cast them.")
    pixels = normalize_pixels(
        pixels, inside, seeds, augment, normalization_for(source.dtype.name, source.dtype.name, "none")
    )
    if source.dtype.is_integer or not (augment.recolours or augment.noise):
        return pixels
    finite = tf.where(tf.math.is_finite(source), source, tf.zeros([], source.dtype))
    low, high = (reduce(finite, [1, 2, 3], keepdims=True) for reduce in (tf.reduce_min, tf.reduce_max))
    return tf.clip_by_value(pixels, tf.minimum(low, 0), tf.maximum(high, 1))
