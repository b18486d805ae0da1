"""Resizing, tiling and targets."""

import numpy as np
import pytest
from PIL import Image

import tfrec_cli as tfrec
from tests.folders import by_name, noise, picture, put, put_pairs, read_back, stripes


@pytest.fixture
def build(tmp_path):
    def run(split="train", **options):
        tfrec.build(tmp_path / "in", tmp_path / "out", overwrite=True, **options)
        return read_back(tmp_path / "out", split)

    return run


@pytest.mark.parametrize("size", [(10, 10), (10, 200)])
def test_shrinking_is_antialiased(build, tmp_path, size):
    put(tmp_path / "in/a.png", (np.indices((90, 90))[0] % 2 * 255).astype(np.uint8))
    assert np.abs(build(resize=size)[0]["image"].astype(int) - 128).max() < 20


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({"resize": "20x50"}, (20, 50)),
        ({"resize": (40, 40), "fit": "crop"}, (40, 40)),
        ({"resize": (40, 40), "fit": "pad", "mask_fill": 0}, (40, 40)),
        ({"resize": (200, 300)}, (200, 300)),
        ({"max_side": 45}, (30, 45)),
        ({"max_side": 500}, (60, 90)),
    ],
)
def test_a_mask_stays_on_its_resized_image(build, tmp_path, options, shape):
    mask = (picture(3, (60, 90), 1)[..., 0] > 128).astype(np.uint8)
    put(tmp_path / "in/images/a.png", mask * 255)
    put(tmp_path / "in/masks/a.png", mask * 5)
    (record,) = build(**options)
    assert record["mask"].shape == shape
    assert set(np.unique(record["mask"])) == {0, 5}
    clear = np.abs(record["image"][..., 0].astype(int) - 128) > 64
    np.testing.assert_array_equal((record["mask"] == 5)[clear], (record["image"][..., 0] > 128)[clear])


def test_padding_needs_a_value_that_the_loss_expects(build, tmp_path):
    put_pairs(tmp_path / "in", stripes(0, 1, 2))
    with pytest.raises(tfrec.OptionError, match="mask_fill=0"):
        build(resize=32, fit="pad")
    assert (build(resize=32, fit="pad", ignore=2)[0]["mask"][:4] == 255).all()


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_shrunk_jpeg_stays_jpeg_and_equals_pillows(build, tmp_path, orientation):
    pixels = picture(size=(403, 601))
    put(tmp_path / "in/a.jpg", pixels, quality=95, orientation=orientation)
    (record,) = build(max_side=70)
    expected = np.asarray(Image.fromarray(pixels).resize((70, 47), Image.BOX))
    assert record["format"] == b"jpeg"
    assert np.abs(record["image"].astype(int) - (np.rot90(expected, -1) if orientation == 6 else expected)).mean() < 3


@pytest.mark.parametrize("overlap", [0, 5])
def test_tiles_cover_every_pixel_and_are_shuffled_across_pictures(build, tmp_path, overlap):
    masks = [noise(seed, (50, 70), 1)[..., 0] % 4 for seed in range(3)]
    put_pairs(tmp_path / "in", *masks)
    records, covered = build(tile="16x24", overlap=overlap), np.zeros((3, 50, 70), bool)
    for record in records:
        number, y, x = int(record["filename"][-5:-4]), record["tile_y"], record["tile_x"]
        np.testing.assert_array_equal(record["image"], picture(number, (50, 70))[y : y + 16, x : x + 24])
        np.testing.assert_array_equal(record["mask"], masks[number][y : y + 16, x : x + 24])
        covered[number, y : y + 16, x : x + 24] = True
    assert covered.all()
    assert sorted({record["tile_y"] for record in records})[1] == 16 - overlap
    assert len({record["filename"] for record in records[:8]}) > 1


def test_a_picture_smaller_than_the_tile_is_padded(build, tmp_path):
    put_pairs(tmp_path / "in", stripes(1, 2))
    (record,) = build(tile=40, mask_fill=255)
    np.testing.assert_array_equal(record["mask"], np.pad(stripes(1, 2), ((0, 16), (0, 8)), constant_values=255))
    assert tfrec.info(tmp_path / "out").ignore_value == 255


def test_a_target_is_an_image_and_may_be_a_multiple_of_the_size(build, tmp_path):
    large = stripes(0, 255, 128, size=(48, 64))
    put(tmp_path / "in/low/a.png", noise())
    put(tmp_path / "in/high/a.png", large)
    np.testing.assert_array_equal(build(targets="high")[0]["target"][..., 0], large)
    for record in build(targets="high", tile=12):
        np.testing.assert_array_equal(
            record["target"][..., 0], large[2 * record["tile_y"] :, 2 * record["tile_x"] :][:24, :24]
        )
    assert build(targets="high", resize=(6, 8))[0]["target"].shape == (12, 16, 1)
    put(tmp_path / "in/high/a.png", large[:40])
    with pytest.raises(tfrec.DataError, match="whole multiple"):
        build(targets="high")


def test_grey_rgb_and_rgba_files_batch_with_three_channels(tmp_path):
    for channels in (1, 3, 4):
        put(tmp_path / f"in/{channels}.png", noise(channels=channels))
    tfrec.build(tmp_path / "in", tmp_path / "out")
    batch = next(iter(tfrec.load(tmp_path / "out", batch_size=3, dtype="uint8")))
    np.testing.assert_array_equal(batch[:2], [noise(channels=1).repeat(3, 2), noise()])
    assert [record["depth"] for record in by_name(tmp_path / "out").values()] == [1, 3, 3]


@pytest.mark.parametrize(
    ("other", "options", "cause"),
    [(np.uint8, {}, "different bit depths"), (np.uint16, {"encoding": "jpeg"}, "cannot hold")],
)
def test_what_cannot_be_stored_alike_stops(build, tmp_path, other, options, cause):
    put(tmp_path / "in/a.png", picture(channels=1, dtype=np.uint16))
    put(tmp_path / "in/b.png", picture(1, channels=1, dtype=other))
    with pytest.raises(tfrec.DataError, match=f"(?s){cause}.*a.png"):
        build(**options)
