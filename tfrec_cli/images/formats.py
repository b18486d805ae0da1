"""What is known of each image format: its first bytes, its file endings, and what TensorFlow decodes."""

import re
from itertools import chain
from typing import Literal

Encoding = Literal["auto", "png", "raw", "jpeg"]  # how a build stores pictures

SNIFF_BYTES = 348  # reaches the signatures of DICOM and NIfTI
NPY_MAGIC = b"\x93NUMPY"
# By format. The first ending is the one that tfrec writes.
EXTENSIONS = {
    "jpeg": ("jpg", "jpeg", "jpe", "jfif", "mpo"),
    "png": ("png", "apng"),
    "gif": ("gif",),
    "webp": ("webp",),
    "tiff": ("tif", "tiff"),
    "bmp": ("bmp", "dib"),
    "avif": ("avif",),
    "heif": ("heic", "heif"),
    "ppm": ("ppm", "pbm", "pgm", "pnm"),
    "jpeg2000": ("jp2", "j2k", "j2c", "jpc", "jpf", "jpx"),
    "dicom": ("dcm", "dicom"),
    "npy": ("npy",),
}
# An array may be anything, so neither its ending nor `sniff` calls it an image. `probe` reads one all the same.
IMAGE_EXTENSIONS = frozenset(chain(*EXTENSIONS.values())) - {"npy"}
TENSORFLOW_FORMATS = frozenset(("jpeg", "png", "gif", "bmp", "webp"))

_MAGIC = re.compile(
    rb"(?P<dicom>.{128}DICM)"  # first, since it may start with the header of another format
    rb"|(?P<jpeg>\xff\xd8\xff)|(?P<png>\x89PNG\r\n\x1a\n)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)"
    rb"|(?P<jpeg2000>\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51)"
    rb"|(?P<tiff>II[*+]\0|MM\0[*+])"
    rb"|(?P<bmp>BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0)"
    rb"|(?P<avif>....ftyp(?:....){0,5}avi[fs])|(?P<heif>....ftyp(?:hei[cxms]|hev[cx]|m[is]f1))"
    rb"|(?P<ppm>P[1-6]\s+[#0-9])",
    re.DOTALL,
)


def sniff(data: bytes) -> str | None:
    """Returns the format's name, from a file's first `SNIFF_BYTES` bytes."""
    found = _MAGIC.match(data)
    return found.lastgroup if found else None


def tensorflow_decodes(format_name: str, height: int, width: int) -> bool:
    """Returns whether a picture is within the size limits of TensorFlow and its codecs."""
    most_pixels, longest_side = (2**29 // 3, 65_500) if format_name == "jpeg" else (2**29 - 1, 10**6)
    return height * width <= most_pixels and max(height, width) <= longest_side


def extension(name: str) -> str:
    _, dot, ending = name.rpartition(".")
    return ending.lower() if dot else ""


def stem(name: str) -> str:
    return name.rpartition(".")[0] or name


def without_image_extension(name: str) -> str:
    return stem(name) if extension(name) in IMAGE_EXTENSIONS else name
