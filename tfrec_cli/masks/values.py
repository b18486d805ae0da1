"""One mask file's values, and a counted of them. What they mean is decided for the whole dataset."""

from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from tfrec_cli.images.decode import decode
from tfrec_cli.images.header import Array, BadImage, Header
from tfrec_cli.images.orientation import orient
from tfrec_cli.images.probe import through_codec

Colour = tuple[int, int, int]

MAX_VALUES = 2**16
_LOSSY_TINT = 32  # how far compression moves the channels of a grey pixel apart


class MaskValues(NamedTuple):
    """`values` [height, width] are scalars, palette indices, or colours packed as 0xRRGGBB."""

    kind: Literal["scalar", "palette", "colour"]
    values: Array
    palette: Array | None = None  # packed colours


class PixelCounts(NamedTuple):
    values: list[int]  # ascending
    pixels: list[int]
    solid: list[int]  # of those pixels, about how many lie in areas and not in lines or specks
    blends: list[int]  # values that are only lines or specks between two others, and a mix of those


def pack(rgb: Array) -> Array:
    """uint8 [..., 3] to 0xRRGGBB, in one pass: overlapping words, each of which starts at a pixel."""
    padded = np.append(rgb.astype(np.uint8, copy=False), np.uint8(0))
    words: Array = np.ndarray(rgb.size // 3, ">u4", padded, strides=(3,))
    return (words >> 8).reshape(rgb.shape[:-1])


def unpack(colour: int) -> Colour:
    return colour >> 16, colour >> 8 & 255, colour & 255


def read_mask_file(data: bytes, header: Header) -> MaskValues:
    """The values as their author stored them, upright by the mask's own tag."""
    if header.palette:
        indices, palette = through_codec("decode_indexed", header.format, data, header)
        return MaskValues("palette", orient(indices, header.orientation), pack(palette))
    pixels = decode(data, header)
    if header.alpha:
        pixels = _without_alpha(pixels)
    if pixels.shape[2] not in (1, 3):
        raise BadImage(f"a mask needs one band or three, and this has {pixels.shape[2]}; merge them into class ids")
    if pixels.shape[2] == 3 and not _is_grey(pixels, header.lossy):
        if pixels.dtype != np.uint8:
            raise BadImage("a colour mask must have 8 bits a channel")
        return MaskValues("colour", pack(pixels))
    values = pixels[..., pixels.shape[2] // 2]
    if header.bits in (2, 4):
        values = values // (255 // (2**header.bits - 1))
    if values.dtype not in (np.uint8, np.uint16):
        if not ((values >= 0) & (values < 2**31) & (values == np.floor(values))).all():
            raise BadImage("it has negative or fractional values, which cannot be class ids")
        values = values.astype(np.uint32)
    return MaskValues("scalar", values)


def _without_alpha(pixels: Array) -> Array:
    """Transparent is black. A shape drawn in black on transparency is in the alpha channel alone."""
    colour, opacity = pixels[..., :-1], pixels[..., -1:]
    if opacity.min() == opacity.max():
        return colour
    visible: Array = colour * (opacity > 0)
    return visible if visible.any() else opacity


def _is_grey(rgb: Array, lossy: bool) -> bool:
    red, green, blue = rgb[..., 0], rgb[..., 1], rgb[..., 2]
    if lossy:
        return all(np.abs(other.astype(np.int32) - green).max() <= _LOSSY_TINT for other in (red, blue))
    return np.array_equal(red, green) and np.array_equal(green, blue)


def runs(values: Array) -> tuple[Array, Array, Array]:
    """Value, start and length of each run in the flattened mask. Masks have few, so work on runs is cheap."""
    flat = values.reshape(-1)
    edges = np.ones(flat.size + 1, bool)
    np.not_equal(flat[1:], flat[:-1], out=edges[1:-1])
    bounds = np.flatnonzero(edges)
    return flat[bounds[:-1]], bounds[:-1], bounds[1:] - bounds[:-1]


def count_values(values: Array) -> dict[int, int]:
    """Pixels per value, of any integer type."""
    run_values, _, lengths = runs(values)
    found, which = np.unique(run_values, return_inverse=True)
    return dict(zip(found.tolist(), np.bincount(which, lengths).astype(int).tolist(), strict=True))


def count_pixels(mask: MaskValues) -> PixelCounts:
    grid = np.ascontiguousarray(mask.values)
    flat, width = grid.reshape(-1), grid.shape[1]
    run_values, starts, lengths = runs(grid)
    values, first_run, which = np.unique(run_values, return_index=True, return_inverse=True)
    if len(values) > MAX_VALUES:
        raise BadImage(f"it has {len(values):,} values, so it is a picture and not a mask; see --targets")
    below_middle = np.minimum(starts + (lengths - 1) // 2 + width, flat.size - 1)
    thick = (lengths > 1) & (flat[below_middle] == run_values) & (starts + width < flat.size)
    solid = np.bincount(which, lengths * thick)
    thin = np.flatnonzero(solid == 0)[:64].tolist()
    blends = [int(values[at]) for at in thin if _is_blend(mask, *divmod(int(starts[first_run[at]]), width))]
    return PixelCounts(
        values.tolist(), np.bincount(which, lengths).astype(int).tolist(), solid.astype(int).tolist(), blends
    )


def _is_blend(mask: MaskValues, y: int, x: int) -> bool:
    """Whether this pixel's colour lies on the line between two colours around it."""

    def colour(value: int) -> Array:
        if mask.kind == "scalar":
            return np.full(3, value, float)
        return np.array(unpack(value if mask.palette is None else int(mask.palette[value])), float)

    own = int(mask.values[y, x])
    around, counts = np.unique(mask.values[max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3], return_counts=True)
    commonest = [value for value in around[np.argsort(-counts, kind="stable")].tolist() if value != own][:5]
    for start, end in combinations(map(colour, commonest), 2):
        line, offset = end - start, colour(own) - start
        share = offset @ line / max(line @ line, 1)
        if 0 < share < 1 and np.abs(offset - share * line).max() <= 2:
            return True
    return False
