"""TensorFlow decodes whatever a build keeps byte for byte, and a file that it would refuse is encoded again."""

import struct
import zlib

import numpy as np
import pytest
import tensorflow as tf

import tfrec_cli as tfrec
from tests.folders import by_name, encoded, noise, png_file, put
from tfrec_cli.images import png
from tfrec_cli.images.decode import decode

PIXELS = np.tile(noise(size=(8, 64), channels=1) % 4, (3, 1, 1))  # rows repeat 520 bytes apart
ROWS = b"".join(b"\0" + row.tobytes() for row in PIXELS)
STREAM = zlib.compress(ROWS)
END = (b"IEND", b"")


def grey(*chunks, colour_type=0):
    return png_file((b"IHDR", struct.pack(">IIBBBBB", 64, 24, 8, colour_type, 0, 0, 0)), *chunks)


def with_window(bits):
    first = (bits - 8) << 4 | 8
    return bytes([first, -(first << 8) % 31]) + STREAM[2:]


def with_incomplete_huffman_table():
    """Puts an empty block first, whose tables each have one code of two bits."""
    header = [(0, 1), (2, 2), (0, 5), (0, 5), (12, 4), *((place in (2, 15), 3) for place in range(16))]
    lengths = [(1, 1), (127, 7), (1, 1), (107, 7), (0, 1), (0, 1)]  # 256 zeros, then 2 and 2
    end_then_stored_block = [(0, 2), (0, 3)]
    bits = [value >> at & 1 for value, width in header + lengths + end_then_stored_block for at in range(width)]
    return STREAM[:2] + np.packbits(bits, bitorder="little").tobytes() + b"\0\0\xff\xff" + STREAM[2:]


PLAIN = grey((b"IDAT", STREAM), END)
REFUSED_BY_TENSORFLOW = {
    "small window": grey((b"IDAT", with_window(8)), END),
    "small window after an empty chunk": grey((b"IDAT", b""), (b"IDAT", with_window(8)), END),
    "oversized window": grey((b"IDAT", with_window(16)), END),
    "incomplete Huffman table": grey((b"IDAT", with_incomplete_huffman_table()), END),
    "IEND checksum": PLAIN[:-1] + b"x",
    "IEND length": PLAIN[:-9] + b"\x05" + PLAIN[-8:],
}
HARMLESS = {
    "plain": PLAIN,
    "window that fits the picture": grey((b"IDAT", with_window(11)), END),
    "one byte in each chunk": grey(*((b"IDAT", bytes([byte])) for byte in STREAM), END),
    "trailer": PLAIN + b"trailer",
    "extra pixel data": grey((b"IDAT", STREAM), (b"IDAT", b"extra"), END),
    "malformed ancillary chunks": grey((b"gAMA", b"1"), (b"iCCP", b""), (b"IDAT", STREAM), (b"pHYs", b""), END),
}


@pytest.mark.parametrize("name", [*REFUSED_BY_TENSORFLOW, *HARMLESS])
@pytest.mark.parametrize("partner", ["mask", "target"])
def test_a_png_is_kept_only_if_tensorflow_decodes_it(tmp_path, name, partner):
    data = (REFUSED_BY_TENSORFLOW | HARMLESS)[name]
    if name in REFUSED_BY_TENSORFLOW:
        with pytest.raises(tf.errors.InvalidArgumentError):
            tf.io.decode_png(data)
    images, partners = (put(tmp_path / folder / "a.png", data).parent for folder in ("photos", "others"))
    tfrec.build(images, tmp_path / "out", **{f"{partner}s": partners})
    (record,) = by_name(tmp_path / "out").values()
    for role in ("image", partner):
        np.testing.assert_array_equal(np.atleast_3d(record[role]), PIXELS)
        assert (record[f"{role}_raw"] == data) == (name in HARMLESS)


@pytest.mark.parametrize(
    "chunks",
    [[(b"IDAT", with_window(16))], [(b"gAMA", b"1"), (b"IDAT", STREAM)], [(b"IDAT", STREAM), (b"pHYs", b"")]],
    ids=["window", "gAMA", "pHYs"],
)
def test_a_flawed_palette_mask_keeps_its_indices(tmp_path, chunks):
    put(tmp_path / "in/images/a.png", encoded(noise(size=(24, 64))))
    put(tmp_path / "in/masks/a.png", grey((b"PLTE", noise(size=(1, 4)).tobytes()), *chunks, END, colour_type=3))
    tfrec.build(tmp_path / "in", tmp_path / "out")
    (record,) = by_name(tmp_path / "out").values()
    np.testing.assert_array_equal(record["mask"], PIXELS[..., 0])


@pytest.mark.parametrize("name", REFUSED_BY_TENSORFLOW)
def test_a_large_flawed_png_is_decoded_too(monkeypatch, name):
    monkeypatch.setattr(png, "_REPACK_BELOW", 0)
    np.testing.assert_array_equal(decode(REFUSED_BY_TENSORFLOW[name]), PIXELS)
