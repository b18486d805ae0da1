"""Applies one draw of the augmentation to all the features of a record."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from tfrec_cli.augment import kernel, xla
from tfrec_cli.augment.boxes import moved_boxes
from tfrec_cli.augment.kernel import Size
from tfrec_cli.augment.matrices import draw_matrices, rescaled, upscaled
from tfrec_cli.augment.normalize import Normalization, normalize_pixels
from tfrec_cli.augment.options import AugmentOptions, Geometry
from tfrec_cli.augment.warp import warp
from tfrec_cli.augment.xla import Tensor
from tfrec_cli.schema.feature import Record

_WHOLE = (1, 0, 0)


class ImageWindow(NamedTuple):
    """Pixels that may be a reduced window of their source. All rows of `size` are equal, as are those of `part`."""

    pixels: Tensor  # [B, h, w, C]
    size: Tensor  # [B, 2]: the source's height and width
    part: Tensor  # [B, 3]: the ratio of reduction, and at that ratio the window's top and left


def whole_image(pixels: Tensor) -> ImageWindow:
    rows = tf.zeros([xla.dimensions(pixels)[0], 1], tf.int32)
    return ImageWindow(pixels, rows + xla.size_of(pixels), rows + _WHOLE)


@xla.compiled
def _own_matrices(seeds: Tensor, image_size: Tensor, size: Tensor, part: Tensor, *, geometry: Geometry) -> Tensor:
    """Returns the sample's matrices, adjusted to address an ImageWindow's pixels."""
    matrices = rescaled(draw_matrices(seeds, image_size, geometry), image_size, size[0])
    part = tf.cast(part, tf.float32)[:, :, None]
    return matrices / part[:, :1] - part[:, 1:] * tf.constant([0.0, 0.0, 1.0])


class ImageStep(NamedTuple):
    """The operations that are applied to an image or a target."""

    scaling: Normalization
    colours: AugmentOptions  # only its colour, noise and blur options are used
    multiple: tuple[int, int] = (1, 1)  # of the output's height and width

    def apply(self, picture: ImageWindow, warper: "_Warper") -> Tensor:
        pixels, inside = warper.warp(picture, self.multiple, warper.geometry.interpolates)
        return normalize_pixels(pixels, inside, warper.seeds, self.colours, self.scaling)


class MaskStep(NamedTuple):
    fill: int | None
    dtype: Any

    def apply(self, picture: ImageWindow, warper: "_Warper") -> Tensor:
        values, inside = warper.warp(picture, (1, 1), False)
        values = tf.cast(values, self.dtype)
        return values if inside is None else tf.where(inside, values, tf.cast(self.fill, self.dtype))


class BoxStep(NamedTuple):
    """Takes fractional corners, [B, N, 4], with their labels, and gives what Keras's detectors take."""

    rows: int
    form: str

    def apply(self, objects: tuple[Tensor, Tensor], warper: "_Warper") -> dict[str, Tensor]:
        fixed = {"geometry": warper.geometry, "count": self.rows, "form": self.form}
        boxes, labels = moved_boxes(*objects, warper.seeds, warper.image_size, **fixed)
        batch = objects[1].shape[0]
        return {
            "boxes": tf.ensure_shape(boxes, [batch, self.rows, 4]),
            "labels": tf.ensure_shape(labels, [batch, self.rows]),
        }


Step = ImageStep | MaskStep | BoxStep


def augment_record(
    record: Record, steps: Mapping[str, Step], seeds: Tensor, image_size: Size, geometry: Geometry, most_shrink: float
) -> Record:
    """Returns a block of records with one draw applied to each. Features without a step stay as they are."""
    warper = _Warper(seeds, image_size, geometry, most_shrink)
    return record | {name: step.apply(record[name], warper) for name, step in steps.items()}


class _Warper:
    def __init__(self, seeds: Tensor, image_size: Size, geometry: Geometry, most_shrink: float) -> None:
        self.seeds, self.geometry, self._most_shrink = seeds, geometry, most_shrink
        self.image_size = tf.stack(image_size)
        self._output_size = geometry.output_size or image_size
        known = all(isinstance(side, int) for side in image_size)
        if geometry.augment.crop and geometry.size is None and not known:
            fits = tf.reduce_all(self.image_size >= geometry.augment.crop)
            check = tf.Assert(fits, ["the crop is larger than an image of size", self.image_size])
            with tf.control_dependencies([check]):
                self.seeds = tf.identity(seeds)

    def warp(self, picture: ImageWindow, multiple: tuple[int, int], interpolate: bool) -> tuple[Tensor, Tensor | None]:
        """Returns the warped pixels, and which of them show the source (None: all)."""
        if not self.geometry.warps:
            return picture.pixels, None
        size = [side * times for side, times in zip(self._output_size, multiple, strict=True)]
        matrices = self._matrices(picture, multiple)
        if interpolate:
            augment = self.geometry.augment
            pixels = warp(picture.pixels, matrices, size, self._most_shrink, not (augment.rotation or augment.shear))
        else:
            pixels = kernel.nearest(picture.pixels, matrices, size)
        known = [picture.pixels.shape[0], *(side if isinstance(side, int) else None for side in size)]
        pixels = tf.ensure_shape(pixels, [*known, picture.pixels.shape[3]])
        if not self.geometry.has_fill:
            return pixels, None
        whole = picture._replace(part=tf.zeros_like(picture.part) + _WHOLE)
        inside = kernel.inside(self._matrices(whole, multiple), picture.size[0], size)
        return pixels, tf.ensure_shape(inside, [*known, 1])

    def _matrices(self, picture: ImageWindow, multiple: tuple[int, int]) -> Tensor:
        own = _own_matrices(self.seeds, self.image_size, picture.size, picture.part, geometry=self.geometry)
        return upscaled(own, multiple)
