"""Other ways from the same shards to augmented float batches, each with its fastest settings."""

import math
import os
from pathlib import Path

import numpy as np
import tensorflow as tf

BATCH = 32
ROTATION, SHIFT, ZOOM, SHEAR = 30, 0.1, 0.2, 10
BRIGHTNESS, CONTRAST, SATURATION, HUE = 0.1, 0.2, 0.2, 0.05
AUTO = tf.data.AUTOTUNE


def shard_files(folder):
    return sorted(Path(folder).glob("train-*.tfrecord"))


def pipeline(folder, per_sample, per_batch=None, cached=None):
    records = tf.data.TFRecordDataset([str(path) for path in shard_files(folder)])
    records = records.map(cached, AUTO).cache() if cached else records
    batches = records.shuffle(256).repeat().map(per_sample, AUTO, deterministic=False).batch(BATCH, drop_remainder=True)
    return (batches.map(per_batch, AUTO, deterministic=False) if per_batch else batches).prefetch(AUTO)


def labelled_file(record):
    wanted = {"image_raw": tf.io.FixedLenFeature([], tf.string), "label": tf.io.FixedLenFeature([], tf.int64)}
    features = tf.io.parse_single_example(record, wanted)
    return features["image_raw"], features["label"]


def photo(record):
    data, label = labelled_file(record)
    return tf.io.decode_jpeg(data, 3), label


def pair(record):
    wanted = {key: tf.io.FixedLenFeature([], tf.string) for key in ("image_raw", "mask_raw")}
    wanted |= {key: tf.io.FixedLenFeature([], tf.int64) for key in ("height", "width")}
    features = tf.io.parse_single_example(record, wanted)
    return tuple(
        tf.reshape(tf.io.decode_raw(features[key], tf.uint8), [features["height"], features["width"], depth])
        for key, depth in (("image_raw", 3), ("mask_raw", 1))
    )


def as_floats(images, others):
    return tf.cast(images, tf.float32) / 255, tf.cast(others, tf.int32)


def cropped(image, mask, side):
    top, left = (tf.random.uniform([], 0, tf.shape(image)[axis] - side + 1, tf.int32) for axis in (0, 1))
    return tuple(tf.slice(each, [top, left, 0], [side, side, each.shape[2]]) for each in (image, mask))


def decode_only(folder, side, paired):
    return pipeline(folder, lambda record: [tf.size(each) for each in (pair if paired else photo)(record)])


def albumentations_recipe(side, paired, boxes=False):
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    import albumentations as A
    import cv2

    cv2.setNumThreads(0)  # tf.data already uses every core
    affine = A.Affine(
        rotate=(-ROTATION, ROTATION),
        translate_percent=(-SHIFT, SHIFT),
        scale=(1 - ZOOM, 1 + ZOOM),
        keep_ratio=True,
        shear={"x": (-SHEAR, SHEAR), "y": (0, 0)},
        border_mode=cv2.BORDER_CONSTANT if boxes else cv2.BORDER_REFLECT,
        p=1,
    )
    first = A.RandomCrop(side, side) if paired else A.Resize(side, side)
    steps = [first, A.HorizontalFlip(), affine, A.ColorJitter(BRIGHTNESS, CONTRAST, SATURATION, HUE, p=1)]
    return A.Compose(steps, A.BboxParams("albumentations", min_visibility=0.1) if boxes else None)


def albumentations_with_boxes(folder, side, paired):
    recipe = albumentations_recipe(side, paired, boxes=True)
    wanted = {
        "objects/bbox": tf.io.FixedLenFeature([8, 4], tf.float32),
        "image_raw": tf.io.FixedLenFeature([], tf.string),
    }
    wanted["objects/label"] = tf.io.FixedLenFeature([8, 1], tf.int64)

    def moved(image, boxes, labels):
        result = recipe(image=image, bboxes=np.hstack([boxes[:, [1, 0, 3, 2]], labels]))
        padded = np.full((8, 5), -1, np.float32)
        padded[: len(result["bboxes"])] = np.reshape(result["bboxes"], (-1, 5))
        return result["image"], padded

    def per_sample(record):
        features = tf.io.parse_single_example(record, wanted)
        given = tf.io.decode_jpeg(features["image_raw"], 3), features["objects/bbox"], features["objects/label"]
        return tuple(tf.numpy_function(moved, given, [tf.uint8, tf.float32]))

    return pipeline(folder, per_sample, as_floats)


