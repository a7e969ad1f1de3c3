"""From a cloud's coordinates to the screen. Pixels here are logical ones, as in mouse events."""

from dataclasses import dataclass

import numpy as np

from pointviewer.geometry.blocks import PointIndex


@dataclass(eq=False, frozen=True)
class Projection:
    """A camera's view of one cloud in one pane."""

    to_eye: np.ndarray  # (4, 4) rigid: cloud -> (right, down, away from the eye)
    width: float
    height: float
    focal: float  # pixels a unit: at depth 1 in perspective, at any depth otherwise
    perspective: bool
    near: float = 0.0  # in perspective, nothing nearer is seen

    def pixels_per_unit(self, depth: np.ndarray) -> np.ndarray:
        return (
            self.focal / np.maximum(depth, self.near) if self.perspective else np.full_like(depth, self.focal)
        )

    def project(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(N, 3) -> x, y and depth, each (N,). Points behind the eye get an x far off the screen."""
        matrix = self.to_eye.astype(positions.dtype)
        right, down, depth = matrix[:3, :3] @ positions.T + matrix[:3, 3:]
        scale = self.pixels_per_unit(depth)
        x, y = right * scale + self.width / 2, down * scale + self.height / 2
        if self.perspective:
            x[depth < self.near] = -1e9
        return x, y, depth

    def project_segments(self, segments: np.ndarray) -> np.ndarray:
        """(K, 2, 3) -> (at most K, 4): x and y of both ends, of what is in front of the eye."""
        if self.perspective:
            ahead = segments @ self.to_eye[2, :3] + self.to_eye[2, 3] - 2 * self.near
            segments, ahead = segments[seen := ahead.max(axis=1) > 0], ahead[seen]
            share = ahead.clip(max=0) / np.where(ahead < 0, ahead - ahead[:, ::-1], 1)
            segments = segments + share[..., None] * (segments[:, ::-1] - segments)
        return np.column_stack(self.project(segments.reshape(-1, 3))[:2]).reshape(-1, 4)


@dataclass(frozen=True)
class BlockFootprints:
    """For each block, a screen rectangle that holds all its points, and the least depth among them."""

    low: np.ndarray  # (2, blocks)
    high: np.ndarray
    nearest: np.ndarray
    in_sight: np.ndarray  # neither behind the eye nor clipped away

    def touching(self, low: np.ndarray, high: np.ndarray, margin: np.ndarray | float = 0.0) -> np.ndarray:
        """(blocks,) bool: those within `margin` pixels of the rectangle."""
        overlap = (self.low <= high[:, None] + margin) & (self.high >= low[:, None] - margin)
        return overlap[0] & overlap[1] & self.in_sight

    def extents(self, screen: np.ndarray) -> np.ndarray:
        """(2, blocks): the width and the height of what lies on a screen of this size."""
        return self.high.clip(0, screen[:, None]) - self.low.clip(0, screen[:, None])


def block_footprints(
    index: PointIndex, projection: Projection, unclipped: np.ndarray | bool = True
) -> BlockFootprints:
    rotation, shift = projection.to_eye[:3, :3], projection.to_eye[:3, 3:]
    middle = rotation @ ((index.low + index.high) / 2).T + shift
    reach = np.abs(rotation) @ ((index.high - index.low) / 2).T
    first, last = middle - reach, middle + reach
    largest, smallest = projection.pixels_per_unit(first[2]), projection.pixels_per_unit(last[2])
    center = np.array([[projection.width / 2], [projection.height / 2]])
    # One pixel more on each side covers the rounding of float32 positions.
    low = np.minimum(first[:2] * largest, first[:2] * smallest) + center - 1
    high = np.maximum(last[:2] * largest, last[:2] * smallest) + center + 1
    in_front = (last[2] >= projection.near) | (not projection.perspective)
    return BlockFootprints(low, high, first[2], in_front & unclipped)
