"""Tracing helpers: small functions go through XLA where there is one, with few shapes to compile."""

import functools
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeAlias

import tensorflow as tf

Tensor: TypeAlias = Any

_SUSPENDED = ContextVar("suspended", default=False)
_LEAST_SIDE = 256  # of a padded picture
# tf.data already gives each core a sample. XLA would split every small stage over all cores again, and wait for them.
_FLAGS = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
# XLA ends the process at a flag that it does not know, so this one goes only to versions that are known to have it.
if tuple(map(int, tf.__version__.split(".")[:2])) <= (2, 22):
    _FLAGS["xla_cpu_prefer_vector_width"] = "512"
_FLAGS_LOCK = threading.Lock()


@contextmanager
def _kernel_flags() -> Iterator[None]:
    """Puts TensorFlow's flags into the environment, and restores it. XLA reads them once, when it first compiles."""
    with _FLAGS_LOCK:
        given = os.environ.get("XLA_FLAGS")
        os.environ["XLA_FLAGS"] = with_kernel_flags(given or "")
        try:
            yield
        finally:
            if given is None:
                del os.environ["XLA_FLAGS"]
            else:
                os.environ["XLA_FLAGS"] = given


def with_kernel_flags(given: str) -> str:
    """Returns the flags in XLA_FLAGS, or in the file that it names, that concern TensorFlow, and the kernel's."""
    if given.strip() and not given.lstrip().startswith("--"):
        try:
            given = Path(given).read_text(errors="surrogateescape")
        except OSError:
            return given  # XLA reports it
    flags = filter(_concerns_tensorflow, re.split(r"\s+(?=--)", given.strip()))
    return " ".join([*flags, *(f"--{name}={value}" for name, value in _FLAGS.items() if name not in given)])


def _concerns_tensorflow(flag: str) -> bool:
    """Returns whether a flag bears on what TensorFlow runs. JAX reads the same variable, and knows other flags."""
    if (keras := sys.modules.get("keras")) and keras.backend.backend() != "tensorflow":  # it runs only the kernel
        return flag.removeprefix("--").startswith(tuple(_FLAGS))
    device = re.match(r"--xla_(gpu|tpu)_", flag)
    return not device or bool(tf.config.get_visible_devices(device[1].upper()))


@contextmanager
def suspended() -> Iterator[None]:
    """What is traced in this block uses TensorFlow's own ops. For a few pictures that is quicker than compiling."""
    token = _SUSPENDED.set(True)
    try:
        yield
    finally:
        _SUSPENDED.reset(token)


def available() -> bool:
    return not _SUSPENDED.get() and _can_compile()


@functools.cache
def _can_compile() -> bool:
    """Returns whether TensorFlow has XLA for the CPU. If nothing was compiled before, this also sets its flags."""
    with tf.init_scope(), tf.device("CPU"), _kernel_flags():
        try:
            _trace(tf.square, (tf.TensorSpec([]),), ())(tf.constant(1.0))
        except tf.errors.OpError:
            return False
    return True


@functools.lru_cache(maxsize=1024)
def _trace(function: Callable[..., Any], specs: tuple[Any, ...], fixed: tuple[tuple[str, Any], ...]) -> Any:
    """XLA caches programs by trace, so sharing traces saves later datasets from compiling again."""

    def stage(*tensors: Tensor) -> Any:
        return function(*tensors, **dict(fixed))

    stage.__name__ = function.__name__.strip("_")
    return tf.function(stage, jit_compile=True, autograph=False).get_concrete_function(*specs)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes `function` one XLA program. Positional arguments are tensors; keywords are hashable constants."""

    @functools.wraps(function)
    def call(*tensors: Tensor, **fixed: Any) -> Any:
        if not available():
            return function(*tensors, **fixed)
        specs = tuple(tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in tensors)
        return _trace(function, specs, tuple(fixed.items()))(*tensors)

    return call


def no_autograph(function: Callable[..., Any]) -> Any:
    """Exempts `function`, and all that it calls, from AutoGraph's slow rewriting."""
    return tf.autograph.experimental.do_not_convert(function)


def flattened(pixels: Tensor) -> Tensor:
    """Reshapes [B, H, W, C] to [B, N, C].

    XLA compiles once for each shape, so where sizes vary N is padded with zeros to a power of two.
    """
    batch, height, width, channels = dimensions(pixels)
    if pixels.shape[1:].is_fully_defined() or not available():
        return tf.reshape(pixels, [batch, height * width, channels])
    padded = _padded(tf.reshape(pixels, [batch, -1]), 1, _power_of_two(height * width, _LEAST_SIDE**2) * channels)
    return tf.reshape(padded, [batch, -1, channels])


def as_rows(pixels: Tensor) -> Tensor:
    """Reshapes [B, H, W, C] to [B, H, W × C]. Where sizes vary, H and W are padded to powers of two."""
    batch, height, width, channels = dimensions(pixels)
    rows = tf.reshape(pixels, [batch, height, width * channels])
    if pixels.shape[1:].is_fully_defined():
        return rows
    height, width = tf.unstack(_power_of_two(size_of(pixels), _LEAST_SIDE))
    return _padded(_padded(rows, 2, width * channels), 1, height)


def _power_of_two(counts: Tensor, least: int) -> Tensor:
    """Rounds up to `least` times a power of two."""
    powers = tf.constant([least << doubling for doubling in range(15)])
    return tf.reduce_min(tf.where(powers >= tf.expand_dims(counts, -1), powers, powers[-1]), -1)


def _padded(tensor: Tensor, axis: int, length: Tensor) -> Tensor:
    """Appends zeros along an axis. `tf.pad` is several times slower."""
    shape = dimensions(tensor)
    shape[axis] = length - shape[axis]
    return tf.concat([tensor, tf.zeros(shape, tensor.dtype)], axis)


def dimensions(tensor: Tensor) -> list[Any]:
    """Returns each dimension as an int where it is known, else as a tensor."""
    running = tf.unstack(tf.shape(tensor))
    return [running[axis] if known is None else known for axis, known in enumerate(tensor.shape)]


def size_of(pixels: Tensor) -> Tensor:
    """Returns the height and width of [B, H, W, C], as int32 [2]."""
    known = pixels.shape[1:3]
    return tf.constant(known.as_list()) if known.is_fully_defined() else tf.shape(pixels)[1:3]
