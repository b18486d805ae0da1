"""Turns whatever a disk or a store's client raises into a StorageError."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from tfrec_cli.errors import ResumableError, TfrecError
from tfrec_cli.fs.paths import (
    display_path,
    is_url,
)
from tfrec_cli.text import printable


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
