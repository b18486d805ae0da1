"""What TensorFlow reads back equals the upright source, in every format."""

import gc
import io
import struct
import sys
import zlib

import imagecodecs
import numpy as np
import PIL
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps

import tfrec_cli as tfrec
from tests.folders import by_name, encoded, manifest_of, noise, picture, png_file, put, read_back
from tfrec_cli.images.decode import decode


@pytest.fixture
def stored(tmp_path):
    def build(data, name="a.img", **options):
        put(tmp_path / "in" / name, data)
        tfrec.build(tmp_path / "in", tmp_path / "out", **options)
        (record,) = read_back(tmp_path / "out")
        return record

    return build


def viewed(data, mode="RGB"):
    return np.atleast_3d(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert(mode))


def tiff(pixels, **options):
    out = io.BytesIO()
    tifffile.imwrite(out, pixels, **options)
    return out.getvalue()


@pytest.mark.parametrize(
    ("kind", "mode", "options", "kept"),
    [
        ("JPEG", "RGB", {}, True),
        ("JPEG", "L", {}, True),
        ("JPEG", "RGB", {"progressive": True}, True),
        ("MPO", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (8, 8))]}, True),
        ("JPEG", "CMYK", {}, False),
        *(("PNG", mode, {}, True) for mode in ("RGB", "L", "P", "1")),
        *((kind, "RGB", {}, False) for kind in ("WEBP", "BMP", "GIF", "TIFF", "AVIF", "PPM")),
        *(("TIFF", mode, {}, False) for mode in ("P", "1", "CMYK", "L")),
        ("TIFF", "1", {"compression": "group4"}, False),
        ("TIFF", "YCbCr", {"compression": "tiff_lzw"}, False),
        ("TIFF", "RGB", {"compression": "tiff_lzw"}, False),
    ],
)
def test_pixels_equal_pillows(stored, kind, mode, options, kept):
    data = encoded(Image.fromarray(picture()).convert(mode), kind, **options)
    record = stored(data)
    np.testing.assert_array_equal(record["image"], viewed(data, "L" if mode in "L1" else "RGB"))
    assert (record["image_raw"] == data) == kept


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_every_orientation_is_stored_upright(tmp_path, kind):
    files = {f"{tag}.img": encoded(picture(), kind, orientation=tag) for tag in range(1, 9)}
    for name, data in files.items():
        put(tmp_path / "in" / name, data)
    tfrec.build(tmp_path / "in", tmp_path / "out")
    for name, record in by_name(tmp_path / "out").items():
        np.testing.assert_array_equal(record["image"], viewed(files[name]))
    assert manifest_of(tmp_path / "out")["conversions"] == {"rotated": 7}


def test_a_turned_bilevel_tiff_is_turned_once(stored):
    bits = picture(channels=1)[..., 0] > 128
    np.testing.assert_array_equal(
        stored(encoded(bits, "TIFF", orientation=6))["image"][..., 0], np.rot90(bits, -1) * 255
    )


@pytest.mark.parametrize("kind", ["PNG", "GIF"])
def test_a_file_named_jpg_is_read_by_its_content(stored, kind):
    data = encoded(picture(), kind)
    np.testing.assert_array_equal(stored(data, "a.JPG")["image"], viewed(data))


def test_an_animation_gives_its_first_frame(stored, tmp_path):
    data = encoded(picture(), "GIF", save_all=True, append_images=[Image.fromarray(picture(1))])
    np.testing.assert_array_equal(stored(data)["image"], viewed(data))
    assert manifest_of(tmp_path / "out")["conversions"] == {"first_frame": 1}