def albumentations(folder, side, paired):
    recipe = albumentations_recipe(side, paired)

    def both(image, mask):
        result = recipe(image=image, mask=mask)
        return result["image"], result["mask"]

    def per_sample(record):
        if paired:
            return tuple(tf.numpy_function(both, pair(record), [tf.uint8, tf.uint8]))
        image, label = photo(record)
        return tf.numpy_function(lambda pixels: recipe(image=pixels)["image"], [image], tf.uint8), label

    return pipeline(folder, per_sample, as_floats)


def albumentations_cached(folder, side, paired):
    """The cache holds the photos already resized, which leaves the least to do in each epoch."""
    import cv2

    recipe = albumentations_recipe(side, paired)

    def resized(record):
        image, label = photo(record)
        return tf.numpy_function(lambda pixels: cv2.resize(pixels, (side, side)), [image], tf.uint8), label

    def per_sample(image, label):
        return tf.numpy_function(lambda pixels: recipe(image=pixels)["image"], [image], tf.uint8), label

    return pipeline(folder, per_sample, as_floats, resized)


def random_transform(side):
    angle, shear, zoom, down, right, flip = tf.unstack(tf.random.uniform([6], -1, 1))
    angle, slant = angle * math.radians(ROTATION), tf.tan(shear * math.radians(SHEAR))
    cos, sin = tf.cos(angle) / (1 + zoom * ZOOM), tf.sin(angle) / (1 + zoom * ZOOM)
    a, b, c, d = cos * tf.sign(flip), cos * slant - sin, sin * tf.sign(flip), sin * slant + cos
    middle = (side - 1) / 2
    x, y = middle * (1 - a - b) + right * SHIFT * side, middle * (1 - c - d) + down * SHIFT * side
    return [[a, b, x, c, d, y, 0.0, 0.0]]


def stock_ops(folder, side, paired):
    def warp(pixels, transform, interpolation):
        return tf.raw_ops.ImageProjectiveTransformV3(
            images=pixels[None],
            transforms=transform,
            output_shape=[side, side],
            fill_value=0.0,
            interpolation=interpolation,
            fill_mode="REFLECT",
        )[0]

    def per_sample(record):
        transform = random_transform(side)
        if paired:
            image, other = cropped(*pair(record), side)
            image, other = tf.cast(image, tf.float32), warp(other, transform, "NEAREST")
        else:
            image, other = photo(record)
            image = tf.image.resize(image, [side, side])
        image = tf.image.random_brightness(warp(image / 255, transform, "BILINEAR"), BRIGHTNESS)
        image = tf.image.random_contrast(image, 1 - CONTRAST, 1 + CONTRAST)
        image = tf.image.random_hue(tf.image.random_saturation(image, 1 - SATURATION, 1 + SATURATION), HUE)
        return tf.clip_by_value(image, 0, 1), tf.cast(other, tf.int32)

    return pipeline(folder, per_sample)


def keras_layers(folder, side, paired):
    from keras import layers

    unit = {"value_range": (0, 1)}
    recipe = [
        layers.RandomFlip("horizontal"),
        layers.RandomRotation(ROTATION / 360),
        layers.RandomTranslation(SHIFT, SHIFT),
        layers.RandomZoom(ZOOM),
        layers.RandomShear(math.tan(math.radians(SHEAR))),
        layers.RandomBrightness(BRIGHTNESS, **unit),
        layers.RandomContrast(CONTRAST, **unit),
        layers.RandomSaturation((0.5 - SATURATION / 4, 0.5 + SATURATION / 4), **unit),
        layers.RandomHue(HUE, **unit),
    ]

    def per_batch(images, masks):
        data = {"images": tf.cast(images, tf.float32) / 255, "segmentation_masks": tf.cast(masks, tf.float32)}
        for layer in recipe:
            data = layer(data)
        return data["images"], tf.cast(data["segmentation_masks"], tf.int32)

    return pipeline(folder, lambda record: cropped(*pair(record), side), per_batch)


