"""A few records from across a set, from which its layout is detected, and a pass over all of them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from tfrec_cli.dataset.faults import place_text
from tfrec_cli.dataset.files import RecordSet
from tfrec_cli.tfrecord.example import Example, FeatureType, parse_example
from tfrec_cli.tfrecord.scan import RecordBatch, scan

_FILES = 8
_RECORDS = 256
_BYTES = 8_000_000


@dataclass(frozen=True)
class RecordSample:
    examples: list[Example]
    complete: bool  # whether these are all the records

    @cached_property
    def types(self) -> dict[str, FeatureType]:
        found = {key: values.type for example in self.examples for key, values in example.features.items()}
        return dict(sorted(found.items()))

    def having(self, key: str) -> list[Example]:
        """The records with at least one value under `key`."""
        return [each for each in self.examples if each.all(key) and each.features[key].type == self.types[key]]

    def firsts(self, key: str) -> list[Any]:
        return [example.first(key) for example in self.having(key)]

    def lengths(self, key: str) -> set[int]:
        return self._lengths[key]

    @cached_property
    def _lengths(self) -> dict[str, set[int]]:
        lengths = defaultdict(set)
        for example in self.examples:
            for key, found in example.features.items():
                lengths[key].add(len(found.values))
        return lengths


def take_sample(records: RecordSet) -> RecordSample:
    """The first intact records of files spread over the set."""
    files = [file for file in records.files if file.bytes]
    step = max(1, -(-len(files) // _FILES))
    share = min(len(files), _FILES) or 1
    examples: list[Example] = []
    complete = step == 1
    for file in files[::step]:
        payloads, left = _intact_payloads(file.path), _BYTES // share
        for payload in islice(payloads, _RECORDS // share):
            examples.append(parse_example(payload))
            left -= len(payload)
            if left < 0:
                break
        complete = complete and next(payloads, None) is None
    return RecordSample(examples, complete)


def every_example(records: RecordSet) -> Iterator[Example]:
    for file in records.files:
        yield from map(parse_example, _intact_payloads(file.path))


def placed_examples(records: RecordSet) -> Iterator[tuple[str, Example]]:
    """Yields each intact record, with where it is in words."""
    for file in records.files:
        for batch in scan(file.path):
            for number, payload in enumerate(batch.payloads, batch.record) if isinstance(batch, RecordBatch) else ():
                yield place_text(file.path, number), parse_example(payload)


def _intact_payloads(path: str) -> Iterator[bytes]:
    for item in scan(path):
        if isinstance(item, RecordBatch):
            yield from item.payloads