@pytest.mark.parametrize(
    ("dtype", "channels", "options", "kind"),
    [
        (np.uint16, 1, {}, b"png"),
        (np.uint16, 3, {"photometric": "rgb", "byteorder": ">"}, b"png"),
        (np.uint16, 6, {"photometric": "minisblack", "planarconfig": "contig"}, b"raw"),
        (np.uint16, 3, {"photometric": "rgb", "planarconfig": "separate"}, b"png"),
        (np.uint8, 4, {"photometric": "rgb", "extrasamples": ["unspecified"]}, b"png"),
        (np.float32, 1, {}, b"raw"),
        (np.float32, 5, {"photometric": "minisblack", "planarconfig": "separate"}, b"raw"),
        (np.int16, 1, {}, b"raw"),
    ],
)
def test_deep_and_multi_band_tiffs_keep_every_value(stored, dtype, channels, options, kind):
    pixels = picture(channels=channels, dtype=dtype) - (500 if dtype == np.int16 else 0)
    laid_out = np.moveaxis(pixels, 2, 0) if options.get("planarconfig") == "separate" else pixels.squeeze()
    record = stored(tiff(laid_out, **options))
    np.testing.assert_array_equal(record["image"], pixels)
    assert record["format"] == kind


def ycbcr(pixels):
    return np.asarray(Image.fromarray(pixels).convert("YCbCr"))


@pytest.mark.parametrize(
    "options", [{}, {"rowsperstrip": 7}, {"tile": (16, 16)}, {"planarconfig": "separate"}, {"byteorder": ">"}]
)
def test_an_uncompressed_ycbcr_tiff_gives_its_colours(stored, options):
    planes = np.moveaxis(ycbcr(picture()), 2, 0) if "planarconfig" in options else ycbcr(picture())
    record = stored(tiff(planes, photometric="ycbcr", **options))
    np.testing.assert_allclose(record["image"].astype(int), picture(), atol=3)


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_ycbcr_tiff_is_turned_once(orientation, compression):
    data = encoded(Image.fromarray(picture()).convert("YCbCr"), "TIFF", orientation, compression=compression)
    np.testing.assert_allclose(decode(data).astype(int), viewed(encoded(picture(), "PNG", orientation)), atol=3)


def test_a_subsampled_ycbcr_tiff_gives_its_colours():
    pixels = picture(size=(6, 8)).repeat(2, 0).repeat(2, 1)
    blocks = ycbcr(pixels)[::2, ::2, [0, 0, 0, 0, 1, 2]]  # four lumas, and then the two chromas that they share
    stream = io.BytesIO(tiff(np.resize(blocks, pixels.shape), photometric="ycbcr"))
    with tifffile.TiffFile(stream) as file:
        file.pages[0].tags["YCbCrSubSampling"].overwrite((2, 2))
        file.pages[0].tags["StripByteCounts"].overwrite(blocks.size)
    np.testing.assert_allclose(decode(stream.getvalue()).astype(int), pixels, atol=3)


def test_a_ycbcr_tiff_whose_tags_do_not_fit_its_bytes_is_refused(stored):
    data = tiff(ycbcr(picture()), photometric="ycbcr")
    with pytest.raises(tfrec.DataError, match="lacks its YCbCrSubSampling tag"):
        stored(data.replace(struct.pack("<HHI", 530, 3, 2), struct.pack("<HHI", 529 + 2**15, 3, 2)))
    with tifffile.TiffFile(stream := io.BytesIO(data)) as file:
        file.pages[0].tags["StripByteCounts"].overwrite(1000)
    with pytest.raises(tfrec.DataError, match="cut short"):
        stored(stream.getvalue())


def test_a_zstandard_cmyk_tiff_is_read_or_names_the_pillow_that_reads_it(stored, monkeypatch):
    data = tiff(np.asarray(Image.fromarray(picture()).convert("CMYK")), photometric="separated", compression="zstd")
    with monkeypatch.context() as patch, pytest.raises(tfrec.DataError, match=r"needs Pillow 12 or later, not 11\.3"):
        patch.setattr(PIL, "__version__", "11.3.0")
        stored(data)
    if not PIL.__version__.startswith("11."):
        np.testing.assert_array_equal(stored(data)["image"], picture())


def test_a_white_is_zero_tiff_is_inverted(stored):
    pixels = picture(channels=1, dtype=np.uint16)
    np.testing.assert_array_equal(stored(tiff(pixels[..., 0], photometric="miniswhite"))["image"], 65535 - pixels)


def test_an_extra_band_is_not_made_up_for_files_that_lack_it(stored, tmp_path):
    put(tmp_path / "in/rgb.png", picture())
    with pytest.raises(tfrec.DataError, match="Not all images can be given 4 channels"):
        stored(tiff(picture(channels=4), photometric="rgb", extrasamples=["unspecified"]))


