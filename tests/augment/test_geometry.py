"""Each field's range, measured on images whose pixels are their own coordinates."""

import numpy as np
import pytest

from tests.reading import EVERY_MOVE, assert_spans, noise
from tfrec_cli import Augment

HEIGHT, WIDTH, COUNT = 40, 60, 300
COORDINATES = np.dstack(np.mgrid[:HEIGHT, :WIDTH]).astype(np.float32)
CENTRE = np.array([HEIGHT - 1, WIDTH - 1]) / 2


def moved(**fields):
    return Augment(**fields)(np.broadcast_to(COORDINATES, (COUNT, HEIGHT, WIDTH, 2)), seed=1).numpy()


def slopes(images):
    """[sample, source axis, output axis], at the centre."""
    middle = images[:, HEIGHT // 2, WIDTH // 2]
    return np.stack(
        [images[:, HEIGHT // 2 + 1, WIDTH // 2] - middle, images[:, HEIGHT // 2, WIDTH // 2 + 1] - middle], 2
    )


def test_rotation_is_in_degrees_about_the_centre_and_rigid():
    images = moved(rotation=30)
    found = slopes(images)
    assert_spans(np.degrees(np.arctan2(found[:, 0, 1], found[:, 0, 0])), -30, 30)
    assert np.allclose(found @ found.transpose(0, 2, 1), np.eye(2), atol=1e-3)
    assert np.allclose(images[:, 19:21, 29:31].mean((1, 2)), CENTRE, atol=1e-3)


def test_shear_is_in_degrees():
    found = slopes(moved(shear=20))
    assert_spans(np.degrees(np.arctan(found[:, 1, 0])), -20, 20)
    assert np.allclose(found[:, 0], [1, 0], atol=1e-3)


def test_one_zoom_keeps_the_aspect_ratio_and_a_pair_does_not():
    both, apart = (1 / slopes(moved(zoom=zoom))[:, [0, 1], [0, 1]] for zoom in (0.2, (0.2, 0.1)))
    assert_spans(both[:, 0], 0.8, 1.2)
    assert np.allclose(both[:, 0], both[:, 1], atol=1e-3)
    assert_spans(apart[:, 0], 0.8, 1.2)
    assert_spans(apart[:, 1], 0.9, 1.1)
    assert abs(np.corrcoef(apart.T)[0, 1]) < 0.2


def test_shift_is_a_fraction_of_each_side_in_whole_pixels():
    offsets = moved(shift=(0.1, 0.2))[:, 20, 30] - COORDINATES[20, 30]
    assert set(offsets[:, 0]) == set(range(-4, 5))
    assert set(offsets[:, 1]) == set(range(-12, 13))


def test_crop_takes_exact_windows_from_everywhere():
    images = moved(crop=(36, 50))
    corners = images[:, 0, 0].astype(int)
    assert (set(corners[:, 0]), set(corners[:, 1])) == (set(range(5)), set(range(11)))
    for image, (top, left) in zip(images, corners, strict=True):
        assert np.array_equal(image, COORDINATES[top : top + 36, left : left + 50])


def test_resized_crop_takes_its_share_of_the_area_from_inside_the_image():
    images = moved(resized_crop=(0.2, 0.9))
    scales = slopes(images)[:, [0, 1], [0, 1]]
    assert np.allclose(scales * (HEIGHT, WIDTH), np.round(scales * (HEIGHT, WIDTH)), atol=0.01)
    assert np.allclose(np.percentile(scales.prod(1), [0, 50, 100]), [0.2, 0.55, 0.9], atol=0.03)
    assert 0.71 < (scales[:, 0] / scales[:, 1]).min() < 0.8 and 1.25 < (scales[:, 0] / scales[:, 1]).max() < 1.4
    assert (np.diff(images[:, :, 0, 0]) >= 0).all() and (np.diff(images[:, 0, :, 1]) >= 0).all()  # no mirror image


def test_flips_are_exact_independent_and_even():
    image = noise(0)
    results = Augment(flip_left_right=True, flip_up_down=True)(np.stack([image] * 400), seed=1).numpy()
    forms = (image, image[::-1], image[:, ::-1], image[::-1, ::-1])
    counts = [int((results == form).all((1, 2, 3)).sum()) for form in forms]
    assert sum(counts) == 400 and min(counts) > 70


@pytest.mark.parametrize("more", [{}, {"crop": (30, 30)}, {"resized_crop": (0.3, 1), "zoom": (0.2, 0.1)}])
def test_mask_and_target_stay_on_the_image(more):
    image = np.broadcast_to((COORDINATES * 4).astype(np.uint8), (40, HEIGHT, WIDTH, 2))
    large = (np.dstack(np.mgrid[: 2 * HEIGHT, : 2 * WIDTH]) * 2).astype(np.uint8)
    images, masks, targets = Augment(**EVERY_MOVE | more)(image, image, target=np.stack([large] * 40), seed=2)
    assert np.abs(images.numpy() - masks.numpy().astype(int)).max() <= 2 + 1  # half a pixel, and rounding
    assert set(np.unique(masks)) <= set(np.unique(image))
    halved = targets.numpy().reshape(40, images.shape[1], 2, images.shape[2], 2, 2).mean((2, 4))
    assert np.abs(halved - 1 - images.numpy()).max() <= 2


def test_nearest_interpolation_gives_the_image_its_masks_pixels():
    image = np.stack([noise(0)] * 8)
    images, masks = Augment(**EVERY_MOVE, interpolation="nearest")(image, image, seed=3)
    assert np.array_equal(images, masks) and not np.array_equal(images, image)


def test_constant_fill_blanks_image_and_mask_alike_and_stays_black():
    augment = Augment(rotation=45, shift=0.2, brightness=0.2, contrast=0.5, fill="constant", mask_fill=255)
    images, masks = augment(np.full((8, 24, 32, 3), 128, np.uint8), np.ones((8, 24, 32), np.int32), seed=4)
    assert set(np.unique(masks)) == {1, 255}
    assert np.array_equal(images.numpy().max(3) == 0, masks == 255)
    assert np.abs(images.numpy()[masks == 1] - 128.0).max() <= 0.2 * 255  # the blank is no part of the mean
