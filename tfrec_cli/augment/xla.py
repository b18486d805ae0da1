"""Tracing helpers: small functions go through XLA where there is one, with few shapes to compile."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import tensorflow as tf

Tensor: TypeAlias = Any

_LEAST_PADDED = 1 << 16


@functools.cache
def available() -> bool:
    with tf.init_scope(), tf.device("CPU"):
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
    lengths = tf.constant([_LEAST_PADDED << doubling for doubling in range(15)])
    length = tf.reduce_min(tf.where(lengths >= height * width, lengths, lengths[-1]))
    zeros = tf.zeros([batch, (length - height * width) * channels], pixels.dtype)
    return tf.reshape(tf.concat([tf.reshape(pixels, [batch, -1]), zeros], 1), [batch, length, channels])


def dimensions(tensor: Tensor) -> list[Any]:
    """Returns each dimension as an int where it is known, else as a tensor."""
    running = tf.unstack(tf.shape(tensor))
    return [running[axis] if known is None else known for axis, known in enumerate(tensor.shape)]


def size_of(pixels: Tensor) -> Tensor:
    """Returns the height and width of [B, H, W, C], as int32 [2]."""
    known = pixels.shape[1:3]
    return tf.constant(known.as_list()) if known.is_fully_defined() else tf.shape(pixels)[1:3]
