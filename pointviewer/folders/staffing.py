"""Who does a job: this process, as many workers as the machine has room for, or a cluster."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pointviewer.errors import PointViewerError
from pointviewer.folders.tasks import Job, Workers, use_one_thread
from pointviewer.formats.datasets.layouts import SCENE_POINTS
from pointviewer.formats.safe_write import make_folder

_POINTS_A_FILE = 10_000  # even the smallest file takes as long as these
_GROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@dataclass(frozen=True)
class Staff:
    """`workers` is the number of processes, and `scheduler` a Dask cluster's address. None leaves it open."""

    workers: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.scheduler is not None and not self.scheduler.strip():
            raise PointViewerError("--scheduler needs an address, such as tcp://HOST:8786")
        if self.workers and self.scheduler is not None:
            raise PointViewerError(
                "--workers counts processes on this machine; leave it out with --scheduler"
            )

    @contextmanager
    def hired(self, job: Job, paths: Sequence[Path], scratch: Path | None = None) -> Iterator[Workers]:
        """A job that writes files has a `scratch` folder, which a cluster's workers must see."""
        from pointviewer.folders.cluster import connected
        from pointviewer.folders.pool import Pool

        with ExitStack() as stack:
            if self.scheduler is not None:
                assert scratch
                yield stack.enter_context(connected(job, self.scheduler, paths[0], scratch))
            elif size := self._pool_size(job, paths):
                yield stack.enter_context(closing(Pool(job, size)))
            else:
                if len(paths) > 1 and scratch:  # one that only reads may run beside others in the window
                    use_one_thread(job, stack)
                yield Workers(job)

    def _pool_size(self, job: Job, paths: Sequence[Path]) -> int:
        """0 where starting workers would not pay. A file that is alone has all threads instead."""
        worth = sum(map(_points_in, paths)) // job.points_a_start
        if len(paths) < 2 or (worth < 2 and (self.workers or 1) == 1):
            return 0
        return self.workers or max(
            1, min(worth, usable_cores(), free_bytes() // job.worker_bytes, job.worker_limit())
        )


def _points_in(path: Path) -> int:
    """Roughly, from its size."""
    with suppress(OSError):
        size = (path / SCENE_POINTS if path.is_dir() else path).stat().st_size
        return _POINTS_A_FILE + size // (5 if path.suffix.lower() == ".laz" else 20)
    return 0


def usable_cores() -> int:
    """Within this process's affinity and its container's quota."""
    from joblib import cpu_count

    return cpu_count()


def free_bytes() -> int:
    import psutil

    limits = [psutil.virtual_memory().available]
    for path in _GROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()) - psutil.Process().memory_info().rss)
    return min(limits)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """For what workers hand to each other. Those that killed jobs have left are removed."""
    from filelock import FileLock

    make_folder(parent)
    for old in parent.glob("scratch-*/lock"):
        with suppress(OSError):  # as Timeout is, if its job still runs
            with FileLock(old, blocking=False):
                pass
            shutil.rmtree(old.parent)
    try:
        folder = Path(tempfile.mkdtemp(prefix="scratch-", dir=parent))
    except OSError as error:
        raise PointViewerError(f"{parent}: cannot be written: {error.strerror}") from error
    try:
        shutil.copymode(parent, folder)  # a cluster's workers may run as another user
        with FileLock(folder / "lock"):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
