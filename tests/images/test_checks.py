"""Damage is named, harmless oddities pass, and no input breaks the parsers."""

import contextlib
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.folders import encoded, noise, picture, png_file
from tfrec_cli.images.decode import check, decode
from tfrec_cli.images.header import BadImage
from tfrec_cli.images.png import encode as encode_png
from tfrec_cli.images.probe import probe

PHOTO = (picture(size=(160, 200)) * 0.8 + noise(size=(160, 200)) * 0.2).astype(np.uint8)
JPEG = encoded(PHOTO, "JPEG", quality=90)
GREY = (b"IHDR", struct.pack(">IIBBBBB", 2, 2, 8, 0, 0, 0, 0))
ROWS = zlib.compress(b"\0ab\0cd")
END = (b"IEND", b"")


def checked(data):
    check(data, probe(data))


@pytest.mark.parametrize("length", [3, 100, 700, len(JPEG) // 2, len(JPEG) - 2])
def test_a_jpeg_cut_short_is_refused(length):
    with pytest.raises(BadImage, match="cut short"):
        checked(JPEG[:length])


@pytest.mark.parametrize("optimize", [False, True])
def test_a_zeroed_block_is_found_wherever_it_lies(optimize):
    data = encoded(PHOTO, "JPEG", quality=90, optimize=optimize)
    for start in range(1000, len(data) - 600, 97):
        for read in (checked, decode):
            with pytest.raises(BadImage, match="damaged"):
                read(data[:start] + bytes(512) + data[start + 512 :])


@pytest.mark.parametrize(
    "data",
    [
        JPEG[:-2] + bytes(300) + JPEG[-2:],
        JPEG[:20] + b"\0\0\0" + JPEG[20:],
        JPEG + bytes(1000),
        JPEG[:11] + b"\x02" + JPEG[12:],
    ],
    ids=["padded scan", "padded header", "trailer", "unknown JFIF version"],
)
def test_harmless_oddities_pass_with_the_same_pixels(data):
    checked(data)
    np.testing.assert_array_equal(decode(data), tf.io.decode_jpeg(JPEG, dct_method="INTEGER_ACCURATE"))


def test_a_flat_jpeg_whose_code_is_all_zeros_passes():
    data = encoded(np.full((800, 800, 3), 128, np.uint8), "JPEG", optimize=True)
    assert bytes(512) in data
    assert (decode(data) == 128).all()


@pytest.mark.parametrize(
    ("chunks", "cause"),
    [
        ([GREY, (b"IDAT", ROWS)], "cut short"),
        ([GREY, (b"ODDS", b""), (b"IDAT", ROWS), END], "unknown critical"),
        ([GREY, (b"IDAT", ROWS[:5]), (b"tEXt", b"a\0b"), (b"IDAT", ROWS[5:]), END], "scattered"),
        ([(b"IHDR", struct.pack(">IIBBBBB", 2, 2, 8, 3, 0, 0, 0)), (b"IDAT", ROWS), END], "palette is missing"),
        ([GREY, (b"IDAT", zlib.compress(b"\0ab")), END], "wrong length"),
        ([GREY, (b"IDAT", zlib.compress(b"\0ab\x07cd")), END], "unknown filter"),
    ],
)
def test_a_png_that_tensorflow_refuses_is_refused(chunks, cause):
    with pytest.raises(BadImage, match=cause):
        checked(png_file(*chunks))
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.io.decode_png(png_file(*chunks))


def test_a_picture_past_the_limit_is_refused_from_its_header():
    huge = (b"IHDR", struct.pack(">IIBBBBB", 40_000, 40_000, 8, 0, 0, 0, 0))
    with pytest.raises(BadImage, match="past the limit"):
        probe(png_file(huge, (b"IDAT", ROWS), END))


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 4), st.sampled_from([np.uint8, np.uint16]))
def test_our_pngs_decode_to_their_pixels_in_libpng(height, width, channels, dtype):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (height, width, channels), dtype)[:, ::-1]
    np.testing.assert_array_equal(np.atleast_3d(imagecodecs.png_decode(encode_png(pixels))), pixels)


EDITS = st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 255)), min_size=1, max_size=4)


def edited(data, edits):
    data = bytearray(data)
    for place, value in edits:
        data[place % len(data)] = value
    return bytes(data)


@settings(max_examples=300)
@given(EDITS, st.sampled_from([0, 1, 2]))
def test_any_png_that_passes_decodes_in_tensorflow(edits, chunk):
    """The checksums are made right after the edits, so that the edits reach the other checks."""
    chunks = [(b"IHDR", struct.pack(">IIBBBBB", 2, 2, 8, 3, 0, 0, 0)), (b"PLTE", bytes(768)), (b"IDAT", ROWS), END]
    whole = edited(b"".join(chunks[chunk]), edits)
    chunks[chunk] = whole[:4], whole[4:]
    with contextlib.suppress(BadImage):
        checked(data := png_file(*chunks))
        header = probe(data)
        assert tf.io.decode_png(data).shape == (header.height, header.width, header.channels)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=300)
@given(st.sampled_from(["JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF"]), EDITS)
def test_an_edited_file_is_refused_or_decodes_to_its_headers_shape(kind, edits):
    data = edited(encoded(picture(size=(8, 8)), kind), edits)
    with contextlib.suppress(BadImage):
        header = probe(data)
        if header.height * header.width < 10**6:
            assert decode(data).shape == (*header.size, header.channels)
