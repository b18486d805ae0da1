"""Builds from archives, Parquet, arrays and shards, against the same folder and against what people run today."""

import argparse
import sys
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks import inputs
from benchmarks.timing import TFREC, in_turn, print_header, print_row, run

OUT, UNPACKED = inputs.WORK / "out", inputs.WORK / "unpacked"
_ARRAYS = """
import numpy as np, sys
count, pictures = int(sys.argv[2]), np.load(sys.argv[1])
images, labels = pictures[np.arange(count) % len(pictures)], np.arange(count) % 10
images[:, 0, :4, 0] = np.arange(count, dtype=np.uint32).view(np.uint8).reshape(-1, 4)
"""
_OURS = _ARRAYS + "import tfrec_cli as tfrec; tfrec.build(images, sys.argv[3], labels=labels)"
_LOOP = f"""{_ARRAYS}
import tensorflow as tf
from benchmarks.build_peers import tf_example
with tf.io.TFRecordWriter(sys.argv[3] + ".tfrecord") as writer:
    for number, (image, label) in enumerate(zip(images, labels)):
        writer.write(tf_example(tf, tf.io.encode_png(image).numpy(), image.shape, label, str(number)))
"""
_GENERATOR = """
import numpy as np, sys, tfrec_cli as tfrec
rng = np.random.default_rng(0)
rows = ({"image": rng.integers(0, 256, (128, 128, 3), np.uint8), "label": n % 10} for n in range(int(sys.argv[1])))
tfrec.build(rows, sys.argv[2])
"""
_UNPACK_PARQUET = """
import os, sys, pyarrow.parquet as pq
for batch in pq.ParquetFile(sys.argv[1]).iter_batches(100):
    for row in batch.to_pylist():
        os.makedirs(folder := f"{sys.argv[2]}/{row['label']}", exist_ok=True)
        with open(f"{folder}/{row['image']['path']}", "wb") as file:
            file.write(row["image"]["bytes"])
"""


def zipped(folder: Path) -> Path:
    def fill(out: Path) -> None:
        with zipfile.ZipFile(out / "photos.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for path in inputs.files_in(folder, ".jpg"):
                archive.write(path, path.relative_to(folder))

    return inputs.once("zip", folder, fill) / "photos.zip"


def as_parquet(folder: Path) -> Path:
    """A file as Hugging Face writes it: row groups of 100 pictures, with Snappy."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def fill(out: Path) -> None:
        paths = inputs.files_in(folder, ".jpg")
        schema = pa.schema({"image": pa.struct({"bytes": pa.binary(), "path": pa.string()}), "label": pa.int64()})
        with pq.ParquetWriter(out / "train.parquet", schema) as writer:
            for start in range(0, len(paths), 100):
                rows = [
                    {"image": {"bytes": path.read_bytes(), "path": path.name}, "label": int(path.parent.name[-1])}
                    for path in paths[start : start + 100]
                ]
                writer.write_table(pa.Table.from_pylist(rows, schema))

    return inputs.once("parquet", folder, fill) / "train.parquet"


def build(source: Path, out: Path = OUT) -> list[object]:
    return [*TFREC, "build", source, "-o", out, "-q"]


def unpack_and_build(*unpack: object) -> list[object]:
    script = (
        "import subprocess as s, sys; a = sys.argv; at = a.index('+'); s.check_call(a[1:at]); s.check_call(a[at+1:])"
    )
    return [sys.executable, "-c", script, sys.executable, *unpack, UNPACKED, "+", *build(UNPACKED)]


def compare(title: str, commands: Mapping[str, Sequence[object]], rounds: int) -> None:
    runs = in_turn(commands, rounds, lambda _: inputs.remove(OUT.name, UNPACKED.name))
    first = next(iter(runs.values())).seconds
    for name, result in runs.items():
        cells = f"{result.seconds:.2f}", f"{result.seconds / first:.2f}×", f"{result.largest_process / 1e6:,.0f}"
        print_row(title, name, *cells)
        title = ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    inputs.add_arguments(parser)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    photos = inputs.heavy_photos(10_000, given.photos)
    archive, parquet = zipped(photos), as_parquet(photos)
    shards = inputs.once("shards", photos, lambda out: run(build(photos, out / "built"))) / "built"
    print_header("Work", "From", "Seconds", "Against the first", "Peak MB, largest process")
    commands = {
        "a folder": build(photos),
        "a zip": build(archive),
        "a zip, unpacked first": unpack_and_build("-m", "zipfile", "-e", archive),
        "Parquet": build(parquet),
        "Parquet, unpacked first": unpack_and_build("-c", _UNPACK_PARQUET, parquet),
        "shards": build(shards),
    }
    compare("10,000 110 kB JPEGs", commands, given.rounds)
    arrays = inputs.tiny_arrays(given.photos)
    scripts = {"an array": _OURS, "the usual loop": _LOOP}
    commands = {name: [sys.executable, "-c", script, arrays, 50_000, OUT] for name, script in scripts.items()}
    compare("50,000 arrays of 32×32 to PNG", commands, given.rounds)
    commands = {f"a generator of {n:,}": [sys.executable, "-c", _GENERATOR, n, OUT] for n in (2_000, 20_000)}
    compare("Arrays of 128×128", commands, 1)


if __name__ == "__main__":
    main()
