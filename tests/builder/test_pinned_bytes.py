"""Fresh builds give pinned bytes, so a change that only moves code cannot change a dataset.

No library's version plays a part: pictures are either kept, or stored raw from lossless files that are made here byte
by byte. After an intended change, `python -m tests.builder.test_pinned_bytes` rewrites the digests.
"""

import hashlib
import json
import struct
import tempfile
import zlib
from pathlib import Path

import numpy as np
import pytest

import tfrec_cli as tfrec
from tests.folders import SAMPLE_DATA, png_file, put, snapshot

DIGESTS = Path(__file__).with_name("pinned_bytes.json")
GREY, RGB = 0, 2  # PNG's colour types


def png(pixels):
    """A PNG file whose rows lie in one stored deflate block, since compressors differ between versions."""
    height, width, channels = pixels.shape
    rows = b"".join(b"\0" + row.astype(pixels.dtype.newbyteorder(">")).tobytes() for row in pixels)
    stream = b"\x78\x01\x01" + struct.pack("<HH", len(rows), len(rows) ^ 0xFFFF) + rows
    header = struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, GREY if channels == 1 else RGB)
    return png_file((b"IHDR", header), (b"IDAT", stream + struct.pack(">I", zlib.adler32(rows))), (b"IEND", b""))


def ramp(number, size=(10, 14), channels=3, dtype=np.uint8):
    y, x, channel = np.indices((*size, channels))
    return png((37 * number + 301 * y + 7 * x + 83 * channel).astype(dtype))


def bands(number, size=(10, 14)):
    y, x, _ = np.indices((*size, 1))
    return png(np.array([0, 1, 2, 255], np.uint8)[(number + y // 5 + x // 4) % 4])


def files(pattern, make=ramp, count=6, **options):
    return {pattern.format(number): make(number, **options) for number in range(count)}


PAIRS = files("images/{}.png") | files("masks/{}.png", bands) | {"classes.txt": "sky\nroad\ncar\n"}
TARGETS = files("images/{}.png") | files("targets/{}.png", size=(20, 28), channels=1)
TAGGED = files("{}.png") | {"labels.csv": "id,labels\n0,a;b\n1,b\n2,c;a\n3,a\n4,a;b;c\n5,c\n"}
IN_SPLITS = files("train/cat/{}.png") | files("train/dog/{}.png", channels=1) | files("val/dog/{}.png", size=(6, 5))

# Each case has a source, which is a folder or {name: content}, and build's options.
CASES = {
    "classes": (SAMPLE_DATA / "shapes", {}),
    "classes_split_ratio": (SAMPLE_DATA / "shapes", {"split_ratio": "train=0.7,val=0.2,test=0.1"}),
    "classes_split_folders": (IN_SPLITS, {}),
    "classes_raw": (IN_SPLITS, {"encoding": "raw", "shuffle": False}),
    "multilabel": (TAGGED, {}),
    "unlabelled": (files("{}.png"), {}),
    "unlabelled_raw_16_bits": (files("{}.png", channels=1, dtype=np.uint16), {"encoding": "raw"}),
    "pairs": (PAIRS, {}),
    "pairs_raw": (PAIRS, {"encoding": "raw"}),
    "targets": (TARGETS, {}),
    "targets_raw": (TARGETS, {"encoding": "raw"}),
    "tiles_raw": (PAIRS, {"encoding": "raw", "tile": (6, 8), "overlap": 2}),
    "tiles_raw_padded": (PAIRS, {"encoding": "raw", "tile": (12, 8)}),
    "tf_models_classes": (SAMPLE_DATA / "shapes", {"layout": "tf-models"}),
    "tf_models_pairs": (PAIRS, {"layout": "tf-models"}),
    "shards_by_size": (SAMPLE_DATA / "shapes", {"shard_size": "150kB", "seed": 7}),
    "shards_by_count": (PAIRS, {"encoding": "raw", "min_shards": 3}),
}


def digests_of(case, folder):
    source, options = CASES[case]
    if isinstance(source, dict):
        for name, content in source.items():
            put(folder / "in" / name, content)
        source = folder / "in"
    tfrec.build(source, folder / "out", **options)
    return {name: hashlib.sha256(data).hexdigest() for name, data in snapshot(folder / "out").items()}


@pytest.mark.parametrize("case", CASES)
def test_a_fresh_build_gives_the_pinned_bytes(tmp_path, case):
    assert digests_of(case, tmp_path) == json.loads(DIGESTS.read_text())[case]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        DIGESTS.write_text(json.dumps({case: digests_of(case, Path(root, case)) for case in CASES}, indent=1) + "\n")
