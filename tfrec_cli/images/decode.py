"""Decodes a file's bytes to upright pixels."""

from tfrec_cli.heap import keep_freed_blocks
from tfrec_cli.images.header import Array, BadImage, Header, Size
from tfrec_cli.images.orientation import orient
from tfrec_cli.images.probe import probe, through_codec

_KEPT_BLOCK_BYTES = 4_000_000


def decode(data: bytes, header: Header | None = None, at_least: Size | None = None) -> Array:
    """Returns the picture as a viewer shows it: [height, width, channels] in the file's own type, alpha kept.

    With `at_least`, a JPEG may come at a reduced scale that is no smaller. Damage raises BadImage.
    """
    keep_freed_blocks(_KEPT_BLOCK_BYTES)
    header = header or probe(data)
    if at_least and header.format == "jpeg":
        stored = at_least[::-1] if header.orientation > 4 else at_least
        return orient(through_codec("decode", "jpeg", data, header, stored), header.orientation)
    pixels = through_codec("decode", header.format, data, header)
    if pixels.shape != (header.height, header.width, header.channels):
        raise BadImage("its pixels do not have the shape that its header gives")
    return orient(pixels, header.orientation)


def decode_stored(data: bytes, header: Header) -> Array:
    """Returns what `decode` does, but with the numbers that the file stores: none is inverted or stretched.

    Alpha is as a viewer takes it, and a set bit of a 1-bit file is 255, as it is to TensorFlow.
    """
    pixels = decode(data, header._replace(white_is_zero=False))
    stretched = 1 < header.bits < 8
    if not stretched and header.maxval in (None, 255, 65535):
        return pixels
    pixels = pixels.copy()
    colour = pixels[..., : header.channels - header.alpha]
    if stretched:
        colour //= header.stretch
    elif header.maxval:
        colour[...] = (colour * (header.maxval / (255 if header.dtype == "uint8" else 65535))).round()
    return pixels


def check(data: bytes, header: Header) -> None:
    """Raises what `decode` would, as cheaply as the format allows."""
    through_codec("check" if header.format in ("jpeg", "png") else "decode", header.format, data, header)
