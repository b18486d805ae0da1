"""Decodes a file's bytes to upright pixels."""

from tfrec_cli.images.header import Array, BadImage, Header, Size
from tfrec_cli.images.orientation import orient
from tfrec_cli.images.probe import probe, through_codec


def decode(data: bytes, header: Header | None = None, at_least: Size | None = None) -> Array:
    """Returns the picture as a viewer shows it: [height, width, channels] in the file's own type, alpha kept.

    With `at_least`, a JPEG may come at a reduced scale that is no smaller. Damage raises BadImage.
    """
    header = header or probe(data)
    if at_least and header.format == "jpeg":
        stored = at_least[::-1] if header.orientation > 4 else at_least
        return orient(through_codec("decode", "jpeg", data, header, stored), header.orientation)
    pixels = through_codec("decode", header.format, data, header)
    if pixels.shape != (header.height, header.width, header.channels):
        raise BadImage("its pixels do not have the shape that its header gives")
    return orient(pixels, header.orientation)


def check(data: bytes, header: Header) -> None:
    """Raises what `decode` would, as cheaply as the format allows."""
    through_codec("check" if header.format in ("jpeg", "png") else "decode", header.format, data, header)
