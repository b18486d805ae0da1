"""PNG files: a check that costs a fifth of decoding, and a writer that costs a twentieth of Pillow's."""

import struct
import zlib
from functools import lru_cache

from isal import isal_zlib
from isal.igzip_lib import IsalError

from tfrec_cli.deflate import deflate
from tfrec_cli.images.formats import tensorflow_decodes
from tfrec_cli.images.header import Array, BadImage, Header, exif_orientation

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_CHUNK = struct.Struct(">I4s")
_IHDR = struct.Struct(">IIBBBBB")
_PALETTE = 3
# Colour type: samples per pixel, allowed bit depths.
_COLOUR_TYPES = {
    0: (1, (1, 2, 4, 8, 16)),
    2: (3, (8, 16)),
    3: (1, (1, 2, 4, 8)),
    4: (2, (8, 16)),
    6: (4, (8, 16)),
}
# First row, first column, row step, column step of each pass.
_ADAM7 = ((0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1))
_FILTERS = bytes(range(5))
_UP = 2
_NEEDED = (b"IHDR", b"PLTE", b"tRNS")
_REPACK_BELOW = 2**25  # above it, two more copies cost too much memory
_END = b"\0\0\0\0IEND\xaeB`\x82"
_LARGEST_WINDOW = 2**15
_BLOCK_HEADER_BYTES = 320  # enough for the zlib header and the first block's Huffman tables


def _damaged(how: str) -> BadImage:
    return BadImage(f"the PNG is damaged: {how}")


def _chunks(data: bytes) -> list[tuple[bytes, int, int]]:
    """Returns type, start and end of each chunk's content."""
    chunks: list[tuple[bytes, int, int]] = []
    position, last = 8, len(data) - 12
    while position <= last:
        length, kind = _CHUNK.unpack_from(data, position)
        if kind == b"IEND":
            return chunks
        chunks.append((kind, position + 8, position + 8 + length))
        position += length + 12
    raise BadImage("the PNG is cut short")


def probe(data: bytes) -> Header:
    chunks = _chunks(data)
    extras = {kind: data[start:end] for kind, start, end in chunks if kind in (b"tRNS", b"acTL", b"eXIf")}
    orientation = exif_orientation(extras[b"eXIf"]) if b"eXIf" in extras else 1
    header = _header(data[8:29], b"tRNS" in extras, b"acTL" in extras, orientation)
    return header if _suits_libpng(data, chunks) else header._replace(portable=False)


def _suits_libpng(data: bytes, chunks: list[tuple[bytes, int, int]]) -> bool:
    """Returns False for flaws that harm no pixel and pass `check`, but at which TensorFlow's libpng may stop."""
    if not data.startswith(_END, chunks[-1][2] + 4):
        return False
    head = b""
    for kind, start, end in chunks:
        if kind == b"IDAT" and len(head) < _BLOCK_HEADER_BYTES:
            head += data[start : min(end, start + _BLOCK_HEADER_BYTES)]
    # libpng holds a stream to the window that it declares. Only inflating would show whether a small one is enough.
    if not head or 256 << (head[0] >> 4) < min(_passes(data[16:29])[1], _LARGEST_WINDOW):
        return False
    try:
        zlib.decompressobj().decompress(head, 1)  # isal accepts oversized windows and incomplete Huffman tables
    except zlib.error:
        return False
    return True


@lru_cache(maxsize=256)
def _header(first_chunk: bytes, transparency: bool, animated: bool, orientation: int) -> Header:
    if not first_chunk.startswith(b"\0\0\0\rIHDR"):
        raise _damaged("it does not start with its header")
    width, height, bits, colour, compression, filtering, interlace = _IHDR.unpack(first_chunk[8:])
    samples, depths = _COLOUR_TYPES.get(colour, (0, ()))
    if bits not in depths or compression or filtering or interlace > 1:
        raise _damaged("its header has values that the format does not allow")
    keyed = transparency and samples in (1, 3)
    channels = (3 if colour == _PALETTE else samples) + keyed
    # TensorFlow widens transparent colours by rules of its own.
    portable = not (transparency or animated) and tensorflow_decodes("png", height, width)
    return Header(
        "png",
        height,
        width,
        channels,
        "uint16" if bits == 16 else "uint8",
        orientation,
        alpha=channels in (2, 4),
        palette=colour == _PALETTE,
        animated=animated,
        bits=bits,
        portable=portable,
    )


