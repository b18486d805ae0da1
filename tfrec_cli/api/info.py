"""tfrec.info: a dataset's manifest, without reading its shards."""

from tfrec_cli import storage
from tfrec_cli.errors import DataError
from tfrec_cli.records.manifest import MANIFEST_NAME, Manifest, find_manifest
from tfrec_cli.text import printable


def info(dataset: storage.PathLike) -> Manifest:
    """Classes, splits, counts and sizes of a folder that tfrec wrote. Needs no TensorFlow."""
    folder = storage.as_path(dataset)
    manifest = find_manifest(folder)
    if manifest is None:
        raise DataError(
            f"{printable(folder)} has no {MANIFEST_NAME}, so it is not a finished tfrec dataset. "
            "Build it, or use tfrec.inspect on shards that something else wrote."
        )
    return manifest
