"""Recognizes files that hold pictures which tfrec does not read, and says what to do with each."""

import re

from tfrec_cli import fs
from tfrec_cli.images.formats import IMAGE_EXTENSIONS, extension

# Ends every message about a kind of file that tfrec does not read. The last full stop is the caller's.
GENERATOR_ADVICE = "To read it yourself, pass tfrec.build a generator of dicts: see docs/other-sources.md"
NIFTI_SIGNATURE = rb"(\x5c\x01\0\0|\0\0\x01\x5c).{340}n[+i]1\0|.{4}n[+i]2\0\r\n\x1a\n"
ZIP_SIGNATURE = rb"PK(\x03\x04|\x05\x06)"


def describe_unread_file(head: bytes, name: str = "") -> str | None:
    """Returns what a NIfTI or zip file is and what to do with it, or None for any other file.

    `head` is the file's first `SNIFF_BYTES` bytes, or more. The text reads on from the file's name and a colon.
    """
    ending = extension(fs.last_name(name))
    if re.match(NIFTI_SIGNATURE, head, re.DOTALL) or name.lower().endswith((".nii", ".nii.gz")):
        return f"it is a NIfTI volume, and tfrec reads single slices. {GENERATOR_ADVICE}"
    # Workbooks, documents and saved models are zip files too, and hold no dataset.
    if re.match(ZIP_SIGNATURE, head) and (ending in ("", "zip") or ending in IMAGE_EXTENSIONS):
        return "it is a zip archive; name it as a source, with the ending .zip"
    return None
