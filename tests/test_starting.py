"""What a process loads, and what it says on a machine that cannot show the window."""

import json
import os
import subprocess
import sys

import pytest

import pointviewer as pv
from pointviewer.gui.shell import preflight

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="about X11 and Wayland")


def python(*arguments, **changes):
    environment = {name: value for name, value in (os.environ | changes).items() if value is not None}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("pointviewer.cli.segmenting", {"PySide6", "torch", "open3d", "scipy"}),
        ("pointviewer.cli.alignment", {"PySide6", "torch", "open3d", "scipy"}),
        ("pointviewer.gui.shell.window", {"torch", "open3d", "sklearn", "scipy.spatial"}),
    ],
)
def test_heavy_libraries_wait_for_their_first_use(module, unwanted):
    loaded = python("-c", f"import sys, {module}; print(*sys.modules)").stdout.split()
    assert module in loaded and not unwanted & set(loaded)


@on_linux
@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({}, "needs a display"),
        ({"WAYLAND_DISPLAY": "absent"}, "start it from a desktop"),
        ({"QT_QPA_PLATFORM": "minimal"}, "needs OpenGL 3.3"),
    ],
)
def test_without_a_usable_display_it_says_what_to_do(changes, advice):
    bare = dict.fromkeys(("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM", "PYOPENGL_PLATFORM"))
    result = python("-m", "pointviewer", **bare | changes)
    assert result.returncode == 2 and advice in result.stderr and "Traceback" not in result.stderr


@on_linux
def test_a_missing_library_is_named_with_its_package(monkeypatch):
    monkeypatch.setattr(os, "environ", {"DISPLAY": ":0"})
    monkeypatch.setattr(preflight, "library_loads", lambda library: "cursor" not in library)
    with pytest.raises(pv.PointViewerError, match=r"apt install libxcb-cursor0$"):
        preflight.prepare_platform()


def test_doctor_reports_versions_opengl_and_devices():
    found = json.loads(python("-m", "pointviewer", "doctor", "--json").stdout)
    assert "torch" in found and "CPU" in found["devices"] and found["opengl"][0].isdigit()


def test_aligning_does_without_the_parts_of_scipy_that_are_slow_to_load():
    loaded = python(
        "-c", "import sys, pointviewer.alignment.pairs.pipeline; print(*sys.modules)"
    ).stdout.split()
    assert "scipy.ndimage" in loaded and not {"scipy.signal", "scipy.stats"} & {*loaded}
