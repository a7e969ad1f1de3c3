"""The one table of the folders in which data sets keep their clouds and label files."""

import os
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

SPLITS = ("train", "val", "test")
SIDE_FOLDER = ".pointviewer"
SCENE_POINTS = "coord.npy"  # makes its folder one of Pointcept's scenes
LIDARSEG = "lidarseg"

# The folder of the clouds -> the folder of their labels, beside it.
_LABEL_FOLDERS = {
    "points": "points_label",  # ShapeNet
    "velodyne": "labels",  # SemanticKITTI
    "os1_cloud_node_kitti_bin": "os1_cloud_node_semantickitti_label_id",  # RELLIS-3D
    "vel_cloud_node_kitti_bin": "vel_cloud_node_semantickitti_label_id",
}
_SPLIT_FOLDERS = {f"{split}_data": f"{split}_label" for split in SPLITS}
_SCENE_SPLIT = re.compile(r"(train|val|test)(ing|idation|val)?([_-].*)?|Area_\d+")
SYNSET = re.compile(r"\d{8}")  # how ShapeNet names its categories
NUSCENES_SCANS = Path("samples", "LIDAR_TOP")


@dataclass(frozen=True)
class Place:
    """Where a folder of clouds or of label files stands in its data set. A plain folder is its own root."""

    root: Path  # the nearest folder whose entries the data set's tools do not take for data
    clouds: Path
    labels: Path | None = None  # None where label files lie beside the clouds
    split: str | None = None
    category: str = ""
    branch: str = ""  # keeps apart the folders of one root whose files have the same names

    @property
    def side_folder(self) -> Path:
        """Holds backups, review records, models and settings. Categories that share a root get one each."""
        shares_root = self.category and self.category != self.root.name
        return self.root / SIDE_FOLDER / (self.category if shares_root else self.branch)


def is_scene(folder: Path) -> bool:
    """Whether the folder is one cloud, with an array for each property, as Pointcept keeps it."""
    return os.path.isfile(f"{folder}{os.sep}{SCENE_POINTS}")  # noqa: PTH113  (this never raises)


def is_scene_split(folder: Path) -> bool:
    """Whether Pointcept takes every entry of the folder for a scene."""
    if not _SCENE_SPLIT.fullmatch(folder.name):
        return False
    try:
        with os.scandir(folder) as entries:
            return any(entry.is_dir() and is_scene(Path(entry)) for entry in islice(entries, 20))
    except OSError:
        return False


def _pointcept_place(folder: Path) -> Place | None:
    scene = folder.name if is_scene(folder) else ""
    clouds = folder.parent if scene else folder
    if is_scene_split(clouds):
        split = next((split for split in SPLITS if clouds.name.startswith(split)), None)
        return Place(clouds.parent, clouds, split=split, branch=str(Path("scenes", clouds.name, scene)))
    return Place(clouds, clouds, branch=f"scenes/{scene}") if scene else None


def _nuscenes_place(folder: Path) -> Place | None:
    root = folder.parent.parent
    if folder.name == NUSCENES_SCANS.name and folder.parent.name in ("samples", "sweeps"):
        return Place(root, folder, root / LIDARSEG if folder.parent.name == "samples" else None)
    if folder.parent.name == LIDARSEG and folder.name.startswith("v1."):
        return Place(root, root / NUSCENES_SCANS, folder.parent)
    return None


def place_of(folder: Path) -> Place:
    """The place of the clouds, or of the label files, that lie in `folder`."""
    folder = folder.absolute()
    for clouds, labels in _LABEL_FOLDERS.items():
        root = folder.parent
        # Anyone may call a folder "points".
        if folder.name == clouds == "points" and not (
            (root / labels).is_dir() or SYNSET.fullmatch(root.name)
        ):
            continue
        if folder.name == clouds or (folder.name == labels and (root / clouds).is_dir()):
            # RELLIS-3D numbers the scans of its two scanners alike.
            branch = clouds if clouds.endswith("_bin") else ""
            category = root.name if clouds == "points" else ""
            return Place(root, root / clouds, root / labels, category=category, branch=branch)
    for level, category in ((folder, ""), (folder.parent, folder.name)):
        for split, (clouds, labels) in zip(SPLITS, _SPLIT_FOLDERS.items(), strict=True):
            if level.name in (clouds, labels):
                root = level.parent
                return Place(root, root / clouds / category, root / labels / category, split, category)
    return _nuscenes_place(folder) or _pointcept_place(folder) or Place(folder, folder)


def in_layout(path: Path) -> Path:
    """`path`, or its true place if a link or a ".." on the way hides a data set's layout."""
    folder = path if os.path.isdir(path) else path.parent  # noqa: PTH112  (this never raises)
    real = Path(os.path.realpath(folder))
    if real == folder.absolute() or place_of(folder).labels or not place_of(real).labels:
        return path
    return real if folder == path else real / path.name
