"""tfrec.batches: shards or images as a keras.utils.PyDataset."""

from dataclasses import fields
from typing import Any

from tfrec_cli import checks
from tfrec_cli.api.feeds import open_feed
from tfrec_cli.errors import OptionError
from tfrec_cli.reader.options import Order, Output
from tfrec_cli.reader.random_access import RandomAccess
from tfrec_cli.sources.options import Source


def batches(
    source: Source,
    *,
    split: str | None = None,
    batch_size: int = 32,
    shuffle: bool | None = None,
    seed: int | None = None,
    drop_remainder: bool = False,
    shard: tuple[int, int] | None = None,
    workers: int = 1,
    max_queue_size: int = 10,
    use_multiprocessing: bool = False,
    **options: Any,
) -> Any:
    """Batches of numpy arrays with a length and indexing. A shuffled order is drawn anew for each epoch.

    `options` are those of `load` that describe a sample (size, one_hot, augment, ...) or the input.
    `workers` and `max_queue_size` are Keras's: the threads that fetch batches, and how far ahead.
    """
    if use_multiprocessing:
        raise OptionError(
            "use_multiprocessing is refused: a forked process that has TensorFlow loaded can hang. "
            "Each batch already uses all cores."
        )
    if streaming := sorted(options.keys() & {field.name for field in fields(Order)}):
        raise OptionError(f"{streaming[0]} is an option of tfrec.load, and not of tfrec.batches")
    order = Order(
        batch_size=checks.whole("batch_size", batch_size),
        drop_remainder=drop_remainder,
        shuffle=shuffle,
        seed=seed,
        shard=shard,
    )
    described = {field.name: options.pop(field.name) for field in fields(Output) if field.name in options}
    feed, plan, order = open_feed(source, split, Output(**described), order, options)
    from tfrec_cli.reader.sequence import Batches

    record = feed.record or RandomAccess(feed.files)
    return Batches(record, feed.share(shard), plan, order, workers=workers, max_queue_size=max_queue_size)
