"""Records as other people write them, made with TensorFlow's own classes and writer."""

import base64
import io
import tracemalloc
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from PIL import Image


def feature(value):
    values = value if isinstance(value, list) else [value]
    if isinstance(values[0], bytes | str):
        encoded = [each.encode() if isinstance(each, str) else each for each in values]
        return tf.train.Feature(bytes_list=tf.train.BytesList(value=encoded))
    if isinstance(values[0], float):
        return tf.train.Feature(float_list=tf.train.FloatList(value=values))
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def example(features):
    features = tf.train.Features(feature={key: feature(value) for key, value in features.items()})
    return tf.train.Example(features=features).SerializeToString(deterministic=True)


def write(path, records, compression=""):
    """`records` are payloads, or dicts of features."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            writer.write(record if isinstance(record, bytes) else example(record))
    return path


def read(folder, split="train"):
    """The payloads of a split's shards, by TensorFlow."""
    paths = sorted(str(path) for path in folder.glob(f"{split}-*"))
    compression = "GZIP" if paths[0].endswith(".gz") else ""
    return list(tf.data.TFRecordDataset(paths, compression).as_numpy_iterator())


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x10
    path.write_bytes(data)


def photo(seed, height=24, width=32, channels=3):
    """Smooth, like a photograph, with each channel different."""
    coarse = np.random.default_rng(seed).integers(0, 256, (channels, 3 + height // 8, 3 + width // 8), np.uint8)
    planes = [Image.fromarray(plane).resize((width, height), Image.Resampling.BILINEAR) for plane in coarse]
    return np.dstack(planes)


def ids(seed, height=24, width=32):
    return photo(1000 + seed, height, width, 1) // 86


def encode(pixels, kind="png", palette=None, **options):
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    if palette is not None:
        image.putpalette(palette.tobytes())
    data = io.BytesIO()
    image.save(data, kind, **options)
    return data.getvalue()


def decode(data):
    return np.atleast_3d(np.asarray(Image.open(io.BytesIO(data))))


class Written(NamedTuple):
    """One record, and what a reader should make of it."""

    features: dict
    image: np.ndarray
    answer: object = None  # the label, the mask's ids or the target


COLOURS = np.array([[0, 0, 0], [0, 200, 30], [250, 10, 10]], np.uint8)  # in sorted order


def _jpeg(n):
    data = encode(photo(n, 24 + n), "jpeg")
    return data, decode(data)


def tutorial(n):
    data, image = _jpeg(n)
    return Written({"image_raw": data, "height": 24 + n, "width": 32, "depth": 3, "label": n % 3}, image, n % 3)


def tutorial_raw(n):
    image = photo(n, 24 + n)
    features = {"image_raw": image.tobytes(), "height": 24 + n, "width": 32, "depth": 3, "label": n % 3}
    return Written(features, image, n % 3)


def slim(n):
    data, image = _jpeg(n)
    label = {"image/class/label": n % 3, "image/class/text": ["ant", "bee", "cat"][n % 3]}
    return Written({"image/encoded": data, "image/format": "jpg", **label}, image, n % 3)


def deeplab(n):
    data, image = _jpeg(n)
    mask = ids(n, 24 + n)
    return Written({"image/encoded": data, "image/segmentation/class/encoded": encode(mask)}, image, mask)


def detection(n):
    data, image = _jpeg(n)
    sides = {"ymin": 0.25, "xmin": 0.125, "ymax": 0.5, "xmax": 0.75}
    boxes = {f"image/object/bbox/{side}": [value] * (1 + n % 2) for side, value in sides.items()}
    names = {"image/object/class/label": [1, 2][: 1 + n % 2], "image/object/class/text": ["cat", "dog"][: 1 + n % 2]}
    return Written({"image/encoded": data, **boxes, **names}, image)


def tfds_boxes(n):
    data, image = _jpeg(n)
    return Written({"image": data, "objects/bbox": [0.25, 0.125, 0.5, 0.75] * 2, "objects/label": [0, 1]}, image)


def kaggle(n):
    data, image = _jpeg(n)
    return Written({"image": data, "id": f"{n:09x}", "class": n % 3}, image, n % 3)


def named_labels(n):
    return Written({"photo": encode(photo(n)), "label": ["ant", "bee", "cat"][n % 3]}, photo(n), n % 3)


def grey_rgb_mask(n):
    return Written({"image": encode(photo(n)), "msk": encode(ids(n).repeat(3, axis=2))}, photo(n), ids(n))


def colour_mask(n):
    return Written({"image": encode(photo(n)), "msk": encode(COLOURS[ids(n)[..., 0]])}, photo(n), ids(n))


def palette_mask(n):
    return Written({"image": encode(photo(n)), "mask": encode(ids(n), palette=COLOURS[::-1])}, photo(n), ids(n))


def unnamed_mask(n):
    return Written({"a": encode(photo(n)), "b": encode(ids(n))}, photo(n), ids(n))


def shapeless_pair(n):
    image, mask = photo(n, 512, 512), ids(n, 512, 512)
    return Written({"image": image.tobytes(), "mask": mask.tobytes()}, image, mask)


def shapeless_oblong(n):
    return Written({"img": photo(n, 48, 108).tobytes(), "label": n % 3}, photo(n, 48, 108), n % 3)


def shapeless_floats(n):
    image, mask = photo(n, 64, 64) / np.float32(255), ids(n, 64, 64)
    return Written({"image": image.tobytes(), "mask": mask.astype(np.int64).tobytes()}, image, mask)


def channels_first(n):
    image = photo(n, 32, 32)
    return Written({"image": image.transpose(2, 0, 1).tobytes(), "label": n % 3}, image, n % 3)


def raw_mask_of_jpeg(n):
    data, image = _jpeg(n)
    return Written({"image": data, "label": ids(n, 24 + n).tobytes()}, image, ids(n, 24 + n))


def shape_list(n):
    image = photo(n, 24 + n, 32, 5).astype(np.uint16) * 16
    return Written({"image": image.tobytes(), "shape": list(image.shape)}, image)


def base64_pixels(n):
    sizes = {"image_height": 24, "image_width": 32, "image_channels": 3}
    return Written({"image": base64.urlsafe_b64encode(photo(n).tobytes()), **sizes}, photo(n))


def tensors(n):
    image, mask = (tf.io.serialize_tensor(each).numpy() for each in (photo(n), ids(n)[..., 0]))
    return Written({"image": image, "mask": mask}, photo(n), ids(n))


def float_list(n):
    image = photo(n) / np.float32(255)
    return Written({"pixels": image.ravel().tolist(), "rows": 24, "cols": 32, "y": n % 3}, image, n % 3)


def super_resolution(n):
    return Written({"lr": encode(photo(n)), "hr": encode(photo(n, 48, 64))}, photo(n), photo(n, 48, 64))


# Each layout's writer, with its image, mask and label keys.
LAYOUTS = {
    tutorial: ("image_raw", None, "label"),
    tutorial_raw: ("image_raw", None, "label"),
    slim: ("image/encoded", None, "image/class/label"),
    deeplab: ("image/encoded", "image/segmentation/class/encoded", None),
    detection: ("image/encoded", None, None),
    tfds_boxes: ("image", None, None),
    kaggle: ("image", None, "class"),
    named_labels: ("photo", None, "label"),
    grey_rgb_mask: ("image", "msk", None),
    colour_mask: ("image", "msk", None),
    palette_mask: ("image", "mask", None),
    unnamed_mask: ("a", "b", None),
    shapeless_pair: ("image", "mask", None),
    shapeless_oblong: ("img", None, "label"),
    shapeless_floats: ("image", "mask", None),
    channels_first: ("image", None, "label"),
    raw_mask_of_jpeg: ("image", "label", None),
    shape_list: ("image", None, None),
    base64_pixels: ("image", None, None),
    tensors: ("image", "mask", None),
    float_list: ("pixels", None, "y"),
    super_resolution: ("lr", None, None),
}


def write_layout(folder, layout, count=4):
    written = [layout(n) for n in range(count)]
    write(folder / "train.tfrecord", [each.features for each in written])
    return written


def class_folders(root, classes=("ant", "bee"), count=6, splits=("train",), seed=0):
    """A source for `tfrec build`, of PNG files that all differ."""
    for split in splits:
        for name in classes:
            (root / split / name).mkdir(parents=True)
            for n in range(count):
                seed += 1
                (root / split / name / f"{n}.png").write_bytes(encode(photo(seed)))
    return root


@contextmanager
def watching_memory(sizes):
    """As a step of `progress`: notes the traced memory in `sizes` each time that the work advances."""
    yield lambda done: sizes.append(tracemalloc.get_traced_memory()[0])
