import os
import re
import subprocess
import sys
import threading

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.reading import difference, noise
from tfrec_cli.augment import kernel, xla
from tfrec_cli.augment.warp import warp

OUTPUT = (20, 28)


def random_matrices(count=24):
    """They turn, flip and shear, and reach several mirror images away."""
    rng = np.random.default_rng(0)
    return np.dstack([rng.uniform(-0.9, 0.9, (count, 2, 2)), rng.uniform(-70, 70, (count, 2))]).astype(np.float32)


def by_tensorflow(images, matrices, interpolation, size=OUTPUT):
    """TensorFlow's op counts from pixel centres, with x first."""
    starts = matrices @ [0.5, 0.5, 1] - 0.5
    rows = [[x[1], x[0], at[1], y[1], y[0], at[0], 0, 0] for (y, x), at in zip(matrices, starts, strict=True)]
    return tf.raw_ops.ImageProjectiveTransformV3(
        images=images.astype(np.float32),
        transforms=np.float32(rows),
        output_shape=size,
        fill_value=0.0,
        interpolation=interpolation,
        fill_mode="REFLECT",
    ).numpy()


def images_of(shape, count=24):
    return np.stack([noise(seed, *shape) for seed in range(count)])


@pytest.mark.parametrize("shape", [(24, 32, 3), (24, 32, 4), (1, 9, 1), (9, 1, 2), (1, 1, 3)])
def test_bilinear_is_within_two_levels_of_tensorflow(shape):
    images, matrices = images_of(shape), random_matrices()
    ours = kernel.bilinear(tf.constant(images), tf.constant(matrices), OUTPUT)
    theirs = by_tensorflow(images, matrices, "BILINEAR")
    assert difference(ours, theirs).max() <= 2
    assert abs(np.mean(ours.numpy() - theirs)) < 0.2


@pytest.mark.parametrize("size", [OUTPUT, (61, 77)])
def test_three_taps_leave_samples_that_do_not_shrink_as_two_do(size):
    images, matrices = tf.constant(images_of((24, 32, 3))), tf.constant(random_matrices())
    two = kernel.bilinear(images, matrices, size)
    for softens in ([True, False], [False, True], [True, True]):
        assert np.array_equal(kernel.bilinear(images, matrices, size, tf.constant(softens)), two)


@pytest.mark.parametrize("shape", [(24, 32, 3), (24, 32, 4), (1, 9, 1), (9, 1, 2)])
@pytest.mark.parametrize("is_known", [True, False], ids=["static", "padded"])
def test_the_separable_warp_is_the_general_one(shape, is_known):
    images, matrices = images_of(shape), random_matrices() * np.float32([[2.7, 0, 1], [0, 2.7, 1]])
    spec = tf.TensorSpec([len(images), *(shape[:2] if is_known else (None, None)), shape[2]], tf.uint8)
    ours = tf.function(lambda pixels: kernel.separable(pixels, tf.constant(matrices), OUTPUT), input_signature=[spec])
    theirs = kernel.bilinear(tf.constant(images), tf.constant(matrices), OUTPUT, tf.constant([True, True]))
    assert difference(ours(images), theirs).max() <= 2
    unshrunk = np.abs(matrices[..., :2]).max((1, 2)) <= kernel.SOFTEN_FROM
    assert difference(ours(images), by_tensorflow(images, matrices, "BILINEAR"))[unshrunk].max() <= 2


@pytest.mark.parametrize("theirs", [None, "--xla_cpu_prefer_vector_width=128"])
def test_our_flags_reach_xla_and_leave_the_users_alone(tmp_path, theirs):
    """XLA's dump of a program names the flags that it was compiled with."""
    script = "import os, numpy, tfrec_cli; tfrec_cli.Augment(rotation=9)(numpy.zeros((4, 4, 3), 'uint8'));"
    flags = f"--xla_dump_to={tmp_path} {theirs or ''}"
    command = [sys.executable, "-c", script + "print(os.environ['XLA_FLAGS'], end='')"]
    assert subprocess.check_output(command, env=os.environ | {"XLA_FLAGS": flags}, text=True) == flags
    dumps = "".join(path.read_text() for path in tmp_path.iterdir() if path.suffix in (".ll", ".debug_options"))
    assert set(re.findall(r"prefer.vector.width\W+(\d+)", dumps)) == {"128" if theirs else "512"}


