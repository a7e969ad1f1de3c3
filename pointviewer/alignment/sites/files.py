"""The scans that files hold, and writing a site's poses, its moved scans and its merged cloud."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pointviewer import formats, paging
from pointviewer.alignment import apply
from pointviewer.alignment.sites.site import Site
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.formats import roles
from pointviewer.formats.export import layout_of
from pointviewer.formats.registry import format_of
from pointviewer.formats.safe_write import make_folder
from pointviewer.formats.subsets import subset
from pointviewer.progress import Progress, for_files, portion, silent
from pointviewer.project.classes import ClassSet
from pointviewer.project.copied_classes import keeping_classes
from pointviewer.project.files import label_key, write_cloud
from pointviewer.project.project import Project
from pointviewer.project.provenance import Author, Provenance
from pointviewer.project.records import OBJECT_KEY
from pointviewer.project.scan import Scan

SCAN_FIELD = "scan"
_MAY_HOLD_SEVERAL = (".e57", ".ptx")
_MAX_POSES_BYTES = 1 << 20

# Called with each file that would be replaced, before anything is written to it. It may raise.
CheckReplaced = Callable[[Path], None]


class Labeled(NamedTuple):
    """A cloud with all that is written along with it."""

    cloud: PointCloud
    provenance: dict[str, Provenance]
    classes: ClassSet


@dataclass(frozen=True)
class ScanFile:
    """One scan on the disk, read whenever it is needed: a file, or a `part` of one that holds several."""

    path: Path
    open: Callable[[Path], Scan]
    part: int | None = None

    @property
    def name(self) -> str:
        return self.path.name if self.part is None else f"{self.path.name}, scan {self.part + 1}"

    def read_points(self) -> PointCloud:
        """Where its labels do not matter, whose provenance takes a pass over every field to find."""
        return self.open(self.path).cloud if self.part is None else self.read().cloud

    def read(self) -> Labeled:
        scan = self.open(self.path)
        cloud, provenance = scan.as_labeled()
        provenance = scan.other_provenance() | provenance
        if self.part is not None:
            numbers = _scan_numbers(cloud)
            rows = paging.rows_where(len(numbers), lambda rows: numbers[rows] == self.part)
            cloud = subset(cloud, rows)
            if cloud.source and cloud.source.stations is not None:
                cloud.source.stations = cloud.source.stations[[self.part]]
            provenance = {
                key: replace(own, authors=paging.take(own.authors, rows)) for key, own in provenance.items()
            }
        return Labeled(cloud, provenance, scan.classes)


def scans_in(project: Project, paths: Sequence[Path], progress: Progress = silent) -> list[ScanFile]:
    """With the project's unsaved edits. Only the file that was read last stays in memory."""
    read_last = functools.lru_cache(maxsize=1)(project.current)

    def open_scan(path: Path) -> Scan:
        return project.open_scans.get(path) or read_last(path)

    found: list[ScanFile] = []
    for path, of_file in zip(paths, for_files(progress, paths), strict=True):
        of_file("", 0)
        has_parts = path.suffix.lower() in _MAY_HOLD_SEVERAL
        numbers = _scan_numbers(open_scan(path).cloud) if has_parts else np.empty(0, int)
        parts = sorted(paging.tally(len(numbers), numbers.__getitem__))
        found += [ScanFile(path, open_scan, part) for part in (parts if len(parts) > 1 else [None])]
    return found


def scans_to_align(
    project: Project, source: Path, out: Path | None, check_replaced: CheckReplaced, progress: Progress
) -> list[ScanFile]:
    """Of a folder, or of a file that holds several. An `out` that `save_site` would refuse is refused now."""
    paths = formats.list_clouds(source) if source.is_dir() else [source]
    # What an earlier run wrote among the scans is none of them.
    scans = scans_in(project, [path for path in paths if not is_result(path, out)], progress)
    if len(scans) < 2:
        held = "one scan" if scans else "no point clouds"
        raise PointViewerError(f"{source}: holds {held}; give a TARGET too, or a folder of several scans")
    written = [] if out is None else moved_paths(out, scans) if _names_folder(out) else [out]
    refuse_own_files(written, scans)
    for path in written:
        check_replaced(path)
        if path.suffix.lower() != ".txt":
            format_of(path, writing=True)
    return scans


