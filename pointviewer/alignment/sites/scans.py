"""A site's scans, each thinned and described once, at one voxel size and in one unit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pointviewer.alignment.apply import outline
from pointviewer.alignment.descriptors.matching import Features
from pointviewer.alignment.meshes import by_surface
from pointviewer.alignment.pairs.icp import Freedom
from pointviewer.alignment.pairs.options import Options, check_transform
from pointviewer.alignment.scale import Extent, measure_extent, shared_voxel
from pointviewer.alignment.sites.files import ScanFile
from pointviewer.alignment.surface import Surface, prepare
from pointviewer.alignment.units import common_factors, rescaled
from pointviewer.cloud import PointCloud, require_clouds
from pointviewer.errors import PointViewerError
from pointviewer.geometry.meters import scaled
from pointviewer.progress import Progress, portion

# Of a scan's own points, so many are kept for the last fit.
KEPT_POINTS = 120_000


class Scans:
    """Holds no whole cloud: files are read one at a time, once to be measured and once to be thinned."""

    def __init__(self, given: Sequence[PointCloud | ScanFile], options: Options, progress: Progress) -> None:
        if not len(given):
            raise PointViewerError("there are no scans to align")
        self._options, self._features = options, list[Features]()
        self.names = [_name(scan, number) for number, scan in enumerate(given)]
        self.problems: dict[int, str] = {}
        outlines = []
        for number, scan in enumerate(given):
            progress("Measuring the scans", 0.2 * number / len(given))
            outlines.append(outline(_cloud(scan)))
        # (N, 3): from each file's coordinates to the common length unit.
        self.factors = common_factors(outlines)
        extents = self._measure(outlines, portion(progress, 0.2, 0.3))
        self.voxel = options.voxel_size or _site_voxel(list(extents.values()))
        self.surfaces: list[Surface] = []
        for number, scan in enumerate(given):
            step = portion(progress, 0.3 + 0.7 * number / len(given), 0.3 + 0.7 * (number + 1) / len(given))
            self.surfaces.append(self._prepare(number, scan, extents.get(number), step))
        self.usable = [number for number in range(len(given)) if number not in self.problems]

    def __len__(self) -> int:
        return len(self.names)

    def features(self, progress: Progress) -> list[Features]:
        """Of the usable scans, in their order. Only a search needs them."""
        describer, surfaces = self._options.describer(self.voxel), [self.surfaces[n] for n in self.usable]
        use_color = all(surface.colors is not None for surface in surfaces)
        for place in range(len(self._features), len(surfaces)):
            step = portion(progress, place / len(surfaces), (place + 1) / len(surfaces))
            self._features.append(describer.describe(surfaces[place], use_color, step))
        return self._features

    def placed(self, start: Sequence[np.ndarray] | np.ndarray | None, freedom: Freedom) -> np.ndarray:
        """(N, 4, 4) from each surface into the site's frame, in voxels: by `start`, or as the files lie."""
        if start is None:
            return np.array([self.surfaces[0].from_file @ surface.to_file for surface in self.surfaces])
        if len(start) != len(self):
            raise PointViewerError(f"{len(self)} scans need as many starting poses, not {len(start)}")
        return np.array([self.from_files(number, 0, pose, freedom) for number, pose in enumerate(start)])

    def from_files(self, source: int, target: int, transform: np.ndarray, freedom: Freedom) -> np.ndarray:
        """A transform between two files, checked, as one between their surfaces."""
        mover, fixed = self.surfaces[source], self.surfaces[target]
        if np.shape(transform) == (4, 4):
            transform = rescaled(np.asarray(transform), self.factors[source], self.factors[target])
        transform = check_transform(transform, self.names[source], mover.center, freedom)
        return fixed.from_file @ transform @ mover.to_file

    def to_files(self, source: int, target: int, pose: np.ndarray) -> np.ndarray:
        transform = self.surfaces[target].to_file @ pose @ self.surfaces[source].from_file
        return rescaled(transform, 1 / self.factors[source], 1 / self.factors[target])

    def _measure(self, outlines: list[PointCloud], progress: Progress) -> dict[int, Extent]:
        extents = {}
        for number, cloud in enumerate(outlines):
            progress("Measuring the scans", number / len(outlines))
            try:
                extents[number] = measure_extent(scaled(cloud, self.factors[number]))
            except PointViewerError as refusal:
                self._set_aside(number, cloud, refusal)
        if not extents:
            raise PointViewerError(self.problems[0])
        return extents

    def _prepare(
        self, number: int, scan: PointCloud | ScanFile, extent: Extent | None, progress: Progress
    ) -> Surface:
        if extent is not None:
            cloud = scaled(_cloud(scan), self.factors[number])
            try:
                return _lightened(prepare(cloud, extent.center, self.voxel, progress))
            except PointViewerError as refusal:
                self._set_aside(number, cloud, refusal)
        nothing, no_rows = np.empty((0, 3)), np.empty(0, int)
        center = np.zeros(3) if extent is None else extent.center
        cloud = PointCloud(nothing)
        return Surface(cloud, center, self.voxel, nothing, nothing, nothing, None, nothing, no_rows)

    def _set_aside(self, number: int, cloud: PointCloud, refusal: PointViewerError) -> None:
        self.problems[number] = self.names[number] + str(refusal).removeprefix(cloud.name)


def _cloud(scan: PointCloud | ScanFile) -> PointCloud:
    return by_surface(scan.read_points() if isinstance(scan, ScanFile) else scan)


def _name(scan: PointCloud | ScanFile, number: int) -> str:
    if isinstance(scan, ScanFile):
        return scan.name
    require_clouds(scan)
    return scan.name if scan.source else f"cloud {number}"


def _site_voxel(extents: list[Extent]) -> float:
    """As for a pair of a small and a large scan. One that is far off in size has no say."""
    ordered, quarter = sorted(extents, key=lambda extent: extent.voxel), (len(extents) + 1) // 4
    return shared_voxel(ordered[quarter], ordered[-1 - quarter])


def _lightened(surface: Surface) -> Surface:
    """Without its cloud, and with fewer of its own points where they crowd, as they do around a scanner."""
    rows = surface.spread_rows(np.flatnonzero(surface.owners >= 0), KEPT_POINTS)
    cloud = outline(surface.cloud, 0)
    light = replace(surface, cloud=cloud, detail=surface.detail[rows], owners=surface.owners[rows])
    light.station = surface.station
    return light
