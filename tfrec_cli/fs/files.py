"""Reads, writes and removes single files.

Reading local files does not go through fsspec, whose import and per-call costs would show on small datasets and on
tiny images.
"""

import errno
import io
import os
import stat
from contextlib import suppress
from typing import IO, Any, cast

from tfrec_cli.errors import DataError, missing_extra
from tfrec_cli.fs.failures import NotFound, StorageError, Unreadable, io_errors
from tfrec_cli.fs.mounts import mounted
from tfrec_cli.fs.paths import is_url

# Opening a named pipe would wait for ever without O_NONBLOCK.
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs"}


class _Guarded:
    """Wraps a file system or an open file, and calls each of its methods under `io_errors`."""

    def __init__(self, target: Any, path: str) -> None:
        self._target, self._path = target, path

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._target, name)
        return io_errors(self._path)(value) if callable(value) else value

    def open(self, *arguments: Any, **options: Any) -> "_Guarded":
        with io_errors(self._path):
            # Callers count on whole blocks being fetched, which gcsfs does not promise by default.
            return _Guarded(self._target.open(*arguments, cache_type="readahead", **options), self._path)

    def __enter__(self) -> "_Guarded":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def filesystem(path: str) -> Any:
    """Returns the fsspec file system that holds `path`."""
    import fsspec

    protocol = path.partition("://")[0] if is_url(path) else "file"
    try:
        store = fsspec.get_filesystem_class(protocol)
    except ImportError as error:
        if protocol in _EXTRAS:
            raise missing_extra(path, _EXTRAS[protocol]) from error
        raise DataError(f"{path} cannot be opened: {error}") from error
    except ValueError as error:
        raise DataError(f"{path}: {protocol}:// is not a known kind of URL. Use s3:// or gs://.") from error
    with io_errors(path):
        # Listings are not cached: other processes write into the folders that we watch.
        return _Guarded(store(use_listings_cache=False), path)


def extent_of(path: str) -> Any:
    """Returns the Extent of a member of an open archive, and None for a path outside all archives."""
    mount, name = mounted(path) or (None, "")
    if mount and name and name not in mount.extents:
        raise NotFound(errno.ENOENT, "the archive has no such file", path)
    return mount.extents[name] if mount and name else None


def open_file(path: str, mode: str = "rb") -> IO[bytes]:
    if mode == "rb" and extent_of(path):
        return io.BytesIO(read_bytes(path))
    if is_url(path):
        return cast(IO[bytes], filesystem(path).open(path, mode))
    with io_errors(path):
        file = open(path, mode)  # noqa: SIM115
    # A failed write names no file by itself. Local reads go unguarded: there may be millions of a few bytes.
    return file if mode == "rb" else cast(IO[bytes], _Guarded(file, path))


def read_bytes(path: str, most: int | None = None) -> bytes:
    """Reads a file. With `most`, a local file that is larger, or is not a regular file, is refused unread."""
    if extent := extent_of(path):
        if most is not None and extent.unpacked_size > most:
            raise Unreadable(0, "it is too large", path)
        return cast(bytes, extent.read())
    if is_url(path):
        return cast(bytes, filesystem(path).cat_file(path))
    try:
        descriptor = os.open(path, _READ_FLAGS)  # a third of the cost of `open`, which shows on tiny files
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode) or (most is not None and status.st_size > most):
                raise Unreadable(0, "it is too large" if stat.S_ISREG(status.st_mode) else "it is not a file", path)
            data = os.read(descriptor, status.st_size)
            while len(data) < status.st_size and (more := os.read(descriptor, status.st_size - len(data))):
                data += more
            return data
        finally:
            os.close(descriptor)
    except OSError:
        with io_errors(path):  # entered only on failure, for the same reason
            raise


def read_range(path: str, start: int, length: int) -> bytes:
    """Returns up to `length` bytes, and none from the end of the file on. It costs a store one request."""
    if extent_of(path):
        return read_bytes(path)[start : start + length]
    if not is_url(path):
        try:
            with open(path, "rb") as file:
                file.seek(start)
                return file.read(length)
        except OSError:
            with io_errors(path):
                raise
    try:
        return cast(bytes, filesystem(path).cat_file(path, start=start, end=start + length))
    except StorageError:
        # Stores refuse a range that starts at the end, as any range of an empty object does.
        with suppress(StorageError):
            if start >= file_size(path):
                return b""
        raise


def read_start(path: str, length: int) -> bytes:
    return read_range(path, 0, length)


def write_bytes(path: str, data: bytes) -> None:
    with open_file(path, "wb") as file:
        file.write(data)


def _kind(url: str) -> str | None:
    """Returns "file", "directory" or None. fsspec's `exists` and `isdir` may report denied access as absence."""
    try:
        return str(filesystem(url).info(url)["type"])
    except NotFound:
        return None


def exists(path: str) -> bool:
    if found := mounted(path):
        return found[1] in found[0].extents or found[1] in found[0].folders
    return _kind(path) is not None if is_url(path) else os.path.exists(path)


def is_file(path: str) -> bool:
    """Returns whether a listed file can be read to its end, which a pipe or a dead link cannot."""
    if found := mounted(path):
        return found[1] in found[0].extents
    return is_url(path) or os.path.isfile(path)


def is_dir(path: str) -> bool:
    if found := mounted(path):
        return found[1] in found[0].folders
    if not is_url(path):
        return os.path.isdir(path)
    # `isdir` comes first, since on S3 it needs no more than the right to list this prefix.
    return filesystem(path).isdir(path) or _kind(path) == "directory"


def file_size(path: str) -> int:
    if extent := extent_of(path):
        return int(extent.unpacked_size)
    with io_errors(path):
        return int(filesystem(path).size(path)) if is_url(path) else os.path.getsize(path)


def make_dirs(path: str) -> None:
    if not is_url(path):  # object stores have no folders to make
        with io_errors(path):
            os.makedirs(path, exist_ok=True)


def move(source: str, destination: str) -> None:
    """Moves a file, atomically on a local disk. An object store copies and removes it, and the copy appears whole."""
    if is_url(source):
        filesystem(destination).cp_file(source, destination)
        filesystem(source).rm_file(source)
    else:
        with io_errors(destination):
            os.replace(source, destination)


def remove(path: str) -> None:
    """Removes a file, if it is there."""
    with suppress(NotFound), io_errors(path):
        (filesystem(path).rm_file if is_url(path) else os.unlink)(path)
