import random
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tfrec_cli.deflate import deflate


@pytest.mark.parametrize("length", [0, 1, 16, 17, 1000, 300_000])
def test_zlib_inflates_it(length):
    data = bytes(random.Random(length).choices(b"abc", k=length))
    assert zlib.decompress(deflate(data)) == data


def test_another_thread_gives_the_same_bytes():
    generator = random.Random(0)
    inputs = [(generator.randbytes(8) + bytes(100)) * 7 for _ in range(40_000)]
    with ThreadPoolExecutor(1) as pool:
        elsewhere = pool.submit(lambda: [deflate(data) for data in inputs]).result()
    assert sum(deflate(data) != other for data, other in zip(inputs, elsewhere, strict=True)) == 0
