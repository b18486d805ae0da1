"""A mask's values are never changed on a guess, and each stop offers a way that works."""

import io
import re
import struct
import textwrap
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageFilter

import tfrec_cli as tfrec
from tests import foreign
from tests.folders import by_name, encoded, manifest_of, noise, picture, png_file, put, stripes

SIZE = (48, 64)
BLACK, RED, BLUE, GREEN = (0, 0, 0), (200, 0, 0), (0, 0, 200), (0, 180, 0)


def bands(*values):
    return stripes(*values, size=SIZE)


def tiff(pixels, **options):
    out = io.BytesIO()
    tifffile.imwrite(out, pixels, **options)
    return out.getvalue()


def npy(array):
    out = io.BytesIO()
    np.save(out, array)
    return out.getvalue()


def low_bit_png(values, bits):
    packed = np.packbits(np.unpackbits(values[..., None], axis=2)[..., -bits:].reshape(len(values), -1), axis=1)
    header = struct.pack(">IIBBBBB", values.shape[1], values.shape[0], bits, 0, 0, 0, 0)
    rows = zlib.compress(np.pad(packed, [(0, 0), (1, 0)]).tobytes())
    return png_file((b"IHDR", header), (b"IDAT", rows), (b"IEND", b""))


def grey_palette(indices, greys):
    return encoded(bands(*indices), palette=[(grey,) * 3 for grey in greys])


def in_channel(values, channel):
    return np.dstack([values * (place == channel) for place in range(3)])


@pytest.fixture
def build(tmp_path):
    """Builds masks, each an array or a file's bytes, and gives what TensorFlow reads back."""

    def run(masks, classes=None, out="out", **options):
        images = [put(tmp_path / f"images/{n}.png", picture(n, SIZE)) for n in range(len(masks))]
        files = [put(tmp_path / f"masks/{n}.png", mask) for n, mask in enumerate(masks)]
        if isinstance(classes, str):
            classes = put(tmp_path / "classes.csv", classes)
        run.report = tfrec.build(images, tmp_path / out, masks=files, classes=classes, overwrite=True, **options)
        return [record["mask"] for _, record in sorted(by_name(tmp_path / out).items())]

    return run


def stop_of(build, masks, **options):
    with pytest.raises(tfrec.DataError) as stop:
        build(masks, **options)
    return str(stop.value)


def offered_class_file(message):
    assert "mask_values='nearest' classes=" in message
    return textwrap.dedent(message.rpartition("lacks:\n")[2])


def with_gdal_mask(pixels):
    out = io.BytesIO()
    with tifffile.TiffWriter(out) as file:
        file.write(pixels, metadata=None)
        file.write(np.ones(SIZE, bool), subfiletype=4, photometric="mask", metadata=None)
    return out.getvalue()


IDS = bands(0, 1, 2, 5)
STORED = {
    "MinIsWhite TIFF": (tiff(IDS, photometric="miniswhite"), IDS),
    "16-bit MinIsWhite TIFF": (tiff(IDS.astype(np.uint16), photometric="miniswhite"), IDS),
    "1-bit MinIsWhite TIFF": (tiff(IDS > 1, photometric="miniswhite"), IDS > 1),
    "3-bit TIFF": (tiff(IDS, bitspersample=3), IDS),
    "3-bit MinIsWhite TIFF": (tiff(IDS, bitspersample=3, photometric="miniswhite"), IDS),
    "GDAL's mask page": (with_gdal_mask(IDS), IDS),
    "PGM": (b"P5 64 48 5\n" + IDS.tobytes(), IDS),
    "plain PGM": (b"P2\n# ids\n64 48\n7\n" + " ".join(map(str, IDS.ravel())).encode(), IDS),
    "deep PGM": (b"P5 64 48 1000\n" + IDS.astype(">u2").tobytes(), IDS),
    "JPEG 2000": (encoded(IDS, "JPEG2000"), IDS),
    "3-bit JPEG 2000": (imagecodecs.jpeg2k_encode(IDS, bitspersample=3), IDS),
    "npy": (npy(IDS.astype(np.int64)), IDS),
    "npy of booleans": (npy(IDS > 1), IDS > 1),
    "white on black at index 1": (grey_palette((1, 0), (255, 0)), bands(0, 1)),
    "grey ids in a palette": (grey_palette((0, 1, 2, 3), (0, 3, 7, 255)), bands(0, 3, 7, 255)),
    "grey ids in any order": (grey_palette((0, 1, 2), (7, 0, 3)), bands(7, 0, 3)),
    "greys that rise with the index": (grey_palette((0, 1, 2), (0, 128, 255)), bands(0, 1, 2)),
    "ids in red": (in_channel(bands(0, 1, 7, 10), 0), bands(0, 1, 7, 10)),
    "ids in blue, with 255": (in_channel(bands(0, 2, 255), 2), bands(0, 2, 255)),
    "ids in a palette's green": (encoded(bands(0, 1), palette=[(0, 9, 0), (0, 4, 0)]), bands(9, 4)),
}


