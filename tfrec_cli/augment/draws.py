"""Random numbers as a pure function of each sample's seed, so that batching and threads cannot change them."""

import zlib

import numpy as np
import tensorflow as tf

from tfrec_cli.augment.xla import Tensor


def mixed(seeds: Tensor, salt: Tensor) -> Tensor:
    """Returns new int64 seeds from int64 `seeds` and `salt`: one step of SplitMix64."""
    bits = tf.bitcast(seeds, tf.uint64) + tf.cast(salt + 1, tf.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = tf.bitwise.bitwise_xor(bits, tf.bitwise.right_shift(bits, np.uint64(shift))) * np.uint64(factor)
    return tf.bitcast(bits, tf.int64)


def uniform(seeds: Tensor, name: str, low: Tensor = 0.0, high: Tensor = 1.0) -> Tensor:
    """Returns one float32 in [low, high) for each seed. Each `name` has its own stream."""
    bits = mixed(seeds, tf.constant(zlib.crc32(name.encode()), tf.int64))
    return low + (high - low) * (tf.cast(tf.bitwise.bitwise_and(bits, 2**24 - 1), tf.float32) / 2**24)


def around_zero(seeds: Tensor, name: str, most: float) -> Tensor:
    return uniform(seeds, name, -most, most)


def whole(seeds: Tensor, name: str, most: Tensor) -> Tensor:
    """Returns one of 0, 1, … `most`, as float32."""
    return tf.minimum(tf.floor(uniform(seeds, name) * (most + 1)), most)
