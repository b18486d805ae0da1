"""The order of records: reading files, shuffling and balancing, all before anything is decoded."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import loky
import numpy as np
import tensorflow as tf

from tfrec_cli import fs
from tfrec_cli.augment import draws
from tfrec_cli.augment.xla import Tensor, no_autograph
from tfrec_cli.errors import DataError, OptionError
from tfrec_cli.reader import parse
from tfrec_cli.reader.feed import Feed, FileRun, dealt_place
from tfrec_cli.reader.options import Order
from tfrec_cli.text import format_list, printable
from tfrec_cli.tfrecord.scan import missed_by_tensorflow

Dataset: TypeAlias = Any

_FILES_AT_ONCE = 16  # not the number of cores, which would make the order depend on the machine
# One thread reads and checksums records of these sizes for only so many cores. Larger ones would fill its buffers.
_LARGE_RECORDS, _CORES_PER_READER = range(50_000, 5_000_000), 3
_RECORD_OVERHEAD = 200  # bytes that a buffer needs for each record, beyond the record


def seed_for(order: Order, purpose: str) -> int | None:
    """Returns a seed that differs for each purpose and for each worker."""
    if order.seed is None:
        return None
    words = f"{order.seed} {purpose} {order.shard[0] if order.shard else 0}"
    return int.from_bytes(hashlib.sha256(words.encode()).digest()[:7], "little") + 1


def random_seeds(order: Order, purpose: str) -> Dataset:
    """Returns an endless int64 stream, new in each epoch."""
    return tf.data.Dataset.random(seed_for(order, purpose), rerandomize_each_iteration=True)


def _check_schemes(runs: Sequence[FileRun]) -> None:
    """Refuses URLs of a kind for which TensorFlow has no file system."""
    schemes = sorted(set(tf.io.gfile.get_registered_schemes()) - {"", "file", "ram"})
    for run in runs:
        scheme, is_url, _ = run.file.path.partition("://")
        if is_url and scheme not in schemes:
            raise DataError(
                f"{printable(run.file.path)}: this TensorFlow cannot open {scheme}:// (it has "
                f"{format_list(f'{known}://' for known in schemes) or 'no remote file system'}). Copy the shards to a "
                "disk or mount the store, or use tfrec.batches, which reads through fsspec."
            )


def read_files(feed: Feed, order: Order) -> Dataset:
    runs = feed.runs(order.shard)
    _check_schemes(runs)
    compressions = ["" if run.file.compression == "none" else run.file.compression.upper() for run in runs]
    # As bytes, since a file's name need not be valid UTF-8.
    paths = [fs.absolute(run.file.path).encode(errors="surrogateescape") for run in runs]
    numbers = np.array([(run.skip, run.records, run.start) for run in runs], np.int64).T
    # TensorFlow stops early in some gzip files of several members, so their last records are supplied as constants.
    stops, missed = zip(*(missed_by_tensorflow(run.file.path, run.file.compression) for run in runs), strict=True)
    tails = tf.constant([payload for tail in missed for payload in tail], tf.string)
    bounds = np.cumsum([0, *map(len, missed)])
    mends = np.column_stack([stops, bounds[:-1], bounds[1:]]).astype(np.int64)
    files = tf.data.Dataset.from_tensor_slices((paths, compressions, *numbers, mends))
    if order.shuffle:
        files = files.shuffle(len(runs), seed_for(order, "files"))

    def read(path: Tensor, compression: Tensor, skip: Tensor, count: Tensor, start: Tensor, mend: Tensor) -> Dataset:
        records = tf.data.TFRecordDataset(path, compression)
        if any(missed):
            records = records.take(mend[0]).concatenate(tf.data.Dataset.from_tensor_slices(tails[mend[1] : mend[2]]))
        records = records.skip(skip).take(count) if order.shard and feed.shuffled else records
        # TensorFlow ends silently at a file that was cut between records; the count turns that into an error.
        records = records.apply(tf.data.experimental.assert_cardinality(count))
        return _dealt(records.enumerate(start), *order.shard) if order.shard and feed.deals(order.shard) else records

    if order.ordered and not order.shuffle:
        return files.flat_map(no_autograph(read))
    is_slow = any(run.file.compression != "none" or "://" in run.file.path for run in runs)
    outruns_one_reader = int(feed.record_bytes) in _LARGE_RECORDS and loky.cpu_count() > _CORES_PER_READER
    parallel, files_at_once = not order.ordered or is_slow or outruns_one_reader, min(len(runs), _FILES_AT_ONCE)
    return files.interleave(
        no_autograph(read),
        cycle_length=files_at_once,
        num_parallel_calls=files_at_once if parallel else None,  # AUTOTUNE is a third slower here
        deterministic=order.ordered if parallel else None,
    )


def _dealt(numbered: Dataset, index: int, count: int) -> Dataset:
    own = numbered.filter(no_autograph(lambda number, _: number % count == dealt_place(number // count, index, count)))
    return own.map(no_autograph(lambda _, record: record))


def read_once(feed: Feed, order: Order) -> Dataset:
    """Reads this worker's records once. Shuffling mixes the files, or all the images of a folder."""
    if feed.record is None:
        return read_files(feed, order)
    share = np.asarray(feed.share(order.shard), np.int64)
    indices, record = tf.data.Dataset.from_tensor_slices(share), feed.record
    if order.shuffle:
        indices = indices.shuffle(len(share), seed_for(order, "files"))

    def made(index: Tensor) -> Tensor:
        # In an object array, since numpy's own byte strings lose their trailing zeros.
        data = tf.numpy_function(lambda at: np.array(record(int(at)), object), [index], tf.string, stateful=False)
        return tf.ensure_shape(data, [])

    return indices.map(no_autograph(made), tf.data.AUTOTUNE, deterministic=order.ordered)


