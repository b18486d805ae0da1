"""A picture is a name and a way to get its content. That of a plain file is its path, which is all of both."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import msgspec

from tfrec_cli import fs
from tfrec_cli.images.header import MAX_DECODED_BYTES


class Picture(msgspec.Struct, frozen=True):
    """A picture that is not simply the file at its path."""

    path: str  # names it in records and messages
    parts: tuple["Content", ...]  # what it is made from

    def read(self) -> bytes:
        """Returns an image file. Raises BadImage or OSError."""
        raise NotImplementedError


Content: TypeAlias = str | Picture


class Embedded(Picture, frozen=True):
    """An image file inside another file: an archive, a record file or a spool."""

    extent: fs.Extent

    def read(self) -> bytes:
        if self.extent.unpacked_size > MAX_DECODED_BYTES:
            raise fs.Unreadable(0, "it is too large", self.path)
        return self.extent.read()


def read_picture(picture: Content) -> bytes:
    return fs.read_bytes(picture, MAX_DECODED_BYTES) if isinstance(picture, str) else picture.read()


def path_of(picture: Content) -> str:
    return picture if isinstance(picture, str) else picture.path


def files_of(picture: Content) -> Sequence[str]:
    """Returns the paths of the pictures that one is made from."""
    if isinstance(picture, str) or not picture.parts:
        return [path_of(picture)]
    return [path for part in picture.parts for path in files_of(part)]


def with_files(picture: Content, change: Callable[[str], Content]) -> Content:
    """Returns the picture with `change` applied to each file that it reads."""
    if isinstance(picture, str):
        return change(picture)
    return msgspec.structs.replace(picture, parts=tuple(with_files(part, change) for part in picture.parts))


def stored_size(picture: Content) -> int:
    """Returns about how many bytes are read for a picture, or 0 if its file is missing."""
    if isinstance(picture, str):
        return fs.file_size(picture) if fs.exists(picture) else 0
    return picture.extent.length if isinstance(picture, Embedded) else sum(map(stored_size, picture.parts))
