"""The job of `ground`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from pointviewer.folders.outputs import CopyJob
from pointviewer.folders.rims import Rim, TileJob
from pointviewer.folders.tiles import Footprint
from pointviewer.progress import Progress, portion
from pointviewer.project.classes import ClassSet
from pointviewer.project.export import Target
from pointviewer.project.scan import Scan
from pointviewer.segmentation.ground_files import ground_classes, ground_file
from pointviewer.segmentation.parts.axes import poses_with
from pointviewer.selection.ground.finder import find_ground, ground_reach

_RIM_METERS, _RIM_SPACINGS = 64.0, 16  # as `ground_reach` will say, once the tile is read


@dataclass
class GroundJob(CopyJob, TileJob):
    """Each cloud with its ground labeled."""

    worker_bytes: ClassVar[int] = 600 << 20
    points_a_start: ClassVar[int] = 150_000

    def __post_init__(self) -> None:
        poses_with(self.up, None)

    @property
    def options(self) -> dict[str, Any]:
        return {"name": "ground", "up": self.up}

    @property
    def takes_rims(self) -> bool:
        return True

    def rim_meters(self, tile: Footprint) -> float:
        return max(_RIM_METERS, _RIM_SPACINGS * tile.spacing)

    def classes_for(self, scan: Scan, out: Path) -> ClassSet:
        return ground_classes(scan, out)

    def write(self, scan: Scan, target: Target, rim: Rim | None, progress: Progress) -> dict[str, Any]:
        cloud = scan.cloud
        if rim and ground_reach(surroundings := rim.around(cloud, self), self.up):
            cloud = surroundings
        mask = find_ground(cloud, up=self.up, progress=portion(progress, 0, 0.9))[: len(scan.cloud)]
        notes = ground_file(scan, mask, target)
        return {"points": len(mask), "ground": int(np.count_nonzero(mask)), "notes": notes}
