"""The workers of a Dask cluster, which see the same files under the same paths."""

import logging
import pickle
import socket
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from pointviewer import paging
from pointviewer.errors import Canceled, PointViewerError
from pointviewer.folders.tasks import POLL_SECONDS, Job, Outcome, Task, Work, Workers, perform, use_one_thread

CONNECT_SECONDS, NO_WORKER_SECONDS = 10.0, 30.0
_WATCH_SECONDS = 1.0

_of_thread = threading.local()


@contextmanager
def connected(job: Job, address: str, source: Path, scratch: Path) -> Iterator["Cluster"]:
    """Workers have to see `source` and `scratch`. They stop once `scratch` is gone."""
    try:
        from distributed import Client
    except ImportError as error:
        raise PointViewerError(
            '--scheduler needs Dask; add it with: pip install "pointviewer[dask]"'
        ) from error
    with ExitStack() as closing:
        # Dask tells of each mishap at length, and here each gets one line.
        closing.enter_context(warnings.catch_warnings(action="ignore"))
        closing.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except Exception as error:
            raise PointViewerError(f"{address}: no Dask scheduler answers there ({_line(error)})") from error
        try:
            yield Cluster(job, client, address, (source.absolute(), scratch))
        finally:
            with suppress(Exception):
                client.close(timeout=CONNECT_SECONDS)


class Cluster(Workers):
    """Dask itself gives the task of a worker that has died to another."""

    def __init__(self, job: Job, client: Any, address: str, shared: tuple[Path, Path]) -> None:
        super().__init__(job)
        self._client, self._address = client, address
        self._context = version("pointviewer"), shared, pickle.dumps(job)
        self._ended: SimpleQueue[tuple[Task, Outcome]] = SimpleQueue()
        self._threads, self._counted_at, self._staffed_at = 0, -_WATCH_SECONDS, time.monotonic()

    def has_room(self) -> bool:
        # With some to spare, no worker waits for this process, and a cluster that adapts sees a demand.
        return len(self.running) <= 2 * self._threads

    def is_local(self, task: Task) -> bool:
        return task.is_local

    def start(self, task: Task) -> None:
        # As plain bytes, so that the scheduler needs no PointViewer, and a worker without it can say so.
        call = pickle.dumps(_Call(_work, *self._context, pickle.dumps((task.path, task.work))))
        with self._blaming_scheduler():
            future = self._client.submit(pickle.loads, call, pure=False)
            # Fetching a result takes a while, and until it is worked out again if its worker has just died.
            fetching = threading.Thread(target=self._fetch, args=(task, future), daemon=True)
            future.add_done_callback(lambda _: fetching.start())
        self.running[task] = 0.0

    def collect(self) -> list[tuple[Task, Outcome]]:
        self._count_workers()
        try:
            task, outcome = self._ended.get(timeout=POLL_SECONDS)
        except Empty:
            return []
        del self.running[task]
        return [(task, outcome)]

    def _fetch(self, task: Task, future: Any) -> None:
        from distributed import KilledWorker

        try:
            outcome = future.result()
        except KilledWorker:
            # Dask also blames the tasks that only waited at those workers.
            cause = "each worker that was given it ended, perhaps for lack of memory"
            outcome = Outcome(error=f"{task.path}: {cause}", may_retry=True)
        except (ImportError, AttributeError, TypeError) as error:
            cause = f"a worker lacks PointViewer {self._context[0]} ({_line(error)})"
            outcome = Outcome(error=f"{self._address}: {cause}", ends_job=True)
        except BaseException as error:  # as asyncio's CancelledError is
            outcome = Outcome(error=self._loss(error), ends_job=True)
        self._ended.put((task, outcome))

    def _count_workers(self) -> None:
        if (now := time.monotonic()) > self._counted_at + _WATCH_SECONDS:
            with self._blaming_scheduler():
                ask = self._client.scheduler.ncores
                threads = self._client.sync(ask, callback_timeout=NO_WORKER_SECONDS)
            self._threads, self._counted_at = sum(threads.values()), now
            self._staffed_at = now if threads else self._staffed_at
            if now > self._staffed_at + NO_WORKER_SECONDS:
                raise PointViewerError(
                    f"{self._address}: has had no workers for {NO_WORKER_SECONDS:g} seconds"
                )

    @contextmanager
    def _blaming_scheduler(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise PointViewerError(self._loss(error)) from error

    def _loss(self, error: BaseException) -> str:
        return f"{self._address}: the scheduler was lost ({type(error).__name__}); run this again to go on"


class _Call:
    """Unpickling it makes the call."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def _work(wanted_version: str, shared: tuple[Path, Path], job: bytes, task: bytes) -> Outcome:
    worker = f"the worker on {socket.gethostname()}"
    if (found := version("pointviewer")) != wanted_version:
        return Outcome(error=f"{worker} has PointViewer {found}, not {wanted_version}", ends_job=True)
    if unseen := [path for path in shared if not path.exists()]:
        cause = f"{worker} cannot see it; all need the same files under the same paths"
        return Outcome(error=f"{unseen[0]}: {cause}", ends_job=True)
    looked_at = time.monotonic()

    def stop_if_canceled(stage: str, share: float) -> None:
        nonlocal looked_at
        if time.monotonic() > looked_at + _WATCH_SECONDS:
            looked_at = time.monotonic()
            if not shared[1].exists():
                raise Canceled

    path: Path
    work: Work
    path, work = pickle.loads(task)
    with suppress(Canceled):
        return perform(_job_of_thread(job, shared), path, work, stop_if_canceled)
    return Outcome(error=f"{shared[1]}: was removed while the job ran", ends_job=True)


def _job_of_thread(pickled: bytes, run: object) -> Job:
    """Each thread loads the models once in a `run`."""
    if getattr(_of_thread, "run", None) != run:
        _of_thread.run, _of_thread.job = run, pickle.loads(pickled)
        paging.limits = paging.IN_COMMANDS
        with suppress(PointViewerError):  # the task tells of it
            use_one_thread(_of_thread.job, ExitStack())
    return _of_thread.job


def _line(error: BaseException) -> str:
    return " ".join(str(error).split())[:200] or type(error).__name__
