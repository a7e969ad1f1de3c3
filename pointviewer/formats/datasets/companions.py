"""Label files that accompany a cloud: beside it, or in one of ShapeNet's layouts."""

from pathlib import Path

from pointviewer.formats.datasets.layouts import place_of

SEG = ".seg"
KITTI_LABEL = ".label"


def layout_folder(folder: Path) -> Path | None:
    """Where a data set's layout keeps the labels of the clouds in `folder`."""
    place = place_of(folder)
    return place.labels if place.clouds == folder.absolute() else None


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