@pytest.mark.parametrize("case", STORED)
def test_ids_are_read_as_stored(build, case):
    mask, ids = STORED[case]
    np.testing.assert_array_equal(build([mask]), [ids])


def test_a_later_build_has_the_ids_in_red_that_the_first_lacked(build, tmp_path):
    build([in_channel(bands(0, 1, 7), 0)], ignore=1)
    later = build([in_channel(bands(0, 1, 3), 0)], classes=tmp_path / "out", out="later")
    np.testing.assert_array_equal(later, [bands(0, 255, 3)])


def test_a_grey_palette_in_no_order_stops(build):
    masks = [grey_palette((0, 1, 2), (128, 0, 255))]
    message = stop_of(build, masks)
    assert "mask_values='keep'" in message
    np.testing.assert_array_equal(build(masks, mask_values="keep"), [bands(0, 1, 2)])
    np.testing.assert_array_equal(build(masks, offered_class_file(message), mask_values="nearest"), [bands(1, 0, 2)])


def test_a_jpeg_mask_does_not_empty_the_masks_of_0_and_1(build):
    line = bands(0)
    line[:, 9] = 1
    masks = [encoded(bands(0, 255), "JPEG"), bands(1, 0), line]
    assert re.search(r"would empty .*masks/[12].png.*mask_values='binary'", stop_of(build, masks))
    np.testing.assert_array_equal(build(masks, mask_values="binary"), [bands(0, 1), bands(1, 0), line])


def test_an_earlier_threshold_does_not_empty_masks_of_ids(build, tmp_path):
    build([encoded(bands(0, 255), "JPEG")])
    assert "would empty" in stop_of(build, [bands(0, 1)], classes=tmp_path / "out", out="later")


def test_binary_does_not_empty_masks_of_ids(build):
    message = stop_of(build, [bands(0, 2), bands(0, 200)], mask_values="binary")
    assert re.search("would empty .*masks/0.png.*train_id", message)


@pytest.mark.parametrize(
    "stored",
    [
        lambda ids: ids,
        lambda ids: in_channel(ids, 0),
        lambda ids: encoded(ids, palette=[BLACK, (64, 0, 0), BLUE, *[GREEN] * 252, (224, 224, 192)]),
    ],
)
def test_binary_makes_every_small_id_1_and_leaves_255_ignored(build, tmp_path, stored):
    masks = build([stored(bands(0, 1)), stored(bands(0, 1, 2, 9, 255))], mask_values="binary")
    np.testing.assert_array_equal(masks, [bands(0, 1), bands(0, 1, 1, 1, 255)])
    assert (build.report.classes, build.report.manifest.ignore_value) == (["background", "foreground"], 255)
    later = build([stored(bands(0, 2, 255))], classes=tmp_path / "out", out="later")
    np.testing.assert_array_equal(later, [bands(0, 1, 255)])


def test_binary_leaves_an_ignored_id_ignored(build):
    np.testing.assert_array_equal(build([bands(0, 1, 2, 3)], mask_values="binary", ignore=2), [bands(0, 1, 255, 1)])


@pytest.mark.parametrize("counts", [(1, 2, 3, 5, 8), (70, 90, 150, 300)])
def test_numbered_objects_stop_and_binary_keeps_them_all(build, counts):
    cells = np.arange(1, 12 * 32 + 1, dtype=np.uint16).reshape(12, 32)
    masks = [np.kron(cells * (cells <= count), [[1, 1], [1, 1], [0, 0], [0, 0]]).astype(np.uint16) for count in counts]
    assert "against background, pass mask_values='binary'" in stop_of(build, masks)
    np.testing.assert_array_equal(build(masks, mask_values="binary"), np.greater(masks, 0))


