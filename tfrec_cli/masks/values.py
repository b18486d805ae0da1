"""Reads one mask's values. What they mean is decided for the whole dataset."""

from typing import Literal, NamedTuple

import numpy as np

from tfrec_cli.images.decode import decode_stored
from tfrec_cli.images.header import Array, BadImage, Colour, Header
from tfrec_cli.images.orientation import orient
from tfrec_cli.images.probe import through_codec

# A key stands for what a pixel looks like: a scalar as itself, a grey as its level, any other colour with this bit.
COLOUR = 1 << 32
WHITE, WHITE_16 = 255, 65535
_LOSSY_TINT = 32  # how far compression moves the channels of a grey pixel apart

# Transparency either shapes the mask's background, or lies over all of a mask and hides its values.
AlphaUse = Literal["shapes", "hides"]


class MaskValues(NamedTuple):
    """`values` [height, width] are scalars, palette indices, or colours packed as 0xRRGGBB."""

    kind: Literal["scalar", "palette", "colour"]
    values: Array
    palette: Array | None = None  # packed colours
    alpha: AlphaUse | None = None
    header: Header | None = None  # of the file, unless it has a palette


def pack(rgb: Array) -> Array:
    """Packs uint8 [..., 3] as 0xRRGGBB in one pass, by reading a word that starts at each pixel."""
    padded = np.append(rgb.astype(np.uint8, copy=False), np.uint8(0))
    words: Array = np.ndarray(rgb.size // 3, ">u4", padded, strides=(3,))
    return (words >> 8).reshape(rgb.shape[:-1])


def unpack(colour: int) -> Colour:
    return colour >> 16, colour >> 8 & 255, colour & 255


def read_mask_file(data: bytes, header: Header) -> MaskValues:
    """Returns the values as their author stored them, upright by the mask's own tag. They may be negative."""
    if header.palette:
        indices, palette = through_codec("decode_indexed", header.format, data, header)
        return MaskValues("palette", orient(indices, header.orientation), pack(palette))
    pixels = decode_stored(data, header)
    pixels, alpha = _without_alpha(pixels) if header.alpha else (pixels, None)
    return mask_values(pixels, header.lossy)._replace(alpha=alpha, header=header)


def mask_values(pixels: Array, lossy: bool = False) -> MaskValues:
    """Returns the scalars or the colours in decoded pixels, [height, width, channels]."""
    if pixels.shape[2] > 1 and not _is_grey(pixels, lossy):
        if pixels.shape[2] != 3:
            raise BadImage(f"a mask needs one band or three, and this has {pixels.shape[2]}; merge them into class ids")
        if pixels.dtype != np.uint8:
            raise BadImage("a colour mask must have 8 bits a channel")
        return MaskValues("colour", pack(pixels))
    values = pixels[..., pixels.shape[2] // 2]
    if values.dtype in (np.uint8, np.uint16):
        return MaskValues("scalar", values)
    if not ((np.abs(values) < 2**31) & (values == np.floor(values))).all():
        raise BadImage("it has fractional or huge values, which cannot be class ids")
    return MaskValues("scalar", values.astype(np.int32))


def _without_alpha(pixels: Array) -> tuple[Array, AlphaUse | None]:
    """Makes transparent pixels black. A shape drawn in black on transparency is in the alpha channel alone."""
    colour, opacity = pixels[..., :-1], pixels[..., -1:]
    if opacity.min() == opacity.max():
        if opacity.max() or not colour.any():
            return colour, None
        if (colour != colour[0, 0]).any():  # some writers leave alpha at 0 because they do not use it
            return colour, "hides"
    visible: Array = colour * (opacity > 0)
    return visible if visible.any() else opacity, "shapes"


def _is_grey(pixels: Array, lossy: bool) -> bool:
    middle, others = pixels[..., 1], [pixels[..., band] for band in range(pixels.shape[2]) if band != 1]
    if lossy:
        return all(np.abs(other.astype(np.int32) - middle).max() <= _LOSSY_TINT for other in others)
    # A few rows show most colour masks to be so.
    return all(np.array_equal(other[::step], middle[::step]) for step in (32, 1) for other in others)


def runs(values: Array) -> tuple[Array, Array, Array]:
    """Returns the value, start and length of each run in the flattened mask. Masks have few, so they are cheap."""
    flat = values.reshape(-1)
    edges = np.ones(flat.size + 1, bool)
    np.not_equal(flat[1:], flat[:-1], out=edges[1:-1])
    bounds = np.flatnonzero(edges)
    return flat[bounds[:-1]], bounds[:-1], bounds[1:] - bounds[:-1]


def count_values(values: Array) -> dict[int, int]:
    """Counts the pixels of each value, in an array of any integer type."""
    run_values, _, lengths = runs(values)
    found, which = np.unique(run_values, return_inverse=True)
    return dict(zip(found.tolist(), np.bincount(which, lengths).astype(int).tolist(), strict=True))


def colour_keys(packed: Array) -> Array:
    wide = packed.astype(np.int64)
    return np.where(wide == (wide & 255) * 0x010101, wide & 255, wide | COLOUR)


def colour_key(colour: tuple[int, ...]) -> int:
    red, green, blue = colour
    return red if red == green == blue else COLOUR | red << 16 | green << 8 | blue


def key_colour(key: int) -> tuple[int, int, int]:
    return unpack(key - COLOUR) if key >= COLOUR else (key, key, key)


def key_text(key: int) -> str:
    """Returns a key as the manifest and `--ignore` write it."""
    return ",".join(map(str, key_colour(key))) if key >= COLOUR else str(key)


def text_key(text: str) -> int:
    return colour_key(tuple(map(int, text.split(",")))) if "," in text else int(text)


def appearance(mask: MaskValues, values: Array) -> Array:
    """Returns the keys of some of a mask's values."""
    if mask.kind == "scalar":
        return values
    return colour_keys(values if mask.palette is None else mask.palette[values])


def brightness(key: int) -> int:
    return max(key_colour(key))
