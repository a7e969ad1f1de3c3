"""Open3D, which needs libraries that a Linux server or container often lacks."""

import ctypes
import sys
from types import ModuleType

from pointviewer.errors import PointViewerError

# What the wheels of Open3D 0.19 and 0.20 expect of the system, and the Debian package that has it.
SYSTEM_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libgomp.so.1": "libgomp1",
    "libidn2.so.0": "libidn2-0",
    "libudev.so.1": "libudev1",
    "libusb-1.0.so.0": "libusb-1.0-0",
    "libX11.so.6": "libx11-6",
}


def library_loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def load_open3d() -> ModuleType:
    try:
        import open3d
    except (ImportError, OSError) as error:
        libraries = SYSTEM_LIBRARIES if sys.platform == "linux" else {}
        missing = [package for library, package in libraries.items() if not library_loads(library)]
        advice = f". On Debian or Ubuntu, run: sudo apt install {' '.join(missing)}" if missing else ""
        raise PointViewerError(f"Open3D does not load: {error}{advice}") from error
    return open3d
