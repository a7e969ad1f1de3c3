"""Writing labels to a new file together with what they mean and who gave them: Save As and `convert`."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pointviewer import formats
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.formats.backups import keep_copy
from pointviewer.formats.datasets.companions import KITTI_LABEL, SEG
from pointviewer.formats.label_files import write_labels
from pointviewer.formats.refusals import naming
from pointviewer.formats.safe_write import make_folder, safe_write
from pointviewer.progress import Progress, silent
from pointviewer.project import records
from pointviewer.project.class_file import variant_of
from pointviewer.project.classes import ClassSet
from pointviewer.project.copied_classes import keeping_classes, offer_classes
from pointviewer.project.files import label_key, write_cloud
from pointviewer.project.project import Project
from pointviewer.project.provenance import Provenance, shape_digest
from pointviewer.project.scan import Scan
from pointviewer.project.side_folder import classes_path

LABEL_SUFFIXES = (SEG, KITTI_LABEL)
FORCE_ADVICE = "add --force to overwrite it"


@dataclass(frozen=True)
class Target:
    """A file to write. Without `force`, it takes the place only of files for which `is_own` holds."""

    path: Path
    force: bool = False
    is_own: Callable[[Path], bool] | None = None
    advice: str = FORCE_ADVICE
    offers_classes: bool = True  # whether it may change its folder's class set

    def replaced(self, cloud: PointCloud) -> list[Path]:
        is_label_file = self.path.suffix.lower() in LABEL_SUFFIXES
        return [self.path] if is_label_file else formats.files_replaced(self.path, cloud)

    def check(self, *files: Path) -> None:
        for file in files:
            if file.exists() and not self.force and not (self.is_own and self.is_own(file)):
                raise PointViewerError(f"{file}: exists already; {self.advice}")

    def make_way(self, cloud: PointCloud) -> list[str]:
        """Keeps a copy of all that `force` will replace, since a first backup may be older. Returns notes."""
        self.check(*(files := self.replaced(cloud)))
        return [
            f"The old {file.name} is kept as {keep_copy(file)}"
            for file in files
            if self.force and file.is_file()
        ]


def plan(
    source: Path, out: Path, suffix: str | None = None, skipped: Callable[[Path], bool] = lambda _: False
) -> list[tuple[Path, Path]]:
    """Each cloud of a file or folder, and its copy: as `suffix`, or else in its own format if possible."""
    if not source.exists():
        raise PointViewerError(f"{source}: there is no such file or folder")
    if not formats.is_folder(source):
        is_folder = out.is_dir() or not out.suffix
        return [(source, _copy_in(out, Path(source.name), suffix) if is_folder else out)]
    if out.is_file() or (
        not out.is_dir() and out.suffix.lower() in (*formats.READ_SUFFIXES, *LABEL_SUFFIXES)
    ):
        raise PointViewerError(f"{out}: names a file, but the clouds of a folder need a folder")
    paths = [path for path in formats.list_clouds(source) if not skipped(path)]
    pairs = [(path, _copy_in(out, path.relative_to(source), suffix)) for path in paths]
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


def write_prediction(
    target: Target,
    cloud: PointCloud,
    provenance: dict[str, Provenance],
    classes: ClassSet,
    follows_copies: bool,
) -> list[str]:
    """A model's labels, in a cloud or alone in a label file. Returns notes for the user."""
    if (out := target.path).suffix.lower() not in LABEL_SUFFIXES:
        with keeping_classes(out, cloud, classes, offers=target.offers_classes) as notes:
            return notes + write_cloud(out, cloud, provenance, follows_copies=follows_copies)
    assert cloud.labels is not None
    make_folder(out.parent)
    offer_classes(out, classes, variant_of(cloud, out))
    record = records.Record.of(
        cloud.labels, shape_digest(cloud.points), provenance[label_key(cloud)], follows_copies
    )
    records.keep_by_content(out.parent, [record])
    with naming(out), safe_write(out) as stream:
        write_labels(stream, out, cloud, cloud.labels, silent)
    return []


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
