"""Paths that may be local or fsspec URLs.

Paths are plain strings with forward slashes. Reading local files does not go through fsspec, whose
import and per-call costs would show on small datasets and on tiny images. Whatever a disk or a
store's client raises leaves this module as a StorageError.
"""

import errno
import glob as local_glob
import os
import posixpath
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from operator import attrgetter
from typing import IO, Any, NamedTuple, cast

from tfrec_cli.errors import DataError, ResumableError, TfrecError, missing_extra
from tfrec_cli.text import printable

PathLike = str | os.PathLike[str]

# Opening a named pipe would wait for ever without O_NONBLOCK.
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
MAX_DEPTH = 100  # levels of folders
MAX_LINKS = 100  # paths to one folder. Folders that link to each other have exponentially many
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs"}


class StorageError(ResumableError, OSError):
    """A disk or a store failed. The arguments are OSError's: the errno, the reason and the path."""

    def __str__(self) -> str:
        if is_url(self.filename):
            advice = "Check the URL, the endpoint, your credentials and what they may access"
        elif self.errno in (errno.ENOSPC, errno.EDQUOT):
            advice = "Free some space"
        else:
            advice = "Check the path, its permissions and free space"
        return f"{display_path(self.filename)}: {printable(self.strerror or '')}. {advice}, then try again."


class NotFound(StorageError, FileNotFoundError):
    """The path does not exist."""


class Unreadable(StorageError):
    """The path exists, but cannot be read."""


@contextmanager
def io_errors(path: str) -> Iterator[None]:
    """Turns the failure of an operation on `path` into a StorageError."""
    try:
        yield
    except (TfrecError, MemoryError):
        raise
    except Exception as error:
        missing = isinstance(error, FileNotFoundError)
        if is_url(path):
            # Clients raise errors of any type. s3fs and gcsfs keep the store's own answer as the cause.
            reason = str(error.__cause__ or ("not found" if missing else error)) or type(error).__name__
        elif isinstance(error, OSError):
            reason = error.strerror or str(error)
        else:
            raise
        code = errno.EEXIST if isinstance(error, FileExistsError) else getattr(error, "errno", None)
        raise (NotFound if missing else StorageError)(code, " ".join(reason.split()).rstrip("."), path) from error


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


class DirEntry(NamedTuple):
    name: str
    is_dir: bool


def is_url(path: str) -> bool:
    return "://" in path


def as_path(path: PathLike) -> str:
    """Returns a user's path in the form that the rest of this module expects."""
    text = os.fspath(path).removeprefix("file://")
    if text.startswith("gcs://"):  # TensorFlow knows this store only as gs://
        text = "gs://" + text.removeprefix("gcs://")
    if not is_url(text):
        text = os.path.expanduser(text).replace(os.sep, "/")
    return text.rstrip("/") or text[:1]


def join(folder: str, name: str) -> str:
    if folder in ("", ".") or not name:
        return name or folder
    return folder + name if folder.endswith("/") else f"{folder}/{name}"


def parent(path: str) -> str:
    folder, slash, _ = path.rpartition("/")
    return folder or slash or "."


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def absolute(path: str) -> str:
    return path if is_url(path) else as_path(os.path.abspath(path))


def resolved(path: str) -> str:
    """Returns the canonical form of a location, for checking whether two paths are the same."""
    return path if is_url(path) else as_path(os.path.realpath(path))


def relative(path: str, folder: str) -> str:
    """Returns an absolute `path` as seen from `folder`. It stays whole if the two are in different stores."""
    prefix = folder if folder.endswith("/") else folder + "/"
    if path.startswith(prefix):
        return path[len(prefix) :]
    if (is_url(path) or is_url(folder)) and path.split("/")[:3] != folder.split("/")[:3]:
        return path
    return posixpath.relpath("/" + path, "/" + folder)


def display_path(path: str) -> str:
    """Returns an absolute path as the user would type it: from the working folder, if it is inside."""
    short = path if is_url(path) else relative(path, absolute("."))
    return printable(path if short.startswith("..") else short)


def common_folder(folders: Iterable[str]) -> str:
    """Returns the deepest folder that holds all of these absolute ones."""
    parts = os.path.commonprefix([folder.split("/") for folder in folders])  # noqa: RUF071 (of lists)
    if not parts or (parts[0].endswith(":") and parts[1:] == [""]):
        raise DataError("The sources are in different stores or drives. Build them one at a time.")
    return "/".join(parts) or "/"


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


