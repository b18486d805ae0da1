"""Gives pydicom the codecs of imagecodecs, as a plugin. Its own decoders stay as they are for other callers."""

from functools import cache

import imagecodecs
from pydicom import uid
from pydicom.pixels.decoders.base import Decoder, DecodeRunner, get_decoder

from tfrec_cli.images.header import Array

_JPEG = (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
_SYNTAXES = (*_JPEG, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)


@cache
def decoder_for(syntax: uid.UID) -> Decoder | None:
    """Returns the decoder of a transfer syntax, or None if there is none."""
    if syntax in _SYNTAXES:
        decoder = Decoder(syntax)
        decoder.add_plugin("imagecodecs", (__name__, decode_frame.__name__))
        return decoder
    try:
        decoder = get_decoder(syntax)
    except NotImplementedError:
        return None
    return decoder if decoder.is_available else None


def is_available(syntax: str) -> bool:
    """Tells pydicom whether this plugin reads a transfer syntax."""
    return syntax in _SYNTAXES


def decode_frame(frame: bytes, runner: DecodeRunner) -> bytes:
    """Returns a frame's stored values, and tells `runner` how they are laid out."""
    pixels: Array
    if runner.transfer_syntax in _JPEG:
        unconverted = "RGB" if runner.samples_per_pixel == 3 else None  # pydicom converts luma and chroma itself
        pixels = imagecodecs.jpeg8_decode(frame, colorspace=unconverted, outcolorspace=unconverted)
    elif runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        pixels = imagecodecs.jpegls_decode(frame)
    else:
        pixels = imagecodecs.jpeg2k_decode(frame, planar=False)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
            runner.set_option("photometric_interpretation", "RGB")
    if pixels.shape[:2] != (runner.rows, runner.columns):
        raise ValueError("the frame does not have the size that the header gives")
    runner.set_option("bits_allocated", 8 * pixels.itemsize)
    runner.set_option("planar_configuration", 0)
    return pixels.tobytes()
