"""Inputs for the benchmarks: photo-like pictures made from a seed, or a given folder copied up to size.

Each function returns a folder in the work folder, and makes it only once.
"""

import argparse
import hashlib
import io
import json
import os
import random
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import tifffile
from PIL import Image

WORK = Path(os.environ.get("TFREC_BENCH_DIR", Path(tempfile.gettempdir()) / "tfrec-bench"))
CLASSES = 5
_DISTINCT = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--photos", type=Path, help="a folder of JPEG photos to copy up to size")
    parser.add_argument("--images", type=Path, help="a folder of PNG images, with --masks")
    parser.add_argument("--masks", type=Path, help="their masks, as grey PNGs of class ids")


def photo(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    """Noise whose strength falls with its frequency, as in photos, so that codecs work about as hard."""
    pixels = np.full((height, width, 3), 120, np.float32)
    for cell, strength in ((128, 45), (32, 22), (8, 14), (3, 9), (1, 3)):
        shape = height // cell + 2, width // cell + 2
        layer = rng.standard_normal((*shape, 1), np.float32) + 0.4 * rng.standard_normal((*shape, 3), np.float32)
        pixels += strength * cv2.resize(layer, (width, height), interpolation=cv2.INTER_CUBIC)
    return pixels.clip(0, 255).astype(np.uint8)


def encoded(pixels: np.ndarray, kind: str, quality: int = 92, subsampling: str = "4:2:0") -> bytes:
    out = io.BytesIO()
    Image.fromarray(pixels).save(out, kind, quality=quality, subsampling=subsampling)
    return out.getvalue()


def files_in(folder: Path, *endings: str) -> list[Path]:
    return sorted(path for path in Path(folder).rglob("*") if path.suffix.lower() in endings)


def once(name: str, origin: object, fill: Callable[[Path], None]) -> Path:
    folder = WORK / f"{name}-{hashlib.sha256(str(origin).encode()).hexdigest()[:6]}"
    if not folder.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        unfinished = Path(tempfile.mkdtemp(dir=WORK))
        fill(unfinished)
        unfinished.rename(folder)
    return folder


def _copy_up(files: list[bytes], count: int, path: Callable[[int], Path]) -> None:
    """Each copy ends in its own number, after the picture's end, so that no two files are identical."""
    for number in range(count):
        path(number).parent.mkdir(exist_ok=True)
        path(number).write_bytes(files[number % len(files)] + number.to_bytes(4))


def _class_folders(name: str, count: int, ending: str, origin: object, files: Callable[[], list[bytes]]) -> Path:
    def fill(folder: Path) -> None:
        _copy_up(files(), count, lambda number: folder / f"class_{number % CLASSES}" / f"{number:07d}{ending}")

    return once(f"{name}-{count}", origin, fill)


def _originals(source: Path | None) -> list[bytes]:
    if source:
        return [path.read_bytes() for path in files_in(source, ".jpg", ".jpeg")]
    rng = np.random.default_rng(0)
    return [encoded(photo(rng, *rng.permutation([rng.integers(240, 400), 500])), "JPEG") for _ in range(_DISTINCT)]


def _pixels(jpeg: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(jpeg)).convert("RGB"))


def photos(count: int, source: Path | None = None) -> Path:
    """Class folders of JPEGs of about 500×330."""
    return _class_folders("photos", count, ".jpg", source, lambda: _originals(source))


def heavy_photos(count: int, source: Path | None = None) -> Path:
    """Class folders of JPEGs like ImageNet's: 500×375 with full colour, at the quality that gives about 110 kB."""

    def files() -> list[bytes]:
        pictures = [cv2.resize(_pixels(jpeg), (500, 375), interpolation=cv2.INTER_CUBIC) for jpeg in _originals(source)]

        def miss(quality: int) -> float:
            return abs(np.mean([len(encoded(each, "JPEG", quality, "4:4:4")) for each in pictures[::4]]) - 110_000)

        quality = min(range(80, 101), key=miss)
        return [encoded(each, "JPEG", quality, "4:4:4") for each in pictures]

    return _class_folders("heavy", count, ".jpg", source, files)


def renumbered(folder: Path) -> Path:
    """Links to the files of those class folders, shuffled, and named from 0 in each."""

    def fill(out: Path) -> None:
        for source in sorted(folder.iterdir()):
            (out / source.name).mkdir()
            names = sorted(os.listdir(source))
            random.Random(source.name).shuffle(names)
            for number, name in enumerate(names):
                os.link(source / name, out / source.name / f"{number}{Path(name).suffix}")

    return once("renumbered", folder, fill)


def remove(*names: str) -> None:
    for name in names:
        shutil.rmtree(WORK / name, ignore_errors=True)


