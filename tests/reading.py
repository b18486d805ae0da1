"""Small datasets for the reader's tests, and ways to look at what it gives."""

import numpy as np
import tifffile

import tfrec_cli as tfrec
from tests.foreign import encode

EVERY_MOVE = {"rotation": 30, "flip_left_right": True, "flip_up_down": True, "shift": 0.1, "zoom": 0.2, "shear": 10}
EVERY_COLOUR = {"brightness": 0.1, "contrast": 0.2, "saturation": 0.2, "hue": 0.05}


def noise(seed, height=24, width=32, channels=3):
    return np.random.default_rng(seed).integers(0, 256, (height, width, channels), np.uint8)


def save(folder, pictures, kind="png"):
    """Gives the paths. What PNG and JPEG cannot take from Pillow goes into TIFF files."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number:03d}.{kind}" for number in range(len(pictures))]
    for path, pixels in zip(paths, pictures, strict=True):
        if kind == "tif":
            colour = "rgb" if pixels.shape[2] == 3 else "minisblack"
            tifffile.imwrite(path, pixels.squeeze(), photometric=colour, planarconfig="contig")
        else:
            path.write_bytes(encode(pixels, kind))
    return paths


def built(root, images, kind="png", masks=None, targets=None, **options):
    """Shards that hold the images in their order."""
    for name, pictures in (("masks", masks), ("targets", targets)):
        if pictures is not None:
            options[name] = save(root / name, pictures)
    tfrec.build(save(root / "images", images, kind), root / "shards", shuffle=False, **options)
    return root / "shards"


def numbered(root, count=60, labels=None, **options):
    """Shards of tiny images, each filled with its own number."""
    images = [np.full((4, 4, 1), number, np.uint8) for number in range(count)]
    return built(root, images, labels=labels or [number % 3 for number in range(count)], **options)


def numbers(dataset):
    """The numbers of one epoch of `numbered`, loaded as uint8."""
    return [int(number) for images, _ in dataset for number in np.asarray(images)[..., 0, 0, 0].ravel()]


def arrays(dataset):
    return list(dataset.as_numpy_iterator())


def difference(ours, theirs):
    assert np.shape(ours) == np.shape(theirs)
    return np.abs(np.asarray(ours, np.float64) - np.asarray(theirs, np.float64))


def assert_spans(values, low, high):
    """That the values fill the range, evenly, and keep within it."""
    slack = (high - low) * 0.03
    assert low - slack / 10 <= values.min() <= low + slack
    assert high - slack <= values.max() <= high + slack / 10
    assert abs(np.median(values) - (low + high) / 2) < 4 * slack
