"""The areas of the screen that the tools sweep."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

Pixel = tuple[float, float]


class Outline(Protocol):
    """A region of the screen, in pixels."""

    def bounds(self) -> tuple[np.ndarray, np.ndarray]: ...

    def contains(self, x: np.ndarray, y: np.ndarray) -> np.ndarray: ...


@dataclass
class Sweep:
    """A round brush dragged from one mouse position to the next, so that a fast stroke has no gaps."""

    start: Pixel
    end: Pixel
    radius: float

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return np.minimum(self.start, self.end) - self.radius, np.maximum(self.start, self.end) + self.radius

    def contains(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        x, y = x - self.start[0], y - self.start[1]
        run, rise = self.end[0] - self.start[0], self.end[1] - self.start[1]
        along = ((x * run + y * rise) / (run**2 + rise**2 or 1)).clip(0, 1)
        return (x - along * run) ** 2 + (y - along * rise) ** 2 <= self.radius**2


@dataclass
class LineSide:
    """All above or below a line of several corners, from its one end to the other, however far."""

    corners: list[Pixel]
    above: bool

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = np.min(self.corners, axis=0).astype(float), np.max(self.corners, axis=0).astype(float)
        (low if self.above else high)[1] = -np.inf if self.above else np.inf
        return low, high

    def contains(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        across, down = np.array(sorted(self.corners), float).T
        line = np.interp(x, across, down, left=np.nan, right=np.nan)
        return y < line if self.above else y >= line


@dataclass
class Polygon:
    """The region inside a closed path."""

    corners: list[Pixel]

    @classmethod
    def box(cls, first: Pixel, opposite: Pixel) -> "Polygon":
        return cls([first, (opposite[0], first[1]), opposite, (first[0], opposite[1])])

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return np.min(self.corners, axis=0), np.max(self.corners, axis=0)

    def contains(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """By winding number, so a lasso that overshoots its start keeps what it circled twice.

        With the points sorted by height, each edge looks only at those level with it.
        """
        if len(x) > 1 and not self._may_cross(np.array([x.min(), y.min()]), np.array([x.max(), y.max()])):
            return np.full(len(x), self.contains(x[:1], y[:1])[0])
        order = np.argsort(y)
        x, y = x[order], y[order]
        winding = np.zeros(len(x), np.int16)
        for (x0, y0), (x1, y1) in zip(self.corners, [*self.corners[1:], self.corners[0]], strict=True):
            if y0 != y1:
                level = slice(*np.searchsorted(y, np.sort(np.array([y0, y1], y.dtype))))
                crossed = x[level] < x0 + (y[level] - y0) * ((x1 - x0) / (y1 - y0))
                winding[level] += crossed * np.int16(1 if y1 > y0 else -1)
        inside = np.empty(len(x), bool)
        inside[order] = winding != 0
        return inside

    def _may_cross(self, low: np.ndarray, high: np.ndarray) -> bool:
        """False if the path surely stays clear of this rectangle."""
        edges = np.array([self.corners, np.roll(self.corners, 1, axis=0)])
        return not ((edges.min(axis=0) > high + 1) | (edges.max(axis=0) < low - 1)).any(axis=1).all()
