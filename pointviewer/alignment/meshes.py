"""A mesh's surface. A CAD model has vertices only at its corners, so those say little about its shape."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.formats.export import layout_of
from pointviewer.geometry.neighbors import kd_tree, nearest

if TYPE_CHECKING:
    from scipy.spatial import KDTree

SURFACE_POINTS = 300_000
_DENSE_VERTICES = 10_000  # so many do for the surface, where the faces cannot be read
_CANDIDATES = 8  # samples around a point, whose faces are measured to


@dataclass(eq=False)
class Mesh:
    """A cloud of vertices, and `faces` (F, 3) as its rows."""

    vertices: PointCloud
    faces: np.ndarray

    @cached_property
    def _samples(self) -> tuple[np.ndarray, np.ndarray]:
        """The face of each sample, and its weights (N, 3) on that face's corners."""
        first, second, third = self.vertices.points[self.faces].swapaxes(0, 1)
        areas = np.cumsum(np.linalg.norm(np.cross(second - first, third - first), axis=1))
        count = max(SURFACE_POINTS, len(self.vertices))
        places = np.searchsorted(areas, (np.arange(count) + 0.5) * areas[-1] / count)
        return places, np.random.default_rng(0).dirichlet(np.ones(3), count)

    @cached_property
    def surface(self) -> PointCloud:
        """Points spread evenly over the faces, each with the color of its nearest corner."""
        (places, weights), cloud = self._samples, self.vertices
        points = np.einsum("nc,ncx->nx", weights, cloud.points[self.faces[places]])
        colors = None if cloud.colors is None else cloud.colors[self.nearest_vertices]
        return PointCloud(
            points, colors, source=cloud.source and replace(cloud.source, format="", details=None)
        )

    @property
    def nearest_vertices(self) -> np.ndarray:
        """For each point of `surface`."""
        places, weights = self._samples
        return self.faces[places, weights.argmax(axis=1)]

    @cached_property
    def _search(self) -> tuple[np.ndarray, float, "KDTree", np.ndarray]:
        """A center and a size; in those, a tree of points on the faces; and the face of each."""
        corners = self.vertices.points[self.faces]
        # About the mesh, and in units of its size, since the library's tolerances are absolute.
        center, size = corners.mean(axis=(0, 1)), np.ptp(corners, axis=(0, 1)).max() / 1000
        tree = kd_tree((np.vstack([self.surface.points, corners.mean(axis=1)]) - center) / size)
        return center, size, tree, np.append(self._samples[0], np.arange(len(corners)))

    def distances(self, points: np.ndarray) -> np.ndarray:
        """(N,) from finite points in the mesh's coordinates to its faces."""
        from trimesh.triangles import closest_point

        center, size, tree, face_of = self._search
        gaps, samples = nearest(tree, asked := (points - center) / size, _CANDIDATES)
        candidates = np.sort(face_of[samples])
        rows, places = np.nonzero(np.diff(candidates, prepend=-1))
        corners = (self.vertices.points[self.faces[candidates[rows, places]]] - center) / size
        with np.errstate(all="ignore"):
            feet = closest_point(corners, asked[rows])
        np.fmin.at(gaps[:, 0], rows, np.linalg.norm(feet - asked[rows], axis=1))
        return gaps[:, 0] * size


def mesh_of(cloud: PointCloud) -> Mesh | None:
    """None unless the cloud is still the vertices of a file with faces."""
    layout = layout_of(cloud)
    if not (cloud.source and layout and any("face" in extra for extra in layout.extras)):
        return None
    import trimesh

    path = cloud.source.path
    try:
        loaded = trimesh.load_mesh(path, process=False, skip_materials=True)
    except Exception as error:
        if len(cloud) >= _DENSE_VERTICES:
            return None
        raise PointViewerError(f"{path}: its faces cannot be read: {error}") from error
    if not len(getattr(loaded, "faces", ())) or not loaded.area > 0:
        return None
    # The library splits and merges vertices, so they are found again by their places.
    finite = np.flatnonzero(cloud.finite_mask())
    gaps, rows = kd_tree(cloud.points[finite]).query(loaded.vertices)
    is_as_read = gaps.max() <= 1e-6 * np.abs(loaded.vertices).max()
    faces = finite[rows][loaded.faces]
    # A scan with a few faces among its points is still a scan.
    has_stray_points = len(cloud) - np.count_nonzero(np.bincount(faces.ravel())) > max(
        0.9 * len(cloud), _DENSE_VERTICES
    )
    return Mesh(cloud, faces) if is_as_read and not has_stray_points else None


def by_surface(cloud: PointCloud) -> PointCloud:
    """What is aligned: the surface of a mesh, and of any other cloud its points."""
    mesh = mesh_of(cloud)
    return mesh.surface if mesh else cloud
