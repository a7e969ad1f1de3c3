"""Plain functions run on worker threads, with progress and Cancel."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

from PySide6.QtCore import QEventLoop, QMargins, QObject, Qt, QThread, QTimer, Signal
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QHBoxLayout,
    QProgressBar,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from pointviewer.errors import Canceled, PointViewerError
from pointviewer.gui.shell.dialogs import plain_label, reporting
from pointviewer.gui.shell.widgets import configured, timer
from pointviewer.progress import Progress

Result = TypeVar("Result")
_PATIENCE_MILLISECONDS = 300  # shorter waits show no dialog
_POLL_MILLISECONDS = 50
_RETRY_MILLISECONDS = 15


class Job(QThread):
    """One function on a thread of its own."""

    progressed = Signal()

    def __init__(self, title: str, work: Callable[[Progress], Any], kind: str = "") -> None:
        super().__init__()
        self.title = self.stage = title
        self.kind = kind
        self.share = 0.0
        self.canceled = False
        self._work: Callable[[Progress], Any] | None = work
        self._result: Any = None
        self._error: Exception | None = None
        self._reported_at = 0.0
        self.setStackSize(16 << 20)  # macOS gives threads 512 kB, too little for LAPACK

    def cancel(self) -> None:
        self.canceled = True

    def follow(self, progress: Progress) -> None:
        """Work that ends when this job does, and reports its progress."""
        while not self.wait(20):
            progress(self.stage, self.share)

    def take_result(self) -> Any:
        """What the work returned, or what it raised. The job lets go of it, since it may be a whole cloud."""
        self.wait()
        result, error, self._result, self._error, self._work = self._result, self._error, None, None, None
        if error:
            raise error
        return result

    def run(self) -> None:
        assert self._work is not None
        try:
            self._result = self._work(self._report)
        except MemoryError:
            self._error = PointViewerError(f"{self.title}: there is not enough memory")
        except Exception as error:
            self._error = error

    def _report(self, stage: str, share: float) -> None:
        if self.canceled:
            raise Canceled
        if stage != self.stage or time.monotonic() - self._reported_at > 0.1:
            self.stage, self.share, self._reported_at = stage, share, time.monotonic()
            self.progressed.emit()


class Jobs(QObject):
    """All of a window's jobs. Results are handed over on the window's thread, never amid a command."""

    changed = Signal()  # one has started or ended
    progressed = Signal()
    resumed = Signal()  # a `wait` is over

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._window = window
        self._running: dict[Job, Callable[[Any], object]] = {}
        self._queued: dict[Job, Callable[[Any], object]] = {}
        self._waiting = 0
        self._is_shut_down = False
        self._timers: list[QTimer] = []
        self._delivery = self.timer(0, self._deliver_next)
        # A result may change the view, which must hold still under a stroke.
        self.is_dragging: Callable[[], bool] = lambda: False

    def timer(self, milliseconds: int, work: Callable[[], object]) -> QTimer:
        """Does the work once, so long after it was last started, but after any `wait` or dialog."""

        def work_or_put_off() -> None:
            if self._waiting or QApplication.activeModalWidget():
                made.start(_RETRY_MILLISECONDS)
            elif not self._is_shut_down:
                made.setInterval(milliseconds)
                with reporting():
                    work()

        self._timers.append(made := timer(self, milliseconds, work_or_put_off))
        return made

    def start(
        self, kind: str, title: str, work: Callable[[Progress], Result], done: Callable[[Result], object]
    ) -> None:
        """Run `work` while the user goes on. It cancels any job of its kind, and drops that one's result."""
        self.cancel(kind)
        self.enqueue(kind, title, work, done)

    def enqueue(
        self, kind: str, title: str, work: Callable[[Progress], Result], done: Callable[[Result], object]
    ) -> None:
        """Like `start`, but after those of its kind. If one fails or is canceled, the rest are dropped."""
        self._queued[Job(title, work, kind)] = done
        self._launch_next(kind)

    def finish(self, kind: str) -> None:
        """Waits for all jobs of this kind, and takes their results, but no others."""
        while not self._waiting and (job := self.active(kind)):
            self.wait(job.title, job.follow)
            self._deliver(job)

    def _launch_next(self, kind: str) -> None:
        job = next((job for job in self._queued if job.kind == kind), None)
        if job and not self.active(kind) and not self._is_shut_down:
            self._running[job] = self._queued.pop(job)
            job.progressed.connect(self.progressed)
            job.finished.connect(self._note_finished)
            job.start()
            self.changed.emit()

    def active(self, *kinds: str) -> Job | None:
        """The latest job of one of these kinds whose result is still wanted."""
        jobs = [job for job in self._running if job.kind in kinds and not job.canceled]
        return jobs[-1] if jobs else None

    def running(self, kind: str) -> bool:
        """Whether a thread of this kind is still at work, even if only to wind down."""
        return any(job.kind == kind for job in self._running)

    @property
    def idle(self) -> bool:
        """Nothing runs, and nothing is about to."""
        return not (self._running or self._waiting or any(map(QTimer.isActive, self._timers)))

    def cancel(self, *kinds: str) -> None:
        self._queued = {job: done for job, done in self._queued.items() if job.kind not in kinds}
        while job := self.active(*kinds):
            job.cancel()
            self.changed.emit()

    def wait(
        self,
        title: str,
        work: Callable[[Progress], Result],
        cancelable: bool = True,
        exhibit: Callable[[], QWidget | None] = lambda: None,
    ) -> Result:
        """Run `work` and return its result. Meanwhile the window draws, but input and other results wait.

        `exhibit` is asked now and then for something to show above the progress bar.
        """
        job = Job(title, work)
        loop = QEventLoop()
        job.finished.connect(loop.quit, Qt.ConnectionType.QueuedConnection)
        self._waiting += 1
        job.start()
        try:
            QTimer.singleShot(_PATIENCE_MILLISECONDS, loop, loop.quit)
            loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
            if not job.wait(5):
                dialog = _WaitDialog(self._window, job, cancelable, exhibit())
                while not job.wait(5):
                    # On a busy machine a thread may end well after it has said so.
                    QTimer.singleShot(_POLL_MILLISECONDS, loop, loop.quit)
                    loop.exec()
                    if (shown := exhibit()) is not dialog.exhibit:
                        dialog.end()
                        dialog = _WaitDialog(self._window, job, cancelable, shown)
                dialog.end()
        finally:
            self._waiting -= 1
            self.resumed.emit()
        return job.take_result()

    @property
    def waiting(self) -> bool:
        return bool(self._waiting)

    def shut_down(self) -> None:
        """For good: no job starts, and no timer fires, from now on."""
        jobs, self._running, self._is_shut_down = [*self._running], {}, True
        for job in jobs:
            job.cancel()
        if jobs:
            self.wait("Stopping", lambda _: [job.wait() for job in jobs], cancelable=False)

    def _note_finished(self) -> None:
        # The signal comes a moment before the thread counts as finished.
        if isinstance(job := self.sender(), Job):
            job.wait()
        self._delivery.start()

    def _deliver_next(self) -> None:
        if self.is_dragging():
            self._delivery.start(_RETRY_MILLISECONDS)
        elif job := next((job for job in self._running if job.isFinished()), None):
            self._delivery.start()
            self._deliver(job)

    def _deliver(self, job: Job) -> None:
        job.wait()
        done = self._running.pop(job)
        self.changed.emit()
        if not job.canceled:
            with reporting():
                try:
                    done(job.take_result())
                except BaseException:
                    self.cancel(job.kind)
                    raise
            self._launch_next(job.kind)


