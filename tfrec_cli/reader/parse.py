"""Serialized records to features, and features to labels. Every tensor has a leading batch axis."""

from typing import Any

import tensorflow as tf

from tfrec_cli.augment.xla import Tensor
from tfrec_cli.reader.plan import ReadPlan
from tfrec_cli.schema.schema import Layout, PixelField

Features = dict[str, Tensor]

_TYPES = {"int64": tf.int64, "float": tf.float32, "bytes": tf.string, "floats": tf.float32, "ints": tf.int64}


def parse(records: Tensor, plan: ReadPlan) -> Features:
    layout = plan.layout
    wanted = label_feature(layout)
    for field in filter(None, (layout.image, layout.mask, layout.target)):
        wanted |= _pixel_features(field)
    if plan.output.with_filenames and layout.filename_key:
        wanted[layout.filename_key] = tf.io.FixedLenFeature([], tf.string, "")
    if records.shape[0] != 1 or layout.multilabel:
        return dict(tf.io.parse_example(records, wanted))
    # A vector of records, even of one, is handed to other threads and waited for.
    features = tf.io.parse_single_example(tf.reshape(records, []), wanted)
    return {key: tf.expand_dims(value, 0) for key, value in features.items()}


def _list_of(dtype: Any) -> Any:
    return tf.io.FixedLenSequenceFeature([], dtype, allow_missing=True)


def _pixel_features(field: PixelField) -> dict[str, Any]:
    if field.storage in _TYPES:
        wanted = {field.key: _list_of(_TYPES[field.storage])}
    else:
        wanted = {field.key: tf.io.FixedLenFeature([], tf.string)}
    if field.storage in ("encoded", "tensor"):
        return wanted
    if field.height_key and field.width_key:
        return wanted | {key: tf.io.FixedLenFeature([], tf.int64) for key in (field.height_key, field.width_key)}
    return wanted | ({field.shape_key: _list_of(tf.int64)} if field.shape_key else {})


def label_feature(layout: Layout) -> dict[str, Any]:
    if layout.label_key is None:
        return {}
    dtype = _TYPES[layout.label_type]
    if layout.multilabel:
        return {layout.label_key: tf.io.RaggedFeature(dtype)}
    return {layout.label_key: tf.io.FixedLenFeature([layout.label_width] if layout.label_width else [], dtype)}


def stored_labels(features: Features, layout: Layout) -> Tensor:
    """Ids, [B] or ragged; or floats and vectors as they are. Names become their place in `classes`."""
    labels = features[layout.label_key or ""]
    if layout.label_type != "bytes":
        return labels

    def ids(names: Tensor) -> Tensor:
        matches = names[:, None] == tf.constant(layout.classes or [""])
        return tf.where(tf.reduce_any(matches, 1), tf.argmax(matches, 1), tf.constant(-1, tf.int64))

    return tf.ragged.map_flat_values(ids, labels)


def labels(features: Features, plan: ReadPlan) -> Tensor:
    """The labels as a model gets them."""
    ids = stored_labels(features, plan.layout)
    if plan.layout.multilabel:
        dense = ids.to_tensor(-1, shape=[features[plan.image.key].shape[0], None])
        return tf.minimum(tf.reduce_sum(one_hot(dense, plan), 1), 1.0)
    return one_hot(ids, plan) if plan.output.one_hot and not plan.layout.label_width else ids


def one_hot(ids: Tensor, plan: ReadPlan) -> Tensor:
    """float32, with a new last axis. Ignored and filled mask pixels are all zeros."""
    ids = tf.cast(ids, tf.int64)
    for value in {plan.layout.ignore_value, plan.mask_fill} - {None}:
        if value is not None and value >= (plan.num_classes or 0):
            ids = tf.where(ids == value, tf.constant(-1, tf.int64), ids)
    # tf.one_hot would turn an id that is too large into zeros without a word.
    fits = tf.Assert(
        tf.reduce_all(ids < plan.num_classes),
        [
            f"a class id is beyond the {plan.num_classes} classes. Pass a larger num_classes:",
            tf.reduce_max(ids),
        ],
    )
    with tf.control_dependencies([fits]):
        return tf.one_hot(ids, plan.num_classes)