def save_site(
    out: Path, scans: list[ScanFile], site: Site, check_replaced: CheckReplaced, progress: Progress
) -> list[str]:
    """As moved scans, poses or one cloud. Groups share no frame, so they never share a folder or a cloud."""
    (joined, *apart), notes = site.members, []
    if _names_folder(out):
        for group in site.members:
            folder = out if group == joined else out / f"group_{site.groups[group[0]]}"
            notes += save_moved(
                folder, [scans[n] for n in group], site.poses[group], check_replaced, progress
            )
        return notes + [f"The other groups are in folders of their own in {out}."] * bool(apart)
    if out.suffix.lower() == ".txt":
        save_poses(out, site.poses)
        return [f"In {out}, each pose maps into the first scan of its own group."] * bool(apart)
    notes = save_merged(out, [scans[n] for n in joined], site.poses[joined], joined, check_replaced, progress)
    return notes + [f"{out} holds only the largest group."] * bool(apart)


def _names_folder(out: Path) -> bool:
    return out.is_dir() or not out.suffix


def poses_text(poses: Sequence[np.ndarray] | np.ndarray) -> str:
    """A line for each pose: the 12 numbers of its 3x4."""
    return apply.matrix_text(np.asarray(poses)[:, :3].reshape(-1, 12))


def save_poses(path: Path, poses: Sequence[np.ndarray] | np.ndarray) -> None:
    apply.save_matrix(path, np.asarray(poses)[:, :3].reshape(-1, 12))


