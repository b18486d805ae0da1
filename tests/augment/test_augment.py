import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from tests.reading import EVERY_COLOUR, EVERY_MOVE, arrays, difference, noise
from tfrec_cli import Augment, OptionError
from tfrec_cli.augment import tensors as standalone

FULL = Augment(**EVERY_MOVE, **EVERY_COLOUR)


@pytest.mark.parametrize(
    "fields",
    [
        {"zoom": (0.8, 1.2)},
        {"zoom": 1},
        {"rotation": -5},
        {"rotation": (0, 30)},
        {"rotation": float("nan")},
        {"rotation": True},
        {"shift": (0.1, 0.1, 0.1)},
        {"shift": "0.1"},
        {"crop": 0},
        {"crop": (0.5, 0.5)},
        {"resized_crop": (0, 1)},
        {"resized_crop": (0.9, 0.1)},
        {"contrast": 1.5},
        {"saturation": (1.2, 0.8)},
        {"brightness": 30},
        {"hue": 10},
        {"flip_left_right": 0.5},
        {"fill": "wrap"},
        {"interpolation": "cubic"},
    ],
)
def test_a_wrong_value_is_refused_by_name(fields):
    with pytest.raises(OptionError, match=next(iter(fields))):
        Augment(**fields)


def test_the_repr_can_be_pasted():
    augment = Augment(rotation=np.float32(5), shift=[0.1, 0], crop=np.array([8, 9]), fill="constant")
    assert repr(augment) == "Augment(rotation=5.0, shift=(0.1, 0), crop=(8, 9), fill='constant')"
    assert {eval(repr(each)) for each in (augment, FULL)} == {augment, FULL}


def test_describing_an_augmentation_imports_no_tensorflow():
    code = "import sys, tfrec_cli as t; t.Augment.standard(), t.load, t.batches; sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("image", [noise(0), noise(0)[..., 0], noise(0) * np.float32(-3), noise(0) / 255])
def test_no_fields_change_nothing(image):
    result = Augment()(image).numpy()
    assert result.dtype == image.dtype and np.array_equal(result, image)


def test_one_seed_gives_one_result_eagerly_in_a_map_and_in_a_batch():
    images, seeds = np.stack([noise(0)] * 4), np.arange(8).reshape(4, 2)
    eager = np.stack([FULL(image, seed=seed) for image, seed in zip(images, seeds, strict=True)])
    mapped = tf.data.Dataset.from_tensor_slices((images, seeds)).map(lambda image, seed: FULL(image, seed=seed))
    assert mapped.element_spec == tf.TensorSpec([24, 32, 3], tf.uint8)
    assert difference(arrays(mapped), eager).max() <= 1
    assert difference(FULL(images, seed=seeds), eager).max() <= 1
    assert len({each.tobytes() for each in eager}) == 4


def test_without_a_seed_each_sample_of_a_map_differs():
    mapped = tf.data.Dataset.from_tensors(noise(0)).repeat(6).map(FULL)
    assert len({each.tobytes() for each in arrays(mapped) + arrays(mapped)}) == 12


@pytest.mark.parametrize("seed", [7, (1, 2)])
def test_a_constant_seed_is_refused_in_a_map(seed):
    with pytest.raises(OptionError, match="same transform"):
        tf.data.Dataset.from_tensors(noise(0)).map(lambda image: FULL(image, seed=seed))


def test_eager_calls_on_any_size_share_one_graph_and_thin_images_work():
    standalone._traced.cache_clear()
    augment = Augment(**EVERY_MOVE, blur=1)
    for shape in ((1, 1, 3), (1, 40, 3), (40, 1, 3), (150, 20, 3)):
        assert np.array_equal(augment(np.full(shape, 77, np.uint8)), np.full(shape, 77))
    assert standalone._traced.cache_info().misses == 1


@pytest.mark.parametrize(
    ("augment", "others", "message"),
    [
        (Augment(crop=25), {}, "does not fit"),
        (Augment(shift=0.1, fill="constant"), {"mask": noise(0)}, "mask_fill"),
        (FULL, {"mask": noise(0, 12, 16)}, "mask's size"),
        (FULL, {"target": noise(0, 36, 48)}, "whole multiple"),
        (FULL, {"seed": [1, 2, 3]}, "shape"),
    ],
)
def test_what_does_not_fit_is_refused(augment, others, message):
    with pytest.raises(OptionError, match=message):
        augment(noise(0), **others)
