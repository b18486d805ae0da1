"""Adapts reading to a process that is one of several that train together."""

import sys
from dataclasses import replace

import keras
import tensorflow as tf

from tfrec_cli.errors import OptionError
from tfrec_cli.reader.options import Order


def agreed_order(order: Order) -> Order:
    """Returns an order that is the same in every process, if TensorFlow or Keras will divide it among them.

    Both give each worker its part of every batch, so workers that shuffle apart would repeat and miss records.
    """
    if order.shard and keras_divides():
        raise OptionError(
            "Keras's distribution already gives each process its share, so shard would divide the data twice. "
            "Leave out shard, or make the distribution with auto_shard_dataset=False."
        )
    if order.shard or not has_peers():
        return order
    return replace(order, seed=0 if order.seed is None else order.seed, ordered=True)


def has_peers() -> bool:
    """Returns whether this process belongs to a TensorFlow cluster or to a multi-process JAX or Keras job."""
    with tf.init_scope():
        jobs = {tf.DeviceSpec.from_string(device.name).job for device in tf.config.list_logical_devices()}
    jax_started = getattr(sys.modules.get("jax.distributed"), "is_initialized", bool)
    return bool(jobs - {None, "localhost"}) or jax_started() or keras_divides()


def keras_divides() -> bool:
    distribution = keras.distribution.distribution()
    # Older releases of Keras have only the private name.
    shards = getattr(distribution, "auto_shard_dataset", getattr(distribution, "_auto_shard_dataset", True))
    return bool(getattr(distribution, "_is_multi_process", False) and shards)
