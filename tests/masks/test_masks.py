"""What mask values become."""

import io

import numpy as np
import pytest
from PIL import Image, ImageFilter

import tfrec_cli as tfrec
from tests.folders import by_name, encoded, manifest_of, picture, put, put_pairs, stripes

BLACK, RED, BLUE, WHITE = (0, 0, 0), (200, 0, 0), (0, 0, 200), (255, 255, 255)
PALETTE = np.random.default_rng(0).integers(0, 256, (256, 3))


@pytest.fixture
def build(tmp_path):
    def run(*masks, save=None, out="out", **options):
        put_pairs(tmp_path / "in", *masks, **(save or {}))
        tfrec.build(tmp_path / "in", tmp_path / out, **options)
        return [record["mask"] for _, record in sorted(by_name(tmp_path / out).items())], manifest_of(tmp_path / out)

    return run


def disc(value=255):
    y, x = np.mgrid[:64, :64]
    return (((y - 30) ** 2 + (x - 25) ** 2 < 300) * value).astype(np.uint8)


@pytest.mark.parametrize("encoding", ["auto", "raw"])
@pytest.mark.parametrize(
    ("sources", "options", "expected", "ignore"),
    [
        ([(0, 255), (0,)], {}, [(0, 1), (0,)], None),
        ([(0, 65535)], {}, [(0, 1)], None),
        ([(0, 3, 7), (20, 255)], {}, [(0, 3, 7), (20, 255)], 255),
        ([(1, 2, 3)], {"ignore": [3]}, [(1, 2, 255)], 255),
        ([(0, 255, 300, 65535)], {}, [(0, 255, 300, 65535)], 65535),
        ([(0, 2, 65535)], {}, [(0, 2, 255)], 255),
        ([((0, 0, 0), (2, 2, 2))], {}, [(0, 2)], None),
        ([(BLACK, WHITE)], {}, [(0, 1)], None),
        ([(RED, BLACK), (BLUE,)], {}, [(2, 0), (1,)], None),
        ([(RED, BLACK, WHITE)], {"ignore": ["255,255,255"]}, [(1, 0, 255)], 255),
        ([(0, 128, 255)], {"mask_values": "rank"}, [(0, 1, 2)], None),
        ([(0, 100, 200, 255)], {"mask_values": "binary"}, [(0, 0, 1, 1)], None),
        ([(0, 128, 255)], {"mask_values": "keep"}, [(0, 128, 255)], 255),
    ],
)
def test_values_become_ids(build, sources, options, expected, ignore, encoding):
    masks, manifest = build(*(stripes(*values) for values in sources), encoding=encoding, **options)
    np.testing.assert_array_equal(masks, [stripes(*values) for values in expected])
    assert manifest["ignore_value"] == ignore
    values, counts = np.unique(masks, return_counts=True)
    assert manifest["splits"]["train"]["mask_pixels"] == dict(zip(map(str, values), counts, strict=True))


@pytest.mark.parametrize("ending", ["png", "tif", "bmp"])
def test_a_palette_mask_keeps_its_indices(build, ending):
    masks, manifest = build(stripes(0, 15, 255, 70), save={"palette": PALETTE, "ending": ending})
    np.testing.assert_array_equal(masks[0], stripes(0, 15, 255, 70))
    assert manifest["mask_colours"][15] == PALETTE[15].tolist()


def test_palettes_that_differ_are_read_by_colour(build, tmp_path):
    put(tmp_path / "in/images/9.png", picture(9))
    put(tmp_path / "in/masks/9.png", stripes(0, 1), palette=[RED, BLUE])
    masks, _ = build(stripes(0, 1), save={"palette": [BLUE, RED]})
    np.testing.assert_array_equal(masks, [stripes(0, 1), stripes(1, 0)])


@pytest.mark.parametrize("save", [{}, {"palette": [BLACK, RED]}])
def test_colours_follow_the_class_file_found_beside_them(build, tmp_path, save):
    put(tmp_path / "in/label_colors.txt", "200 0 0 car\n0 0 200 sky\n0 0 0 void\n")
    masks, manifest = build(stripes(0, 1) if save else stripes(BLACK, RED), save=save)
    np.testing.assert_array_equal(masks[0], stripes(2, 0))
    assert manifest["classes"] == ["car", "sky", "void"]


def test_one_pixel_is_a_class_and_one_unlisted_pixel_stops(build, tmp_path):
    mask = stripes(BLACK, RED)
    mask[5, 5] = BLUE
    assert build(stripes(BLACK, RED), mask)[0][1][5, 5] == 1
    with pytest.raises(tfrec.DataError, match=r"\(0, 0, 200\) +1 px +first in .*masks/1.png"):
        build(out="other", classes=put(tmp_path / "c.csv", "name,r,g,b\nbg,0,0,0\ncar,200,0,0\n"))


def test_a_few_smoothed_edge_pixels_stop_and_name_the_file(build):
    smoothed = stripes(BLUE, RED)
    smoothed[3:6, 16] = (100, 0, 100)
    with pytest.raises(tfrec.DataError, match=r"(?s)smoothed edges.*3 px .*masks/1.png"):
        build(stripes(BLUE, RED), smoothed)


