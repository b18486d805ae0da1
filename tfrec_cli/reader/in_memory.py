"""The pipeline on records that are already in memory, for commands that show what training would get."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import tensorflow as tf

from tfrec_cli.augment import xla
from tfrec_cli.errors import DataError
from tfrec_cli.reader.options import Order
from tfrec_cli.reader.pipeline import batch_reader, samples
from tfrec_cli.reader.plan import ReadPlan
from tfrec_cli.schema.feature import Record

_DECORATION = re.compile(r"^\w+::\S+: |\{\{function_node.*?\}\}|\[\[.*|\[Op:.*", re.S)
_LONGEST_MESSAGE = 200
_WORTH_COMPILING = 40_000_000  # pixels; TensorFlow's own warp does fewer in less time than XLA takes to compile


@contextmanager
def _as_data_errors() -> Iterator[None]:
    """Turns TensorFlow's error for a record into a DataError, with only its cause as the message."""
    try:
        yield
    except (tf.errors.OpError, UnicodeDecodeError) as error:
        # A message that quotes a record's bytes fails on its way into Python.
        text = (
            error.object.decode(errors="backslashreplace") if isinstance(error, UnicodeDecodeError) else error.message
        )
        cause = _DECORATION.sub("", text.rpartition("transformation with iterator: ")[2])
        raise DataError(" ".join(cause.split())[:_LONGEST_MESSAGE]) from error


def read_each(records: Sequence[bytes], seeds: Sequence[int], plan: ReadPlan) -> Iterator[dict[str, Any]]:
    """Yields each record's arrays by name."""
    seeded = tf.data.Dataset.from_tensor_slices((tf.constant(seeds, tf.int64), list(records)))
    sizes = plan.image.size
    is_little = sizes and len(records) * sizes.max_height * sizes.max_width < _WORTH_COMPILING
    with xla.suspended() if is_little else nullcontext():
        dataset = samples(seeded, plan, Order(), lambda record, _: record, len(records))
    with _as_data_errors():
        yield from dataset.as_numpy_iterator()


class Summarizer:
    """Returns, by tensor name, each record's shape, its least and greatest finite value, and an image's moments."""

    def __init__(self, plan: ReadPlan, most_records: int) -> None:
        self.dtypes: dict[str, str] = {}
        self._may_have_gaps = [name for name, picture in plan.schema.pictures.items() if "float" in picture.dtype]
        self._read = batch_reader(plan, Order(batch_size=most_records), self._summary)

    def _summary(self, sample: Record, plan: ReadPlan) -> dict[str, Any]:
        summary = {}
        for name, tensor in (sample | sample.get("boxes", {})).items():
            self.dtypes[name] = tensor.dtype.name
            count = xla.dimensions(tensor)[0]
            values = tf.reshape(tensor, [count, -1])
            if name in self._may_have_gaps:
                values = _patched(values)
            shapes = tf.tile(tf.shape(tensor)[None, 1:], [count, 1])
            moments = _moments(tensor, name in self._may_have_gaps) if name in plan.schema.inputs else ()
            summary[name] = shapes, tf.reduce_min(values, 1), tf.reduce_max(values, 1), *moments
        return summary

    def __call__(self, records: Sequence[bytes], seeds: Sequence[int]) -> dict[str, Any]:
        with _as_data_errors():
            return dict(self._read(records, seeds))


def _moments(images: xla.Tensor, may_have_gaps: bool) -> tuple[xla.Tensor, ...]:
    """Returns the number, the mean and the variance of the finite values in each image's channels, as [B, C]."""
    batch, height, width, channels = xla.dimensions(images)
    rows = tf.reshape(images, [batch, height, width * channels])  # TensorFlow is slow along a short last axis
    finite = tf.math.is_finite(rows) if may_have_gaps else None

    def total(values: xla.Tensor) -> xla.Tensor:
        columns = tf.reduce_sum(values if finite is None else tf.where(finite, values, 0), 1)
        return tf.reduce_sum(tf.reshape(columns, [batch, width, channels]), 1)

    count = tf.fill([batch, channels], height * width) if finite is None else total(tf.cast(finite, tf.int32))
    means = tf.math.divide_no_nan(total(rows), tf.cast(count, tf.float32))
    squares = tf.math.squared_difference(rows, tf.tile(means, [1, width])[:, None])
    return count, means, tf.math.divide_no_nan(total(squares), tf.cast(count, tf.float32))


def _patched(values: xla.Tensor) -> xla.Tensor:
    """Replaces the values that are not finite by their row's least finite value."""
    finite = tf.math.is_finite(values)
    return tf.where(finite, values, tf.reduce_min(tf.where(finite, values, float("inf")), 1, keepdims=True))
