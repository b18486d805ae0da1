"""A Keras PyDataset over the same decoding and augmentation as load."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import keras
import numpy as np

from tfrec_cli.errors import OptionError
from tfrec_cli.reader.distribute import agreed_order, shares_in_step
from tfrec_cli.reader.feed import Feed
from tfrec_cli.reader.options import Order
from tfrec_cli.reader.pipeline import batch_reader
from tfrec_cli.reader.plan import ReadPlan
from tfrec_cli.reader.stream import seed_for
from tfrec_cli.text import plural


class Batches(keras.utils.PyDataset):  # type: ignore[misc]
    """Batches of numpy arrays by number. Within an epoch, a number always gives the same batch."""

    def __init__(
        self, record: Callable[[int], bytes], feed: Feed, plan: ReadPlan, order: Order, **threads: int
    ) -> None:
        super().__init__(**threads)
        order = agreed_order(order)
        self.classes = self.class_names = feed.classes and list(feed.classes)
        self._record, self._records, self._order = record, np.asarray(feed.share(order.shard)), order
        self._size = order.batch_size or 1
        self._samples = _epoch_samples(feed, order)
        self._read = batch_reader(plan, replace(order, drop_remainder=False))
        self._random = np.random.default_rng(seed_for(order, "batches") or np.random.randint(2**31))
        self.on_epoch_end()

    def on_epoch_end(self) -> None:
        records = self._random.permutation(self._records) if self._order.shuffle else self._records
        self._epoch = np.resize(records, self._samples), self._random.integers(2**63, size=self._samples)

    def __len__(self) -> int:
        return self._order.steps(self._samples)

    def __getitem__(self, index: int) -> Any:
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no batch {index}; there are {len(self)}")
        start = index % len(self) * self._size
        numbers, seeds = (column[start : start + self._size] for column in self._epoch)
        return self._read([self._record(int(number)) for number in numbers], seeds)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))


def _epoch_samples(feed: Feed, order: Order) -> int:
    """Returns the length of an epoch in samples. Processes that train in step need equally many full batches."""
    shares, size = shares_in_step(order), order.batch_size or 1
    if shares == 1:
        return len(feed.share(order.shard))
    if not (steps := replace(order, batch_size=size * shares).steps(feed.records)):
        raise OptionError(
            f"drop_remainder=True would drop all {plural(feed.records, 'record')}, since each of {shares} processes "
            f"takes a batch of {size}. Use a smaller batch_size."
        )
    return steps * size * (1 if order.shard else shares)  # without `shard`, Keras deals out the batches
