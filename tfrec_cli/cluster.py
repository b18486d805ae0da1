"""Runs jobs on a Dask cluster."""

import pickle
import platform
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any, TypeVar

from tfrec_cli.errors import DataError, ResumableError, missing_extra
from tfrec_cli.spelling import spell
from tfrec_cli.workers import WorkerDied, Workers

Result = TypeVar("Result")


@contextmanager
def cluster_workers(address: str) -> Iterator[Workers]:
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError as error:
        raise missing_extra(spell("scheduler"), "dask") from error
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
                if found != _version() and not isinstance(found, OSError):  # a worker that has just left does no harm
                    raise _wrong_version(f"The Dask worker at {worker}", found, _version())
            # This is twice the current threads, to allow for a cluster that is still growing.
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
        self._client = client

    def submit(self, function: Callable[..., Result], /, *arguments: Any, **options: Any) -> Future[Result]:
        if self._client.status != "running":  # it would hold the job back while it tries to reconnect
            raise CancelledError

        # A worker that fails to unpickle its task dies silently, so the task unpickles the job itself.
        # Dask sends a nested function by value, and so this one runs without tfrec.
        def run(pickled: bytes) -> Any:
            try:
                job = pickle.loads(pickled)
            except (ImportError, AttributeError) as error:
                raise pickle.UnpicklingError(f"{error} on {platform.node()}") from error
            return job()

        job = partial(_run_job, _version(), partial(function, *arguments, **options))
        # Dask's own executor waits for ever when a result is lost with its worker and the second attempt fails.
        future: Future[Result] = self._client.submit(run, pickle.dumps(job), pure=False)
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