def coco_boxes(folder: Path) -> Path:
    """A COCO file with eight boxes for each of that folder's photos."""

    def fill(out: Path) -> None:
        rng, images, objects = np.random.default_rng(0), [], []
        for number, path in enumerate(files_in(folder, ".jpg")):
            width, height = size = Image.open(path).size
            images.append(
                {"id": number, "file_name": path.relative_to(folder).as_posix(), "height": height, "width": width}
            )
            for box in (rng.uniform(0.05, 0.5, (8, 4)) * (size * 2)).round(1).tolist():
                ids = {"id": len(objects) + 1, "image_id": number, "category_id": 1 + len(objects) % CLASSES}
                objects.append({**ids, "bbox": box, "area": box[2] * box[3], "iscrowd": 0, "segmentation": []})
        categories = [{"id": 1 + number, "name": f"class_{number}", "supercategory": ""} for number in range(CLASSES)]
        content = {"images": images, "annotations": objects, "categories": categories}
        (out / "annotations").mkdir()
        (out / "annotations/instances_train.json").write_text(json.dumps(content))
        (out / "images").mkdir()
        (out / "images/train").symlink_to(folder)

    return once("coco", folder, fill)


def distinct_photos(count: int, size: tuple[int, int]) -> Path:
    """Class folders of JPEGs that all differ, except that every hundredth is the half-size copy of the one before."""

    def fill(folder: Path) -> None:
        rng = np.random.default_rng(0)
        details = [photo(rng, *size) // 2 for _ in range(_DISTINCT)]
        for number in range(count):
            if number % 100 < 99:
                scene = rng.integers(0, 128, (9, 12, 3), np.uint8)
                pixels = details[number % _DISTINCT] + cv2.resize(scene, size[::-1])
            else:
                pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            path = folder / f"class_{number // 100 % CLASSES}" / f"{number:07d}.jpg"
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(encoded(pixels, "JPEG"))

    return once(f"distinct-{count}", size, fill)


def _mosaics(source: Path | None, size: tuple[int, int], count: int) -> Iterator[np.ndarray]:
    """Large pictures that have a photo's detail at every scale."""
    tiles = [cv2.resize(_pixels(jpeg), (500, 375)) for jpeg in _originals(source)[:_DISTINCT]]
    for picks in np.random.default_rng(0).integers(len(tiles), size=(count, -(-size[0] // 375), -(-size[1] // 500))):
        yield np.vstack([np.hstack([tiles[tile] for tile in row]) for row in picks])[: size[0], : size[1]]


def large_photos(count: int, source: Path | None = None, size: tuple[int, int] = (3000, 4000)) -> Path:
    """Class folders of large JPEGs."""

    def files() -> list[bytes]:
        return [encoded(mosaic, "JPEG") for mosaic in _mosaics(source, size, 8)]

    return _class_folders(f"large-{size[0]}", count, ".jpg", source, files)


def aerial(side: int, source: Path | None = None) -> Path:
    """A folder with one square TIFF."""

    def fill(folder: Path) -> None:
        tifffile.imwrite(
            folder / "scene.tif", next(_mosaics(source, (side, side), 1)), tile=(512, 512), compression="zlib"
        )

    return once(f"aerial-{side}", source, fill)


def tiny_images(count: int, source: Path | None = None) -> Path:
    """Class folders of 32×32 PNGs."""

    def files() -> list[bytes]:
        small = (cv2.resize(_pixels(jpeg), (32, 32), interpolation=cv2.INTER_AREA) for jpeg in _originals(source))
        return [encoded(pixels, "PNG") for pixels in small]

    return _class_folders("tiny", count, ".png", source, files)


def tiny_arrays(source: Path | None = None) -> Path:
    """A .npy file of 32×32 pictures."""

    def fill(folder: Path) -> None:
        small = [cv2.resize(_pixels(jpeg), (32, 32), interpolation=cv2.INTER_AREA) for jpeg in _originals(source)]
        np.save(folder / "pictures.npy", small)

    return once("arrays", source, fill) / "pictures.npy"


def pairs(count: int, images: Path | None = None, masks: Path | None = None) -> Path:
    """A folder with `images` and `masks`: PNGs of 480×360 with 12 classes. Given folders pair up in name order."""

    def drawn() -> list[tuple[bytes, bytes]]:
        rng = np.random.default_rng(0)
        regions = (
            cv2.resize(rng.random((6, 8), np.float32), (480, 360), interpolation=cv2.INTER_CUBIC) for _ in range(50)
        )
        return [
            (encoded(photo(rng, 360, 480), "PNG"), encoded((field * 12).clip(0, 11).astype(np.uint8), "PNG"))
            for field in regions
        ]

    def fill(folder: Path) -> None:
        given = [[path.read_bytes() for path in files_in(own, ".png")] for own in (images, masks) if own]
        for role, files in zip(("images", "masks"), given or zip(*drawn(), strict=True), strict=True):
            _copy_up(list(files), count, lambda number, role=role: folder / role / f"{number:07d}.png")

    return once(f"pairs-{count}", (images, masks), fill)


def colour_masks(pair_folder: Path) -> Path:
    """That folder's masks, painted in RGB."""

    def fill(folder: Path) -> None:
        colours = np.random.default_rng(0).integers(0, 256, (256, 3), np.uint8)
        paint = cache(lambda png: encoded(colours[np.asarray(Image.open(io.BytesIO(png)))], "PNG"))
        for path in files_in(pair_folder / "masks", ".png"):
            (folder / path.name).write_bytes(paint(path.read_bytes()[:-4]))

    return once("colour-masks", pair_folder, fill)
