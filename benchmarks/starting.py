"""From the start of the process to the first painted window. Needs a display."""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import Row

import pointviewer

# Both leave at the first turn of the event loop after the window's first painting.
_LEAVE_WHEN_PAINTED = """
import os
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QWidget

def leave_when_painted():
    window = next(each for each in QApplication.topLevelWidgets() if each.isVisible())
    while not window.windowHandle().isExposed():
        QApplication.processEvents()
    window.repaint()
    os._exit(0)

QApplication.exec = staticmethod(leave_when_painted)
"""
_BARE = """
from pyqtgraph.opengl import GLViewWidget
application = QApplication([])
view = GLViewWidget()
view.resize(1280, 800)
view.show()
application.exec()
"""
_OURS = """
from pointviewer.cli.main import main
main([])
"""


def run(data: Path) -> list[Row]:
    compileall.compile_dir(Path(pointviewer.__file__).parent, quiet=1)  # as installing does
    seconds: dict[str, list[float]] = {_OURS: [], _BARE: []}
    with tempfile.TemporaryDirectory() as home:
        for program in [*seconds] * 7:
            start = time.perf_counter()
            command = [sys.executable, "-c", _LEAVE_WHEN_PAINTED + program]
            subprocess.run(command, check=True, env=os.environ | {"POINTVIEWER_HOME": home})
            seconds[program].append(time.perf_counter() - start)
    ours, bare = map(statistics.median, seconds.values())
    return [Row("Start to first window", ours, "a bare pyqtgraph GL window", bare)]