@pytest.mark.parametrize("other", [bands(0, 1, 2, 255), np.pad(np.full((6, 6), 128, np.uint8), [(21, 21), (29, 29)])])
def test_one_mask_that_is_not_black_and_white_stops_the_threshold(build, other):
    masks = [encoded(bands(0, 255), "JPEG")] * 20 + [other]
    assert re.search(r"not just black and white \(see .*masks/20.png", stop_of(build, masks))


def one_stray():
    mask = bands(0, 255)
    mask[3, 3] = 1
    return mask


def nearly_binary():
    specks = noise(0, SIZE, 1)[..., 0] < 50
    return np.where(bands(0, 1), 255 - specks, specks).astype(np.uint8)


@pytest.mark.parametrize("classes", [None, "background\nobject\n"])
@pytest.mark.parametrize("mask", [one_stray(), nearly_binary()])
def test_255_is_not_ignored_beside_strays(build, mask, classes):
    masks = [mask, bands(0, 255)]
    assert "binary" in stop_of(build, masks, classes=classes)
    np.testing.assert_array_equal(build(masks, classes, mask_values="binary"), [bands(0, 1)] * 2)


def test_a_class_of_one_pixel_is_kept_beside_others_and_255(build):
    mask = bands(0, 1, 255)
    mask[3, 3] = 9
    np.testing.assert_array_equal(build([mask]), [mask])


def test_white_in_8_and_in_16_bits_is_not_ignored(build):
    assert "one bit depth" in stop_of(build, [bands(0, 255), bands(0, 65535)])


def test_a_wholly_transparent_mask_is_empty(build):
    white = np.full((*SIZE, 3), 255, np.uint8)
    masks = [np.dstack([white, bands(0)]), np.dstack([white, bands(0, 255)])]
    np.testing.assert_array_equal(build(masks), [bands(0), bands(0, 1)])
    unused_alpha = np.dstack([IDS, bands(0)])
    np.testing.assert_array_equal(build([unused_alpha]), [IDS])
    assert "wholly transparent" in stop_of(build, [masks[1], unused_alpha])


def test_mixed_bit_depths_stop_unless_all_are_binary(build):
    one_bit = low_bit_png(bands(0, 1), 1)
    for white in (1, 255):
        np.testing.assert_array_equal(build([one_bit, bands(white, 0)]), [bands(0, 1), bands(1, 0)])
    masks = [low_bit_png(bands(0, 1, 2, 3), 2), one_bit]
    assert re.search("(?s)different bit depths.*mask_values='keep'", stop_of(build, masks))
    np.testing.assert_array_equal(build(masks, mask_values="keep"), [bands(0, 1, 2, 3), bands(0, 1)])


def test_numbered_objects_stop_though_one_is_hidden(build):
    masks = [bands(*range(count)) for count in range(2, 12)] + [bands(0, 1, 2, 4, 5)]
    assert "number objects" in stop_of(build, masks)


def test_negative_values_can_be_ignored(build, cli, tmp_path):
    mask = tiff(np.where(IDS == 5, -9999, IDS.astype(np.int16)))
    assert "ignore=-9999" in stop_of(build, [mask])
    cli("build", tmp_path / "images", "--masks", tmp_path / "masks", "--ignore", "-9999", "-o", tmp_path / "out")
    np.testing.assert_array_equal(by_name(tmp_path / "out").popitem()[1]["mask"], bands(0, 1, 2, 255))


