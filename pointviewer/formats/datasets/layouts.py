"""The one table of the folders in which data sets keep their clouds and label files."""

from dataclasses import dataclass
from pathlib import Path

SPLITS = ("train", "val", "test")
SIDE_FOLDER = ".pointviewer"

# The folder of the clouds -> the folder of their labels, beside it.
_LABEL_FOLDERS = {"points": "points_label", "velodyne": "labels"}
_SPLIT_FOLDERS = {f"{split}_data": f"{split}_label" for split in SPLITS}


@dataclass(frozen=True)
class Place:
    """Where a folder of clouds or of label files stands in its data set. A plain folder is its own root."""

    root: Path  # the nearest folder whose entries the data set's tools do not take for data
    clouds: Path
    labels: Path | None = None  # None where label files lie beside the clouds
    split: str | None = None
    category: str = ""

    @property
    def side_folder(self) -> Path:
        """Holds backups, review records, models and settings. Categories that share a root get one each."""
        shares_root = self.category and self.category != self.root.name
        return self.root / SIDE_FOLDER / (self.category if shares_root else "")


def place_of(folder: Path) -> Place:
    """The place of the clouds, or of the label files, that lie in `folder`."""
    folder = folder.absolute()
    for clouds, labels in _LABEL_FOLDERS.items():
        root = folder.parent
        if folder.name == clouds or (folder.name == labels and (root / clouds).is_dir()):
            return Place(root, root / clouds, root / labels, category=root.name if clouds == "points" else "")
    for level, category in ((folder, ""), (folder.parent, folder.name)):
        for split, (clouds, labels) in zip(SPLITS, _SPLIT_FOLDERS.items(), strict=True):
            if level.name in (clouds, labels):
                root = level.parent
                return Place(root, root / clouds / category, root / labels / category, split, category)
    return Place(folder, folder)
