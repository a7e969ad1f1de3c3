"""Label files that accompany a cloud: beside it, or in one of ShapeNet's layouts."""

from pathlib import Path

SEG = ".seg"
KITTI_LABEL = ".label"
_SPLITS = ("train", "val", "test")


def _layout_folder(folder: Path) -> Path | None:
    """Where a data set's layout keeps the labels of the clouds in `folder`."""
    folder = folder.absolute()
    if folder.name == "points":
        return folder.with_name("points_label")
    if folder.name == "velodyne":
        return folder.with_name("labels")
    for split in _SPLITS:
        if folder.name == f"{split}_data":
            return folder.with_name(f"{split}_label")
        if folder.parent.name == f"{split}_data":
            return folder.parent.with_name(f"{split}_label") / folder.name
    return None


def existing_companions(path: Path) -> list[Path]:
    """The label files that belong to `path`; the first is the one that is read."""
    suffixes = (KITTI_LABEL, SEG) if path.suffix.lower() == ".bin" else (SEG, KITTI_LABEL)
    folders = filter(None, (path.parent, _layout_folder(path.parent)))
    found: list[Path] = []
    for folder in folders:
        for suffix in suffixes:
            spellings = (folder / (path.stem + each) for each in (suffix, suffix.upper()))
            if match := next(filter(Path.is_file, spellings), None):
                found.append(match)
    return found


def companion_for(path: Path, suffix: str) -> Path:
    """Where the labels of `path` are, or else where they go."""
    if found := existing_companions(path):
        return found[0]
    layout = _layout_folder(path.parent)
    return (layout if layout and layout.is_dir() else path.parent) / (path.stem + suffix)
