"""What people run in place of `tfrec build`: `python build_peers.py PEER WORK SOURCE OUT`.

WORK is keep, png, raw, pairs or shrink. Each peer imports only what it needs, and writes the tutorial's keys.
"""

import multiprocessing
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

MAX_SIDE = 512
CORES = os.cpu_count() or 1


def samples(source: str, work: str) -> list[tuple[str, int]]:
    folders = ["images"] if work == "pairs" else sorted(os.listdir(source))
    return [
        (f"{folder}/{name}", -1 if work == "pairs" else label)
        for label, folder in enumerate(folders)
        for name in sorted(os.listdir(f"{source}/{folder}"))
    ]


def tf_example(tf, data: bytes, shape, label: int, name: str) -> bytes:
    numbers = {"height": shape[0], "width": shape[1], "depth": shape[2], "label": label}
    features = {key: tf.train.Feature(int64_list=tf.train.Int64List(value=[n])) for key, n in numbers.items()}
    for key, value in (("image_raw", data), ("filename", name.encode())):
        features[key] = tf.train.Feature(bytes_list=tf.train.BytesList(value=[value]))
    return tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString()


def loop(work: str, source: str, out: str) -> None:
    """The loop of TensorFlow's TFRecord tutorial."""
    import tensorflow as tf

    with tf.io.TFRecordWriter(f"{out}/train.tfrecord") as writer:
        for name, label in samples(source, work):
            data = Path(source, name).read_bytes()
            image = tf.io.decode_jpeg(data)
            if work != "keep":
                data = tf.io.encode_png(image).numpy() if work == "png" else image.numpy().tobytes()
            writer.write(tf_example(tf, data, image.shape, label, name))


def tfdata(work: str, source: str, out: str) -> None:
    """Reads, decodes and encodes in parallel in tf.data."""
    import tensorflow as tf

    def prepare(name):
        data = tf.io.read_file(source + "/" + name)
        image = tf.io.decode_jpeg(data)
        return {"keep": lambda: data, "png": lambda: tf.io.encode_png(image), "raw": lambda: image}[work](), tf.shape(
            image
        )

    listed = samples(source, work)
    prepared = tf.data.Dataset.from_tensor_slices([name for name, _ in listed]).map(prepare, tf.data.AUTOTUNE)
    with tf.io.TFRecordWriter(f"{out}/train.tfrecord") as writer:
        for (name, label), (data, shape) in zip(listed, prepared.prefetch(64).as_numpy_iterator(), strict=True):
            writer.write(tf_example(tf, data.tobytes() if work == "raw" else data, shape, label, name))


def tfds(work: str, source: str, out: str) -> None:
    """A TFDS builder. It copies the files unchecked."""
    import tensorflow_datasets as tfds

    tfds.core.utils.gcs_utils._is_gcs_disabled = True

    class Photos(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            label = tfds.features.ClassLabel(names=sorted(os.listdir(source)))
            features = {"image_raw": tfds.features.Image(), "label": label, "filename": tfds.features.Text()}
            return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

        def _split_generators(self, manager):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            for name, label in samples(source, work):
                yield name, {"image_raw": f"{source}/{name}", "label": label, "filename": name}

    Photos(data_dir=out).download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))


def _tuned_shard(job: tuple[str, str, str, list[tuple[str, int]], bool]) -> None:
    import cv2
    import numpy as np
    from tfrecord.writer import TFRecordWriter

    work, source, path, own, reduced = job
    cv2.setNumThreads(1)
    writer = TFRecordWriter(path)
    for name, label in own:
        data = Path(source, name).read_bytes()
        flags = cv2.IMREAD_REDUCED_COLOR_4 if reduced else cv2.IMREAD_COLOR_RGB if work == "raw" else cv2.IMREAD_COLOR
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
        if work == "png":
            data = cv2.imencode(".png", image)[1].tobytes()  # OpenCV's default is its fastest setting
        elif work == "raw":
            data = image.tobytes()
        elif work == "shrink":
            factor = MAX_SIDE / max(image.shape)
            image = cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
            data = cv2.imencode(".jpg", image)[1].tobytes()
        numbers = dict(zip(("height", "width", "depth", "label"), (*image.shape, label), strict=True))
        record = {key: (number, "int") for key, number in numbers.items()}
        record |= {"image_raw": (data, "byte"), "filename": (name.encode(), "byte")}
        if work == "pairs":
            mask = Path(source, "masks", os.path.basename(name)).read_bytes()
            if cv2.imdecode(np.frombuffer(mask, np.uint8), cv2.IMREAD_UNCHANGED).shape != image.shape[:2]:
                raise ValueError(name)
            record["mask_raw"] = (mask, "byte")
        writer.write(record)
    writer.close()


def tuned(work: str, source: str, out: str, reduced: bool = False) -> None:
    """One process and one shard for each core, OpenCV, and the `tfrecord` writer. No TensorFlow."""
    listed = samples(source, work)
    jobs = [(work, source, f"{out}/train-{core}.tfrecord", listed[core::CORES], reduced) for core in range(CORES)]
    with multiprocessing.Pool(CORES) as pool:
        pool.map(_tuned_shard, jobs)


def tuned_reduced(work: str, source: str, out: str) -> None:
    """The tuned script, told by its author that these photos can be decoded at a quarter of their size."""
    tuned(work, source, out, reduced=True)


def floor(work: str, source: str, out: str) -> None:
    """Reads and checks every JPEG on all cores, and writes nothing."""
    import simplejpeg

    def check(own: list[tuple[str, int]]) -> None:
        for name, _ in own:
            simplejpeg.decode_jpeg(Path(source, name).read_bytes(), "GRAY", min_height=1, min_width=1)

    listed = samples(source, work)
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(check, [listed[core::CORES] for core in range(CORES)]))


if __name__ == "__main__":
    peer, *arguments = sys.argv[1:]
    os.makedirs(arguments[-1], exist_ok=True)
    {own.__name__: own for own in (loop, tfdata, tfds, tuned, tuned_reduced, floor)}[peer](*arguments)
