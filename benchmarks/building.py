"""Times `tfrec build` beside its peers, whole process, and checks that the outputs hold the same data."""

import argparse
import io
import os
import shutil
import sys
import zlib
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from tfrecord.reader import tfrecord_loader

from benchmarks import inputs
from benchmarks.timing import TFREC, in_turn, print_header, print_row, run

PEERS = Path(__file__).with_name("build_peers.py")
OUT = inputs.WORK / "out"
OPTIONS = {"png": ["--encoding", "png"], "raw": ["--encoding", "raw"], "shrink": ["--max-side", 512]}


class Case(NamedTuple):
    title: str
    count: int
    source: Callable[[int], Path]
    work: str
    peers: tuple[str, ...]
    rebuilds: bool = False


def cases(args: argparse.Namespace) -> dict[str, Case]:
    def photos(count: int) -> Path:
        return inputs.photos(count, args.photos)

    def heavy(count: int) -> Path:
        return inputs.heavy_photos(count, args.photos)

    return {
        "heavy": Case("110 kB JPEGs, kept", 10_000, heavy, "keep", ("tfdata", "tuned", "floor")),
        "rebuild": Case("110 kB JPEGs, rebuilt with 5 more", 10_000, heavy, "keep", ("tuned",), rebuilds=True),
        "kept": Case("small JPEGs, kept", 10_000, photos, "keep", ("loop", "tfdata", "tfds", "tuned", "floor")),
        "png": Case("small JPEGs to PNG", 1500, photos, "png", ("tfdata", "tuned")),
        "raw": Case("small JPEGs to raw", 5000, photos, "raw", ("tfdata", "tuned")),
        "pairs": Case("PNG pairs, kept", 5000, lambda n: inputs.pairs(n, args.images, args.masks), "pairs", ("tuned",)),
        "large": Case(
            "12-megapixel JPEGs to 512",
            200,
            lambda n: inputs.large_photos(n, args.photos),
            "shrink",
            ("tuned", "tuned_reduced"),
        ),
        "tiny": Case("32×32 PNGs, kept", 100_000, lambda n: inputs.tiny_images(n, args.photos), "keep", ("tuned",)),
    }


def shards(name: str) -> list[Path]:
    return [path for path in (OUT / name).rglob("*.tfrecord*") if path.suffix != ".idx"]


def contents(name: str, work: str) -> tuple[dict[bytes, int], dict[bytes, np.ndarray]]:
    """Every record's label, and the pixels of one in fifty, read by the `tfrecord` package and Pillow."""
    labels, pixels = {}, {}
    for record in (record for path in shards(name) for record in tfrecord_loader(str(path), None)):
        key = bytes(record["filename"])
        labels[key] = int(record["label"][0])
        if zlib.crc32(key) % 50 == 0:
            files = [bytes(record[field]) for field in ("image_raw", "mask_raw") if field in record]
            arrays = [
                np.frombuffer(data, np.uint8) if work == "raw" else Image.open(io.BytesIO(data)) for data in files
            ]
            pixels[key] = np.concatenate([np.ravel(array) for array in arrays])
    return labels, pixels


def check_same_data(peer: str, work: str) -> None:
    (our_labels, ours), (their_labels, theirs) = contents("tfrec", work), contents(peer, work)
    # TensorFlow's default JPEG transform is a few levels off, and shrunk photos are compressed again.
    allowed = 4 if work == "shrink" or (peer in ("loop", "tfdata") and work != "keep") else 0
    if our_labels != their_labels or any(np.abs(ours[key].astype(int) - theirs[key]).mean() > allowed for key in ours):
        raise SystemExit(f"tfrec and {peer} wrote different data")


def against_pillow() -> float:
    """Our PNG bytes over those of Pillow's default level, on one photo in fifty."""
    records = (record for path in shards("tfrec") for record in tfrecord_loader(str(path), None))
    ours = [bytes(record["image_raw"]) for record in islice(records, 0, None, 50)]
    return sum(map(len, ours)) / sum(
        len(inputs.encoded(np.asarray(Image.open(io.BytesIO(png))), "PNG")) for png in ours
    )


def add_files(folder: Path, count: int) -> None:
    for path in inputs.files_in(folder, ".jpg")[:count]:
        mark = os.urandom(8)
        (folder / f"new_{mark.hex()}.jpg").write_bytes(path.read_bytes() + mark)


def measure(case: Case, args: argparse.Namespace) -> None:
    count = max(10, round(case.count * args.scale))
    source = case.source(count)
    if case.rebuilds:
        source = shutil.copytree(source, OUT / "source", copy_function=os.link)
    ours = [*TFREC, "build", source, "-o", OUT / "tfrec", "-q", "--overwrite", *OPTIONS.get(case.work, ())]
    commands = {"tfrec": ours}
    peers = [peer for peer in case.peers if not args.peers or peer in args.peers]
    commands |= {peer: [sys.executable, PEERS, peer, case.work, source, OUT / peer] for peer in peers}

    def prepare(name: str) -> None:
        if name == "tfrec" and case.rebuilds:
            add_files(source / "class_0", 5)
        else:
            shutil.rmtree(OUT / name, ignore_errors=True)

    run(ours)  # it brings the sources into the page cache, and leaves a dataset to rebuild
    runs = in_turn(commands, args.rounds, prepare)
    for name, own in runs.items():
        if name not in ("tfrec", "floor"):
            check_same_data(name, case.work)
        size = sum(path.stat().st_size for path in shards(name))
        ratio = f"{own.seconds / runs['tfrec'].seconds:.2f}×"
        title = f"{count:,} {case.title}" if name == "tfrec" else ""
        print_row(title, name, f"{own.seconds:.2f}", ratio, f"{size / 1e6:,.0f}", f"{own.largest_process / 1e6:,.0f}")
    if case.work == "png":
        print_row("", "bytes against Pillow's default", "", f"{against_pillow():.2f}×", "", "")
    shutil.rmtree(OUT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    inputs.add_arguments(parser)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of files")
    parser.add_argument("--only", nargs="*", help="heavy, rebuild, kept, png, raw, pairs, large or tiny")
    parser.add_argument("--peers", nargs="*", help="loop, tfdata, tfds, tuned, tuned_reduced or floor")
    args = parser.parse_args()
    print_header("Work", "Tool", "Seconds", "Against tfrec", "Output MB", "Peak MB, largest process")
    for name, case in cases(args).items():
        if not args.only or name in args.only:
            measure(case, args)


if __name__ == "__main__":
    main()
