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
    if not (order.shard or keras_divides()) and (hosts := _jax_processes()) > 1:
        raise OptionError(
            f"JAX runs in {hosts} processes, and nothing divides the data among them. Pass "
            "shard=(jax.process_index(), jax.process_count()), or shard=(0, 1) to read every record in this one."
        )
    if order.shard or not has_peers():
        return order
    return replace(order, seed=0 if order.seed is None else order.seed, ordered=True)


def has_peers() -> bool:
    """Returns whether this process belongs to a TensorFlow cluster, or Keras divides its data among processes."""
    with tf.init_scope():
        jobs = {tf.DeviceSpec.from_string(device.name).job for device in tf.config.list_logical_devices()}
    return bool(jobs - {None, "localhost"}) or keras_divides()


def keras_divides() -> bool:
    distribution = keras.distribution.distribution()
    # Older releases of Keras have only the private name.
    shards = getattr(distribution, "auto_shard_dataset", getattr(distribution, "_auto_shard_dataset", True))
    return bool(_keras_has_processes() and shards)


def shares_in_step(order: Order) -> int:
    """Returns the number of shares whose processes wait for each other at every step of Keras or JAX."""
    if order.shard:
        return order.shard[1] if _keras_has_processes() or _jax_processes() > 1 else 1
    return getattr(keras.distribution.distribution(), "num_data_shards", 1) if keras_divides() else 1


def _keras_has_processes() -> bool:
    return getattr(keras.distribution.distribution(), "_is_multi_process", False)


def _jax_processes() -> int:
    """Returns the number of JAX's processes. A JAX that has not started is not asked, as it would take the GPU."""
    is_connected = getattr(sys.modules.get("jax.distributed"), "is_initialized", bool)
    has_devices = getattr(sys.modules.get("jax._src.xla_bridge"), "backends_are_initialized", bool)  # as on a TPU pod
    return int(sys.modules["jax"].process_count()) if is_connected() or has_devices() else 1
