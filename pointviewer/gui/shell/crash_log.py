"""What happens to an exception that nothing expected: it is logged and shown, and the work stays open."""

import logging
import sys
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QObject, Qt, Signal

from pointviewer.errors import Canceled, PointViewerError
from pointviewer.gui.shell.dialogs import show_error
from pointviewer.user_folders import user_folder


def log_path() -> Path:
    return user_folder("logs") / "pointviewer.log"


class CrashLog(QObject):
    """Logs and shows an unexpected exception, and lets the work go on."""

    _caught = Signal(str, str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._showing = False
        # Queued: the exception may come from a worker, or from the middle of painting.
        self._caught.connect(self._show, Qt.ConnectionType.QueuedConnection)
        sys.excepthook = self._catch

    def _catch(self, kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if isinstance(error, PointViewerError):
            self._caught.emit(str(error), "")
        elif not isinstance(error, Canceled):
            sys.__excepthook__(kind, error, trace)
            with suppress(OSError):
                _write(logging.makeLogRecord({"msg": "Unexpected error", "exc_info": (kind, error, trace)}))
            if not self._showing:
                advice = f"Your work is still open; save it when you can. The details are in {log_path()}"
                self._caught.emit(f"Something went wrong: {kind.__name__}: {error}", advice)

    def _show(self, text: str, detail: str) -> None:
        if not self._showing:
            self._showing = True
            show_error(text, detail)
            self._showing = False


def _write(record: logging.LogRecord) -> None:
    log_path().parent.mkdir(parents=True, exist_ok=True)
    handler = RotatingFileHandler(log_path(), maxBytes=1_000_000, backupCount=1, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    handler.emit(record)
    handler.close()
