"""Locks an output folder against a second build. The lock is free at once if the first build is killed."""

import errno
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

import msgspec

from tfrec_cli import fs
from tfrec_cli.errors import DataError
from tfrec_cli.writer.markers import read_marker

LOCK_NAME = "lock"
LEASE_SECONDS = 120

_unreleased: set[str] = set()  # leases that this process is done with, and failed to remove


class _Holder(msgspec.Struct):
    host: str
    pid: int
    time: float


def hold_lock(staging: str) -> AbstractContextManager[None]:
    path = fs.join(staging, LOCK_NAME)
    return _lease(path) if fs.is_url(path) or os.name != "posix" else _file_lock(path)


def _busy(path: str, advice: str = "") -> DataError:
    out = fs.display_path(fs.parent(fs.parent(path)))
    return DataError(f"Another tfrec is writing to {out}. Wait for it, or choose another output.{advice}")


@contextmanager
def _file_lock(path: str) -> Iterator[None]:
    """The system releases this lock when its process ends in any way."""
    import fcntl

    held: AbstractContextManager[None]
    with fs.open_file(path, "ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise _busy(path) from error
        except OSError:  # some cluster file systems have no locks
            held = _lease(path)
        else:
            if not os.fstat(file.fileno()).st_nlink:  # its holder removed it, and a third process may have come
                raise _busy(path)
            held = nullcontext()
        with held:
            yield


@contextmanager
def _lease(path: str) -> Iterator[None]:
    """Where there are no locks, as in object stores, a file names the holder, who renews it while alive."""
    store, done = fs.filesystem(path), threading.Event()
    host = uuid.uuid5(uuid.NAMESPACE_DNS, socket.gethostname()).hex

    def write(mode: str) -> None:
        store.pipe_file(path, msgspec.json.encode(_Holder(host, os.getpid(), time.time())), mode=mode)

    def renew() -> None:
        while not done.wait(LEASE_SECONDS / 6):
            with suppress(fs.StorageError):  # the next renewal is still in time
                write("overwrite")

    def has_ended(other: _Holder) -> bool:
        if other.host != host:
            return False
        return path in _unreleased if other.pid == os.getpid() else not _is_running(other.pid)

    if fs.exists(path):
        other = read_marker(path, _Holder)
        if other and not has_ended(other) and time.time() - other.time < LEASE_SECONDS:
            raise _busy(path, f" If it was killed, try again in {LEASE_SECONDS} seconds.")
        fs.remove(path)
    _unreleased.discard(path)
    try:
        write("create")
    except fs.StorageError as error:
        if error.errno == errno.EEXIST:
            raise _busy(path) from error
        raise
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        done.set()
        renewer.join()
        try:
            fs.remove(path)
        except fs.StorageError:
            _unreleased.add(path)


def _is_running(pid: int) -> bool:
    if os.name != "posix":  # there, the signal 0 would end the process
        return True
    try:
        os.kill(pid, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True
