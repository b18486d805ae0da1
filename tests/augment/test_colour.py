import numpy as np
import pytest
import tensorflow as tf

from tests.reading import EVERY_COLOUR, assert_spans, difference, noise
from tfrec_cli import Augment, OptionError

IMAGE = (0.4 + noise(0, 8, 8) / 255 * 0.2).astype(np.float32)


def changed(image=IMAGE, count=300, **fields):
    return Augment(**fields)(np.stack([image] * count), seed=1).numpy()


def chroma(images):
    yiq = tf.image.rgb_to_yiq(images).numpy()
    return yiq[..., 0], yiq[..., 1] + 1j * yiq[..., 2]


def test_brightness_adds_one_delta():
    deltas = changed(brightness=0.2) - IMAGE
    assert_spans(deltas[:, 0, 0, 0], -0.2, 0.2)
    assert np.ptp(deltas, axis=(1, 2, 3)).max() < 1e-6


@pytest.mark.parametrize(("given", "low", "high"), [(0.3, 0.7, 1.3), ((0.5, 2), 0.5, 2)])
def test_contrast_is_tensorflows(given, low, high):
    images = changed(contrast=given)
    factors = images[..., 0].std((1, 2)) / IMAGE[..., 0].std()
    assert_spans(factors, low, high)
    assert difference(images[0], tf.image.adjust_contrast(IMAGE, factors[0])).max() < 1e-5


def test_saturation_scales_chroma_and_keeps_luma():
    (luma, colour), (own_luma, own_colour) = chroma(changed(saturation=(0.2, 1.5))), chroma(IMAGE)
    assert_spans((colour / own_colour)[:, 0, 0].real, 0.2, 1.5)
    assert np.abs(luma - own_luma).max() < 1e-4


def test_hue_turns_chroma_by_a_fraction_of_a_turn():
    (luma, colour), (own_luma, own_colour) = chroma(changed(hue=0.1)), chroma(IMAGE)
    turns = (colour / own_colour)[:, 0, 0]
    assert_spans(np.angle(turns) / (2 * np.pi), -0.1, 0.1)
    assert np.allclose(np.abs(turns), 1, atol=0.01) and np.abs(luma - own_luma).max() < 1e-3


def test_noise_has_up_to_its_sigma_and_differs_between_samples():
    deltas = changed(np.full((64, 64, 3), 0.5, np.float32), noise=0.05) - 0.5
    assert_spans(deltas.std((1, 2, 3)), 0, 0.0503)
    assert abs(np.corrcoef(deltas[0].ravel(), deltas[1].ravel())[0, 1]) < 0.05


def test_blur_has_up_to_its_sigma_and_keeps_the_sum():
    dot = np.zeros((21, 21, 1), np.float32)
    dot[10, 10] = 1
    images = changed(dot, blur=2)[..., 0]
    for axis in (1, 2):
        assert_spans(np.sqrt(images.sum(axis) @ (np.arange(21) - 10) ** 2), 0, 2)
    assert np.allclose(images.sum((1, 2)), 1, atol=1e-5)


def test_every_dtype_gets_the_same_change_in_its_own_range():
    pixels = noise(1)
    of_floats = changed(pixels / np.float32(255), 8, **EVERY_COLOUR)
    assert (of_floats.min(), of_floats.max()) == (0, 1)
    for dtype, top in ((np.uint8, 255), (np.uint16, 65535)):
        images = changed(pixels.astype(dtype) * (top // 255), 8, **EVERY_COLOUR)
        assert images.dtype == dtype and difference(images, of_floats * top).max() < 0.55


def test_masks_targets_and_alpha_are_untouched():
    pixels = noise(2, channels=4)
    image, mask, target = Augment(**EVERY_COLOUR, noise=0.1)(pixels, pixels, target=pixels, seed=1)
    assert np.array_equal(mask, pixels) and np.array_equal(target, pixels)
    assert np.array_equal(image[..., 3], pixels[..., 3]) and not np.array_equal(image, pixels)


def test_a_missing_value_does_not_spread():
    image = IMAGE.copy()
    image[0, 0] = np.nan
    assert np.isnan(changed(image, 4, **EVERY_COLOUR, flip_left_right=True)).sum() == 4 * 3


@pytest.mark.parametrize(("low", "high", "dtype"), [(0, 255, "float32"), (-1000, 3000, "float32"), (0, 4095, "int32")])
def test_a_value_range_gives_the_change_that_0_to_1_gets(low, high, dtype):
    stored = (low + noise(1) / 255 * (high - low)).astype(dtype)
    augment = Augment(**EVERY_COLOUR, noise=0.1, shift=0.2, fill="constant")
    expected = low + augment(np.float32((stored - low) / (high - low)), seed=3).numpy() * (high - low)
    image = augment(stored, value_range=(low, high), seed=3)
    assert image.dtype == dtype and difference(image, expected).max() < 0.51


def test_brightness_is_a_fraction_of_the_value_range_in_a_map():
    images = tf.data.Dataset.from_tensors(np.stack([IMAGE * 255] * 1000))
    (bright,) = images.map(lambda batch: Augment(brightness=0.2)(batch, value_range=(0, 255), seed=tf.range(2)))
    assert_spans((bright.numpy() - IMAGE * 255)[:, 0, 0, 0], -51, 51)


@pytest.mark.parametrize("field", ["brightness", "noise"])
def test_wide_floats_need_a_value_range(field):
    augment, image = Augment(**{field: 0.1}), np.float32(noise(0))
    image[0, 0] = np.nan
    with pytest.raises(OptionError, match="value_range="):
        augment(image)
    with pytest.raises(tf.errors.InvalidArgumentError, match="value_range="):
        list(tf.data.Dataset.from_tensors(image).map(augment))


def test_signed_and_standardized_floats_need_no_value_range():
    star = np.zeros((64, 64, 3), np.float32)
    star[0, 0] = 1
    for image in (IMAGE * 2 - 1, (IMAGE + 0.4 - 0.45) / 0.225, tf.image.per_image_standardization(star).numpy()):
        assert 0.08 < np.abs(changed(image, brightness=0.1) - image).max() < 0.1001


def test_other_fields_suit_floats_of_any_range():
    fields = {"contrast": 0.2, "saturation": 0.2, "hue": 0.05, "blur": 1}
    image = np.float32(noise(0))
    image[0, :2] = [[0] * 3, [255] * 3]
    assert difference(changed(image, 8, **fields), changed(image / 255, 8, **fields) * 255).max() < 0.01
