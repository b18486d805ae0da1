"""Applies one draw of the geometry to a sample's image, mask and target."""

from typing import Any, NamedTuple

import tensorflow as tf

from tfrec_cli.augment import kernel, xla
from tfrec_cli.augment.kernel import Size
from tfrec_cli.augment.matrices import draw_matrices, rescaled, upscaled
from tfrec_cli.augment.warp import warp
from tfrec_cli.augment.xla import Tensor
from tfrec_cli.reader.options import Geometry

_WHOLE = (1, 0, 0)


class ImageWindow(NamedTuple):
    """Pixels that may be a reduced window of their source. The rows of `size` and of `part` are all alike."""

    pixels: Tensor  # [B, h, w, C]
    size: Tensor  # [B, 2]: the source's height and width
    part: Tensor  # [B, 3]: the ratio of reduction, and at that ratio the window's top and left


def whole_image(pixels: Tensor) -> ImageWindow:
    rows = tf.zeros([xla.dimensions(pixels)[0], 1], tf.int32)
    return ImageWindow(pixels, rows + xla.size_of(pixels), rows + _WHOLE)


@xla.compiled
def _own_matrices(seeds: Tensor, image_size: Tensor, size: Tensor, part: Tensor, *, geometry: Geometry) -> Tensor:
    """The sample's matrices, leading to a ImageWindow's own pixels."""
    matrices = rescaled(draw_matrices(seeds, image_size, geometry), image_size, size[0])
    part = tf.cast(part, tf.float32)[:, :, None]
    return matrices / part[:, :1] - part[:, 1:] * tf.constant([0.0, 0.0, 1.0])


class Warper:
    def __init__(self, seeds: Tensor, image_size: Size, geometry: Geometry, most_shrink: float) -> None:
        self._seeds, self._geometry, self._most_shrink = seeds, geometry, most_shrink
        self._image_size = tf.stack(image_size)
        self._output_size = geometry.output_size or image_size
        known = all(isinstance(side, int) for side in image_size)
        if geometry.augment.window and geometry.size is None and not known:
            fits = tf.reduce_all(self._image_size >= geometry.augment.window)
            check = tf.Assert(fits, ["the crop is larger than an image of size", self._image_size])
            with tf.control_dependencies([check]):
                self._seeds = tf.identity(seeds)

    def image(self, picture: ImageWindow, multiple: tuple[int, int] = (1, 1)) -> tuple[Tensor, Tensor | None]:
        """The moved pixels, as `warp` gives them, and which of them are to be kept (None: all)."""
        return self._moved(picture, multiple, self._geometry.interpolates)

    def mask(self, picture: ImageWindow, fill: int | None, dtype: Any) -> Tensor:
        values, inside = self._moved(picture, (1, 1), False)
        values = tf.cast(values, dtype)
        return values if inside is None else tf.where(inside, values, tf.cast(fill, dtype))

    def _moved(
        self, picture: ImageWindow, multiple: tuple[int, int], interpolate: bool
    ) -> tuple[Tensor, Tensor | None]:
        if not self._geometry.warps:
            return picture.pixels, None
        size = [side * times for side, times in zip(self._output_size, multiple, strict=True)]
        matrices = self._matrices(picture, multiple)
        if interpolate:
            pixels = warp(picture.pixels, matrices, size, self._most_shrink, not self._geometry.augment.needs_fill)
        else:
            pixels = kernel.nearest(picture.pixels, matrices, size)
        known = [picture.pixels.shape[0], *(side if isinstance(side, int) else None for side in size)]
        pixels = tf.ensure_shape(pixels, [*known, picture.pixels.shape[3]])
        if not self._geometry.has_fill:
            return pixels, None
        whole = picture._replace(part=tf.zeros_like(picture.part) + _WHOLE)
        inside = kernel.inside(self._matrices(whole, multiple), picture.size[0], size)
        return pixels, tf.ensure_shape(inside, [*known, 1])

    def _matrices(self, picture: ImageWindow, multiple: tuple[int, int]) -> Tensor:
        own = _own_matrices(self._seeds, self._image_size, picture.size, picture.part, geometry=self._geometry)
        return upscaled(own, multiple)
