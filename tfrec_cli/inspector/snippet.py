"""A tf.data script that reads the inspected files with TensorFlow alone.

Every key, name and path enters it through `ascii()`, so that it stays text.
"""

from collections import Counter
from collections.abc import Iterator
from importlib.resources import files

from tfrec_cli.inspector.report import FeatureReport, Report
from tfrec_cli.inspector.snippet_pipeline import pipeline, settings
from tfrec_cli.schema.image import Image
from tfrec_cli.schema.mask import Mask

_TYPES = {"bytes": "tf.string", "int64": "tf.int64", "float": "tf.float32"}
_DEFAULTS = {"bytes": 'b""', "int64": "-1", "float": 'float("nan")'}

_COLOURS_TO_IDS = [
    "colours = tf.reduce_sum(tf.cast(mask, tf.int32) * [65536, 256, 1], axis=-1, keepdims=True)",
    "mask = MASK_IDS.lookup(colours)",
]


def snippet(report: Report) -> str:
    splits = [name for name in _splits(report) if report.splits[name].records] or _splits(report)
    imports = ["import struct", "import zlib", "from typing import Any", ""] if _needs_png_ids(report) else []
    results: list[str] = []
    parse = [f"    {line}" for line in _parse(report, results)]
    lines = [*imports, "import tensorflow as tf", "", *settings(report, _splits(report), results)]
    lines += [*_tables(report), *_helpers(report), "", "", "def parse(record):", *parse]
    lines += pipeline(report, "train" if "train" in splits else splits[0], results)
    return "\n".join(lines) + "\n"


def _splits(report: Report) -> list[str]:
    """Returns the labelled splits, if there are any, since one parser cannot read the others too."""
    return [name for name, split in report.splits.items() if split.labelled] or list(report.splits)


def _usable(report: Report, sequence: bool) -> dict[str, FeatureReport]:
    """A key whose type changes cannot be parsed."""
    features = [feature for feature in report.features.values() if feature.sequence == sequence]
    keys = Counter(feature.key for feature in features)
    return {feature.key: feature for feature in features if keys[feature.key] == 1}


def _is_ragged(feature: FeatureReport, report: Report) -> bool:
    per_box = feature.key in (report.layout.boxes or {}).values()
    varies = feature.length[0] != feature.length[1] or feature.length[0] == 0
    return per_box or varies or (feature.share < 1 and feature.length[0] > 1)


def _spec(feature: FeatureReport, report: Report) -> str:
    if feature.sequence or _is_ragged(feature, report):
        return f"tf.io.RaggedFeature({_TYPES[feature.type]})"
    shape = "[]" if feature.length[0] == 1 else f"[{feature.length[0]}]"
    default = f", default_value={_DEFAULTS[feature.type]}" if feature.share < 1 else ""
    return f"tf.io.FixedLenFeature({shape}, {_TYPES[feature.type]}{default})"


def _tables(report: Report) -> Iterator[str]:
    if report.kind not in ("example", "sequence_example"):
        return
    for name, sequence in (("FEATURES", False), ("FEATURE_LISTS", True))[: 1 + (report.kind != "example")]:
        yield f"{name} = {{"
        yield from (f"    {key!a}: {_spec(each, report)}," for key, each in _usable(report, sequence).items())
        yield "}"
    if report.classes:
        yield f"CLASSES = {report.classes!a}"
    if (mask := report.schema.mask) and mask.by_colour:
        pairs = ", ".join(f"0x{colour:06X}: {id_}" for colour, id_ in mask.coding.packed_ids().items())
        yield f"MASK_COLOURS = {{{pairs}}}"
        yield "MASK_IDS = tf.lookup.StaticHashTable("
        yield "    tf.lookup.KeyValueTensorInitializer(list(MASK_COLOURS), list(MASK_COLOURS.values())), -1"
        yield ")"


def _needs_png_ids(report: Report) -> bool:
    return bool(report.schema.mask and report.schema.mask.has_png_ids)


def _helpers(report: Report) -> Iterator[str]:
    """Yields the reader's own function for PNG masks, as text."""
    if _needs_png_ids(report):
        source = (files("tfrec_cli.reader") / "png_ids.py").read_text("utf-8")
        yield from ("", "", *source[source.index("def png_ids") :].splitlines())


def _parse(report: Report, results: list[str]) -> Iterator[str]:
    """Yields the body of `parse`. If that decodes pictures, `results` gets the names of what it returns."""
    schema, features = report.schema, _usable(report, sequence=False)
    if report.kind == "sequence_example":
        yield "return tf.io.parse_single_sequence_example(record, FEATURES, FEATURE_LISTS)"
        return
    if not features:
        yield "return record  # there are no Example features: parse it with its own message type"
        return
    yield "example = tf.io.parse_single_example(record, FEATURES)"
    image = schema.image
    if image is None or image.key not in features or not all(_is_usable(report, role) for role in report.pictures):
        if image:
            yield "# The pictures cannot all be decoded; tfrec inspect says why."
        yield "return example"
        return
    if schema.refusal:
        yield f"raise ValueError({schema.refusal!a})"
        return
    for role, picture in schema.pictures.items():
        if _is_whole(report, role) and picture.key in features:
            variable = role if role in ("image", "mask", "target") else f"input_{len(results)}"
            yield from _decode_bands(picture, report) if picture.bands else _decode(variable, role, picture, report)
            results.append(variable)
    if len(schema.inputs) > 1:
        inputs = {role: f"input_{place}" if place else "image" for place, role in enumerate(schema.pictures)}
        yield "inputs = {" + ", ".join(f"{role!a}: {inputs[role]}" for role in schema.inputs) + "}"
        results[:] = ["inputs", *(name for name in results if name in ("mask", "target"))]
    if answers := [f"example[{schema.features[name].key!a}]" for name in schema.answers]:
        yield f"answers = tf.stack([{', '.join(answers)}])" if len(answers) > 1 else f"answers = {answers[0]}"
        results.append("answers")
    if (label := schema.label) and label.key in features:
        yield f"label = example[{label.key!a}]"
        if label.type == "bytes" and report.classes:
            yield "label = tf.argmax(tf.equal(label[..., None], CLASSES), axis=-1)"
        results.append("label")
    if (boxes := schema.boxes) and len(results) == 1:
        sides = ", ".join(f"example[{key!a}]" for key in boxes.sides)
        yield (
            f"boxes = tf.stack([{sides}], axis=-1)" if len(boxes.sides) > 1 else f"boxes = tf.reshape({sides}, [-1, 4])"
        )
        results.append("boxes")
        if boxes.label and boxes.label.key in features:
            yield f"labels = example[{boxes.label.key!a}]"
            results.append("labels")
    yield f"return {', '.join(results)}"


