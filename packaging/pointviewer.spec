# PyInstaller's recipe for the Linux bundle. build-bundle runs it.
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

root = Path(SPECPATH).parent
# `doctor` reports these versions.
REPORTED = ("pointviewer", "numpy", "scipy", "torch", "PySide6-Essentials", "pyqtgraph", "PyOpenGL")
# The graphics driver is the user's, and needs the C++ runtime and the GL libraries that it was built against.
FROM_THE_SYSTEM = ("libstdc++.so", "libgcc_s.so", "libGL", "libEGL", "libgbm", "libdrm", "libglapi")
# Libraries import these if they are there, as they are in .venv.
FOR_DEVELOPING = ("IPython", "ipywidgets", "jedi", "pytest", "_pytest", "mypy", "hypothesis", "open3d", "jsonschema")

analysis = Analysis(
    [str(root / "pointviewer" / "__main__.py")],
    pathex=[str(root)],
    datas=[
        *((str(root / "resources" / kind), f"pointviewer/resources/{kind}") for kind in ("icons", "models", "shaders")),
        (str(root / "resources" / "__init__.py"), "pointviewer/resources"),
        *collect_data_files("qtawesome"),
        *(entry for name in REPORTED for entry in copy_metadata(name)),
    ],
    # Much of the program, and PyOpenGL's platform, is imported by name on first use.
    hiddenimports=[
        *collect_submodules("pointviewer"),
        *collect_submodules("OpenGL.platform"),
        *collect_submodules("qdarkstyle", filter=lambda name: "example" not in name and "utils" not in name),
        "lazrs",
        "matplotlib.backends.backend_agg",
    ],
    excludes=["tkinter", "pyqtgraph.examples", "dask", "distributed", *FOR_DEVELOPING],
)
analysis.binaries = [entry for entry in analysis.binaries if not Path(entry[0]).name.startswith(FROM_THE_SYSTEM)]
program = EXE(PYZ(analysis.pure), analysis.scripts, exclude_binaries=True, name="pointviewer")
COLLECT(program, analysis.binaries, analysis.datas, name="PointViewer")