class JobBar(QWidget):
    """A job's stage and progress, with Cancel. It shows only while it has a job."""

    def __init__(self, cancelable: bool = True) -> None:
        super().__init__()
        self._job: Job | None = None
        self._stage = plain_label(wrap=False)
        self._bar = configured(QProgressBar(textVisible=False), maximumHeight=10, minimumWidth=80)
        self.cancel_button = configured(
            QPushButton("Cancel", autoDefault=False), focusPolicy=Qt.FocusPolicy.NoFocus
        )
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._stage)
        layout.addWidget(self._bar, 1)
        layout.addWidget(self.cancel_button)
        self.cancel_button.setVisible(cancelable)

    def follow(self, jobs: Jobs, *kinds: str) -> "JobBar":
        for signal in (jobs.changed, jobs.progressed):
            signal.connect(lambda: self.show_job(jobs.active(*kinds)))
        self.cancel_button.clicked.connect(lambda: jobs.cancel(self._job.kind) if self._job else None)
        self.hide()
        return self

    def show_job(self, job: Job | None, heading: str = "") -> None:
        """A stage that only repeats the `heading` above the bar is left out."""
        self._job = job
        self.setVisible(job is not None)
        if job:
            stage = "" if job.stage == heading else job.stage
            self._stage.setText(self.fontMetrics().elidedText(stage, Qt.TextElideMode.ElideRight, 170))
            self._bar.setValue(round(job.share * 100))


class _WaitDialog(QDialog):
    """Stays up, and keeps input from the window, until the work has really ended."""

    def __init__(self, window: QWidget, job: Job, cancelable: bool, exhibit: QWidget | None) -> None:
        super().__init__(window, modal=True)
        self.setWindowTitle("PointViewer")
        self.setMinimumWidth(400)
        self._job, self._bar = job, JobBar(cancelable)
        layout = QVBoxLayout(self)
        layout.addWidget(plain_label(job.title))
        self.exhibit = exhibit
        if exhibit:
            layout.addWidget(exhibit, 1)
            self.setGeometry(window.geometry().marginsRemoved(QMargins(0, 56, 0, 0)))
        layout.addWidget(self._bar)
        self._bar.cancel_button.clicked.connect(self.reject)
        job.progressed.connect(self._show_progress)
        self._show_progress()
        self.show()

    def end(self) -> None:
        self.hide()
        self.deleteLater()

    def reject(self) -> None:
        if self._bar.cancel_button.isVisible():
            self._job.cancel()

    def _show_progress(self) -> None:
        self._bar.show_job(self._job, self._job.title)
