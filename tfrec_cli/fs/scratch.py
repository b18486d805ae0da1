"""Temporary files for content that has no place from which it can be read twice."""

import shutil
import tempfile
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count

from tfrec_cli.fs.extents import Extent
from tfrec_cli.fs.files import make_dirs, open_file
from tfrec_cli.fs.mounts import Mount
from tfrec_cli.fs.paths import as_path, join


class Scratch:
    """Keeps temporary files, and open archives, for as long as something refers to it."""

    def __init__(self, folder: Callable[[], str] | None = None) -> None:
        """`folder` is called when the first file is needed, and its owner removes it. The default is the system's."""
        self.mounts: list[Mount] = []
        self.folder: str | None = None
        self._make_folder, self._numbers = folder, count()

    def new_file(self) -> str:
        if self.folder is None and self._make_folder:
            make_dirs(folder := self._make_folder())
            self.folder = folder
        elif self.folder is None:
            self.folder = as_path(tempfile.mkdtemp(prefix="tfrec-"))
            weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        return join(self.folder, str(next(self._numbers)))


class Spool(ExitStack):
    """Appends contents to one scratch file. They can be read once it is closed."""

    def __init__(self, scratch: Scratch) -> None:
        super().__init__()
        self._scratch, self._path, self._size = scratch, "", 0

    def add(self, data: bytes | memoryview) -> Extent:
        if not self._path:
            self._path = self._scratch.new_file()
            self._write = self.enter_context(open_file(self._path, "wb")).write
        self._size += (length := self._write(data))
        return Extent(self._path, self._size - length, length)
