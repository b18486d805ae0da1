"""Masks lie on their images, whatever EXIF says and whatever size they have."""

import numpy as np
import pytest
from PIL import Image, ImageOps

import tfrec_cli as tfrec
from tests.folders import by_name, picture, put, stripes


def put_turned(root, name, tag, on_stored, size=(16, 24)):
    stored = np.zeros(size, np.uint8)
    stored[:8, :8] = 255
    image = put(root / f"images/{name}.jpg", stored, orientation=tag)
    upright = (np.asarray(ImageOps.exif_transpose(Image.open(image))) > 128).astype(np.uint8)
    put(root / f"masks/{name}.png", stored // 255 if on_stored else upright)


def assert_aligned(out, count):
    records = by_name(out)
    assert len(records) == count
    for record in records.values():
        np.testing.assert_array_equal(record["mask"], record["image"][..., 0] > 128)


@pytest.mark.parametrize("on_stored", [True, False])
def test_masks_that_fit_either_way_follow_the_rest(tmp_path, on_stored):
    for tag in range(1, 9):
        put_turned(tmp_path / "in", tag, tag, on_stored)
    put_turned(tmp_path / "in", "square", 6, on_stored, (16, 16))
    assert not tfrec.build(tmp_path / "in", tmp_path / "out").warnings
    assert_aligned(tmp_path / "out", 9)


def test_they_are_upright_with_a_warning_if_no_other_shows_the_way(tmp_path):
    put_turned(tmp_path / "in", "a", 3, on_stored=False)
    assert "images/a.jpg" in tfrec.build(tmp_path / "in", tmp_path / "out").warnings[0]
    assert_aligned(tmp_path / "out", 1)


def test_they_are_bad_files_if_the_rest_disagree(tmp_path):
    for name, tag, on_stored in (("a", 6, True), ("b", 6, False), ("c", 3, True)):
        put_turned(tmp_path / "in", name, tag, on_stored)
    with pytest.raises(tfrec.DataError, match=r"c.jpg: EXIF turns it"):
        tfrec.build(tmp_path / "in", tmp_path / "out")
    tfrec.build(tmp_path / "in", tmp_path / "out", skip_bad=True)
    assert_aligned(tmp_path / "out", 2)


@pytest.mark.parametrize("resize", [None, (24, 32)])
@pytest.mark.parametrize("size", [(48, 64), (144, 192)])
def test_a_mask_of_the_same_shape_is_scaled_to_its_image(tmp_path, size, resize):
    sizes = {"a": ((96, 128), size), "b": ((40, 40), (40, 40))}
    for name, (image_size, mask_size) in sizes.items():
        put(tmp_path / f"in/images/{name}.png", picture(0, image_size))
        put(tmp_path / f"in/masks/{name}.png", stripes(0, 1, 2, 3, size=mask_size))
    report = tfrec.build(tmp_path / "in", tmp_path / "out", resize=resize)
    assert report.manifest.conversions["mask_scaled_to_image"] == 1
    for name, (image_size, _) in sizes.items():
        record = by_name(tmp_path / "out")[f"images/{name}.png"]
        assert record["image"].shape[:2] == (resize or image_size)
        np.testing.assert_array_equal(record["mask"], stripes(0, 1, 2, 3, size=resize or image_size))


def test_a_mask_of_another_shape_is_not(tmp_path):
    put(tmp_path / "in/images/a.png", picture(0, (96, 128)))
    put(tmp_path / "in/masks/a.png", stripes(0, 1, size=(48, 66)))
    with pytest.raises(tfrec.DataError, match=r"is 48×66\n"):
        tfrec.build(tmp_path / "in", tmp_path / "out", resize=32)
