"""Times inspect beside counting the same records with TFRecordDataset, then extract and repack."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import tfrec_cli as tfrec
from benchmarks import inputs
from benchmarks.timing import TFREC, in_turn, print_header, print_row
from tfrec_cli.text import human_bytes

# Each is given a folder and the count that it must find.
_COUNT = """
import glob, sys, tensorflow as tf
files = glob.glob(glob.escape(sys.argv[1]) + "/*.tfrecord")
assert {} == int(sys.argv[2])
"""
PEERS = {
    "TFRecordDataset, one by one": "sum(1 for _ in tf.data.TFRecordDataset(files))",
    "TFRecordDataset, tuned": (
        "sum(len(batch) for batch in tf.data.TFRecordDataset(files, num_parallel_reads=READS).batch(BATCH))"
    ),
}
_TINY_FILES = 20_000


def photo_shards(work: Path, size: float, photos: Path | None) -> Path:
    files = inputs.files_in(inputs.photos(1000, photos), ".jpg")
    count = round(size * len(files) / sum(path.stat().st_size for path in files))
    tfrec.build(inputs.photos(count, photos), work / "photos", split_ratio={"train": 0.9, "val": 0.1})
    return work / "photos"


def tiny_shards(work: Path, count: int) -> Path:
    """8×8 PNGs with all of build's keys. One built set is merged with copies of itself, to spare the files."""
    rng = np.random.default_rng(0)
    for number in range(min(count, _TINY_FILES)):
        path = work / "tiny-files" / str(number % inputs.CLASSES) / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(inputs.encoded(rng.integers(0, 256, (8, 8, 1), np.uint8)[..., 0], "PNG"))
    tfrec.build(work / "tiny-files", work / "copy-0")
    copies = [shutil.copytree(work / "copy-0", work / f"copy-{n}") for n in range(1, count // _TINY_FILES)]
    tfrec.repack([work / "copy-0", *copies], work / "tiny", shuffle=True, min_shards=4)
    return work / "tiny"


def measure(shards: Path, batch: int, reads: int | None, args: argparse.Namespace) -> None:
    records, out = tfrec.info(shards).records, shards.parent / "out"
    size = sum(path.stat().st_size for path in shards.glob("*.tfrecord"))
    commands = {"inspect": [*TFREC, "inspect", shards]}
    for name, expression in PEERS.items():
        script = _COUNT.format(expression.replace("BATCH", str(batch)).replace("READS", str(reads)))
        commands[name] = [sys.executable, "-c", script, shards, records]
    if not args.targets_only:
        commands |= {
            "inspect --quick": [*TFREC, "inspect", shards, "--quick"],
            "inspect --html": [*TFREC, "inspect", shards, "--html", out / "report.html"],
            "repack": [*TFREC, "repack", shards, "-o", out],
            "repack --shuffle": [*TFREC, "repack", shards, "-o", out, "--shuffle"],
        }
        if records <= 100_000:  # more files would time the file system
            commands["extract"] = [*TFREC, "extract", shards, "-o", out]
    runs = in_turn(commands, args.rounds, lambda name: shutil.rmtree(out, ignore_errors=True))
    for name, run in runs.items():
        ratio = f"{run.seconds / runs['inspect'].seconds:.1f}×" if name in PEERS else ""
        memory = f"{run.largest_process / 1e6:.0f}" if run.largest_process else ""
        print_row(f"{records:,} records, {human_bytes(size)}", name, f"{run.seconds:.2f}", ratio, memory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    inputs.add_arguments(parser)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of records")
    parser.add_argument("--targets-only", action="store_true", help="time only plain inspect and its peers")
    args = parser.parse_args()
    print_header("Data", "Command", "Seconds", "Against inspect", "Peak MB")
    inputs.WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=inputs.WORK) as work:
        measure(photo_shards(Path(work), 1e9 * args.scale, args.photos), 64, 2, args)
        measure(tiny_shards(Path(work), round(1e6 * args.scale)), 4096, None, args)  # parallel reads slow these


if __name__ == "__main__":
    main()
