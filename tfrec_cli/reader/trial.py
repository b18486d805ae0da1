"""The pipeline on records that are already in memory, for commands that show what training would get."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

from tfrec_cli.errors import DataError
from tfrec_cli.reader import xla
from tfrec_cli.reader.options import Order
from tfrec_cli.reader.pipeline import batch_reader, samples
from tfrec_cli.reader.plan import Plan
from tfrec_cli.reader.sample import Sample

_DECORATION = re.compile(r"\{\{.*?\}\}|\[\[.*|\[Op:.*|^\s*\(\d\) \w+:|Error in user-defined function.*?:: *\S+: ", re.S)


class Unreadable(DataError):
    """TensorFlow refused a record. The message is its own."""

    def __init__(self, error: Any) -> None:
        lines = [line for line in error.message.split("\n\n")[-1].splitlines() if line.strip()]
        super().__init__(" ".join(_DECORATION.sub("", " ".join(lines)).split())[:300])


def read_each(records: Sequence[bytes], seeds: Sequence[int], plan: Plan) -> Iterator[dict[str, Any]]:
    """Each record's arrays by name."""
    seeded = tf.data.Dataset.from_tensor_slices((list(records), tf.constant(seeds, tf.int64)))
    try:
        yield from samples(seeded, plan, Order(), dict).as_numpy_iterator()
    except tf.errors.OpError as error:
        raise Unreadable(error) from error


class Summariser:
    """Gives, by tensor name, each record's shape and its least and greatest finite value."""

    def __init__(self, plan: Plan, most_records: int) -> None:
        self.dtypes: dict[str, str] = {}
        fields = {"image": plan.image, "mask": plan.layout.mask, "target": plan.layout.target}
        self._may_have_gaps = [name for name, field in fields.items() if field and "float" in field.dtype]
        self._read = batch_reader(plan, Order(batch_size=most_records), self._summary)

    def _summary(self, sample: Sample) -> dict[str, Any]:
        summary = {}
        for name, tensor in sample.items():
            self.dtypes[name] = tensor.dtype.name
            count = xla.dimensions(tensor)[0]
            values = tf.reshape(tensor, [count, -1])
            if name in self._may_have_gaps:
                values = _patched(values)
            shapes = tf.tile(tf.shape(tensor)[None, 1:], [count, 1])
            summary[name] = shapes, tf.reduce_min(values, 1), tf.reduce_max(values, 1)
        return summary

    def __call__(self, records: Sequence[bytes], seeds: Sequence[int]) -> dict[str, Any]:
        try:
            return dict(self._read(records, seeds))
        except tf.errors.OpError as error:
            raise Unreadable(error) from error


def _patched(values: xla.Tensor) -> xla.Tensor:
    """With each row's least finite value in place of those that are not finite."""
    finite = tf.math.is_finite(values)
    return tf.where(finite, values, tf.reduce_min(tf.where(finite, values, float("inf")), 1, keepdims=True))
