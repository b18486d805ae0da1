"""Paths as text. They are plain strings with forward slashes, and may be URLs."""

import os
import posixpath
from collections.abc import Iterable

from tfrec_cli.errors import DataError
from tfrec_cli.text import printable

PathLike = str | os.PathLike[str]


def is_url(path: str) -> bool:
    return "://" in path


def as_path(path: PathLike) -> str:
    """Returns a user's path in the form that the rest of this module expects."""
    text = os.fspath(path).removeprefix("file://")
    if text.startswith("gcs://"):  # TensorFlow knows this store only as gs://
        text = "gs://" + text.removeprefix("gcs://")
    if not is_url(text):
        text = os.path.expanduser(text).replace(os.sep, "/")
    return _whole_root(text.rstrip("/")) if text.endswith("/") else text


def _whole_root(folder: str) -> str:
    """Restores the slash that ends `/` or a Windows drive. `E:` alone is that drive's working folder."""
    return folder + "/" if folder == os.path.splitdrive(folder)[0] else folder


def join(folder: str, name: str) -> str:
    if folder in ("", ".") or not name:
        return name or folder
    return folder + name if folder.endswith("/") else f"{folder}/{name}"


def parent(path: str) -> str:
    folder, slash, _ = path.rpartition("/")
    return _whole_root(folder) if slash else "."


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def last_name(path: str) -> str:
    """Returns the base name of a path that may have been written on Windows."""
    return base_name(path.replace("\\", "/"))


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


def common_parts(paths: Iterable[str]) -> list[str]:
    """Returns the leading names that all of these absolute paths share."""
    return list(os.path.commonprefix([path.split("/") for path in paths]))  # noqa: RUF071 (of lists)


def common_folder(folders: Iterable[str]) -> str:
    """Returns the deepest folder that holds all of these absolute ones."""
    parts = common_parts(folders)
    if not parts or (parts[0].endswith(":") and parts[1:] == [""]):
        raise DataError("The sources are in different stores or drives. Build them one at a time.")
    return _whole_root("/".join(parts))
