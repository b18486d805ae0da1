"""Paths that may be local or fsspec URLs.

Paths are plain strings with forward slashes. Reading local files does not go through fsspec, whose
import and per-call costs would show on small datasets and on tiny images.
"""

import glob as local_glob
import os
from collections.abc import Iterator
from typing import IO, Any, NamedTuple, cast

from tfrec_cli.errors import DataError, missing_extra

PathLike = str | os.PathLike[str]

_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}


class Entry(NamedTuple):
    name: str
    is_dir: bool


def is_url(path: str) -> bool:
    return "://" in path


def as_path(path: PathLike) -> str:
    """A user's path in the form that the rest of this module expects."""
    text = os.fspath(path).removeprefix("file://")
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
    """The one spelling of a location, for telling whether two paths are the same."""
    return path if is_url(path) else as_path(os.path.realpath(path))


def filesystem(path: str) -> Any:
    """The fsspec file system that holds `path`."""
    import fsspec

    protocol = path.partition("://")[0] if is_url(path) else "file"
    try:
        # Listings are not cached: other processes write into the folders that we watch.
        return fsspec.filesystem(protocol, use_listings_cache=False)
    except ImportError as error:
        if protocol in _EXTRAS:
            raise missing_extra(path, _EXTRAS[protocol]) from error
        raise DataError(f"{path} cannot be opened: {error}") from error
    except ValueError as error:
        raise DataError(f"{path}: {protocol}:// is not a known kind of URL. Use s3:// or gs://.") from error


def open_file(path: str, mode: str = "rb") -> IO[bytes]:
    return cast(IO[bytes], filesystem(path).open(path, mode) if is_url(path) else open(path, mode))  # noqa: SIM115


def read_bytes(path: str) -> bytes:
    if is_url(path):
        return cast(bytes, filesystem(path).cat_file(path))
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def write_bytes(path: str, data: bytes) -> None:
    with open_file(path, "wb") as file:
        file.write(data)


def exists(path: str) -> bool:
    return bool(filesystem(path).exists(path)) if is_url(path) else os.path.exists(path)


def is_dir(path: str) -> bool:
    return bool(filesystem(path).isdir(path)) if is_url(path) else os.path.isdir(path)


def file_size(path: str) -> int:
    return int(filesystem(path).size(path)) if is_url(path) else os.path.getsize(path)


def make_dirs(path: str) -> None:
    if not is_url(path):  # object stores have no folders to make
        os.makedirs(path, exist_ok=True)


def list_dir(path: str) -> list[Entry]:
    """A folder's entries in code-point order. Links are followed."""
    if is_url(path):
        store = filesystem(path)
        own_name = store._strip_protocol(path)
        rows = [(row["name"].rstrip("/"), row["type"]) for row in store.ls(path, detail=True)]
        return sorted(
            {Entry(base_name(name), kind == "directory") for name, kind in rows if name != own_name}
        )
    with os.scandir(path) as entries:
        return sorted(Entry(entry.name, entry.is_dir()) for entry in entries)


def is_hidden(name: str) -> bool:
    """Whether a file or folder is an operating system's or a tool's leftover."""
    return name[0] == "." or name.lower() in ("__macosx", "thumbs.db", "desktop.ini", "@eadir")


def walk(root: str) -> Iterator[tuple[str, list[str]]]:
    """Each visible folder below `root`, relative to it ("" for the root), with its visible files' names."""

    def visit(folder: str, above: frozenset[str]) -> Iterator[tuple[str, list[str]]]:
        path = join(root, folder)
        real = resolved(path)
        if real in above:  # a link back to a folder that we are inside
            return
        entries = [entry for entry in list_dir(path) if not is_hidden(entry.name)]
        yield folder, [entry.name for entry in entries if not entry.is_dir]
        for entry in entries:
            if entry.is_dir:
                yield from visit(join(folder, entry.name), above | {real})

    return visit("", frozenset())


def is_glob(path: str) -> bool:
    """Whether `path` is a pattern. A name such as `photos [2024]` that exists is not."""
    return any(char in path for char in "*?[") and not exists(path)


def glob(pattern: str) -> list[str]:
    if is_url(pattern):
        protocol = pattern.partition("://")[0]
        return sorted(f"{protocol}://{name}" for name in filesystem(pattern).glob(pattern))
    return sorted(as_path(name) for name in local_glob.glob(pattern, recursive=True))