def read_poses(path: Path, count: int) -> np.ndarray:
    """(count, 4, 4), from 12 or 16 numbers for each scan."""
    numbers = apply.read_numbers(path)
    if numbers is None or len(numbers) not in (12 * count, 16 * count):
        raise PointViewerError(f"{path}: does not hold {count} poses: a line of 12 numbers for each scan")
    poses = np.tile(np.eye(4), (count, 1, 1))
    poses[:, : len(numbers) // count // 4] = numbers.reshape(count, -1, 4)
    return poses


def moved_paths(folder: Path, scans: Sequence[ScanFile]) -> list[Path]:
    """Where `save_moved` writes each scan: under its own name, as .ply if its format is only read."""

    def file_name(scan: ScanFile, stem: str) -> str:
        suffix = scan.path.suffix if scan.path.suffix.lower() in formats.WRITE_SUFFIXES else ".ply"
        return stem + ("" if scan.part is None else f"_{scan.part + 1}") + suffix

    names = [file_name(scan, scan.path.stem) for scan in scans]
    counts = Counter(name.casefold() for name in names)
    return [
        folder / (name if counts[name.casefold()] == 1 else file_name(scan, f"{scan.path.stem}_scan{number}"))
        for number, (scan, name) in enumerate(zip(scans, names, strict=True))
    ]


def save_moved(
    folder: Path,
    scans: Sequence[ScanFile],
    poses: Sequence[np.ndarray] | np.ndarray,
    check_replaced: CheckReplaced = formats.keep_backup,
    progress: Progress = silent,
) -> list[str]:
    """Writes each scan, moved by its pose and in the first one's CRS. Returns notes for the user."""
    paths, frame, notes = moved_paths(folder, scans), _frame_of(scans[0]), []
    refuse_own_files(paths, scans)
    for scan, pose, path, step in zip(scans, poses, paths, for_files(progress, paths), strict=True):
        step("", 0)
        labeled = scan.read()
        moved = labeled._replace(cloud=apply.moved(labeled.cloud, pose, frame))
        notes += _write(path, moved, check_replaced, step)
    return list(dict.fromkeys(notes))


def save_merged(
    path: Path,
    scans: Sequence[ScanFile],
    poses: Sequence[np.ndarray] | np.ndarray,
    numbers: Sequence[int] | None = None,
    check_replaced: CheckReplaced = formats.keep_backup,
    progress: Progress = silent,
) -> list[str]:
    """Writes the `merged` cloud. Returns notes for the user."""
    refuse_own_files([path], scans)
    whole = merged(scans, poses, numbers, portion(progress, 0, 0.5))
    return _write(path, whole, check_replaced, portion(progress, 0.5, 1))


def merged(
    scans: Sequence[ScanFile],
    poses: Sequence[np.ndarray] | np.ndarray,
    numbers: Sequence[int] | None = None,
    progress: Progress = silent,
    frame: PointCloud | None = None,
) -> Labeled:
    """All scans in one cloud, in the CRS of `frame` or the first. The field `scan` has each one's number."""
    numbers = range(len(scans)) if numbers is None else numbers
    frame = _frame_of(scans[0]) if frame is None else frame
    number_type = np.min_scalar_type(max(numbers))

    def merge(first: int, end: int) -> Labeled:
        if end - first > 1:
            # In halves, so that each point is copied only a few times.
            return _joined(merge(first, (first + end) // 2), merge((first + end) // 2, end))
        progress("Merging", first / len(scans))
        labeled = scans[first].read()
        cloud = apply.moved(labeled.cloud, poses[first], frame)
        if SCAN_FIELD in cloud.fields and scans[first].part is None:
            cloud.fields[roles.unused_name(f"original_{SCAN_FIELD}", cloud.fields)] = cloud.fields[SCAN_FIELD]
        cloud.fields[SCAN_FIELD] = paging.full(len(cloud), numbers[first], number_type)
        return labeled._replace(cloud=cloud)

    return merge(0, len(scans))


def _joined(first: Labeled, second: Labeled) -> Labeled:
    cloud = apply.merged(second.cloud, first.cloud)

    def provenance(*keys: str) -> Provenance:
        halves = [
            half.provenance.get(key) or Provenance.all_by(Author.FILE, len(half.cloud))
            for half, key in zip((first, second), keys, strict=True)
        ]
        return Provenance(
            paging.joined((own.authors for own in halves), len(cloud), np.uint8),
            all(own.finished for own in halves),
        )

    others = {name for half in (first, second) for name in half.provenance.keys() & half.cloud.fields.keys()}
    known = {name: provenance(name, name) for name in others} | {
        label_key(cloud): provenance(label_key(first.cloud), label_key(second.cloud)),
        OBJECT_KEY: provenance(OBJECT_KEY, OBJECT_KEY),
    }
    return Labeled(cloud, known, second.classes if first.cloud.labels is None else first.classes)


def _write(path: Path, labeled: Labeled, check_replaced: CheckReplaced, progress: Progress) -> list[str]:
    make_folder(path.parent)
    for replaced in formats.files_replaced(path, labeled.cloud):
        check_replaced(replaced)
    with keeping_classes(path, labeled.cloud, labeled.classes, alone=True) as notes:
        return notes + write_cloud(path, labeled.cloud, labeled.provenance, progress=progress)


def is_result(path: Path, out: Path | None) -> bool:
    """Whether `path` holds poses, or is `out` and a merged cloud. A scan of that name is still a scan."""
    if path.suffix.lower() != ".txt":
        return out is not None and path.resolve() == out.resolve() and SCAN_FIELD in formats.read(path).fields
    numbers = apply.read_numbers(path) if path.stat().st_size < _MAX_POSES_BYTES else None
    if numbers is None or len(numbers) % 12:
        return False
    turns = numbers.reshape(-1, 3, 4)[:, :, :3]
    return np.allclose(turns @ turns.mT, np.eye(3), atol=1e-3)


def refuse_own_files(paths: Sequence[Path], scans: Sequence[ScanFile]) -> None:
    own = {scan.path.resolve() for scan in scans}
    if taken := [path for path in paths if path.resolve() in own]:
        raise PointViewerError(f"{taken[0]}: is one of the scans; choose another place for the result")


def _frame_of(scan: ScanFile) -> PointCloud:
    return apply.outline(scan.read_points())


def _scan_numbers(cloud: PointCloud) -> np.ndarray:
    layout = layout_of(cloud)
    return cloud.fields[layout.scan_field] if layout and layout.scan_field else np.zeros(1, int)
