"""A uniform shuffle of any number of records in bounded memory.

Records that do not fit are dealt at random into scratch files, and each of those is shuffled in turn.
"""

import random
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

from tfrec_cli import fs
from tfrec_cli.tfrecord.framing import frame
from tfrec_cli.tfrecord.scan import read_batches

MEMORY_BYTES = 128_000_000
_OBJECT_BYTES = 48  # what Python adds to each record
_MOST_PILES = 64  # files open at once
_BATCH_BYTES = 2_000_000

Payloads = list[bytes]


def shuffled(
    batches: Iterable[Payloads], records: int, size: int, chance: random.Random, scratch: str
) -> Iterator[Payloads]:
    """Shuffles `batches`: `records` payloads of `size` bytes in all. Scratch files' names start with `scratch`."""
    memory = size + records * _OBJECT_BYTES
    if memory > MEMORY_BYTES and records > 1:
        count = min(_MOST_PILES, 1 + 2 * memory // MEMORY_BYTES)
        for path, own_records, own_size in _deal(batches, [f"{scratch}.{n}" for n in range(count)], chance):
            pile = (batch.payloads for batch in read_batches(path))
            yield from shuffled(pile, own_records, own_size, chance, path)
            fs.remove(path)
        return
    # Of the generator's methods, only random() gives the same stream in every version of Python.
    payloads = sorted((payload for batch in batches for payload in batch), key=lambda _: chance.random())
    step = max(1, _BATCH_BYTES * records // max(memory, 1))
    for start in range(0, len(payloads), step):
        yield payloads[start : start + step]


def _deal(batches: Iterable[Payloads], paths: list[str], chance: random.Random) -> list[tuple[str, int, int]]:
    records, sizes = [0] * len(paths), [0] * len(paths)
    with ExitStack() as stack:
        files = [stack.enter_context(fs.open_file(path, "wb")) for path in paths]
        for batch in batches:
            piles: list[Payloads] = [[] for _ in paths]
            for payload in batch:
                piles[int(chance.random() * len(paths))].append(payload)
            for number, pile in enumerate(piles):
                records[number] += len(pile)
                sizes[number] += files[number].write(frame(pile))
    return list(zip(paths, records, sizes, strict=True))
