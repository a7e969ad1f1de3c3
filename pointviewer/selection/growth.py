"""Flooding a sample from a seed: a point is reached at the lowest tolerance at which a path leads to it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pointviewer.geometry.neighbors import QUERY_CHUNK, principal_axes
from pointviewer.progress import Progress
from pointviewer.selection.surfaces import Surfaces

# Tolerances are steps from 0 to STEPS.
STEPS = 100
NEVER = STEPS + 1
# A surface that meets a plane at more than 35 degrees joins it along the seam only.
_PARALLEL = np.cos(np.radians(35))

# For links between (n,) and (n,) rows, with their (n, 3) vectors and lengths: the limit that crosses each.
_Cost = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]


@dataclass
class Plane:
    """By a point on it and its unit normal."""

    center: np.ndarray
    normal: np.ndarray
    thickness: float  # the deviation of the points that it was fitted to

    @classmethod
    def through(cls, points: np.ndarray) -> "Plane":
        centers, deviations, axes = principal_axes(points[None])
        return cls(centers[0], axes[0, :, 0], deviations[0, 0])

    def distances(self, points: np.ndarray) -> np.ndarray:
        return np.abs((points - self.center) @ self.normal)


@dataclass
class Grown:
    """When each sampled point joins a region."""

    limits: np.ndarray  # (STEPS + 1,) ascending: the gap, angle or distance that each step allows
    steps: np.ndarray  # (M + 1,) uint8: the step at which each point joins, or NEVER
    plane: Plane | None = None


@dataclass
class Growth:
    """The three shapes around one seed. Each takes its middle tolerance from the seed's surroundings."""

    points: np.ndarray
    surfaces: Surfaces
    seed: int
    is_open: np.ndarray
    progress: Progress

    def piece(self) -> Grown:
        # A click on a dense patch must still cross the ordinary gaps of the rest.
        gap = max(self._near_seed(self.surfaces.gap), float(np.median(self.surfaces.gap)))
        limits = _limits(gap or 1.0, 3, 8)
        return Grown(
            limits, self._flood(self.seed, limits, lambda sources, targets, vectors, lengths: lengths)
        )

    def surface(self) -> Grown:
        surfaces = self.surfaces

        def bend(
            sources: np.ndarray, targets: np.ndarray, vectors: np.ndarray, lengths: np.ndarray
        ) -> np.ndarray:
            # A point on a crease can be entered from its flat side, but is too bent to be left.
            reach = surfaces.reach[sources]
            rise = np.abs(np.einsum("nd,nd->n", vectors, surfaces.normals[sources]))
            angles = np.maximum(np.degrees(np.arctan2(rise, reach)), surfaces.bend[sources])
            # Normals are noisy, so they only stop the step from a surface straight onto one across it.
            facing = np.abs(np.einsum("nd,nd->n", surfaces.normals[sources], surfaces.normals[targets]))
            angles = np.maximum(angles, np.degrees(np.arccos(facing.clip(max=1))) / 4)
            return np.where(lengths <= reach, angles, np.inf)

        # Taken over a wide area, so that a crease beside the seed is not mistaken for a rough surface.
        roughness = np.percentile(surfaces.bend[self._around_seed(5)], 20)
        limits = _limits(np.clip(1.8 * roughness, 10, 18), 3, 3)
        return Grown(limits, self._flood(self._flattest(), limits, bend))

    def plane(self) -> Grown:
        reach = self._near_seed(self.surfaces.reach) or 1.0
        flattest = self._flattest()
        plane = Plane(self.points[flattest], self.surfaces.normals[flattest], 0)
        thickness = 0.5 * reach * np.tan(np.radians(self._near_seed(self.surfaces.bend)))
        distance = float(np.clip(4 * thickness, 0.15 * reach, reach))
        for _ in range(4):
            members = np.flatnonzero(self._flood(flattest, np.array([distance]), self._off(plane)) == 0)
            if len(members) < 10:
                break
            plane = Plane.through(self.points[members])
            distance = float(np.clip(3 * plane.thickness, 0.1 * reach, 2 * reach))
        limits = _limits(distance, 6, 6)
        return Grown(limits, self._flood(flattest, limits, self._off(plane)), plane)

    def _off(self, plane: Plane) -> _Cost:
        distances = plane.distances(self.points)
        leads_on = np.abs(self.surfaces.normals @ plane.normal) > _PARALLEL
        leads_on[self._flattest()] = True
        reach = 1.5 * self.surfaces.reach
        return lambda sources, targets, vectors, lengths: np.where(
            leads_on[sources] & (lengths <= reach[sources]), distances[targets], np.inf
        )

    def _around_seed(self, neighborhoods: float = 1) -> np.ndarray:
        """The seed and the open points within so many radii of its neighborhood."""
        links = self.surfaces.links
        linked = np.unique(links[links[[self.seed]].indices].indices)
        lengths = np.linalg.norm(self.points[linked] - self.points[self.seed], axis=1)
        within = lengths <= neighborhoods * self.surfaces.gap[self.seed]
        return np.union1d(linked[within & self.is_open[linked]], self.seed)

    def _flattest(self) -> int:
        """Where surfaces and planes start, so that a click on a bump or beside an edge still finds them."""
        around = self._around_seed(1.5)
        offsets = np.einsum(
            "nd,nd->n", self.points[around] - self.points[self.seed], self.surfaces.normals[around]
        )
        # A point whose plane misses the seed lies on another surface.
        missing = np.degrees(np.arctan2(np.abs(offsets), self.surfaces.reach[around]))
        return int(around[(self.surfaces.bend[around] + missing).argmin()])

    def _near_seed(self, values: np.ndarray) -> float:
        return float(np.median(values[self._around_seed()]))

    def _flood(self, start: int, limits: np.ndarray, cost: _Cost) -> np.ndarray:
        firsts, ends = self.surfaces.links.indptr, self.surfaces.links.indices
        steps = np.full(len(self.is_open), len(limits), dtype=np.uint8)
        if self.is_open[self.seed]:
            steps[start] = 0
        for step in range(len(limits)):
            waiting = np.flatnonzero(steps == step)
            while len(waiting):
                self.progress("Selecting", step / STEPS)
                front, waiting = waiting[:QUERY_CHUNK], waiting[QUERY_CHUNK:]
                counts = firsts[front + 1] - firsts[front]
                links = np.repeat(firsts[front + 1] - counts.cumsum(), counts) + np.arange(counts.sum())
                sources, targets = np.repeat(front, counts), ends[links]
                ahead = (steps[targets] > step) & self.is_open[targets]
                sources, targets = sources[ahead], targets[ahead]
                vectors = self.points[targets] - self.points[sources]
                needed = cost(sources, targets, vectors, np.linalg.norm(vectors, axis=1))
                reached = np.searchsorted(limits, needed).clip(step).astype(np.uint8)
                np.minimum.at(steps, targets, reached)
                waiting = np.append(waiting, np.unique(targets[reached == step]))
        return steps


def _limits(middle: float, down: float, up: float) -> np.ndarray:
    """From `middle / down` to `middle * up`, with `middle` at half way."""
    return middle * np.exp(np.interp(np.linspace(-1, 1, STEPS + 1), [-1, 0, 1], np.log([1 / down, 1, up])))
