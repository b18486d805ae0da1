"""Runs jobs in order on threads or processes, within a memory budget."""

import logging
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from tfrec_cli.errors import ResumableError
from tfrec_cli.spelling import Caller, called_by, python_function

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

    def as_processes(self, jobs: int) -> AbstractContextManager["Workers"]:
        """Returns processes in place of threads, but no more than there are jobs. Other workers stay as they are."""
        return processes(min(self.count, jobs)) if jobs and self.share_memory else nullcontext(self)

    def map(
        self,
        function: Callable[[Job], Result],
        jobs: Iterable[Job],
        memory: Callable[[Job], int] = lambda job: 0,
    ) -> Iterator[Result]:
        """Yields results in the jobs' order. `memory` estimates a job's bytes, its result included."""
        if self.executor is None:
            yield from map(function, jobs)
            return
        function = partial(_as_caller, Caller(python_function()), function)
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


def _as_caller(caller: Caller, function: Callable[[Job], Result], job: Job) -> Result:
    with called_by(caller):
        return function(job)


class WorkerDied(ResumableError):
    def __str__(self) -> str:
        return "A worker process died, perhaps for lack of memory. Run the same command again to resume."


@contextmanager
def local_workers(
    count: int | None = None, files: int = 0, file_bytes: int = 0, downloads: bool = False
) -> Iterator[Workers]:
    """Yields workers for `files` files of about `file_bytes` each. Nothing forks, and no main guard is needed."""
    import loky

    count = count or max(loky.cpu_count(), _DOWNLOADS * downloads)
    # The codecs release the GIL, so threads scale until Python's share of the work fills one core.
    # That share is large for tiny files, and adds up over many workers. Processes cost 0.2 s to start.
    if count == 1:
        yield Workers()
    elif files >= 2000 * min(count, 4) and file_bytes < 10_000 * count and not downloads:
        with processes(count) as workers:
            yield workers
    else:
        threads = ThreadPoolExecutor(count)
        try:
            yield Workers(threads, count)
        finally:
            threads.shutdown(cancel_futures=True)


@contextmanager
def processes(count: int) -> Iterator[Workers]:
    import loky

    one_thread = {"OPENBLAS_NUM_THREADS": "1"}  # or importing numpy sets a thread spinning on every core
    executor = loky.ProcessPoolExecutor(count, initializer=_start_process, initargs=(os.getpid(),), env=one_thread)
    try:
        yield Workers(executor, count)
    finally:
        executor.shutdown(kill_workers=True)


def _start_process(parent: int) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    logging.disable()  # codecs log flaws that they ignore
    logging.captureWarnings(True)
    threading.Thread(target=leave_with_parent, daemon=True).start()
