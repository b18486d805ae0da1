"""The recipes that feed JAX, PyTorch and RetinaNet. The trained models are scored on pictures that Pillow reads."""

import socket
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.pages import run_page, shapes_by_pillow
from tests.reading import numbered

pytestmark = pytest.mark.heavy


@pytest.fixture(autouse=True)
def seeded():
    tf.random.set_seed(0)
    yield
    tf.random.set_seed(None)


def test_jax_learns_the_shapes(tmp_path):
    weights = run_page("docs/training.md", tmp_path, "Feed JAX")["weights"]
    images, labels = shapes_by_pillow(tmp_path / "shards", 8)
    assert np.mean((images.reshape(len(images), -1) @ np.asarray(weights)).argmax(1) == labels) > 0.9


def test_pytorch_learns_the_shapes(tmp_path):
    torch = pytest.importorskip("torch", reason="PyTorch is too large for the heavy group; install it to run this")
    torch.manual_seed(0)
    network = run_page("docs/training.md", tmp_path, "Feed PyTorch")["network"]
    images, labels = shapes_by_pillow(tmp_path / "shards", 32)
    assert np.mean(network(torch.tensor(images.transpose(0, 3, 1, 2))).argmax(1).numpy() == labels) > 0.9


def save_small_retinanet(folder):
    """Saves a preset that resizes and scales its images as the published ones do."""
    from keras_hub import layers, models

    encoder = models.ResNetBackbone([64], [3], [64, 8, 8], [1, 1, 1], [1, 2, 2], "basic_block")
    converter = layers.RetinaNetImageConverter(image_size=(800, 800), scale=1 / 255)
    models.RetinaNetObjectDetector(
        models.RetinaNetBackbone(encoder, min_level=3, max_level=4, use_p5=True),
        num_classes=91,
        pre_logits_num_conv_layers=1,
        preprocessor=models.RetinaNetObjectDetectorPreprocessor(converter),
    ).save_to_preset(folder)


def test_retinanet_fits_on_pixels_in_its_range_and_boxes_on_their_objects(tmp_path, monkeypatch):
    from keras_hub.models import RetinaNetObjectDetector as RetinaNet

    keras.utils.set_random_seed(0)
    save_small_retinanet(preset := str(tmp_path / "preset"))
    published, from_preset = RetinaNet.presets, RetinaNet.from_preset
    monkeypatch.setattr(
        RetinaNet, "from_preset", lambda name, **options: published[name] and from_preset(preset, **options)
    )
    names = run_page("docs/training.md", tmp_path, ("Feed a detector", "Fit RetinaNet"))
    first, last = names["history"].history["loss"]
    assert 0 < last < first

    detector = names["detector"]
    images, objects = detector.preprocessor(names["images"], names["objects"])
    assert images.shape == (8, 128, 128, 3) and np.min(images) >= 0 and 0.7 < np.max(images) < 1.001
    # The anchors that the model takes for an object of a class lie on that class's colour.
    _, labels = detector.label_encoder(images=images, gt_boxes=objects["boxes"], gt_classes=objects["labels"])
    anchors = np.concatenate(list(detector.anchor_generator(images).values())).clip(0, 128).astype(int)
    matches = np.argwhere(np.asarray(labels) >= 0)
    assert len(matches) > 8
    for sample, anchor in matches:
        top, left, bottom, right = anchors[anchor]
        window = np.asarray(images[sample, top:bottom, left:right])
        assert (window - window.mean(2, keepdims=True)).max((0, 1)).argmax() == labels[sample, anchor]


JAX_HOST = """
import sys
import jax
import tfrec_cli as tfrec

shards, address, index = sys.argv[1:]
jax.distributed.initialize(address, 2, int(index), coordinator_bind_address=address)
for reader in (tfrec.load, tfrec.batches):
    try:
        reader(shards)
    except tfrec.OptionError as error:
        print(error)
share = tfrec.load(shards, dtype="uint8", shard=(jax.process_index(), jax.process_count()))
print(*(int(image[0, 0, 0]) for image, _ in share))
"""


def test_two_jax_hosts_are_asked_for_shards_and_then_see_each_record_once(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        command = [sys.executable, "-c", JAX_HOST, numbered(tmp_path, 9), f"127.0.0.1:{free.getsockname()[1]}"]
    hosts = [subprocess.Popen([*command, index], stdout=subprocess.PIPE, text=True) for index in "01"]
    try:
        printed = [host.communicate(timeout=300)[0] for host in hosts]
    finally:
        for host in hosts:
            host.kill()
    assert [text.count("shard=(jax.process_index(), jax.process_count())") for text in printed] == [2, 2]
    assert sorted(int(number) for text in printed for number in text.splitlines()[-1].split()) == list(range(9))