def buffer_records(feed: Feed, order: Order) -> int:
    buffers = 2 if order.balance else 1
    return max(1, int(order.shuffle_bytes / buffers / (feed.record_bytes + _RECORD_OVERHEAD)))


def label_of(record: Tensor, feed: Feed) -> Tensor:
    assert feed.schema.label
    features = parse.parse(record[None], feed.schema.select(["label"]))
    return tf.cast(parse.stored_labels(features, feed.schema.label)[0], tf.int64)


def class_counts(feed: Feed, order: Order) -> Sequence[int]:
    label = feed.schema.label
    if not label or label.multi or label.width or label.type == "float":
        raise OptionError("balance=True needs one class label in each record, and these records have none")
    counts = None if order.shard else feed.class_counts
    if not counts:
        labels = read_once(feed, Order(shard=order.shard)).map(no_autograph(lambda record: label_of(record, feed)))
        counts = Counter(np.concatenate(list(labels.batch(4096).as_numpy_iterator())).tolist())
    if max(counts) < 0:
        raise OptionError("balance=True needs class labels, and every record's label is negative")
    return [counts.get(id_, 0) for id_ in range(max(counts) + 1)]


def balanced(items: Dataset, counts: Sequence[int], order: Order) -> Dataset:
    """Repeats the items of (item, label) pairs so that every class has the same share, on average."""
    present = np.count_nonzero(counts)
    copies = [sum(counts) / present / count if count else 0.0 for count in counts]

    def copied(pair: tuple[Any, Tensor], seed: Tensor) -> Dataset:
        item, label = pair
        mean = tf.gather([0.0, *copies], tf.maximum(label + 1, 0))
        return tf.data.Dataset.from_tensors(item).repeat(tf.cast(mean + draws.uniform(seed, "copies"), tf.int64))

    return tf.data.Dataset.zip(items, random_seeds(order, "balance")).flat_map(no_autograph(copied))
