"""The side files with which `tfds.builder_from_directory` opens a dataset."""

import json
from typing import Any

from tfrec_cli.dataset.keys import KEYS
from tfrec_cli.dataset.manifest import ImageSummary, Manifest

_FEATURES = "tensorflow_datasets.core.features"


def tfds_files(manifest: Manifest) -> dict[str, bytes]:
    """By file name. None for what TFDS cannot read: raw pixels, gzip, or keys with a slash."""
    pictures = [pixels for pixels in (manifest.image, manifest.mask, manifest.target) if pixels]
    plain = manifest.layout == "default" and manifest.compression == "none"
    if not plain or not pictures or any("raw" in pixels.formats for pixels in pictures):
        return {}
    keys = KEYS["default"]
    features = {keys.filename: _feature("text_feature.Text", text={})}
    for name in (keys.image.height, keys.image.width, keys.image.depth):
        features[str(name)] = _feature(
            "tensor_feature.Tensor", tensor={"shape": {}, "dtype": "int64", "encoding": "none"}
        )
    for own_keys, pixels in (
        (keys.image, manifest.image),
        (keys.mask, manifest.mask),
        (keys.target, manifest.target),
    ):
        if own_keys and pixels:
            features[own_keys.data] = _image(pixels)
    files = {}
    answer = {"segmentation": keys.mask.data, "image_to_image": keys.target and keys.target.data}.get(manifest.task)
    if manifest.classes and manifest.task in ("classification", "multilabel"):
        label = _feature("class_label_feature.ClassLabel", classLabel={"numClasses": str(len(manifest.classes))})
        several = _feature("sequence_feature.Sequence", sequence={"feature": label, "length": "-1"})
        answer, feature = (keys.label, label) if manifest.task == "classification" else (keys.labels, several)
        features[str(answer)] = feature
        names = [" ".join(name.split()) for name in manifest.classes]
        if all(names) and len(set(names)) == len(names):  # TFDS refuses others
            files[f"{answer}.labels.txt"] = "".join(name + "\n" for name in names).encode()
    described = _feature("features_dict.FeaturesDict", featuresDict={"features": features})
    return files | {"features.json": _json(described), "dataset_info.json": _json(_info(manifest, answer))}


def _info(manifest: Manifest, answer: str | None) -> dict[str, Any]:
    splits = [
        {
            "name": name,
            "filepathTemplate": "{SPLIT}-{SHARD_X_OF_Y}.{FILEFORMAT}",
            "numBytes": str(split.bytes),
            "shardLengths": [str(shard.records) for shard in split.shards],
        }
        for name, split in manifest.splits.items()
    ]
    info = {"name": "tfrec", "version": "1.0.0", "fileFormat": "tfrecord", "splits": splits}
    items = [{"featureKey": key} for key in (KEYS["default"].image.data, answer)]
    return info | ({"supervisedKeys": {"tuple": {"items": items}}} if answer else {})


def _image(pixels: ImageSummary) -> dict[str, Any]:
    sides = (*(pixels.size.fixed or (-1, -1)), pixels.channels)
    image = {"shape": {"dimensions": list(map(str, sides))}, "dtype": pixels.dtype}
    return _feature("image_feature.Image", image=image)


def _feature(python_class: str, **content: object) -> dict[str, Any]:
    return {"pythonClassName": f"{_FEATURES}.{python_class}", **content}


def _json(value: object) -> bytes:
    return json.dumps(value, indent=1).encode() + b"\n"
