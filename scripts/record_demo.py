"""Works the window as the tests do, and keeps what it shows. Run it through record-demo."""

import sys
from pathlib import Path

from driver import Driver
from PIL import Image, ImageQt

import pointviewer as pv
from pointviewer.gui.app import create_application
from pointviewer.labeling.objects import ObjectKey
from pointviewer.samples.airplane import airplane
from pointviewer.samples.drive import CAR, ONCOMING_CAR
from pointviewer.user_folders import user_folder

SIZE = (1200, 720)


class Film:
    def __init__(self, user: Driver) -> None:
        self.user = user
        self.frames: list[Image.Image] = []
        self.milliseconds: list[int] = []

    def hold(self, milliseconds: int) -> Image.Image:
        ticks = iter(range(30))
        self.user.wait_until(lambda: next(ticks, None) is None)  # for the docks, which follow a moment later
        self.user.viewport.finish_picture()
        self.frames.append(ImageQt.fromqpixmap(self.user.window.grab()).convert("RGB"))
        self.milliseconds.append(milliseconds)
        return self.frames[-1]

    def orbit(self, pixels: int, steps: int = 8) -> None:
        for _ in range(steps):
            self.user.drag((100, 100), (100 + pixels, 100))
            self.hold(110)

    def save(self, path: Path) -> None:
        first, *others = (frame.quantize(128, dither=Image.Dither.NONE) for frame in self.frames)
        first.save(path, save_all=True, append_images=others, duration=self.milliseconds, loop=0)


def record(folder: Path) -> None:
    user = Driver(SIZE)
    film = Film(user)
    user.menu("sample_airplane")
    user.key("F5")
    film.hold(0).save(folder / "window.png", optimize=True)

    film = Film(user)
    unlabeled = user_folder("demo") / "airplane.ply"
    unlabeled.parent.mkdir()
    pv.write(unlabeled, pv.PointCloud(airplane().points))
    user.window.open(unlabeled)
    film.hold(1200)
    user.key("F5")
    film.hold(1200)
    film.orbit(12)
    user.key("C")
    film.hold(1500)
    user.menu("sample_room")
    film.hold(1500)
    user.key("F5")
    film.hold(1200)
    film.orbit(-10)
    film.hold(1200)
    film.save(folder / "demo.gif")
    user.close()


def record_sequence(folder: Path) -> None:
    user = Driver(SIZE)
    for command in ("sample_drive", "carry", "ahead_ten", "many_frames"):
        user.menu(command)
    user.window.editor.choose_objects([ObjectKey(CAR, ONCOMING_CAR)])
    user.wait_until(lambda: user.window.annotate.tracks.chosen)
    Film(user).hold(0).quantize(256).save(folder / "sequence.png", optimize=True)
    user.close()


if __name__ == "__main__":
    application = create_application()
    Path(sys.argv[1]).mkdir(exist_ok=True)
    record(Path(sys.argv[1]))
    record_sequence(Path(sys.argv[1]))
