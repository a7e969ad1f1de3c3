"""A job as tasks of one file each, and the order in which workers get them."""

import heapq
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from pointviewer.errors import Canceled, PointViewerError
from pointviewer.progress import Progress
from pointviewer.project import settings
from pointviewer.project.project import Project
from pointviewer.project.scan import Scan

POLL_SECONDS = 0.1


@dataclass
class Job:
    """What all tasks share. Each worker gets a copy."""

    project: Project

    worker_bytes: ClassVar[int] = 400 << 20
    # So many points take about as long as starting a worker does.
    points_a_start: ClassVar[int] = 1_000_000

    def __getstate__(self) -> tuple[dict[str, Any], dict[Path, Any]]:
        """Without the open scans and the loaded models, and with the settings that could not be stored."""
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        return given | {"project": self.project.apart()}, settings.unstored

    def __setstate__(self, state: tuple[dict[str, Any], dict[Path, Any]]) -> None:
        vars(self).update(state[0])
        settings.unstored.update(state[1])

    def prepare(self) -> None:
        """Loads what every task needs. A refusal here ends the whole job."""

    def worker_limit(self) -> int:
        """Of the job's own, beside those of the cores and the memory."""
        return sys.maxsize

    def scan(self, path: Path) -> Scan:
        """Not yet loaded. What it means does not depend on which files a worker has read before."""
        return self.project.apart().scan(path)


Work = Callable[[Any, Progress], Any]  # is called with the job, and can be pickled


class Outcome(NamedTuple):
    """What a task returned, or the line that says why it failed."""

    result: Any = None
    error: str | None = None
    ends_job: bool = False
    may_retry: bool = False


@dataclass(eq=False)
class Task:
    """Work on one file, which begins once the tasks that it comes `after` have ended, well or not."""

    path: Path
    work: Work
    after: Sequence["Task"] = ()
    weight: float = 1.0  # in the progress
    is_local: bool = False  # whether it needs what only this process has


def perform(job: Job, path: Path, work: Work, progress: Progress) -> Outcome:
    """Whatever goes wrong with one file leaves the others to go on."""
    try:
        job.prepare()
    except PointViewerError as refusal:
        return Outcome(error=str(refusal), ends_job=True)
    try:
        return Outcome(work(job, progress))
    except Canceled:
        raise
    except PointViewerError as refusal:
        return Outcome(error=str(refusal))
    except MemoryError:
        return Outcome(error=f"{path}: there is not enough memory for it", may_retry=True)
    except Exception as error:
        return Outcome(error=" ".join(f"{path}: {type(error).__name__}: {error}".split()))


def use_one_thread(job: Job, undoing: ExitStack) -> None:
    """Sums that are split among threads round differently, and the files must not depend on the machine."""
    from threadpoolctl import threadpool_limits

    job.prepare()
    if torch := sys.modules.get("torch"):
        undoing.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
    undoing.enter_context(threadpool_limits(1))


class Workers:
    """Runs tasks. This base has none to give them to, and does them itself."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.running: dict[Task, float] = {}  # the share of each that is done

    def expect(self, task_count: int) -> None:
        """Lets as many workers get ready as these can keep busy."""

    def has_room(self) -> bool:
        return False

    def start(self, task: Task) -> None:
        raise NotImplementedError

    def collect(self) -> list[tuple[Task, Outcome]]:
        """Those that have ended, after a moment's wait for one."""
        return []

    def is_local(self, task: Task) -> bool:
        return True

    def run(self, tasks: Sequence[Task], progress: Progress) -> Iterator[tuple[Task, Outcome]]:
        """Each task as it ends. The earliest begin first, and one that lost its worker runs again alone."""
        queue, lost, ended = _Queue(tasks), list[Task](), list[tuple[Task, Outcome]]()
        total, done = sum(task.weight for task in tasks), 0.0
        retried: set[Task] = set()

        def report(task: Task, share: float) -> None:
            begun = sum(other.weight * part for other, part in self.running.items())
            progress(task.path.name, (done + begun + task.weight * share) / total)

        while ended or queue or lost or self.running:
            is_alone = not retried.isdisjoint(self.running)
            while queue and not is_alone and not self.is_local(queue.first) and self.has_room():
                self.start(queue.pop())
            if lost and not queue and not self.running:
                self.start(lost.pop(0))
            # Only now, so that the workers are busy while the caller deals with these.
            yield from ended
            ended, found = [], []
            if queue and self.is_local(queue.first):
                report(task := queue.pop(), 0)
                of_task = lambda _, share: report(task, share)  # noqa: B023, E731
                found = [(task, perform(self.job, task.path, task.work, of_task)._replace(may_retry=False))]
            elif self.running or queue:
                report(next(iter(self.running), None) or queue.first, 0)
                found = self.collect()
            for task, outcome in found:
                if outcome.ends_job:
                    raise PointViewerError(outcome.error)
                if outcome.may_retry and task not in retried:
                    retried.add(task)
                    lost.append(task)
                else:
                    done += task.weight
                    queue.end(task)
                    ended.append((task, outcome))


class _Queue:
    """The tasks that can begin, earliest first."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._tasks, self._awaited = tasks, [len(task.after) for task in tasks]
        self._ready = [place for place, count in enumerate(self._awaited) if not count]
        self._followers: dict[Task, list[int]] = defaultdict(list)
        for place, task in enumerate(tasks):
            for earlier in task.after:
                self._followers[earlier].append(place)

    def __bool__(self) -> bool:
        return bool(self._ready)

    @property
    def first(self) -> Task:
        return self._tasks[self._ready[0]]

    def pop(self) -> Task:
        return self._tasks[heapq.heappop(self._ready)]

    def end(self, task: Task) -> None:
        for place in self._followers.pop(task, ()):
            self._awaited[place] -= 1
            if not self._awaited[place]:
                heapq.heappush(self._ready, place)
