"""Runs jobs in order on threads, processes or a Dask cluster, within a memory budget."""

import logging
import os
import pickle
import platform
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

from tfrec_cli.errors import DataError, ResumableError, missing_extra

Job = TypeVar("Job")
Result = TypeVar("Result")

_DOWNLOADS = 16  # threads that mostly wait for an object store
MEMORY_BUDGET = 1_000_000_000  # for all jobs in flight on one machine; a larger job runs alone


@dataclass(frozen=True)
class Workers:
    executor: Executor | None = None  # None runs jobs in the calling thread
    count: int = 1
    remote: bool = False

    @property
    def share_memory(self) -> bool:
        return isinstance(self.executor, ThreadPoolExecutor)

    def map(
        self,
        function: Callable[[Job], Result],
        jobs: Iterable[Job],
        memory: Callable[[Job], int] = lambda job: 0,
    ) -> Iterator[Result]:
        """Results in the jobs' order. `memory` estimates a job's bytes, its result included."""
        if self.executor is None:
            yield from map(function, jobs)
            return
        running: deque[tuple[Future[Result], int]] = deque()
        held = 0
        try:
            for job in jobs:
                need = 0 if self.remote else memory(job)
                while running and (len(running) >= 3 * self.count or held + need > MEMORY_BUDGET):
                    held -= running[0][1]
                    yield running.popleft()[0].result()
                running.append((self.executor.submit(function, job), need))
                held += need
            while running:
                yield running.popleft()[0].result()
        except BrokenExecutor as error:
            raise WorkerDied() from error


class WorkerDied(ResumableError):
    def __str__(self) -> str:
        return "A worker process died, perhaps for lack of memory. Run the same command again to resume."


@contextmanager
def local_workers(
    count: int | None = None, files: int = 0, file_bytes: int = 0, downloads: bool = False
) -> Iterator[Workers]:
    """Workers for `files` files of about `file_bytes` each. Nothing forks, and no main guard is needed."""
    import loky

    count = count or max(loky.cpu_count(), _DOWNLOADS * downloads)
    # The codecs release the GIL, so threads scale until Python's share of the work fills one core.
    # That share is large for tiny files, and adds up over many workers. Processes cost 0.2 s to start.
    if count == 1:
        yield Workers()
    elif files >= 2000 * min(count, 4) and file_bytes < 10_000 * count and not downloads:
        processes = loky.ProcessPoolExecutor(count, initializer=_start_process, initargs=(os.getpid(),))
        try:
            yield Workers(processes, count)
        finally:
            processes.shutdown(kill_workers=True)
    else:
        threads = ThreadPoolExecutor(count)
        try:
            yield Workers(threads, count)
        finally:
            threads.shutdown(cancel_futures=True)


def _start_process(parent: int) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    logging.disable()  # codecs log flaws that they pass over
    logging.captureWarnings(True)
    threading.Thread(target=leave_with_parent, daemon=True).start()


@contextmanager
def cluster_workers(address: str) -> Iterator[Workers]:
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError as error:
        raise missing_extra("--scheduler", "dask") from error
    with ExitStack() as stack:
        try:
            client = stack.enter_context(Client(address, set_as_default=False, timeout=15))
            _check_scheduler(client, address)
            client.wait_for_workers(1, timeout=600)
            threads = client.nthreads()
        except (OSError, ValueError) as error:
            raise DataError(
                f"No Dask scheduler with workers answers at {address} ({error}). Check the address."
            ) from error
        try:
            for worker, found in client.run(_version, on_error="return").items():
                if found != _version() and not isinstance(found, OSError):  # one that has just left does no harm
                    raise _wrong_version(f"The Dask worker at {worker}", found, _version())
            # Twice the threads of now, for a cluster that is still growing.
            yield Workers(_Cluster(client), 2 * sum(threads.values()), remote=True)
        except KilledWorker as error:
            raise WorkerDied() from error
        except pickle.UnpicklingError as error:
            raise _wrong_version("A Dask worker that joined later", error, _version()) from error
        except (CancelledError, CommClosedError) as error:
            raise ResumableError(
                f"The connection to the Dask scheduler at {address} was lost. "
                "Start it again, and run the same command to resume."
            ) from error


class _Cluster(Executor):
    """Each job checks its worker's version, since workers may join at any time."""

    def __init__(self, client: Any) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)

    def submit(self, function: Callable[..., Result], /, *arguments: Any, **options: Any) -> Future[Result]:
        if self._client.status != "running":  # it would hold the job back while it tries to reconnect
            raise CancelledError

        # A worker that fails to unpickle its task dies without a word, so the task unpickles the job itself.
        # Dask sends a nested function by value, and so this one runs without tfrec.
        def run(pickled: bytes) -> Any:
            try:
                job = pickle.loads(pickled)
            except (ImportError, AttributeError) as error:
                raise pickle.UnpicklingError(f"{error} on {platform.node()}") from error
            return job()

        job = partial(_run_job, _version(), partial(function, *arguments, **options))
        future: Future[Result] = self._executor.submit(run, pickle.dumps(job))
        return future


def _run_job(version: str, job: Callable[[], Result]) -> Result:
    if _version() != version:
        raise _wrong_version(f"A Dask worker on {platform.node()}", _version(), version)
    return job()


@cache
def _version() -> str:
    from importlib.metadata import version

    return version("tfrec-cli")


def _check_scheduler(client: Any, address: str) -> None:
    try:
        found = client.run_on_scheduler(_version)
    except (ImportError, AttributeError) as error:
        found = error
    if found != _version():
        raise _wrong_version(f"The Dask scheduler at {address}", found, _version())


def _wrong_version(who: str, found: str | Exception, wanted: str) -> ResumableError:
    has = f"has tfrec {found}" if isinstance(found, str) else f"cannot run this tfrec ({found})"
    return ResumableError(f"{who} {has}. Install tfrec {wanted} on the scheduler and every worker, and restart them.")
