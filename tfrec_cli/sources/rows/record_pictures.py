"""Gives a record's pictures to a build, where they lie in the file if it can be read at any place."""

from functools import partial
from typing import NamedTuple

from tfrec_cli import fs
from tfrec_cli.dataset.files import place_text
from tfrec_cli.dataset.picture_files import narrowed_pixels, stored_file
from tfrec_cli.images import npy
from tfrec_cli.images.encode import encode_tiff
from tfrec_cli.images.header import BadImage
from tfrec_cli.schema.image import Image
from tfrec_cli.schema.storage import NUMBER_LISTS
from tfrec_cli.sources.rows.values import Packed
from tfrec_cli.tfrecord.example import Example, parse_example

_SOUGHT_BYTES = 64  # searching for a whole photo takes longer than reading it
_PLAIN_CHANNELS = 4  # with more, a .npy file may be taken to have its channels first


class StoredRecord(NamedTuple):
    path: str
    number: int
    start: int | None  # of the payload in the file, unless that is compressed or in an archive
    payload: bytes
    example: Example

    def file(self, picture: Image) -> bytes | fs.Extent | None:
        """Returns the bytes under a picture's key, unseen."""
        if not isinstance(data := self.example.first(picture.key), bytes):
            return None
        if self.start is None:
            return data
        at = self.payload.find(data[:_SOUGHT_BYTES])
        at = at if self.payload.startswith(data, at) else self.payload.find(data)
        return fs.Extent(self.path, self.start + at, len(data))

    def packed(self, picture: Image, as_bands: bool) -> Packed:
        """Returns a picture of any storage, for the workers to convert. `as_bands` keeps alpha as a channel."""
        data = self.payload if self.start is None else fs.Extent(self.path, self.start, len(self.payload))
        return Packed(data, partial(_unpack, picture, as_bands, self.path, self.number))


def _unpack(picture: Image, as_bands: bool, path: str, number: int, payload: bytes) -> bytes:
    example = parse_example(payload)
    try:
        if picture.storage not in NUMBER_LISTS and (count := len(example.all(picture.key))) > 1:
            raise BadImage(f"{picture.key} holds {count} values, and tfrec reads one picture from a key")
        if not as_bands and (stored := stored_file(example, picture)):
            return stored[1]
        pixels = narrowed_pixels(example, picture)
    except BadImage as error:
        raise BadImage(f"{place_text(path, number)}: {error}") from error
    return npy.encode(pixels) if pixels.shape[2] <= _PLAIN_CHANNELS else encode_tiff(pixels)
