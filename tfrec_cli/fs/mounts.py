"""The archives that are open. While one is, its path is a folder, and the paths below it are its members."""

from collections import defaultdict
from typing import Any
from weakref import WeakValueDictionary

from tfrec_cli.fs.paths import absolute, base_name

MOUNTS: WeakValueDictionary[str, "Mount"] = WeakValueDictionary()  # by absolute path


class Mount:
    """It stays open for as long as something refers to it."""

    def __init__(self, path: str, extents: dict[str, Any]) -> None:
        self.path, self.extents = path, extents  # of each member, by its path in the archive
        self.files: dict[str, list[str]] = defaultdict(list)
        self.folders: dict[str, set[str]] = {"": set()}  # the subfolders of each
        for name in extents:
            folder, _, last = name.rpartition("/")
            self.files[folder].append(last)
            self._add_folder(folder)
        MOUNTS[path] = self

    def _add_folder(self, folder: str) -> None:
        if folder not in self.folders:
            self._add_folder(above := folder.rpartition("/")[0])
            self.folders[above].add(base_name(folder))
            self.folders[folder] = set()


def mounted(path: str) -> tuple[Mount, str] | None:
    """Returns the open archive that is or holds `path`, and the path inside it."""
    if MOUNTS:
        path = absolute(path)
        for root, mount in list(MOUNTS.items()):
            if path.startswith(root) and path[len(root) : len(root) + 1] in ("", "/"):
                return mount, path[len(root) + 1 :]
    return None
