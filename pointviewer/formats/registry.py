"""The one table of formats.

Each has a module of its name with `read` and `has_label_field`, with `write` if it is writable, and with
`preview` if its columns can be reassigned, and with `holds_points` if other things have its extension too.
 Modules load on first use, and their libraries with them.
"""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.layouts import SCENE_POINTS, is_scene


@dataclass(frozen=True)
class Format:
    """A kind of file, and what it can hold."""

    name: str
    title: str
    suffixes: tuple[str, ...]
    writable: bool = True
    free_columns: bool = False  # whether the user may say what each column is
    labels_inside: bool = True  # whether new labels go into the file itself, rather than into a companion
    holds_remarks: bool = False  # if so, its module has `read_remarks`

    @property
    def has_fields_file(self) -> bool:
        """Whether fields that the file has no place for go to a .fields file."""
        return bool(self.suffixes) and not (self.labels_inside and self.writable)

    @property
    def module(self) -> ModuleType:
        return import_module(f"pointviewer.formats.{self.name}")


LAS_SUFFIXES = (".las", ".laz")
FORMATS = (
    Format("ply", "PLY", (".ply",), holds_remarks=True),
    Format("text", "Text", (".pts", ".xyz", ".txt", ".csv", ".asc"), free_columns=True, labels_inside=False),
    Format("pcd", "PCD", (".pcd",), holds_remarks=True),
    Format("las", "LAS and LAZ", LAS_SUFFIXES, holds_remarks=True),
    Format("kitti", "KITTI scan", (".bin",), free_columns=True, labels_inside=False),
    Format("npy", "NumPy array", (".npy",), free_columns=True, labels_inside=False),
    Format("e57", "E57", (".e57",), writable=False),
    Format("ptx", "PTX", (".ptx",), writable=False, labels_inside=False),
    Format(
        "text", "Open3D text", (".xyzrgb", ".xyzn"), writable=False, free_columns=True, labels_inside=False
    ),
    Format("mesh", "Mesh", (".obj", ".off", ".stl"), writable=False, labels_inside=False),
)
SCENE = Format("pointcept", "Pointcept scene", (), writable=False, labels_inside=False)
READ_SUFFIXES = tuple(suffix for known in FORMATS for suffix in known.suffixes)
WRITE_SUFFIXES = tuple(suffix for known in FORMATS if known.writable for suffix in known.suffixes)


def is_las(path: Path) -> bool:
    return path.suffix.lower() in LAS_SUFFIXES


def format_of(path: Path, writing: bool = False) -> Format:
    if not writing and is_scene(path):
        return SCENE
    if writing and path.name == SCENE_POINTS:
        raise PointViewerError(f"{path}: that name would make its folder a Pointcept scene; choose another")
    for file_format in FORMATS:
        if path.suffix.lower() in file_format.suffixes and (file_format.writable or not writing):
            return file_format
    verb, known = ("written", WRITE_SUFFIXES) if writing else ("read", READ_SUFFIXES)
    kind = f"{path.suffix} files" if path.suffix else "files without an extension"
    raise PointViewerError(f"{path}: {kind} cannot be {verb}; the formats are {' '.join(known)}")
