import numpy as np
import pytest
from driver import Driver
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

import pointviewer as pv
from pointviewer.gui.app import create_application
from pointviewer.project.class_file import save_classes
from pointviewer.project.presets import AIRPLANE
from pointviewer.samples.airplane import airplane


@pytest.fixture(scope="session")
def qapp():
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    return QApplication.instance() or create_application()


@pytest.fixture
def user(qapp, qtbot):
    """Someone at a fresh window. The test fails on an unexpected dialog."""
    driver = Driver()
    yield driver
    unanswered = list(driver.answers)
    assert driver.close()
    assert not driver.unexpected and not unanswered
    assert not [each for each in QApplication.topLevelWidgets() if each.isVisible()]


@pytest.fixture
def planes(tmp_path):
    """Three airplanes as .pts: a.pts and b.pts have a .seg, c.pts has none."""
    folder = tmp_path / "planes"
    folder.mkdir()
    for seed, name in enumerate("abc"):
        cloud = airplane(2600, seed)
        np.savetxt(folder / f"{name}.pts", cloud.points, "%.5f")
        if name != "c":
            np.savetxt(folder / f"{name}.seg", cloud.labels, "%d")
    return folder


@pytest.fixture
def walls(tmp_path, user):
    """Two walls of 61 x 61 points seen from the front: class 1 at x = 10 before class 2 at x = 9."""
    y, z = np.mgrid[-1:1:61j, -1:1:61j].reshape(2, -1)
    points = np.concatenate([np.column_stack([np.full(len(y), x), y, z]) for x in (10, 9)])
    cloud = pv.PointCloud(
        points, labels=np.repeat([1, 2], len(y)), fields={"heat": points[:, 1].astype("f4")}
    )
    pv.write(tmp_path / "walls.ply", cloud)
    save_classes(tmp_path, AIRPLANE)
    user.open(tmp_path / "walls.ply")
    user.key("P")
    user.key("Ctrl+1")
    return cloud