def _is_usable(report: Report, role: str) -> bool:
    """Masks and targets may be absent, as in a test split, but none that is there may be unreadable."""
    if role == "image":
        return _is_whole(report, role)
    present = report.features.get(report.pictures[role].key)
    return present is None or sum(report.pictures[role].formats.values()) == present.records


def _is_whole(report: Report, role: str) -> bool:
    labelled = sum(report.splits[name].records for name in _splits(report))
    return sum(report.pictures[role].formats.values()) == (report.records if role in report.schema.inputs else labelled)


def _decode_bands(picture: Image, report: Report) -> Iterator[str]:
    names = [f"band_{place}" for place in range(len(picture.bands))]
    for name, band in zip(names, picture.band_features, strict=True):
        yield from _decode(name, "image", band, report)
    yield f"image = tf.concat([{', '.join(names)}], axis=-1)"


def _decode(role: str, name: str, picture: Image, report: Report) -> Iterator[str]:
    """Yields the lines that decode the picture `name` into the variable `role`."""
    value, found = f"example[{picture.key!a}]", report.pictures[name]
    dtype = picture.dtype if picture.storage != "encoded" else "uint16" if "uint16" in found.dtypes else "uint8"
    channels = next(iter(found.channels)) if len(found.channels) == 1 else 3
    coloured = isinstance(picture, Mask) and picture.by_colour
    if picture.storage == "encoded":
        channels = 3 if coloured else channels
        if isinstance(picture, Mask) and picture.has_png_ids:
            other = f"tf.cast(tf.io.decode_image({value}, expand_animations=False)[..., :1], tf.int32)"
            either = f"tf.cond(tf.strings.substr({value}, 1, 3) == 'PNG', lambda: png_ids({value}), lambda: {other})"
            yield f"mask = {either}" if len(found.formats) > 1 else f"mask = png_ids({value})"
        elif set(found.formats) == {"jpeg"}:
            yield f"{role} = tf.io.decode_jpeg({value}, {channels}, dct_method='INTEGER_ACCURATE')"
        elif set(found.formats) == {"png"}:
            yield f"{role} = tf.io.decode_png({value}, {0 if channels == 2 else channels}, tf.{dtype})"
        elif "jpeg" in found.formats and dtype == "uint8":
            yield f"{role} = tf.cond("
            yield f"    tf.io.is_jpeg({value}),"
            yield f"    lambda: tf.io.decode_jpeg({value}, {channels}, dct_method='INTEGER_ACCURATE'),"
            yield f"    lambda: tf.io.decode_image({value}, {channels}, expand_animations=False),"
            yield ")"
        else:
            yield f"{role} = tf.io.decode_image({value}, {channels}, tf.{dtype}, expand_animations=False)"
    elif picture.storage == "tensor":
        yield f"{role} = tf.io.parse_tensor({value}, tf.{dtype})"
        yield f"{role} = tf.reshape({role}, [tf.shape({role})[0], tf.shape({role})[1], -1])"
    else:
        yield from _reshape(role, picture, value, channels if len(found.channels) == 1 else -1)
    if picture.holds_bytes:
        yield f"{role} = tf.cast({role}, tf.uint8)"
    if role == "mask" and picture.channels == 1:
        yield from _COLOURS_TO_IDS if coloured else ["mask = tf.cast(mask[..., :1], tf.int32)"]
    if found.size and found.size.fixed:
        yield f"{role} = tf.ensure_shape({role}, [{found.size.min_height}, {found.size.min_width}, None])"


def _reshape(role: str, picture: Image, value: str, channels: int) -> Iterator[str]:
    if picture.storage == "base64-raw":
        yield f"{role} = tf.strings.regex_replace(tf.strings.regex_replace({value}, '[+]', '-'), '/', '_')"
        value = f"tf.io.decode_base64({role})"
    convert = "tf.cast" if picture.storage in ("floats", "ints") else "tf.io.decode_raw"
    yield f"{role} = {convert}({value}, tf.{picture.dtype})"
    if picture.height_key:
        size = f"example[{picture.height_key!a}], example[{picture.width_key!a}]"
    elif picture.shape_key:
        size = f"example[{picture.shape_key!a}][0], example[{picture.shape_key!a}][1]"
    elif picture.size and picture.size.fixed:
        size = f"{picture.size.min_height}, {picture.size.min_width}"
    else:
        size = "tf.shape(image)[0], tf.shape(image)[1]"
    if picture.planar:
        yield f"{role} = tf.transpose(tf.reshape({role}, [{channels}, {size}]), [1, 2, 0])"
    else:
        yield f"{role} = tf.reshape({role}, [{size}, {channels}])"