def test_black_and_white_jpeg_masks_are_cut_at_128(build):
    (mask,), manifest = build(disc(), save={"ending": "jpg"})
    np.testing.assert_array_equal(mask, np.asarray(Image.open(io.BytesIO(encoded(disc(), "JPEG")))) >= 128)
    assert manifest["conversions"] == {"thresholded": 1}


def numbered_objects():
    mask = np.zeros((64, 64), np.uint8)
    for number in range(49):
        mask[number // 7 * 9 :, number % 7 * 9 :][:5, :5] = number + 1
    return mask


@pytest.mark.parametrize(
    ("masks", "ending", "cause"),
    [
        ([stripes(0, 128, 255)], "png", "greys for display"),
        ([stripes(0, 38, 75)], "png", "greys for display"),
        ([np.asarray(Image.fromarray(disc()).filter(ImageFilter.GaussianBlur(1)))], "png", "smoothed edges"),
        ([stripes(0, 128, 255, size=(64, 64))], "jpg", "lossy"),
        ([disc(2)], "jpg", "lossy"),
        ([numbered_objects()], "png", "number objects"),
        ([stripes(0, 7, 26001, 26002)], "png", "number objects"),
        ([stripes(0, 1), stripes(0, 255)], "png", "others with 255"),
        ([stripes(0, 1, 2), stripes(BLACK, RED)], "png", "others hold class ids"),
    ],
)
def test_doubtful_values_stop_and_name_the_option(build, masks, ending, cause):
    with pytest.raises(tfrec.DataError, match=f"(?s){cause}.*mask_values="):
        build(*masks, save={"ending": ending})


def test_more_than_255_classes_use_16_bits(build):
    (mask,), manifest = build(stripes(*range(300), size=(4, 600)))
    np.testing.assert_array_equal(mask, stripes(*range(300), size=(4, 600)))
    assert (mask.dtype, len(manifest["classes"]), manifest["ignore_value"]) == (np.uint16, 300, None)


def test_black_and_white_masks_with_many_named_classes_stop(build):
    with pytest.raises(tfrec.DataError, match="only 0 and 255"):
        build(stripes(0, 255), classes=["a", "b", "c"])


def test_a_bare_triple_to_ignore_may_be_a_colour_or_values(build):
    with pytest.raises(tfrec.OptionError, match="for one colour"):
        build(stripes(BLACK, RED), ignore=RED)
    np.testing.assert_array_equal(build(ignore=[RED])[0][0], stripes(0, 255))


def test_an_id_beyond_the_class_file_stops(build):
    with pytest.raises(tfrec.DataError, match="ids end at 1"):
        build(stripes(0, 1, 2), classes=["a", "b"])


@pytest.mark.parametrize(
    ("first", "options", "later", "expected"),
    [
        ((BLACK, BLUE, RED), {}, (RED, BLACK), (2, 0)),
        ((0, 100, 200), {"mask_values": "rank"}, (200, 0), (2, 0)),
        ((0, 1, 2, 3), {"ignore": 3}, (3, 2), (255, 2)),
        ((0, 1, 2, 255), {}, (0, 255), (0, 255)),
    ],
)
def test_a_later_build_keeps_an_earlier_ones_mapping(build, tmp_path, first, options, later, expected):
    _, earlier = build(stripes(*first), **options)
    (mask,), manifest = build(stripes(*later), out="later", classes=tmp_path / "out")
    np.testing.assert_array_equal(mask, stripes(*expected))
    for key in ("classes", "mask_colours", "ignore_value"):
        assert manifest[key] == earlier[key]


def test_the_written_colour_table_reads_back_as_a_class_file(build, tmp_path):
    first, _ = build(stripes(RED, BLACK, BLUE))
    table = (tmp_path / "out/classes.csv").read_text().replace("#c80000", "car")
    again, manifest = build(out="again", classes=put(tmp_path / "edited.csv", table))
    np.testing.assert_array_equal(first, again)
    assert manifest["classes"] == ["#000000", "#0000c8", "car"]


@pytest.mark.parametrize("drawn_upright", [True, False])
def test_a_mask_stays_on_its_turned_jpeg(tmp_path, drawn_upright):
    upright = disc()[:, :48]
    as_stored = np.ascontiguousarray(np.rot90(upright))
    put(tmp_path / "in/images/a.jpg", as_stored, orientation=6)
    put(tmp_path / "in/masks/a.png", upright if drawn_upright else as_stored)
    report = tfrec.build(tmp_path / "in", tmp_path / "out")
    record = by_name(tmp_path / "out")["images/a.jpg"]
    np.testing.assert_array_equal(record["mask"], upright // 255)
    np.testing.assert_array_equal(record["image"][..., 0] > 128, upright > 0)
    assert ("mask_turned_with_image" in report.manifest.conversions) != drawn_upright


def test_a_mask_of_another_size_is_a_bad_file(build, tmp_path):
    put(tmp_path / "in/images/9.png", picture(size=(10, 10)))
    put(tmp_path / "in/masks/9.png", stripes(0, 9))
    with pytest.raises(tfrec.DataError, match=r"images/9.png: it is 10×10, but masks/9.png is 24×32"):
        build(stripes(0, 1))
    assert build(skip_bad=True)[1]["classes"] == ["0", "1"]