def test_binary_cuts_masks_of_more_colours_than_are_counted(tmp_path):
    masks = [noise(seed, (240, 240)) // 5 * 4 + noise(seed + 9, (240, 240)) % 4 for seed in range(6)]
    masks.append(stripes((255, 0, 0), (110, 0, 0), (1, 2, 3), size=(240, 240)))
    images = [put(tmp_path / f"images/{n}.png", picture(n, (240, 240))) for n in range(7)]
    files = [put(tmp_path / f"masks/{n}.png", mask) for n, mask in enumerate(masks)]
    tfrec.build(images, tmp_path / "out", masks=files, mask_values="binary", ignore=[(1, 2, 3)])
    stored = [record["mask"] for _, record in sorted(by_name(tmp_path / "out").items())]
    np.testing.assert_array_equal(stored[0], masks[0].max(axis=2) >= 128)
    np.testing.assert_array_equal(stored[-1], stripes(1, 0, 255, size=(240, 240)))
    assert manifest_of(tmp_path / "out")["ignore_value"] == 255


def with_strays():
    mask = bands(0, 128, 255)
    mask[0, [0, 5, 9]] = (2, 7, 25)
    return mask


def blurred(mask):
    return np.asarray(Image.fromarray(mask).filter(ImageFilter.GaussianBlur(0.6)))


@pytest.mark.parametrize(
    "mask",
    [
        with_strays(),
        blurred(bands(0, 128, 255)),
        blurred(bands(BLACK, BLUE, RED)),
        encoded(bands(0, 128, 255), "JPEG"),
        encoded(bands(BLACK, BLUE, RED), "JPEG", quality=90, subsampling=0),
    ],
    ids=["strays", "smoothed greys", "smoothed colours", "grey JPEG", "colour JPEG"],
)
def test_the_offered_class_file_gives_the_classes_under_nearest(build, mask):
    classes = offered_class_file(stop_of(build, [mask]))
    np.testing.assert_array_equal(build([mask], classes, mask_values="nearest"), [bands(0, 1, 2)])
    assert len(build.report.classes) == 3 and not build.report.warnings


def test_nearest_warns_of_an_area_that_it_moves(build):
    masks = build([bands(BLACK, RED, GREEN)], "0 0 0 road\n200 0 0 car\n", mask_values="nearest")
    np.testing.assert_array_equal(masks, [bands(0, 1, 0)])
    assert "0,180,0 to 0" in build.report.warnings[0]


@pytest.mark.parametrize("classes", [None, "a\nb\nc\n"])
def test_nearest_needs_the_values_of_the_classes(build, classes):
    assert "needs a class file" in stop_of(build, [with_strays()], classes=classes, mask_values="nearest")


def test_unlisted_colours_offer_to_do_without_the_class_file(build):
    assert "classes='none'" in stop_of(build, [bands(BLACK, BLUE)], classes="0 0 0 road\n200 0 0 car\n")


TRAIN_IDS = "name,id,trainId,color\nvoid,0,255,#000000\nroad,7,0,#804080\ncar,26,1,#00008e\nvan,27,1,#000046\n"


@pytest.mark.parametrize(
    "mask",
    [
        bands(0, 7, 26, 27),
        encoded(bands(0, 7, 26, 27), palette=[BLACK, *[RED] * 6, (128, 64, 128), *[RED] * 18, (0, 0, 142), (0, 0, 70)]),
        bands(BLACK, (128, 64, 128), (0, 0, 142), (0, 0, 70)),
    ],
    ids=["values", "palette", "colours"],
)
def test_train_ids_remap_and_merge(build, mask):
    np.testing.assert_array_equal(build([mask], TRAIN_IDS), [bands(255, 0, 1, 1)])
    assert build.report.classes == ["road", "car"]


def test_masks_that_hold_train_ids_already_are_not_remapped(build):
    assert "mask_values='keep'" in stop_of(build, [bands(0, 1, 255)], classes=TRAIN_IDS)
    np.testing.assert_array_equal(build([bands(0, 1, 255)], TRAIN_IDS, mask_values="keep"), [bands(0, 1, 255)])


def test_a_class_file_may_give_greys_as_ids(build):
    np.testing.assert_array_equal(build([bands(255, 128, 0)], "0 sky\n128 road\n255 car\n"), [bands(2, 1, 0)])
    assert build.report.classes == ["sky", "road", "car"]


def test_a_huge_id_names_the_class_file(build):
    assert re.search("classes.csv gives 'void' the id 255255", stop_of(build, [IDS], classes="0 a\n255255 void\n"))


@pytest.mark.parametrize(
    ("mask", "ids", "ignore"),
    [
        (grey_palette((0, 1, 2, 3), (0, 3, 7, 255)), bands(0, 3, 7, 255), 255),
        (grey_palette((1, 0), (255, 0)), bands(0, 255), None),
        (encoded(in_channel(bands(0, 1, 7, 255), 0)), bands(0, 1, 7, 255), 255),
        (encoded(one_stray()), one_stray(), None),
    ],
    ids=["grey ids", "white on black", "ids in red", "a stray"],
)
def test_other_peoples_records_follow_the_same_rules(tmp_path, mask, ids, ignore):
    source = foreign.write(tmp_path / "in/a.tfrecord", [{"image": encoded(picture(0, SIZE)), "mask": mask}])
    tfrec.extract(source, tmp_path / "out")
    np.testing.assert_array_equal(Image.open(next((tmp_path / "out").glob("masks/**/*.png"))), ids)
    np.testing.assert_array_equal(next(iter(tfrec.load(source)))[1][..., 0], ids)
    assert tfrec.inspect(source).schema.mask.ignore_value == ignore