def open_file(path: str, mode: str = "rb") -> IO[bytes]:
    if is_url(path):
        return cast(IO[bytes], filesystem(path).open(path, mode))
    with io_errors(path):
        file = open(path, mode)  # noqa: SIM115
    # A failed write names no file by itself. Local reads go unguarded: there may be millions of a few bytes.
    return file if mode == "rb" else cast(IO[bytes], _Guarded(file, path))


def read_bytes(path: str, most: int | None = None) -> bytes:
    """Reads a file. With `most`, a local file that is larger, or is not a regular file, is refused unread."""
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
    if not is_url(path):
        with io_errors(path), open(path, "rb") as file:
            file.seek(start)
            return file.read(length)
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
    return _kind(path) is not None if is_url(path) else os.path.exists(path)


def is_dir(path: str) -> bool:
    if not is_url(path):
        return os.path.isdir(path)
    # `isdir` comes first, since on S3 it needs no more than the right to list this prefix.
    return filesystem(path).isdir(path) or _kind(path) == "directory"


def file_size(path: str) -> int:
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


def list_dir(path: str) -> list[DirEntry]:
    """Returns a folder's entries in code-point order. Links are followed."""
    if is_url(path):
        store = filesystem(path)
        own_name = store._strip_protocol(path)
        rows = [(row["name"].rstrip("/"), row["type"]) for row in store.ls(path, detail=True)]
        return sorted({DirEntry(base_name(name), kind == "directory") for name, kind in rows if name != own_name})
    with io_errors(path), os.scandir(path) as entries:
        return sorted(
            (DirEntry(entry.name, os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()) for entry in entries),
            key=attrgetter("name"),
        )


def is_hidden(name: str) -> bool:
    """Returns whether a file or folder is an operating system's or a tool's leftover."""
    return name[0] == "." or name.lower() in ("__macosx", "thumbs.db", "desktop.ini", "@eadir")


def walk(root: str) -> Iterator[tuple[str, list[str]]]:
    """Yields each visible folder below `root`, relative to it ("" for the root), with its visible files' names."""

    waiting, visits = [("", frozenset[str]())], Counter[str]()
    while waiting:
        folder, above = waiting.pop()
        path = join(root, folder)
        if (real := resolved(path)) in above:  # a link back to a folder that we are inside
            continue
        visits[real] += 1
        if len(above) > MAX_DEPTH:
            raise DataError(f"{display_path(root)} has folders over {MAX_DEPTH} levels deep. Name the ones to read.")
        if visits[real] > MAX_LINKS:
            raise DataError(
                f"Links lead to {display_path(real)} in over {MAX_LINKS} ways. Remove those between folders."
            )
        entries = [entry for entry in list_dir(path) if not is_hidden(entry.name)]
        yield folder, [entry.name for entry in entries if not entry.is_dir]
        waiting += ((join(folder, entry.name), above | {real}) for entry in reversed(entries) if entry.is_dir)


def is_glob(path: str) -> bool:
    """Returns whether `path` is a pattern. A name such as `photos [2024]` that exists is not."""
    return _has_wildcard(path) and not exists(path)


def _has_wildcard(path: str) -> bool:
    return any(char in path for char in "*?[")


def escape_glob(path: str) -> str:
    return local_glob.escape(path)


def glob(pattern: str) -> list[str]:
    if not is_url(pattern):
        return sorted(as_path(name) for name in local_glob.glob(pattern, recursive=True))
    if _has_wildcard(pattern.split("/")[2]):
        raise DataError(f"{printable(pattern)} has a wildcard in the bucket's name. Name each bucket in full.")
    if "**" in pattern:  # one flat listing, which fails as a whole
        protocol = pattern.partition("://")[0]
        return sorted(f"{protocol}://{name}" for name in filesystem(pattern).glob(pattern))
    return sorted(_matches(pattern, only_folders=False))


def _matches(pattern: str, only_folders: bool) -> Iterator[str]:
    """Expands a URL level by level. fsspec's own glob leaves out the folders that it fails to list."""
    above = parent(pattern)
    for folder in _matches(above, only_folders=True) if _has_wildcard(above) else [above]:
        with suppress(NotFound):
            for entry in list_dir(folder):
                if fnmatchcase(entry.name, base_name(pattern)) and (entry.is_dir or not only_folders):
                    yield join(folder, entry.name)
