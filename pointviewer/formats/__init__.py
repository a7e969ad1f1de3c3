"""Reading and writing point cloud files."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pointviewer.cloud import PointCloud, Source
from pointviewer.errors import PointViewerError
from pointviewer.formats.companions import SEG, companion_for, existing_companions
from pointviewer.formats.safe_write import SIDE_FOLDER, safe_write
from pointviewer.progress import Progress, silent


@dataclass(frozen=True)
class Format:
    title: str
    suffixes: tuple[str, ...]
    writable: bool = True


class FieldsNotHeld(PointViewerError):
    """The format has no place for some of the cloud's fields."""


FORMATS = (Format("Text", (".pts",)), Format("PLY", (".ply",)))
READ_SUFFIXES = WRITE_SUFFIXES = (".pts", ".ply")
COLUMN_ROLES = ("x", "y", "z", "red", "green", "blue", "nx", "ny", "nz", "intensity", "label")
_TYPES = {"float": "f4", "double": "f8", "uchar": "u1", "int": "i4", "float32": "f4", "uint8": "u1"}


def read(
    path: str | Path,
    columns: str | Sequence[str] | None = None,
    label_field: str | None = None,
    *,
    progress: Progress = silent,
) -> PointCloud:
    path = Path(path)
    try:
        cloud = _read_ply(path) if path.suffix.lower() == ".ply" else _read_pts(path)
        if cloud.labels is None and (found := existing_companions(path)):
            binary = found[0].suffix == ".label"
            labels = np.fromfile(found[0], "<u4") & 0xFFFF if binary else np.loadtxt(found[0], ndmin=1)
            if len(labels) != len(cloud):
                raise ValueError(f"{found[0].name} has {len(labels)} labels for {len(cloud)} points")
            cloud.labels = labels.astype(np.int32)
    except (OSError, ValueError, KeyError) as error:
        raise PointViewerError(f"{path}: {error}") from error
    return cloud


def _read_pts(path: Path) -> PointCloud:
    if path.suffix == ".bin":
        rows = np.fromfile(path, "<f4").reshape(-1, 4)
        return PointCloud(rows[:, :3], fields={"intensity": rows[:, 3].copy()}, source=Source(path, "kitti"))
    rows = np.loadtxt(path, ndmin=2)
    return PointCloud(rows[:, :3], source=Source(path, "text", companion_for(path, SEG)))


def _read_ply(path: Path) -> PointCloud:
    head, _, body = path.read_bytes().partition(b"end_header\n")
    text = head.decode("latin-1").split("element vertex ")[1].split("element")[0]
    order = ">" if b"big_endian" in head else "<"
    dtype = [(name, order + _TYPES[kind]) for kind, name in re.findall(r"property (\w+) (\w+)", text)]
    count = int(text.split()[0])
    if b"format ascii" in head:
        rows = np.loadtxt(body.splitlines()[:count], dtype, ndmin=1)
    else:
        rows = np.frombuffer(body, dtype, count)
    fields = {name: rows[name].copy() for name, _ in dtype}
    points = np.column_stack([fields.pop(axis) for axis in "xyz"])
    colors = np.column_stack([fields.pop(n) for n in ("red", "green", "blue")]) if "red" in fields else None
    name = next((n for n in ("label", "scalar_Label") if n in fields), None)
    labels = fields.pop(name).astype(np.int32) if name else None
    return PointCloud(points, colors, labels, fields, Source(path, "ply", path, name))


def write(
    path: str | Path, cloud: PointCloud, *, drop_fields: bool = False, progress: Progress = silent
) -> list[str]:
    path = Path(path)
    if path.suffix.lower() != ".ply":
        with safe_write(path) as stream:
            np.savetxt(stream, cloud.points, "%s")
        if cloud.labels is not None:
            _write_seg(companion_for(path, SEG), cloud.labels)
        return []
    columns = dict(zip("xyz", cloud.points.T, strict=True)) | cloud.fields
    if cloud.colors is not None:
        columns |= dict(zip(("red", "green", "blue"), cloud.colors.T, strict=True))
    if cloud.labels is not None:
        columns["scalar_Label"] = cloud.labels.astype(np.int32)
    names = {np.dtype(code): name for name, code in reversed(_TYPES.items())}
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(cloud)}"]
    lines += [f"property {names[values.dtype]} {name}" for name, values in columns.items()]
    with safe_write(path) as stream:
        stream.write("\n".join([*lines, "end_header\n"]).encode())
        stream.write(np.rec.fromarrays(list(columns.values())).tobytes())
    return []


def _write_seg(path: Path, labels: np.ndarray) -> None:
    with safe_write(path) as stream:
        np.savetxt(stream, labels, "%d")


def keep_backup(path: Path) -> None:
    backup = path.parent / SIDE_FOLDER / "backups" / path.name
    if path.exists() and not backup.exists():
        backup.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, backup)


def save_labels(cloud: PointCloud, *, progress: Progress = silent) -> Path:
    assert cloud.source and cloud.source.label_path and cloud.labels is not None
    target = cloud.source.label_path
    keep_backup(target)
    if target.suffix == SEG:
        _write_seg(target, cloud.labels)
    else:
        write(target, cloud)
    return target


def list_clouds(folder: Path) -> list[Path]:
    patterns = ("*", "points/*", "*/points/*", "*_data/*/*")
    found = (each for pattern in patterns for each in folder.glob(pattern))
    return sorted(each for each in found if each.suffix.lower() in READ_SUFFIXES)
