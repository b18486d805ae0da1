"""Detects the types of files that people pass as records by mistake."""

import re

from tfrec_cli.images.formats import sniff
from tfrec_cli.images.unread import GENERATOR_ADVICE, NIFTI_SIGNATURE, ZIP_SIGNATURE

_UNPACK = "Unpack it first."
_OTHER = "Name the files that hold the records."
_CONVERT = f"{GENERATOR_ADVICE}."
_SIGNATURES = (
    (rb"version https://git-lfs", "a Git LFS pointer", "Run git lfs pull to fetch the real file."),
    (rb"(\.\./)*(\.git)?/annex/objects/", "a git-annex pointer", "Run git annex get to fetch the real file."),
    (ZIP_SIGNATURE, "a zip archive", _UNPACK),
    (NIFTI_SIGNATURE, "a NIfTI volume", _CONVERT),
    (rb".{257}ustar", "a tar archive", _UNPACK),
    (rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07", "an archive", _UNPACK),
    (rb"\x1f\x8b\x08", "compressed twice", _UNPACK),
    (rb"BZh\d1AY|\xfd7zXZ\x00|\x28\xb5\x2f\xfd", "compressed with bzip2, xz or Zstandard", _UNPACK),
    (rb"PAR1", "a Parquet file", _OTHER),
    (rb"\x89HDF\r\n", "an HDF5 file", _CONVERT),
    (rb"\x93NUMPY", "a NumPy array", _OTHER),
    (rb"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f", "an ArrayRecord or Riegeli file", _OTHER),
    (rb"\s*<(?i:!doctype html|html)", "a web page", "The download probably failed: fetch it again."),
    (rb"[^\x00-\x08\x0e-\x1f]+\Z", "a text file", _OTHER),
)


def describe_other_file(head: bytes) -> str | None:
    """Returns what a file that starts with `head` is and what to do about it, if it is of a well-known kind."""
    if image := sniff(head):
        return f"this is a {image.upper()} image, not a TFRecord file. To make records from images, run tfrec build."
    for signature, name, advice in _SIGNATURES:
        if re.match(signature, head, re.DOTALL):
            return f"this is {name}, not a TFRecord file. {advice}"
    return None
