"""The recipes that feed JAX and PyTorch. The trained models are scored on pictures that Pillow reads."""

import numpy as np
import pytest
import tensorflow as tf

from tests.pages import run_page, shapes_by_pillow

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
