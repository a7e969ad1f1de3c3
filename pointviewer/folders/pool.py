"""Worker processes on this machine. Each has a pipe of its own, so that one's death harms no other."""

import _thread
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from queue import SimpleQueue
from typing import Any

from pointviewer import paging
from pointviewer.errors import PointViewerError
from pointviewer.folders.tasks import POLL_SECONDS, Job, Outcome, Task, Workers, perform, use_one_thread

_GRACE_SECONDS = 5.0  # for a worker that is told to stop, to remove its drafts
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS")


class Pool(Workers):
    """At most `size` processes, which start when there is work for them."""

    def __init__(self, job: Job, size: int) -> None:
        super().__init__(job)
        self._size = size
        self._processes: dict[Any, BaseProcess] = {}  # by the pipe to each
        self._busy: dict[Any, Task] = {}

    def expect(self, task_count: int) -> None:
        while len(self._processes) < min(self._size, task_count):
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            with theirs, _deaf_to_ctrl_c():
                (process := context.Process(target=_serve, args=(theirs, self.job))).start()
                self._processes[ours] = process

    def has_room(self) -> bool:
        return len(self._busy) < self._size

    def is_local(self, task: Task) -> bool:
        return task.is_local

    def start(self, task: Task) -> None:
        self.expect(len(self._busy) + 1)
        pipe = next(pipe for pipe in self._processes if pipe not in self._busy)
        self._busy[pipe], self.running[task] = task, 0.0
        with suppress(OSError):  # it has died, as `collect` will find
            pipe.send((task.path, task.work))

    def collect(self) -> list[tuple[Task, Outcome]]:
        found = []
        pipe: Any
        for pipe in wait([*self._processes], POLL_SECONDS):
            try:
                message = pipe.recv()
            except (EOFError, OSError):
                message = self._bury(pipe)
            if isinstance(message, float):
                self.running[self._busy[pipe]] = message
            elif task := self._busy.pop(pipe, None):
                del self.running[task]
                found.append((task, message))
        return found

    def close(self) -> None:
        """A worker stops when its pipe closes, as it also does when this process is killed."""
        for pipe in self._processes:
            pipe.close()
        deadline = time.monotonic() + _GRACE_SECONDS
        for process in self._processes.values():
            process.join(max(0, deadline - time.monotonic()))
            process.kill()
            process.join()

    def _bury(self, pipe: Connection) -> Outcome:
        pipe.close()
        (process := self._processes.pop(pipe)).join()
        cause = f"its worker ended with status {process.exitcode}, perhaps for lack of memory"
        return Outcome(
            error=f"{self._busy[pipe].path}: {cause}" if pipe in self._busy else "", may_retry=True
        )


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """A new process inherits this. The terminal sends Ctrl+C to all, and only the parent is to answer."""
    with ExitStack() as undoing:
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # starting it lifts the mask
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            undoing.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield


def _serve(pipe: Connection, job: Job) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    paging.limits = paging.IN_COMMANDS
    inbox: SimpleQueue[bytes] = SimpleQueue()
    reported_at = 0.0

    def listen() -> None:
        with suppress(EOFError, OSError):
            while True:
                inbox.put(pipe.recv_bytes())
        _thread.interrupt_main(signal.SIGTERM)
        inbox.put(b"")
        time.sleep(_GRACE_SECONDS)
        os._exit(1)

    def report(stage: str, share: float) -> None:
        nonlocal reported_at
        if time.monotonic() > reported_at + 3 * POLL_SECONDS:
            reported_at = time.monotonic()
            with suppress(OSError):  # `listen` stops the work
                pipe.send(float(share))

    with suppress(KeyboardInterrupt, OSError):
        threading.Thread(target=listen, daemon=True).start()
        with suppress(PointViewerError):  # the first task tells of it
            use_one_thread(job, ExitStack())
        while message := inbox.get():
            path, work = pickle.loads(message)
            pipe.send(perform(job, path, work, report))
    os._exit(0)  # taking torch apart would keep the parent waiting
