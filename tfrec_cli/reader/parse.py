"""Parses serialized records to features, and features to labels. Every tensor has a leading batch axis."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfrec_cli.augment.xla import Tensor
from tfrec_cli.reader.plan import ReadPlan
from tfrec_cli.schema.boxes import Boxes
from tfrec_cli.schema.feature import Feature, Scalar, Text
from tfrec_cli.schema.image import Image
from tfrec_cli.schema.label import ClassLabel
from tfrec_cli.schema.mask import Mask
from tfrec_cli.schema.schema import Schema

Features = dict[str, Tensor]

_TYPES = {"int64": tf.int64, "float": tf.float32, "bytes": tf.string, "floats": tf.float32, "ints": tf.int64}


def parse(records: Tensor, schema: Schema) -> Features:
    wanted: dict[str, Any] = {}
    for feature in schema.features.values():
        wanted |= _SPECS[type(feature)](feature)
    if records.shape[0] != 1 or any(isinstance(spec, tf.io.RaggedFeature) for spec in wanted.values()):
        return dict(tf.io.parse_example(records, wanted))
    # A vector of records, even of one, is handed to other threads and waited for.
    features = tf.io.parse_single_example(tf.reshape(records, []), wanted)
    return {key: tf.expand_dims(value, 0) for key, value in features.items()}


def _list_of(dtype: Any) -> Any:
    return tf.io.FixedLenSequenceFeature([], dtype, allow_missing=True)


def _picture_specs(feature: Image) -> dict[str, Any]:
    if feature.bands:
        return {key: spec for band in feature.band_features for key, spec in _picture_specs(band).items()}
    if feature.storage in _TYPES:
        wanted = {feature.key: _list_of(_TYPES[feature.storage])}
    else:
        wanted = {feature.key: tf.io.FixedLenFeature([], tf.string)}
    if feature.storage in ("encoded", "tensor"):
        return wanted
    if feature.height_key and feature.width_key:
        return wanted | {key: tf.io.FixedLenFeature([], tf.int64) for key in (feature.height_key, feature.width_key)}
    return wanted | ({feature.shape_key: _list_of(tf.int64)} if feature.shape_key else {})


def _label_specs(label: ClassLabel) -> dict[str, Any]:
    if label.multi:
        return {label.key: tf.io.RaggedFeature(_TYPES[label.type])}
    return {label.key: tf.io.FixedLenFeature([label.width] if label.width else [], _TYPES[label.type])}


def _box_specs(boxes: Boxes) -> dict[str, Any]:
    wanted = {key: _list_of(tf.float32) for key in boxes.sides}
    wanted |= {boxes.label.key: _list_of(_TYPES[boxes.label.type])} if boxes.label else {}
    return wanted | ({boxes.crowd_key: _list_of(tf.int64)} if boxes.crowd_key else {})


# By feature type: what tf.io.parse_example needs to know of its keys.
_SPECS: dict[type[Feature], Callable[[Any], dict[str, Any]]] = {
    Image: _picture_specs,
    Mask: _picture_specs,
    ClassLabel: _label_specs,
    Boxes: _box_specs,
    Scalar: lambda number: {
        number.key: tf.io.FixedLenFeature([number.width] if number.width else [], _TYPES[number.type])
    },
    Text: lambda text: {text.key: tf.io.FixedLenFeature([], tf.string, "")},
}


def stored_labels(features: Features, label: ClassLabel) -> Tensor:
    """Returns ids, [B] or ragged, or floats and vectors as they are. Names become their index in `classes`."""

    def ids(names: Tensor) -> Tensor:
        matches = names[..., None] == tf.constant(label.classes or [""])
        return tf.where(tf.reduce_any(matches, -1), tf.argmax(matches, -1), tf.constant(-1, tf.int64))

    return tf.ragged.map_flat_values(ids, features[label.key]) if label.type == "bytes" else features[label.key]


def objects(features: Features, boxes: Boxes) -> tuple[Tensor, Tensor]:
    """Returns corners, [B, N, 4], and labels from 0, without crowds. N is static, and rows of padding have no area."""
    sides = [features[key] for key in boxes.sides]
    batch = sides[0].shape[0]
    corners = tf.stack(sides, -1) if len(sides) > 1 else tf.reshape(sides[0], [batch, -1, 4])
    ids = (
        stored_labels(features, boxes.label) - boxes.first_id
        if boxes.label
        else tf.zeros_like(corners[..., 0], tf.int64)
    )
    corners, ids = tf.pad(corners, [(0, 0), (0, boxes.most), (0, 0)]), tf.pad(ids, [(0, 0), (0, boxes.most)])
    if boxes.crowd_key:
        crowds = features[boxes.crowd_key]
        crowds = tf.pad(crowds, [(0, 0), (0, tf.shape(ids)[1] - tf.shape(crowds)[1])])
        rows = tf.math.top_k(-crowds, boxes.most).indices  # of equals, it takes the first
        corners, ids = (tf.gather(each, rows, batch_dims=1) for each in (corners, ids))
    else:
        corners, ids = corners[:, : boxes.most], ids[:, : boxes.most]
    return tf.ensure_shape(corners, [batch, boxes.most, 4]), tf.ensure_shape(ids, [batch, boxes.most])


def labels(features: Features, label: ClassLabel, plan: ReadPlan) -> Tensor:
    """Returns the labels as a model gets them."""
    ids = stored_labels(features, label)
    if label.multi:
        ids = ids.to_tensor(-1, shape=[features[plan.image.key].shape[0], label.longest])
        if not label.longest:
            return tf.minimum(tf.reduce_sum(one_hot(ids, label, plan), 1), 1.0)
    return one_hot(ids, label, plan) if plan.output.one_hot and not label.width else ids


def one_hot(ids: Tensor, feature: ClassLabel | Mask, plan: ReadPlan) -> Tensor:
    """Returns float32, with a new last axis. Ignored and filled mask pixels are all zeros."""
    ids, count = tf.cast(ids, tf.int64), plan.num_classes(feature)
    for value in {feature.ignore_value, plan.mask_fill} if isinstance(feature, Mask) else ():
        if value is not None and value >= (count or 0):
            ids = tf.where(ids == value, tf.constant(-1, tf.int64), ids)
    # tf.one_hot would silently turn an id that is too large into zeros.
    fits = tf.Assert(
        tf.reduce_all(ids < count),
        [
            f"a class id is beyond the {count} classes. Pass a larger num_classes:",
            tf.reduce_max(ids),
        ],
    )
    with tf.control_dependencies([fits]):
        return tf.one_hot(ids, count)
