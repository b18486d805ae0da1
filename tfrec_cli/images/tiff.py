"""TIFF files. Pillow cuts 16-bit colour and extra bands, so it reads only what tifffile leaves raw."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from tfrec_cli.images.header import Array, BadImage, Header, valid_orientation

_DECODED_ALONE = 250_000_000  # the memory budget leaves the other cores idle beside a picture of these bytes
_ALPHA = ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
_MIRRORED_AXES = ((), (1,), (0, 1), (0,))  # for orientations 1 to 4, and again for 5 to 8
_PLAIN_MODELS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)


@contextmanager
def _open(data: bytes) -> Iterator[Any]:
    # tifffile's objects form cycles. Unless the stream is closed, they hold the bytes until garbage is collected.
    with io.BytesIO(data) as stream:
        yield _picture(tifffile.TiffFile(stream))


def _picture(file: tifffile.TiffFile) -> Any:
    """Returns the file's one picture. Thumbnails, pyramid levels and GDAL's no-data mask do not count."""
    pictures = [each for each in file.series if not each.keyframe.is_mask]
    if not pictures:
        raise BadImage("the TIFF is damaged: it holds no picture")
    first = pictures[0]
    planes = first.size // (first.keyframe.imagelength * first.keyframe.imagewidth or 1) // _bands(first)
    planes *= sum(other.shape == first.shape for other in pictures)
    if planes > 1:
        raise BadImage(f"it is a volume of {planes} pages, not one picture; save each slice as a file")
    return first


def _bands(picture: Any) -> int:
    """Returns samples of a pixel, or pages that the file's metadata calls channels."""
    sizes = dict(zip(picture.axes, picture.shape, strict=True))
    return int(sizes.get("S") or sizes.get("C") or 1)


def _is_plain(page: Any) -> bool:
    jpeg_colour = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    return bool(page.photometric in _PLAIN_MODELS or jpeg_colour)


def probe(data: bytes) -> Header:
    with _open(data) as picture:
        return _header(picture)


def _header(picture: Any) -> Header:
    page, bands = picture.keyframe, _bands(picture)
    if page.dtype is None or page.dtype.kind not in "buif":
        raise BadImage("its pixels are not real numbers")
    plain = _is_plain(page)
    if not plain and page.bitspersample > 8:
        raise BadImage("a 16-bit TIFF must be grey, RGB or multi-band; convert it to RGB")
    return Header(
        "tiff",
        page.imagelength,
        page.imagewidth,
        bands if plain else 3,
        page.dtype.name if page.bitspersample >= 8 else "uint8",
        valid_orientation(page.tags.valueof("Orientation")),
        alpha=plain and bands in (2, 4) and tuple(page.extrasamples) in _ALPHA,
        cmyk=page.photometric == PHOTOMETRIC.SEPARATED,
        palette=page.photometric == PHOTOMETRIC.PALETTE,
        bits=page.bitspersample,
        lossy=page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG),
        white_is_zero=page.photometric == PHOTOMETRIC.MINISWHITE and page.dtype.kind in "bu",
    )


def decode(data: bytes, header: Header) -> Array:
    with _open(data) as picture:
        return _pixels(picture, data, header)


def _pixels(picture: Any, data: bytes, header: Header) -> Array:
    page = picture.keyframe
    if any(start + count > len(data) for start, count in zip(page.dataoffsets, page.databytecounts, strict=False)):
        raise BadImage("the TIFF is cut short")
    if header.palette:
        indices, palette = decode_indexed(data, header)
        return np.asarray(palette[indices])
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.NONE and _bands(picture) == 3:
        return _decode_by_libtiff(data, page, header)
    if not _is_plain(page):
        return _decode_by_pillow(data, page.compression, header)
    threads = os.cpu_count() if header.decoded_bytes > _DECODED_ALONE else 1
    pixels: Array = np.moveaxis(
        picture.asarray(maxworkers=threads), (picture.axes.index("Y"), picture.axes.index("X")), (0, 1)
    )
    pixels = pixels.reshape(header.height, header.width, header.channels)
    if header.bits < 8:
        pixels = pixels * np.uint8(header.stretch)
    if header.white_is_zero:
        pixels[..., 0] = 2 ** max(header.bits, 8) - 1 - pixels[..., 0]
    if header.alpha and page.extrasamples[0] == EXTRASAMPLE.ASSOCALPHA:
        _undo_premultiplication(pixels)
    return pixels


def decode_indexed(data: bytes, header: Header) -> tuple[Array, Array]:
    with _open(data) as picture:
        indices, colours = picture.asarray(maxworkers=1), picture.keyframe.colormap.T
    palette = colours >> 8 if colours.max() > 255 else colours  # some writers store 8-bit entries
    return indices.astype(np.uint8), palette.astype(np.uint8)


def _decode_by_libtiff(data: bytes, page: Any, header: Header) -> Array:
    """Decodes uncompressed YCbCr. Pillow ignores its subsampling and its range, and Pillow 11.3 takes it for RGB."""
    import imagecodecs

    # libtiff reports neither of these faults.
    across, down = page.subsampling or (2, 2)
    stored, area = sum(page.databytecounts), header.height * header.width
    if stored < area + 2 * area // (across * down):
        raise BadImage("the TIFF is cut short")
    if not page.subsampling and stored >= 3 * area:
        raise BadImage("the TIFF lacks its YCbCrSubSampling tag; save it as RGB")
    pixels = imagecodecs.tiff_decode(data, index=page.index, asrgb=True)[..., :3]
    # libtiff mirrors a picture by its orientation but never transposes it, and a codec here returns pixels as stored.
    return np.ascontiguousarray(np.flip(pixels, _MIRRORED_AXES[(header.orientation - 1) % 4]))


def _decode_by_pillow(data: bytes, compression: int, header: Header) -> Array:
    import PIL
    from PIL.TiffImagePlugin import TiffImageFile

    from tfrec_cli.images.orientation import unorient

    if compression == COMPRESSION.ZSTD and int(PIL.__version__.partition(".")[0]) < 12:
        raise BadImage(
            f"a Zstandard TIFF in CMYK, Lab or YCbCr needs Pillow 12 or later, not {PIL.__version__}; "
            "upgrade Pillow, or save it as RGB"
        )
    image = TiffImageFile(io.BytesIO(data))
    # Pillow rotates a TIFF upright as it loads it, but a codec here returns pixels as stored.
    return unorient(np.asarray(image.convert("RGB")), header.orientation)


def _undo_premultiplication(pixels: Array) -> None:
    whole = pixels.dtype.kind != "f"
    top = np.iinfo(pixels.dtype).max if whole else 1
    alpha = pixels[..., -1:].astype(np.float32)
    colour = pixels[..., :-1] * np.divide(top, alpha, out=np.zeros_like(alpha), where=alpha > 0)
    pixels[..., :-1] = colour.round().clip(0, top) if whole else colour


def encode(pixels: Array) -> bytes:
    """Encodes [height, width, bands] of any type and number of bands."""
    bands, out = pixels.shape[2], io.BytesIO()
    colours = 3 if bands >= 3 else 1
    tifffile.imwrite(
        out,
        pixels if bands > 1 else pixels[..., 0],
        photometric="rgb" if colours == 3 else "minisblack",
        planarconfig="contig" if bands > 1 else None,
        extrasamples=["unspecified"] * (bands - colours) or None,
        metadata=None,
    )
    return out.getvalue()