def dali(folder, side, paired):
    from nvidia.dali import fn, pipeline_def, tfrecord, types

    def around(middle, reach, **options):
        return fn.random.uniform(range=(middle - reach, middle + reach), **options)

    @pipeline_def(batch_size=BATCH, num_threads=os.cpu_count(), device_id=None)
    def graph():
        files = shard_files(folder)
        features = fn.readers.tfrecord(
            path=[str(path) for path in files],
            index_path=[str(path.parent / "index" / f"{path.name}.idx") for path in files],
            features={
                "image_raw": tfrecord.FixedLenFeature((), tfrecord.string, ""),
                "label": tfrecord.FixedLenFeature((), tfrecord.int64, -1),
            },
            random_shuffle=True,
            initial_fill=256,
        )
        image = fn.resize(fn.decoders.image(features["image_raw"]), size=(side, side), antialias=False)
        middle = (side / 2, side / 2)
        zoom, slant = around(1, ZOOM), around(0, math.tan(math.radians(SHEAR)))
        matrix = fn.transforms.scale(scale=fn.stack(zoom * fn.random.uniform(values=[-1, 1]), zoom), center=middle)
        matrix = fn.transforms.shear(matrix, shear=fn.stack(slant, slant * 0), center=middle)
        matrix = fn.transforms.rotation(matrix, angle=around(0, ROTATION), center=middle)
        matrix = fn.transforms.translation(matrix, offset=around(0, SHIFT * side, shape=[2]))
        image = fn.color_twist(
            fn.warp_affine(image, matrix),
            brightness=around(1, BRIGHTNESS) / 255,
            contrast=around(1, CONTRAST),
            saturation=around(1, SATURATION),
            hue=around(0, 360 * HUE),
            dtype=types.FLOAT,
        )
        return image, features["label"]

    def batches(built):
        while True:
            yield tuple(np.asarray(output.as_array()) for output in built.run())

    return batches(graph())


def resize_only(folder, side, paired):
    def per_sample(record):
        image, label = photo(record)
        return tf.image.resize(image, [side, side]) / 255, label

    return pipeline(folder, per_sample)


def decode_and_crop(folder, side, paired):
    def per_sample(record):
        data, label = labelled_file(record)
        # sample_distorted_bounding_box favours small windows, which would be less work than was asked for.
        size = tf.cast(tf.io.extract_jpeg_shape(data)[:2], tf.float32)
        draws = tf.random.uniform([4])
        area = (0.08 + 0.92 * draws[0]) * size[0] * size[1]
        width = tf.clip_by_value(tf.sqrt(area * (4 / 3) ** (2 * draws[1] - 1)), area / size[0], size[1])
        extent = tf.minimum(tf.stack([area / width, width]), size)
        window = tf.cast(tf.concat([draws[2:] * (size - extent), extent], 0), tf.int32)
        image = tf.io.decode_and_crop_jpeg(data, window, 3)
        return tf.image.resize(tf.image.random_flip_left_right(image), [side, side]) / 255, label

    return pipeline(folder, per_sample)


def tf_image(folder, side, paired):
    def per_sample(record):
        data, label = labelled_file(record)
        padded = tf.pad(tf.io.decode_png(data, 3), [[side // 8] * 2, [side // 8] * 2, [0, 0]], "SYMMETRIC")
        return tf.image.random_flip_left_right(tf.image.random_crop(padded, [side, side, 3])), label

    return pipeline(folder, per_sample, as_floats)
