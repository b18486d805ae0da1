"""Makes source folders, and reads built datasets back with plain TensorFlow."""

import io
import json
import struct
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

SAMPLE_DATA = Path(__file__).parent.parent / "sample_data"


def picture(seed=0, size=(24, 32), channels=3, dtype=np.uint8):
    """Smooth and asymmetric, so that it survives JPEG and shows any turn."""
    rng = np.random.default_rng(seed)
    planes = [
        Image.fromarray(rng.random((3, 4), np.float32)).resize(size[::-1], Image.BILINEAR) for _ in range(channels)
    ]
    top = 1 if dtype == np.float32 else np.iinfo(dtype).max
    return (np.dstack(planes) * top).astype(dtype)


def noise(seed=0, size=(24, 32), channels=3):
    return np.random.default_rng(seed).integers(0, 256, (*size, channels), np.uint8)


def stripes(*values, size=(24, 32)):
    """A mask of upright bands, from scalars or from colours."""
    bands = np.array(values, np.uint16 if np.max(values) > 255 else np.uint8)
    return np.repeat(bands[None, np.arange(size[1]) * len(values) // size[1]], size[0], axis=0)


def encoded(pixels, kind="PNG", orientation=None, palette=None, **options):
    if isinstance(pixels, np.ndarray):
        pixels = Image.fromarray(pixels[..., 0] if pixels.ndim == 3 and pixels.shape[2] == 1 else pixels)
    if palette is not None:
        pixels.putpalette(np.ravel(palette).tolist())
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][274] = orientation
    out = io.BytesIO()
    pixels.save(out, kind, **options)
    return out.getvalue()


def put(path, content, **options):
    """Writes text, bytes, or pixels in the format of the name's ending."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray | Image.Image):
        content = encoded(content, Image.registered_extensions()[path.suffix.lower()], **options)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def lay_out(root, names):
    """A different picture under each name."""
    for seed, name in enumerate(names.split() if isinstance(names, str) else names):
        put(root / name, picture(seed))
    return root


def put_pairs(root, *masks, ending="png", **options):
    for number, mask in enumerate(masks):
        put(root / "images" / f"{number}.png", picture(number, mask.shape[:2]))
        put(root / "masks" / f"{number}.{ending}", mask, **options)
    return root


def png_file(*chunks):
    parts = (
        struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body)) for kind, body in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(parts)


def manifest_of(out):
    return json.loads((out / "tfrec.json").read_text())


def snapshot(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


def read_back(out, split="train"):
    """Each record's features in file order, with `image`, `mask` and `target` decoded by TensorFlow alone."""
    import tensorflow as tf

    files = sorted(map(str, out.glob(f"{split}*")))
    records = []
    for payload in tf.data.TFRecordDataset(files, "GZIP" if files[0].endswith(".gz") else "").as_numpy_iterator():
        record = {}
        for key, feature in tf.train.Example.FromString(payload).features.feature.items():
            values = list(getattr(feature, feature.WhichOneof("kind")).value)
            record[key] = values if key == "labels" else values[0]
        for name, prefix in (("image", ""), ("mask", "mask_"), ("target", "target_")):
            if f"{name}_raw" in record:
                record[name] = _decode(tf, record, name, prefix)
        records.append(record)
    return records


def _decode(tf, record, name, prefix):
    data, kind, dtype = record[f"{name}_raw"], record[f"{prefix}format"], record[f"{prefix}dtype"].decode()
    sides = "" if name == "mask" else prefix
    shape = (record[f"{sides}height"], record[f"{sides}width"], 1 if name == "mask" else record[f"{sides}depth"])
    if kind == b"raw":
        pixels = tf.reshape(tf.io.decode_raw(data, dtype), shape)
    elif kind == b"jpeg":
        assert tf.io.is_jpeg(data)
        pixels = tf.io.decode_jpeg(data, dct_method="INTEGER_ACCURATE")
    else:
        pixels = tf.io.decode_image(data, dtype=dtype)
    assert pixels.shape == shape
    return pixels.numpy()[..., 0] if name == "mask" else pixels.numpy()


def by_name(out, split="train"):
    return {record["filename"].decode(errors="surrogateescape"): record for record in read_back(out, split)}
