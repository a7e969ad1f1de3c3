"""Writing labels to a new file together with what they mean and who gave them: Save As and `convert`."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from pathlib import Path

from pointviewer import formats
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.companions import KITTI_LABEL, SEG
from pointviewer.progress import Progress, for_files, portion, silent
from pointviewer.project.classes import ClassSet
from pointviewer.project.copied_classes import keeping_classes
from pointviewer.project.excerpts import Excerpt
from pointviewer.project.files import write_cloud
from pointviewer.project.project import Project
from pointviewer.project.provenance import Provenance
from pointviewer.project.scan import Scan
from pointviewer.project.side_folder import classes_path

LABEL_SUFFIXES = (SEG, KITTI_LABEL)


def plan(source: Path, out: Path, suffix: str | None = None) -> list[tuple[Path, Path]]:
    """Each cloud of a file or folder, and its copy: as `suffix`, or else in its own format if possible."""
    if not source.exists():
        raise PointViewerError(f"{source}: there is no such file or folder")
    if formats.is_cloud(source) or not source.is_dir():
        is_folder = out.is_dir() or not out.suffix
        return [(source, _copy_in(out, Path(source.name), suffix) if is_folder else out)]
    if out.is_file() or (
        not out.is_dir() and out.suffix.lower() in (*formats.READ_SUFFIXES, *LABEL_SUFFIXES)
    ):
        raise PointViewerError(f"{out}: names a file, but the clouds of a folder need a folder")
    pairs = [(path, _copy_in(out, path.relative_to(source), suffix)) for path in formats.list_clouds(source)]
    if not pairs:
        raise PointViewerError(f"{source}: holds no point clouds")
    # Clouds that differ in their extension alone keep it in their new names.
    counts = Counter(target for _, target in pairs)
    return [
        (path, target.with_name(path.name + target.suffix) if counts[target] > 1 else target)
        for path, target in pairs
    ]


def _copy_in(folder: Path, relative: Path, suffix: str | None) -> Path:
    if suffix and relative.suffix.lower() in formats.READ_SUFFIXES:
        return folder / relative.with_suffix(suffix)
    writable = not suffix and relative.suffix.lower() in formats.WRITE_SUFFIXES
    return folder / (relative if writable else relative.with_name(relative.name + (suffix or ".ply")))


def export_files(
    project: Project,
    pairs: list[tuple[Path, Path]],
    check_replaced: Callable[[Path], None],
    with_classes: bool,
    drop_fields: bool = False,
    progress: Progress = silent,
    excerpt: Excerpt | None = None,
) -> Iterator[tuple[int, list[str]] | PointViewerError]:
    """Writes each copy of a `plan`, and gives its count of points and its notes, or why it was refused."""
    for (path, target), of_file in zip(pairs, for_files(progress, [path for path, _ in pairs]), strict=True):
        try:
            scan = project.current(path, portion(of_file, 0, 0.4))
            cloud, provenance = (
                excerpt.taken_from(scan, target, portion(of_file, 0.4, 0.5)) if excerpt else scan.as_labeled()
            )
            for replaced in formats.files_replaced(target, cloud):
                check_replaced(replaced)
            with keeping_classes(target, cloud, scan.classes, alone=not with_classes) as notes:
                notes += write_cloud(target, cloud, provenance, drop_fields, portion(of_file, 0.5, 1))
            yield len(cloud), scan.notes + notes
        except PointViewerError as refusal:
            yield copy(refusal)  # without its traceback, which holds the cloud


def export(
    path: Path,
    cloud: PointCloud,
    provenance: Mapping[str, Provenance],
    classes: ClassSet,
    drop_fields: bool = False,
    progress: Progress = silent,
) -> list[str]:
    """A file that is replaced goes to the backups first. Returns notes for the user."""
    formats.keep_backup(path)
    with keeping_classes(path, cloud, classes) as notes:
        return notes + write_cloud(path, cloud, provenance, drop_fields, progress)


def save_as(
    project: Project,
    scan: Scan,
    path: Path,
    drop_fields: bool = False,
    progress: Progress = silent,
    taken: tuple[PointCloud, dict[str, Provenance]] | None = None,
) -> list[str]:
    """Exports an open scan with its unsaved edits, or what an `Excerpt` has `taken` from it."""
    if classes_path(path.parent) == classes_path(scan.path.parent):
        project.save_classes(scan)
    return export(path, *(taken or scan.as_labeled()), scan.classes, drop_fields, progress)
