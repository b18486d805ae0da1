"""The side files for other readers: `tfds.builder_from_directory`, and the Object Detection API."""

import json
from typing import Any

from tfrec_cli.dataset.layouts import manifest_schema
from tfrec_cli.dataset.manifest import Manifest
from tfrec_cli.schema.feature import Scalar, Text
from tfrec_cli.schema.image import Image
from tfrec_cli.tfrecord.messages import message

_FEATURES = "tensorflow_datasets.core.features"


def label_map_files(manifest: Manifest) -> dict[str, bytes]:
    """Returns the class table of the Object Detection API, if the dataset has its keys."""
    if (manifest.layout, manifest.task) != ("tf-models", "detection"):
        return {}
    from google.protobuf import text_format

    items = [{"id": id_, "name": name} for id_, name in enumerate(manifest.classes or (), 1)]
    return {"label_map.pbtxt": text_format.MessageToString(message("LabelMap")(item=items), as_utf8=True).encode()}


def tfds_files(manifest: Manifest) -> dict[str, bytes]:
    """Returns the files by name, or none for what TFDS cannot read: raw pixels, gzip, or keys with a slash."""
    if manifest.layout != "default" or manifest.compression != "none":
        return {}
    schema = manifest_schema(manifest)
    if not schema.image or any(picture.storage == "raw" for picture in schema.pictures.values()):
        return {}
    scalar = _scalar("int64")
    features = {"filename": _feature("text_feature.Text", text={}), "height": scalar, "width": scalar, "depth": scalar}
    features |= {picture.key: _image(picture) for picture in schema.pictures.values()}
    for column in (*schema.of_type(Scalar).values(), *schema.of_type(Text).values()):
        if "/" not in column.key:
            features[column.key] = _scalar(column.type) if isinstance(column, Scalar) else features["filename"]
    files = {}
    if (label := schema.class_ids) and label.classes:
        one = _feature("class_label_feature.ClassLabel", classLabel={"numClasses": str(len(label.classes))})
        if schema.boxes:
            box = _feature(
                "bounding_boxes.BBoxFeature", boundingBox={"shape": {"dimensions": ["4"]}, "dtype": "float32"}
            )
            features["objects"] = _sequence(_dict({"bbox": box, "label": one, "is_crowd": _scalar("bool")}))
        else:
            features[label.key] = _sequence(one) if label.multi else one
        names = [" ".join(name.split()) for name in label.classes]
        if all(names) and len(set(names)) == len(names):  # TFDS refuses others
            files[f"{label.key.replace('/', '-')}.labels.txt"] = "".join(name + "\n" for name in names).encode()
    described = _dict(features)
    supervised = (
        [schema.features[name].key.removesuffix("/bbox") for name in ("image", *schema.predicted)]
        if len(schema.predicted) == 1
        else []
    )
    supervised = supervised if features.keys() >= set(supervised) else []
    return files | {"features.json": _json(described), "dataset_info.json": _json(_info(manifest, supervised))}


def _info(manifest: Manifest, supervised: list[str]) -> dict[str, Any]:
    splits = [
        {
            "name": name,
            "filepathTemplate": "{SPLIT}-{SHARD_X_OF_Y}.{FILEFORMAT}",
            "numBytes": str(split.bytes),
            "shardLengths": [str(shard.records) for shard in split.shards],
        }
        for name, split in manifest.splits.items()
        if split.is_labelled or manifest.task in ("classification", "multilabel")  # others lack a key that TFDS needs
    ]
    info = {"name": "tfrec", "version": "1.0.0", "fileFormat": "tfrecord", "splits": splits}
    items = [{"featureKey": key} for key in supervised]
    return info | ({"supervisedKeys": {"tuple": {"items": items}}} if items else {})


def _dict(features: dict[str, Any]) -> dict[str, Any]:
    return _feature("features_dict.FeaturesDict", featuresDict={"features": features})


def _sequence(feature: dict[str, Any]) -> dict[str, Any]:
    return _feature("sequence_feature.Sequence", sequence={"feature": feature, "length": "-1"})


def _scalar(kind: str) -> dict[str, Any]:
    dtype = "float32" if kind == "float" else kind
    return _feature("tensor_feature.Tensor", tensor={"shape": {}, "dtype": dtype, "encoding": "none"})


def _image(pixels: Image) -> dict[str, Any]:
    sides = (*((pixels.size and pixels.size.fixed) or (-1, -1)), pixels.channels)
    image = {"shape": {"dimensions": list(map(str, sides))}, "dtype": pixels.dtype}
    return _feature("image_feature.Image", image=image)


def _feature(python_class: str, **content: object) -> dict[str, Any]:
    return {"pythonClassName": f"{_FEATURES}.{python_class}", **content}


def _json(value: object) -> bytes:
    return json.dumps(value, indent=1).encode() + b"\n"
