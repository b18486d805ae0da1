"""The eight EXIF orientations."""

from tfrec_cli.images.header import Array

# Tag: whether to swap the axes, then the steps along rows and columns.
TURNS = {
    1: (False, 1, 1),
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def orient(pixels: Array, orientation: int) -> Array:
    """Returns stored pixels as the upright picture, as a view."""
    swap, down, across = TURNS[orientation]
    return (pixels.swapaxes(0, 1) if swap else pixels)[::down, ::across]


def unorient(pixels: Array, orientation: int) -> Array:
    return orient(pixels, {6: 8, 8: 6}.get(orientation, orientation))
