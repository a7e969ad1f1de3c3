"""Label files that accompany a cloud: beside it, or in one of ShapeNet's layouts."""

from pathlib import Path

SEG = ".seg"
KITTI_LABEL = ".label"
SPLITS = ("train", "val", "test")


def layout_folder(folder: Path) -> Path | None:
    """Where a data set's layout keeps the labels of the clouds in `folder`."""
    folder = folder.absolute()
    if folder.name == "points":
        return folder.with_name("points_label")
    if folder.name == "velodyne":
        return folder.with_name("labels")
    for split in SPLITS:
        if folder.name == f"{split}_data":
            return folder.with_name(f"{split}_label")
        if folder.parent.name == f"{split}_data":
            return folder.parent.with_name(f"{split}_label") / folder.name
    return None


def existing_companions(path: Path) -> list[Path]:
    """The label files that belong to `path`; the first is the one that is read."""
    suffixes = (KITTI_LABEL, SEG) if usual_suffix(path) == KITTI_LABEL else (SEG, KITTI_LABEL)
    found: list[Path] = []
    for suffix in suffixes:
        for folder in filter(None, (path.parent, layout_folder(path.parent))):
            spellings = (folder / (path.stem + each) for each in (suffix, suffix.upper(), suffix.title()))
            if match := next(filter(Path.is_file, spellings), None):
                found.append(match)
    return found


def usual_suffix(path: Path) -> str:
    return KITTI_LABEL if path.suffix.lower() == ".bin" else SEG


def companion_for(path: Path) -> Path:
    """The label file of its usual kind that `path` has, or else where a new one goes."""
    suffix = usual_suffix(path)
    layout = layout_folder(path.parent)
    new = (layout if layout and layout.is_dir() else path.parent) / (path.stem + suffix)
    return next((each for each in existing_companions(path) if each.suffix.lower() == suffix), new)