@pytest.mark.parametrize("kind", ["BMP", "TIFF"])
def test_pillows_own_size_guard_does_not_apply(stored, monkeypatch, kind):
    data = encoded(Image.fromarray(picture()).convert("1"), kind)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert stored(data)["image"].shape[:2] == (24, 32)


def test_a_volume_is_refused_by_name(stored):
    with pytest.raises(tfrec.DataError, match=r"a\.img: it is a volume of 5 pages"):
        stored(tiff(np.zeros((5, 8, 9), np.uint8)))


@pytest.mark.parametrize("encoding", ["auto", "raw"])
def test_a_16_bit_png_survives_build_and_load(stored, tmp_path, encoding):
    pixels = picture(dtype=np.uint16)
    np.testing.assert_array_equal(stored(imagecodecs.png_encode(pixels), encoding=encoding)["image"], pixels)
    np.testing.assert_array_equal(next(iter(tfrec.load(tmp_path / "out", dtype="uint16"))), pixels)


def test_a_10_bit_avif_fills_16_bits(stored):
    pixels = picture(dtype=np.uint16) >> 6
    record = stored(
        imagecodecs.avif_encode(pixels, level=100, bitspersample=10, pixelformat=imagecodecs.AVIF.PIXEL_FORMAT.YUV444)
    )
    np.testing.assert_allclose(record["image"] / 65535, pixels / 1023, atol=0.004)


@pytest.mark.parametrize("channels", [1, 2, 4])
@pytest.mark.parametrize(("bits", "dtype"), [(8, np.uint8), (10, np.uint16)])
def test_an_avif_is_grey_only_if_its_colour_stream_is(channels, bits, dtype):
    pixels = picture(channels=channels, dtype=dtype)
    data = imagecodecs.avif_encode(pixels.squeeze() >> (-bits % 8), level=100, bitspersample=bits)
    assert decode(data).shape == pixels.shape
    np.testing.assert_allclose(decode(data).astype(int), pixels, atol=np.iinfo(dtype).max / 250)


def test_heic_needs_its_extra_and_then_builds(stored, monkeypatch):
    out = io.BytesIO()
    pillow_heif.from_pillow(Image.fromarray(picture(size=(64, 80)))).save(out)
    with monkeypatch.context() as patch, pytest.raises(tfrec.DataError, match=r"pip install .*\[heif\]"):
        patch.setitem(sys.modules, "pillow_heif", None)
        stored(out.getvalue())
    np.testing.assert_array_equal(stored(out.getvalue())["image"], pillow_heif.open_heif(out))


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_alpha_is_dropped_onto_white(stored, mode):
    image = Image.fromarray(noise(channels=len(mode)))
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert(mode[:-1])
    np.testing.assert_allclose(stored(encoded(image))["image"].astype(int), np.atleast_3d(on_white), atol=1)


def test_channels_4_keeps_alpha(stored):
    np.testing.assert_array_equal(stored(encoded(noise(channels=4)), channels=4)["image"], noise(channels=4))


def test_channels_1_gives_pillows_grey(stored):
    data = encoded(noise())
    np.testing.assert_allclose(stored(data, channels=1)["image"].astype(int), viewed(data, "L"), atol=1)


def test_an_interlaced_png_is_checked_and_decoded(stored):
    pixels = noise(size=(11, 13))
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    rows = b"".join(b"\0" + row.tobytes() for y, x, dy, dx in passes for row in pixels[y::dy, x::dx])
    data = png_file(
        (b"IHDR", struct.pack(">IIBBBBB", 13, 11, 8, 2, 0, 0, 1)), (b"IDAT", zlib.compress(rows)), (b"IEND", b"")
    )
    np.testing.assert_array_equal(stored(data, encoding="raw")["image"], pixels)


def test_a_tiffs_bytes_are_released_without_the_garbage_collector():
    data = encoded(noise(), "TIFF")
    holders = sys.getrefcount(data)
    gc.disable()
    try:
        decode(data)
        assert sys.getrefcount(data) == holders
    finally:
        gc.enable()
