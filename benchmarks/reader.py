"""Times tfrec.load beside other readers: samples a second from shards to augmented float batches.

python -m benchmarks.reader [--photos DIR] [--images DIR --masks DIR] [--rounds 3] [--only WORD]
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import tensorflow as tf

import tfrec_cli as tfrec
from benchmarks import inputs, timing
from benchmarks import reader_peers as peers

FULL = {
    "rotation": peers.ROTATION,
    "flip_left_right": True,
    "shift": peers.SHIFT,
    "zoom": peers.ZOOM,
    "shear": peers.SHEAR,
    "brightness": peers.BRIGHTNESS,
    "contrast": peers.CONTRAST,
    "saturation": peers.SATURATION,
    "hue": peers.HUE,
}
DECODE_ONLY = "decoding alone"


class Work(NamedTuple):
    title: str
    data: str
    side: int
    options: dict
    peers: dict[str, Callable]


def without_boxes(shards, side, paired):
    augment = tfrec.Augment(**FULL, fill="constant")
    return tfrec.load(
        shards, y="height", split="train", batch_size=peers.BATCH, repeat=True, augment=augment, size=side
    )


def photo_works(data, kind):
    full = {"augment": tfrec.Augment(**FULL), "size": 224}
    cropped = {"augment": tfrec.Augment(resized_crop=(0.08, 1), flip_left_right=True), "size": 224}
    others = {"Albumentations": peers.albumentations, "TensorFlow ops": peers.stock_ops, "DALI on the CPU": peers.dali}
    cached = {"Albumentations": peers.albumentations_cached}
    return (
        Work(f"{kind}, full recipe", data, 224, full, others),
        Work(f"{kind}, full recipe, cached", data, 224, full | {"cache": True}, cached),
        Work(f"{kind}, resize only", data, 224, {"size": 224}, {"hand-written": peers.resize_only}),
        Work(f"{kind}, resized crop and flip", data, 224, cropped, {"hand-written": peers.decode_and_crop}),
    )


WORKS = (
    Work(
        "raw pairs, full recipe, crop 256×256",
        "pairs",
        256,
        {"augment": tfrec.Augment(**FULL, crop=256)},
        {"Albumentations": peers.albumentations, "TensorFlow ops": peers.stock_ops, "Keras layers": peers.keras_layers},
    ),
    *photo_works("heavy", "110 kB JPEGs"),
    *photo_works("photos", "small JPEGs"),
    Work(
        "small JPEGs with 8 boxes each, full recipe",
        "boxes",
        224,
        {"augment": tfrec.Augment(**FULL), "size": 224},
        {"tfrec without the boxes": without_boxes, "Albumentations": peers.albumentations_with_boxes},
    ),
    Work(
        "32×32 PNGs, shift and flip",
        "tiny",
        32,
        {"augment": tfrec.Augment(shift=1 / 8, flip_left_right=True)},
        {"tf.image per sample": peers.tf_image},
    ),
)


def build_shards(data, arguments, out):
    if data == "pairs":
        folder = inputs.pairs(400, arguments.images, arguments.masks)
        tfrec.build(folder / "images", out, masks=folder / "masks", encoding="raw")
    elif data in ("photos", "heavy"):
        tfrec.build((inputs.photos if data == "photos" else inputs.heavy_photos)(1000, arguments.photos), out)
    elif data == "boxes":
        tfrec.build(inputs.coco_boxes(inputs.photos(1000, arguments.photos)), out, task="detection")
    else:
        tfrec.build(inputs.tiny_images(20_000, arguments.photos), out)


def rate(batches, seconds):
    """The clock starts once what was prefetched has been used up."""
    for _ in range(2):
        count, start = 0, time.perf_counter()
        while count < 2 or time.perf_counter() - start < seconds:
            next(batches)
            count += 1
    return count * peers.BATCH / (time.perf_counter() - start)


def measure(work, shards, rounds, seconds, only_peers):
    """By reader: the median rate, and the seconds to the first batch, compiling included."""
    ours = partial(tfrec.load, shards, split="train", batch_size=peers.BATCH, repeat=True, **work.options)
    others = {name: peer for name, peer in work.peers.items() if only_peers in name} | {DECODE_ONLY: peers.decode_only}
    makers = {"tfrec": ours} | {
        name: partial(peer, shards, work.side, work.data == "pairs") for name, peer in others.items()
    }
    rates, firsts = {name: [] for name in makers}, {}
    for _ in range(rounds):
        for name, make in makers.items():
            start = time.perf_counter()
            batches = iter(make())
            images = next(batches)[0]
            firsts.setdefault(name, time.perf_counter() - start)
            if name != DECODE_ONLY:
                check(name, images, work.side)
            rates[name].append(rate(batches, seconds))
            del batches  # or it would go on prefetching through the next reader's turn
    return {name: (statistics.median(rates[name]), firsts[name]) for name in makers}


def check(name, images, side):
    images = np.asarray(images)
    if images.shape != (peers.BATCH, side, side, 3) or images.dtype != np.float32 or not 0.1 < images.mean() < 0.9:
        raise SystemExit(f"{name} gave {images.dtype} {images.shape} with mean {images.mean()}, not photos from 0 to 1")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    inputs.add_arguments(parser)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2, help="of warming up, and again of timing, in each turn")
    parser.add_argument("--only", default="", help="run the works whose titles hold this")
    parser.add_argument("--peers", default="", help="run the peers whose names hold this")
    parser.add_argument("--threads", type=int, default=0, help="intra-op threads, as a large machine has")
    arguments = parser.parse_args()
    tf.config.threading.set_intra_op_parallelism_threads(arguments.threads)
    timing.print_header("Work", "Reader", "Samples/s", "tfrec's speed-up", "Share of decoding alone", "First batch")
    with tempfile.TemporaryDirectory() as folder:
        for work in (work for work in WORKS if arguments.only in work.title):
            shards = Path(folder) / work.data
            if not shards.exists():
                build_shards(work.data, arguments, shards)
            results = measure(work, shards, arguments.rounds, arguments.seconds, arguments.peers)
            for name, (own, first) in results.items():
                ratio = f"{results['tfrec'][0] / own:.2f}×" if name in work.peers else ""
                share = f"{own / results[DECODE_ONLY][0]:.0%}"
                timing.print_row(
                    work.title if name == "tfrec" else "", name, f"{own:,.0f}", ratio, share, f"{first:.1f} s"
                )


if __name__ == "__main__":
    main()