def test_a_flag_that_only_jax_knows_is_kept_from_tensorflow_and_for_jax():
    flags = "--xla_gpu_enable_llvm_module_compilation_parallelism=true --xla_tpu_enable_latency_hiding_scheduler=true"
    script = "import os, numpy, tfrec_cli; tfrec_cli.Augment(rotation=9)(numpy.zeros((4, 4, 3), 'uint8'));"
    command = [sys.executable, "-c", script + "print(os.environ['XLA_FLAGS'], end='')"]
    environment = os.environ | {"XLA_FLAGS": flags, "CUDA_VISIBLE_DEVICES": ""}
    assert subprocess.check_output(command, env=environment, text=True) == flags


@pytest.mark.parametrize(
    ("backend", "devices", "kept"),
    [("tensorflow", [], [1, 2]), ("tensorflow", ["GPU"], [0, 1, 2]), ("jax", ["GPU"], [2])],
)
def test_tensorflow_gets_the_flags_for_what_it_runs(tmp_path, monkeypatch, backend, devices, kept):
    flags = ["--xla_gpu_cuda_data_dir='/opt/my cuda'", "--xla_cpu_enable_fast_math=true", "--xla_disable_hlo_passes=x"]
    monkeypatch.setattr(keras.backend, "backend", lambda: backend)
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [kind] * (kind in devices))
    (tmp_path / "flags").write_text("\n".join(flags))
    for given in (" ".join(flags), str(tmp_path / "flags")):
        passed = xla.with_kernel_flags(given).removesuffix(" --xla_cpu_prefer_vector_width=512")
        assert passed == " ".join(flags[index] for index in kept)


def test_two_threads_leave_no_flags_behind(monkeypatch):
    monkeypatch.delenv("XLA_FLAGS", raising=False)
    second_is_in, first_is_out = threading.Event(), threading.Event()

    def second():
        with xla._kernel_flags():
            second_is_in.set()
            first_is_out.wait()

    thread = threading.Thread(target=second)
    with xla._kernel_flags():
        thread.start()
        second_is_in.wait(0.2)  # it gets in only if nothing keeps it out
    first_is_out.set()
    thread.join()
    assert "XLA_FLAGS" not in os.environ


def test_nearest_picks_the_pixels_that_tensorflow_does():
    images, matrices = images_of((24, 32, 3)), random_matrices()
    ours = kernel.nearest(tf.constant(images), tf.constant(matrices), OUTPUT)
    assert (difference(ours, by_tensorflow(images, matrices, "NEAREST")) > 0).mean() < 0.001  # ties


def test_an_output_of_unknown_size_is_tiled_without_seams():
    images, matrices = images_of((24, 32, 3), 2), random_matrices(2)
    ours = kernel.bilinear(tf.constant(images), tf.constant(matrices), tf.unstack(tf.constant([130, 300])))
    assert difference(ours, by_tensorflow(images, matrices, "BILINEAR", (130, 300))).max() <= 2


def test_floats_get_the_same_warp_as_bytes():
    images, matrices = images_of((24, 32, 3)), tf.constant(random_matrices())
    of_bytes, of_floats = (warp(tf.constant(images, dtype), matrices, OUTPUT, 1) for dtype in (tf.uint8, tf.float32))
    assert difference(of_bytes, of_floats).max() <= 2


def test_a_tensorflow_that_cannot_compile_is_noticed(monkeypatch):
    def refuse(*arguments):
        raise tf.errors.UnimplementedError(None, None, "Could not find compiler for platform Host")

    assert xla._can_compile.__wrapped__()
    monkeypatch.setattr(xla, "_trace", refuse)
    assert not xla._can_compile.__wrapped__()


def test_images_of_many_sizes_come_to_few_shapes():
    flatten = tf.function(xla.flattened, input_signature=[tf.TensorSpec([1, None, None, 1])])
    shapes = {tuple(flatten(tf.ones([1, side, 2 * side, 1])).shape) for side in range(10, 700, 7)}
    assert len(shapes) == 5
