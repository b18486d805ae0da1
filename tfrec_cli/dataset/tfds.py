"""The side files with which `tfds.builder_from_directory` opens a dataset."""

import json
from typing import Any

from tfrec_cli.dataset.layouts import manifest_schema
from tfrec_cli.dataset.manifest import Manifest
from tfrec_cli.schema.feature import Scalar, Text
from tfrec_cli.schema.image import Image

_FEATURES = "tensorflow_datasets.core.features"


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
    if (label := schema.label) and label.classes:
        one = _feature("class_label_feature.ClassLabel", classLabel={"numClasses": str(len(label.classes))})
        several = _feature("sequence_feature.Sequence", sequence={"feature": one, "length": "-1"})
        features[label.key] = several if label.multi else one
        names = [" ".join(name.split()) for name in label.classes]
        if all(names) and len(set(names)) == len(names):  # TFDS refuses others
            files[f"{label.key}.labels.txt"] = "".join(name + "\n" for name in names).encode()
    described = _feature("features_dict.FeaturesDict", featuresDict={"features": features})
    supervised = (
        [schema.features[name].key for name in ("image", *schema.predicted)] if len(schema.predicted) == 1 else []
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
