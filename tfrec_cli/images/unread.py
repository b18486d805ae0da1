"""Recognizes files that hold pictures which tfrec does not read, and says what to do with each."""

import re

from tfrec_cli import fs
from tfrec_cli.images.formats import IMAGE_EXTENSIONS, extension

DICOM_SIGNATURE = rb".{128}DICM"
NIFTI_SIGNATURE = rb"(\x5c\x01\0\0|\0\0\x01\x5c).{340}n[+i]1\0|.{4}n[+i]2\0\r\n\x1a\n"
ZIP_SIGNATURE = rb"PK(\x03\x04|\x05\x06)"


def describe_unread_file(head: bytes, name: str = "") -> str | None:
    """Returns what a DICOM, NIfTI or zip file is and what to do with it, or None for any other file.

    `head` is the file's first `SNIFF_BYTES` bytes, or more. The text reads on from the file's name and a colon.
    """
    ending = extension(fs.last_name(name))
    if re.match(DICOM_SIGNATURE, head, re.DOTALL) or ending in ("dcm", "dicom"):
        return (
            "it is a DICOM file, which tfrec does not read; save its pixels as 16-bit PNG, TIFF or .npy, "
            "for example with pydicom"
        )
    if re.match(NIFTI_SIGNATURE, head, re.DOTALL) or name.lower().endswith((".nii", ".nii.gz")):
        return (
            "it is a NIfTI volume, which tfrec does not read; save each slice as 16-bit PNG, TIFF or .npy, "
            "for example with nibabel"
        )
    # Workbooks, documents and saved models are zip files too, and hold no dataset.
    if re.match(ZIP_SIGNATURE, head) and (ending in ("", "zip", "npz") or ending in IMAGE_EXTENSIONS):
        return "it is a zip archive; name it as a source, with the ending .zip"
    return None
