"""The one table of formats.

Each has a module of its name with `read` and `has_label_field`, with `write` if it is writable, and with
`preview` if its columns can be reassigned. Modules load on first use, and their libraries with them.
"""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from pointviewer.errors import PointViewerError


@dataclass(frozen=True)
class Format:
    name: str
    title: str
    suffixes: tuple[str, ...]
    writable: bool = True
    free_columns: bool = False  # whether the user may say what each column is
    labels_inside: bool = True  # whether new labels go into the file itself, rather than into a companion
    holds_remarks: bool = False  # if so, its module has `read_remarks`

    @property
    def module(self) -> ModuleType:
        return import_module(f"pointviewer.formats.{self.name}")


FORMATS = (
    Format("ply", "PLY", (".ply",), holds_remarks=True),
    Format("text", "Text", (".pts", ".xyz", ".txt", ".csv", ".asc"), free_columns=True, labels_inside=False),
    Format("pcd", "PCD", (".pcd",), holds_remarks=True),
    Format("las", "LAS and LAZ", (".las", ".laz"), holds_remarks=True),
    Format("kitti", "KITTI scan", (".bin",), free_columns=True, labels_inside=False),
    Format("npy", "NumPy array", (".npy",), free_columns=True, labels_inside=False),
    Format("e57", "E57", (".e57",), writable=False),
)
READ_SUFFIXES = tuple(suffix for each in FORMATS for suffix in each.suffixes)
WRITE_SUFFIXES = tuple(suffix for each in FORMATS if each.writable for suffix in each.suffixes)


def format_of(path: Path, writing: bool = False) -> Format:
    for each in FORMATS:
        if path.suffix.lower() in each.suffixes and (each.writable or not writing):
            return each
    verb, known = ("written", WRITE_SUFFIXES) if writing else ("read", READ_SUFFIXES)
    kind = f"{path.suffix} files" if path.suffix else "files without an extension"
    raise PointViewerError(f"{path}: {kind} cannot be {verb}; the formats are {' '.join(known)}")
