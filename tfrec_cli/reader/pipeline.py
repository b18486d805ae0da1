"""The tf.data pipeline: read, cache, shuffle, seed, decode and augment, batch."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import tensorflow as tf

from tfrec_cli.augment.xla import Tensor, no_autograph
from tfrec_cli.reader import stream
from tfrec_cli.reader.decode import check_decodable
from tfrec_cli.reader.distribute import agreed_order, has_peers
from tfrec_cli.reader.feed import Feed
from tfrec_cli.reader.options import Order
from tfrec_cli.reader.plan import ReadPlan
from tfrec_cli.reader.stream import Dataset
from tfrec_cli.reader.transform import decoded, element, for_cache, transformed
from tfrec_cli.schema.feature import Record

Pack = Callable[[Record, ReadPlan], Any]  # turns a record's tensors into an element


def dataset(feed: Feed, plan: ReadPlan, order: Order) -> Dataset:
    order = agreed_order(order)
    # The seeds come first. TensorFlow's automatic sharding gives up on files there, before it has divided them.
    seeded = tf.data.Dataset.zip(stream.random_seeds(order, "augment"), _epochs(feed, plan, order))
    result = samples(seeded, plan, order)
    if not order.repeat:
        length = order.steps(len(feed.share(order.shard)))
        result = result.apply(tf.data.experimental.assert_cardinality(length))
    options, policies = tf.data.Options(), tf.data.experimental.AutoShardPolicy
    options.experimental_distribute.auto_shard_policy = policies.OFF if order.shard else policies.DATA
    return result.prefetch(tf.data.AUTOTUNE).with_options(options)


def _epochs(feed: Feed, plan: ReadPlan, order: Order) -> Dataset:
    """Returns serialized records, or cached samples, in their final order."""
    count = len(feed.share(order.shard))
    counts = stream.class_counts(feed, order) if order.balance else None
    items = stream.read_once(feed, replace(order, shuffle=False, balance=False) if order.cache else order)

    def kept(record: Tensor) -> Any:
        item = _first(for_cache(record[None], plan)) if order.cache else record
        return item if counts is None else (item, stream.label_of(record, feed))

    if order.cache:
        items = items.map(no_autograph(kept), tf.data.AUTOTUNE, deterministic=order.ordered).cache()
    elif counts is not None:
        items = items.map(no_autograph(kept))
    # A buffer of cached samples holds only references to them.
    buffer = count if order.cache else min(count, stream.buffer_records(feed, order))
    if order.shuffle and (order.cache or feed.files):
        items = items.shuffle(buffer, stream.seed_for(order, "records"))
    if counts is None:
        return items.repeat() if order.repeat else items
    items = stream.balanced(items.repeat(), counts, order).shuffle(buffer, stream.seed_for(order, "copies"))
    return items if order.repeat else items.take(count)


def samples(
    seeded: Dataset,
    plan: ReadPlan,
    order: Order,
    pack: Pack = element,
    most_records: int | None = None,
) -> Dataset:
    """Turns (seed, record or cached sample) pairs into batches, or into single samples."""
    check_decodable(plan)

    def read(items: Any, seeds: Tensor) -> Any:
        return pack(transformed(items if order.cache else decoded(items, seeds, plan), seeds, plan), plan)

    def read_one(seed: Tensor, item: Any) -> Any:
        return _first(read(*tf.nest.map_structure(lambda tensor: tensor[None], (item, seed))))

    def read_block(seeds: Tensor, items: Any) -> Any:
        # A short block is filled up, so that XLA has one shape to compile.
        count = tf.size(seeds)
        rows = tf.minimum(tf.range(block), count - 1)
        filled = tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), (items, seeds))
        return tf.nest.map_structure(lambda tensor: tensor[:count], read(*filled))

    size, block = order.batch_size, min(plan.block, most_records or plan.block)
    if plan.block > 1:
        blocks = seeded.batch(block).map(no_autograph(read_block), tf.data.AUTOTUNE, deterministic=order.ordered)
        if size and not has_peers():  # a distribution cannot tell the batch size from `rebatch`
            return blocks.rebatch(size, order.drop_remainder)
        singles = blocks.unbatch()
    else:
        singles = seeded.map(no_autograph(read_one), tf.data.AUTOTUNE, deterministic=order.ordered)
    return singles.batch(size, order.drop_remainder) if size else singles


def batch_reader(plan: ReadPlan, order: Order, pack: Pack = element) -> Callable[..., Any]:
    """Returns a function from one batch's records and seeds to its numpy arrays."""

    def read(records: Tensor, seeds: Tensor) -> Any:
        seeded = tf.data.Dataset.from_tensor_slices((seeds, records))
        return samples(seeded, plan, order, pack, order.batch_size).get_single_element()

    specs = tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.int64)
    traced = tf.function(read, autograph=False).get_concrete_function(*specs)

    def call(records: Sequence[bytes], seeds: Sequence[int]) -> Any:
        batch = traced(tf.constant(records), tf.constant(seeds, tf.int64))
        return tf.nest.map_structure(lambda tensor: tensor.numpy(), batch)

    return call


def _first(block: Any) -> Any:
    return tf.nest.map_structure(lambda tensor: tf.squeeze(tensor, 0), block)
