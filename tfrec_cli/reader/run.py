"""tfrec.load and tfrec.batches."""

from typing import Any

from tfrec_cli.dataset.random_access import RandomAccess
from tfrec_cli.errors import OptionError
from tfrec_cli.options import check_int, keywords
from tfrec_cli.progress import as_progress
from tfrec_cli.reader.open import open_feed
from tfrec_cli.reader.options import SOURCE_OPTIONS, Order, Output
from tfrec_cli.sources.options import Source

_BATCH_ORDER = Order.declared("split", "drop_remainder", "shuffle", "seed", "shard")


@keywords(*Order.declared(), *Output.declared(), *SOURCE_OPTIONS)
def load(source: Source, *, progress: bool = False, **options: Any) -> Any:
    """Returns a tf.data.Dataset of (x, y), such as (image, label), or of x alone. It has `class_names`.

    `source` is shards written by anything, a folder of images, or a list of image paths. `split` may be a list, and
    is required if several are labelled. `progress` shows a bar while a folder's images are checked.
    The options from `image_key` to `shape` are for shards, and those after them for images.
    """
    feed, plan, order = open_feed(source, options, as_progress(progress))
    from tfrec_cli.reader.pipeline import dataset

    result = dataset(feed, plan, order)
    result.class_names = feed.classes and list(feed.classes)
    return result


@keywords(*_BATCH_ORDER, *Output.declared(), *SOURCE_OPTIONS)
def batches(
    source: Source,
    *,
    batch_size: int = 32,
    workers: int = 1,
    max_queue_size: int = 10,
    use_multiprocessing: bool = False,
    progress: bool = False,
    **options: Any,
) -> Any:
    """Returns a keras.utils.PyDataset: batches of numpy arrays with a length and indexing.

    `workers` and `max_queue_size` are Keras's: the threads that fetch batches, and how far ahead.
    """
    if use_multiprocessing:
        raise OptionError(
            "use_multiprocessing is refused: a forked process that has TensorFlow loaded can hang. "
            "Each batch already uses all cores."
        )
    feed, plan, order = open_feed(
        source, options | {"batch_size": check_int("batch_size", batch_size)}, as_progress(progress)
    )
    from tfrec_cli.reader.sequence import Batches

    record = feed.record or RandomAccess(feed.files)
    return Batches(record, feed, plan, order, workers=workers, max_queue_size=max_queue_size)
