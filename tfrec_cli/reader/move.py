"""Applies one draw of the geometry to a sample's image, mask and target."""

from typing import Any, NamedTuple

import tensorflow as tf

from tfrec_cli.reader import kernel, xla
from tfrec_cli.reader.geometry import denser, draw_matrices, rescaled
from tfrec_cli.reader.kernel import Size
from tfrec_cli.reader.options import Geometry
from tfrec_cli.reader.warp import warp
from tfrec_cli.reader.xla import Tensor


class Picture(NamedTuple):
    """Pixels that may be a reduced window of their source. The rows of `size` and of `part` are all alike."""

    pixels: Tensor  # [B, h, w, C]
    size: Tensor  # [B, 2]: the source's height and width
    part: Tensor  # [B, 3]: the ratio of reduction, and at that ratio the window's top and left


def whole_picture(pixels: Tensor) -> Picture:
    rows = tf.zeros([xla.dimensions(pixels)[0], 1], tf.int32)
    return Picture(pixels, rows + xla.size_of(pixels), rows + tf.constant([1, 0, 0]))


@xla.compiled
def _placed(matrices: Tensor, image_size: Tensor, size: Tensor, part: Tensor) -> Tensor:
    """From matrices for the image to those for a Picture's own pixels."""
    part = tf.cast(part, tf.float32)[:, :, None]
    return rescaled(matrices, image_size, size[0]) / part[:, :1] - part[:, 1:] * tf.constant([0.0, 0.0, 1.0])


class Mover:
    def __init__(self, seeds: Tensor, image_size: Size, geometry: Geometry) -> None:
        self._geometry = geometry
        self._image_size = tf.stack(image_size)
        self._output_size = geometry.output_size or image_size
        if not geometry.moves:
            return
        checks = []
        if geometry.augment.window and geometry.size is None and not isinstance(image_size[0], int):
            fits = tf.reduce_all(self._image_size >= geometry.augment.window)
            checks.append(tf.Assert(fits, ["the crop is larger than an image of size", self._image_size]))
        with tf.control_dependencies(checks):
            self._matrices = draw_matrices(tf.identity(seeds), self._image_size, geometry=geometry)

    def image(self, picture: Picture, multiple: tuple[int, int] = (1, 1)) -> tuple[Tensor, Tensor | None]:
        """The moved pixels, as `warp` gives them, and which of them are to be kept (None: all)."""
        return self._moved(picture, multiple, self._geometry.interpolates)

    def mask(self, picture: Picture, fill: int | None, dtype: Any) -> Tensor:
        values, inside = self._moved(picture, (1, 1), False)
        values = tf.cast(values, dtype)
        return values if inside is None else tf.where(inside, values, tf.cast(fill, dtype))

    def _moved(
        self, picture: Picture, multiple: tuple[int, int], interpolate: bool
    ) -> tuple[Tensor, Tensor | None]:
        if not self._geometry.moves:
            return picture.pixels, None
        matrices = denser(self._matrices, multiple)
        size = [side * times for side, times in zip(self._output_size, multiple, strict=True)]
        own = _placed(matrices, self._image_size, picture.size, picture.part)
        pixels = warp(picture.pixels, own, size, interpolate=interpolate)
        known = [picture.pixels.shape[0], *(side if isinstance(side, int) else None for side in size)]
        pixels = tf.ensure_shape(pixels, [*known, picture.pixels.shape[3]])
        if not self._geometry.blanks:
            return pixels, None
        return pixels, tf.ensure_shape(kernel.inside(matrices, self._image_size, size), [*known, 1])
