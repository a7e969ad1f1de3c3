"""Scanners: rays cast into a simulated scene, with the faults of real measurements."""

from dataclasses import dataclass

import numpy as np
import open3d as o3d
from scipy.spatial import cKDTree
from solids import Solid, chance, log_uniform, ripples, rng, uniform


@dataclass
class Scan:
    """Points, colors from 0 to 1, and object ids."""

    points: np.ndarray
    colors: np.ndarray
    owners: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Scan":
        return Scan(self.points[rows], self.colors[rows], self.owners[rows])


class Stage:
    """A scene that is ready for rays. `extent` is the length over which its light changes."""

    def __init__(self, solid: Solid, extent: float) -> None:
        starts = np.cumsum([0] + [len(mesh.vertices) for mesh in solid])
        vertices = np.concatenate([mesh.vertices for mesh in solid])
        triangles = np.concatenate(
            [mesh.triangles + start for mesh, start in zip(solid, starts, strict=False)]
        )
        self._scene = o3d.t.geometry.RaycastingScene(nthreads=1)
        self._scene.add_triangles(vertices.astype(np.float32), triangles.astype(np.uint32))
        self._mesh_of = np.repeat(np.arange(len(solid)), [len(mesh.triangles) for mesh in solid])
        self._paints = np.array([mesh.paint for mesh in solid], np.float32)
        self._owners = np.array([mesh.owner for mesh in solid])
        self._extent = extent

    def cast(
        self, origins: np.ndarray, directions: np.ndarray, reach: float = np.inf, grazing: float = 0
    ) -> tuple[Scan, np.ndarray]:
        """What the rays hit, and which rays those are. Hits flatter than the cosine `grazing` are lost."""
        rays = np.concatenate(np.broadcast_arrays(origins, directions), -1).reshape(-1, 6).astype(np.float32)
        hits = self._scene.cast_rays(rays, nthreads=1)
        ranges, normals = hits["t_hit"].numpy(), hits["primitive_normals"].numpy()
        facing = np.einsum("ij,ij->i", normals, rays[:, 3:])
        kept = np.flatnonzero((ranges < reach) & (abs(facing) >= grazing * uniform(0.5, 1.5, len(rays))))
        points = rays[kept, :3] + rays[kept, 3:] * ranges[kept, None]
        meshes = self._mesh_of[hits["primitive_ids"].numpy()[kept]]
        paints = self._paints[meshes]
        pattern = ripples(points * paints[:, 6:7], 6)[:, :1] - paints[:, 7:]
        colors = paints[:, :3] + (paints[:, 3:6] - paints[:, :3]) * (0.5 + 3 * pattern).clip(0, 1)
        contrast = abs(paints[:, 3:6] - paints[:, :3]).mean(1, keepdims=True)
        detail = ripples(points * paints[:, 6:7], 2, 6)
        colors += contrast * (0.3 * (detail[:, :1] - 0.5).clip(0, 1) + 0.1 * detail)
        lit = -np.sign(facing[kept]) * (normals[kept] @ (rng.normal(0, 0.12, 3) + np.array([0, 0, 0.12])))
        light = ripples(points, self._extent) * uniform(0.03, 0.35)
        colors *= 0.9 * np.exp(uniform(1, 2.5) * lit[:, None] + light[:, :1] + 0.15 * light)
        return Scan(points, colors, self._owners[meshes]), kept

    def shade(self, scan: Scan, reach: float) -> None:
        """Darkens the points that have something within `reach` above them."""
        rays = rng.normal(0, 0.5, scan.points.shape) + np.array([0, 0, 1])
        rays = np.c_[scan.points + 0.04 * reach * rays, rays].astype(np.float32)
        covered = self._scene.test_occlusions(rays, tfar=reach, nthreads=1).numpy()
        near = cKDTree(scan.points, balanced_tree=False).query(scan.points, 10)[1]
        scan.colors *= 1 - uniform(0.2, 0.8) * covered[near].mean(1)[near].mean(1, keepdims=True)


def camera_rays(eye: np.ndarray, target: np.ndarray, columns: int, half_width: float = 0.55) -> np.ndarray:
    """(pixels, 3) unit directions of a 4:3 camera."""
    forward = (target - eye) / np.linalg.norm(target - eye)
    right = np.cross(forward, (0, 0, 1))
    right /= np.linalg.norm(right)
    u, v = np.meshgrid(np.linspace(-1, 1, columns), np.linspace(-0.75, 0.75, columns * 3 // 4))
    rays = forward + half_width * (u.reshape(-1, 1) * right + v.reshape(-1, 1) * np.cross(forward, right))
    return rays / np.linalg.norm(rays, axis=1, keepdims=True)


def fused(scan: Scan, cell: float, limit: int) -> Scan:
    """As a reconstruction gives it: thinned to cells, with holes, rounded edges, warps and bleeding color."""
    cells = np.floor((scan.points - scan.points.min(0)) / cell).astype(np.int64)
    order = rng.permutation(len(cells))
    scan = scan[order[np.unique((cells @ (1 << 40, 1 << 20, 1))[order], return_index=True)[1]]]
    holes = ripples(scan.points, cell * uniform(15, 60), 8)
    flat_loss = (scan.owners == 0) * uniform(0, 0.4) * rng.random(len(holes))  # meshes are thinner on walls
    kept = (holes[:, 0] < uniform(1.2, 3)) & (rng.random(len(holes)) > flat_loss * chance(0.5))
    scan = scan[rng.permutation(np.flatnonzero(kept))[:limit]]
    near = cKDTree(scan.points, balanced_tree=False).query(scan.points, 7)[1]
    if chance(0.85):
        for _ in range(rng.integers(1, 3)):
            scan.points += uniform(0.3, 0.8) * (scan.points[near].mean(1) - scan.points)
    shifted = near[np.arange(len(near)), ((scan.points[near] @ rng.normal(size=3)).argmax(1))]
    scan.colors += uniform(0, 0.7) * (scan.colors[shifted] - scan.colors)
    scan.colors += uniform(0.1, 0.9) * (scan.colors[near].mean(1) - scan.colors)
    scan.colors *= 1 + uniform(0, 0.13) * ripples(scan.points, cell * uniform(5, 15), 8)[:, :1]
    scan.points += cell * uniform(0.03, 0.25) * ripples(scan.points, cell * uniform(6, 16), 8)
    scan.points += cell * uniform(0.1, 0.5) * ripples(scan.points, cell * 60)
    scan.points += rng.normal(0, cell * log_uniform(0.02, 0.25), scan.points.shape)
    # Shreds that float in the air.
    torn = ripples(scan.points, cell * 8, 12)[:, 0] > uniform(2.3, 4)
    scan.points[torn] += cell * 5 * ripples(scan.points[torn], cell * 30)
    scan.owners[torn] = 0
    return scan
