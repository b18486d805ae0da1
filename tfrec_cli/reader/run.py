"""tfrec.load: shards or images as a tf.data.Dataset, ready for training."""

from dataclasses import fields
from typing import Any

from tfrec_cli import checks
from tfrec_cli.augment.options import Augment
from tfrec_cli.dataset.random_access import RandomAccess
from tfrec_cli.errors import OptionError
from tfrec_cli.reader.open import open_feed
from tfrec_cli.reader.options import Order, Output
from tfrec_cli.sources.options import Source


def load(
    source: Source,
    *,
    split: str | None = None,
    batch_size: int | None = None,
    size: int | tuple[int, int] | None = None,
    fit: str = "stretch",
    channels: int | None = None,
    dtype: str = "float32",
    normalize: str | None = "unit",
    value_range: tuple[float, float] | None = None,
    one_hot: bool = False,
    num_classes: int | None = None,
    augment: Augment | None = None,
    mask_fill: int | None = None,
    shuffle: bool | None = None,
    shuffle_bytes: int = Order.shuffle_bytes,
    seed: int | None = None,
    repeat: bool = False,
    drop_remainder: bool = False,
    cache: bool = False,
    ordered: bool = True,
    balance: bool = False,
    shard: Any = None,
    with_filenames: bool = False,
    **inputs: Any,
) -> Any:
    """A tf.data.Dataset of (image, label), (image, mask), (image, target) or, unlabelled, of images.

    source: shards written by anything, a folder of images, or a list of image paths.
    split: required if there are several.
    batch_size: None gives single samples.
    size, fit: the (height, width) to resize to, by "stretch", "crop" or "pad".
    channels: 1 for grey, 3 for RGB; by default as stored.
    dtype: a float type, or "uint8" or "uint16" for the stored values.
    normalize: "unit" (0 to 1), "signed" (-1 to 1), "imagenet", "per_image", or "none" (the stored scale).
    value_range: the stored values of black and white, such as (0, 4095).
    one_hot, num_classes: labels and masks as vectors, by default as long as the class table.
    mask_fill: the mask's value in padding and constant fill; by default the dataset's ignore value.
    shuffle, shuffle_bytes: by default only train is shuffled in each epoch, in a buffer of this size.
    seed: makes a run repeat exactly; its epochs still differ.
    cache: keeps decoded samples in memory, ahead of shuffling and augmentation.
    ordered: False gives samples as they become ready.
    balance: draws every class equally often.
    shard: (index, count) or a tf.distribute.InputContext: gives that worker's share.
    with_filenames: adds each sample's file name as the last element.
    inputs: for images, build's input options (masks, labels, targets, classes, ...), and split_seed for build's seed;
        for other people's shards, image_key, mask_key, label_key and shape.
    """
    output = Output(
        size=size,
        fit=fit,
        channels=channels,
        dtype=dtype,
        normalize=normalize,
        value_range=value_range,
        one_hot=one_hot,
        num_classes=num_classes,
        augment=augment,
        mask_fill=mask_fill,
        with_filenames=with_filenames,
    )
    order = Order(
        batch_size=batch_size,
        drop_remainder=drop_remainder,
        shuffle=shuffle,
        shuffle_bytes=shuffle_bytes,
        seed=seed,
        repeat=repeat,
        cache=cache,
        ordered=ordered,
        balance=balance,
        shard=(shard.input_pipeline_id, shard.num_input_pipelines) if hasattr(shard, "input_pipeline_id") else shard,
    )
    feed, plan, order = open_feed(source, split, output, order, inputs)
    from tfrec_cli.reader.pipeline import dataset

    return dataset(feed, plan, order)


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