@lru_cache(maxsize=256)
def _passes(ihdr: bytes) -> tuple[list[slice], int]:
    """Returns where the rows' filter bytes stand in the inflated data, and that data's length."""
    width, height, bits, colour, _, _, interlace = _IHDR.unpack(ihdr)
    passes, length = [], 0
    for top, left, down, across in _ADAM7 if interlace else ((0, 0, 1, 1),):
        rows, columns = len(range(top, height, down)), len(range(left, width, across))
        if rows and columns:
            stride = 1 + (columns * _COLOUR_TYPES[colour][0] * bits + 7) // 8
            passes.append(slice(length, length + rows * stride, stride))
            length += rows * stride
    return passes, length


def _compressed_rows(data: bytes, header: Header) -> bytes:
    """Returns the joined IDAT chunks, after checking every chunk's checksum and position."""
    parts: list[memoryview] = []
    view, previous, has_palette = memoryview(data), b"", False
    for kind, start, end in _chunks(data):
        if isal_zlib.crc32(view[start - 4 : end]) != int.from_bytes(data[end : end + 4]):
            raise _damaged(f"the checksum at byte {end} is wrong")
        if kind == b"IDAT":
            if parts and previous != b"IDAT":
                raise _damaged("its pixel data is scattered")
            parts.append(view[start:end])
        elif kind == b"PLTE":
            if parts or has_palette or not 0 < end - start <= 768 or (end - start) % 3:
                raise _damaged("its palette is misplaced or malformed")
            has_palette = True
        elif previous and not (kind.isalpha() and kind[:1].islower()):
            raise _damaged(f"it has an unknown critical chunk, {kind!r}")
        previous = kind
    if header.palette and not has_palette:
        raise _damaged("its palette is missing")
    return b"".join(parts)


def check(data: bytes, header: Header) -> bytes:
    """Refuses what TensorFlow would, without undoing the row filters. Returns the filtered rows."""
    passes, length = _passes(data[16:29])
    inflater = isal_zlib.decompressobj()
    try:
        rows = inflater.decompress(_compressed_rows(data, header), length + 1)
    except IsalError as error:  # type: ignore[misc]  # isal's stubs do not make it an exception
        raise _damaged("its pixel data cannot be inflated") from error
    if len(rows) != length or not inflater.eof:
        raise _damaged("its pixel data has the wrong length")
    for filter_bytes in passes:
        if rows[filter_bytes].translate(None, _FILTERS):
            raise _damaged("a row has an unknown filter")
    return rows


def _repacked(data: bytes, header: Header) -> bytes:
    """Checks the file, and returns one with the same pixels and none of the flaws that decoders stop at."""
    import imagecodecs

    rows, chunks = check(data, header), _chunks(data)
    if len(rows) < _REPACK_BELOW:
        # libpng inflates at half isal's speed, so it is handed the rows that the check has inflated.
        idat = bytes(imagecodecs.zlibng_encode(rows, 0))
    elif _suits_libpng(data, chunks):
        return data
    else:
        idat = deflate(rows)
    needed = [data[start - 8 : end + 4] for kind, start, end in chunks if kind in _NEEDED]
    return b"".join((SIGNATURE, *needed, *_chunk(b"IDAT", idat), _END))


def decode(data: bytes, header: Header) -> Array:
    import imagecodecs
    import numpy as np

    return np.atleast_3d(imagecodecs.png_decode(_repacked(data, header)))


def decode_indexed(data: bytes, header: Header) -> tuple[Array, Array]:
    from tfrec_cli.images import other

    return other.decode_indexed(_repacked(data, header), header)


def _chunk(kind: bytes, content: bytes) -> tuple[bytes, ...]:
    checksum = isal_zlib.crc32(content, isal_zlib.crc32(kind))
    return _CHUNK.pack(len(content), kind), content, checksum.to_bytes(4)


def encode(pixels: Array) -> bytes:
    """Encodes uint8 or uint16 [height, width, 1 to 4]. Every row has the Up filter, which also decodes fastest."""
    import numpy as np

    height, width, channels = pixels.shape
    big_endian = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">"))
    plain = big_endian.reshape(height, -1).view(np.uint8)
    rows = np.empty((height, plain.shape[1] + 1), np.uint8)
    rows[:, 0] = _UP
    rows[0, 1:] = plain[0]
    np.subtract(plain[1:], plain[:-1], out=rows[1:, 1:])
    ihdr = _IHDR.pack(width, height, 8 * pixels.itemsize, (0, 4, 2, 6)[channels - 1], 0, 0, 0)
    idat = deflate(rows.data)
    return b"".join((SIGNATURE, *_chunk(b"IHDR", ihdr), *_chunk(b"IDAT", idat), _END))


def palette(data: bytes) -> bytes:
    """Returns the red, green and blue of each palette entry, without decoding any pixel."""
    return b"".join(data[start:end] for kind, start, end in _chunks(data) if kind == b"PLTE")
