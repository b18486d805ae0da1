"""Lists folders, walks them and expands globs."""

import errno
import glob as local_glob
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import filterfalse
from typing import NamedTuple

from tfrec_cli.errors import DataError
from tfrec_cli.fs.failures import NotFound, io_errors
from tfrec_cli.fs.files import exists, filesystem, is_dir
from tfrec_cli.fs.mounts import MOUNTS, mounted
from tfrec_cli.fs.paths import absolute, as_path, base_name, display_path, is_url, join, parent, resolved
from tfrec_cli.text import printable

MAX_DEPTH = 100  # levels of folders
_ARCHIVE_ENDING = re.compile(r"\.(?:zip|tar|tar\.gz|tgz|tar\.bz2|tar\.xz)(?=/|$)", re.IGNORECASE)
MAX_LINKS = 100  # paths to one folder. Folders that link to each other have exponentially many


class FolderContents(NamedTuple):
    """Names in code-point order."""

    folders: list[str]
    files: list[str]

    @property
    def names(self) -> list[str]:
        return sorted(self.folders + self.files)


def list_dir(path: str) -> FolderContents:
    """Lists a folder. Links are followed."""
    folders, files = list[str](), list[str]()
    if found := mounted(path):
        if found[1] not in found[0].folders:
            raise NotFound(errno.ENOENT, "the archive has no such folder", path)
        folders, files = list(found[0].folders[found[1]]), found[0].files.get(found[1], [])
    elif is_url(path):
        store = filesystem(path)
        rows = {(row["name"].rstrip("/"), row["type"] == "directory") for row in store.ls(path, detail=True)}
        own_name = store._strip_protocol(path)
        for name, is_folder in rows - {(own_name, True), (own_name, False)}:
            (folders if is_folder else files).append(base_name(name))
    else:
        with io_errors(path), os.scandir(path) as entries:
            for entry in entries:
                is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
                (folders if is_folder else files).append(entry.name)
    return FolderContents(sorted(folders), sorted(files))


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
        folders, files = (list(filterfalse(is_hidden, names)) for names in list_dir(path))
        yield folder, files
        waiting += ((join(folder, name), above | {real}) for name in reversed(folders))


def archive_in(path: str) -> str | None:
    """Returns the archive that a path or a pattern names, or leads into."""
    for ending in _ARCHIVE_ENDING.finditer(path):
        start = absolute(path[: ending.end()])
        if start in MOUNTS or (exists(start) and not is_dir(start)):
            return start
    return None


def is_glob(path: str) -> bool:
    """Returns whether `path` is a pattern. A name such as `photos [2024]` that exists is not."""
    return _has_wildcard(path) and not exists(path)


def _has_wildcard(path: str) -> bool:
    return any(char in path for char in "*?[")


def escape_glob(path: str) -> str:
    return local_glob.escape(path)


def glob(pattern: str) -> list[str]:
    if found := mounted(re.sub(r"\[([*?[])\]", r"\1", pattern)):  # the archive's own name may be escaped
        from fsspec.utils import glob_translate

        mount, inside = found[0], "/".join(pattern.split("/")[-found[1].count("/") - 1 :])
        names = filter(re.compile(glob_translate(inside)).match, (*mount.extents, *filter(None, mount.folders)))
        return sorted(join(mount.path, name) for name in names)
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
            contents = list_dir(folder)
            for name in contents.folders if only_folders else contents.names:
                if fnmatchcase(name, base_name(pattern)):
                    yield join(folder, name)
