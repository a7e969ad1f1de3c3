"""The commands `open` and `doctor`."""

import platform
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Annotated

import typer

from pointviewer.cli.app import JsonOption, app, report
from pointviewer.errors import PointViewerError
from pointviewer.user_folders import cache_folder, user_folder

_PACKAGES = (
    "pointviewer",
    "numpy",
    "scipy",
    "torch",
    "PySide6-Essentials",
    "pyqtgraph",
    "PyOpenGL",
)


@app.command("open")
def open_window(
    path: Annotated[Path | None, typer.Argument(help="A cloud, or a folder of them.")] = None,
) -> None:
    """Open the window. The word `open` may be left out."""
    from pointviewer.gui.app import run_window

    if path and not path.exists():
        raise PointViewerError(f"{path}: there is no such file, folder or command; see `pointviewer --help`")
    run_window(path)


@app.command()
def doctor(as_json: JsonOption = False) -> None:
    """Report versions, OpenGL and devices."""
    found = {"python": platform.python_version(), "system": platform.platform()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    checks: dict[str, Callable[[], str]] = {
        "opengl": _opengl,
        "devices": _devices,
        "e57": _e57,
    }
    for name, check in checks.items():
        try:
            found[name] = check()
        except (PointViewerError, ImportError, OSError) as error:
            found[name] = f"not working: {error}"
    found["user folder"] = str(user_folder(""))
    found["block cache"] = str(cache_folder())
    report(found, "\n".join(f"{name:<20}{value}" for name, value in found.items()), as_json)


def _opengl() -> str:
    from pointviewer.gui.app import create_application
    from pointviewer.gui.shell.preflight import describe_opengl

    application = create_application()
    return f"{describe_opengl()}, through {application.platformName()}"


def _devices() -> str:
    from pointviewer.training.devices import Device

    return ", ".join(dict.fromkeys(Device(name).label for name in ("auto", "cpu")))


def _e57() -> str:
    import_module("pye57")
    return f"pye57 {version('pye57')} loads"
