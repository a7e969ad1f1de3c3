"""Takes the pictures of the walk-throughs. Run it through take-pictures."""

import os
import sys
import tempfile
from functools import partial

from driver import Driver
from PIL import Image, ImageDraw, ImageQt
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from walkthroughs import DOCS, WALKTHROUGHS, Reader

from pointviewer.gui.app import create_application

RING_RADIUS = 16


def photograph(user: Driver, name: str, rings: list[tuple[float, float]]) -> None:
    """`rings` are the pixels of the view that the reader is to click."""
    QTest.qWait(500)  # for the docks, which follow a moment later
    user.viewport.finish_picture()
    picture = ImageQt.fromqpixmap(user.window.grab()).convert("RGB")
    for pixel in rings:
        center = user.viewport.mapTo(user.window, QPoint(*map(round, pixel))).toTuple()
        ImageDraw.Draw(picture).circle(center, RING_RADIUS + 1, outline="black", width=5)
        ImageDraw.Draw(picture).circle(center, RING_RADIUS, outline="white", width=3)
    picture.quantize(256, Image.Quantize.FASTOCTREE).save(DOCS / "pictures" / name, optimize=True)


if __name__ == "__main__":
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    application = create_application()
    for page in sys.argv[1:] or WALKTHROUGHS:
        with tempfile.TemporaryDirectory() as os.environ["POINTVIEWER_HOME"]:
            user = Driver()
            WALKTHROUGHS[page](Reader(user, page, partial(photograph, user)))
            user.close()
