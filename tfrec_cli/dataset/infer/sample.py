"""A few records from across a set, from which its schema is detected."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from tfrec_cli.dataset.files import RecordSet
from tfrec_cli.tfrecord.example import Example, FeatureType, parse_example
from tfrec_cli.tfrecord.scan import intact_records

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
        """Returns the records with at least one value under `key`."""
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
    """Returns the first intact records of files spread over the set."""
    files = [file for file in records.files if file.bytes]
    step = max(1, -(-len(files) // _FILES))
    share = min(len(files), _FILES) or 1
    examples: list[Example] = []
    complete = step == 1
    for file in files[::step]:
        payloads, left = intact_records(file.path), _BYTES // share
        for _, payload in islice(payloads, _RECORDS // share):
            examples.append(parse_example(payload))
            left -= len(payload)
            if left < 0:
                break
        complete = complete and next(payloads, None) is None
    return RecordSample(examples, complete)
