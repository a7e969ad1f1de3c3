"""The point cloud that every other part of the program passes around."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pointviewer.errors import PointViewerError


@dataclass
class Source:
    """The file that a cloud was read from, and what is needed to write it back unchanged."""

    path: Path
    format: str
    # The file that saving labels writes: `path`, a companion such as a .seg, or None if there is none.
    label_path: Path | None = None
    label_field: str | None = None
    # How each column or property was read: (its name in the file, its role).
    columns: list[tuple[str, str]] = field(default_factory=list)
    # The format module's own record of headers, types and other elements.
    details: Any = None


@dataclass(eq=False)
class PointCloud:
    """Points in file coordinates and file order. Rows that are not finite keep their place.

    points (N, 3) float64; colors (N, 3) uint8; labels (N,) integers; fields: every other per-point array.
    """

    points: np.ndarray
    colors: np.ndarray | None = None
    labels: np.ndarray | None = None
    fields: dict[str, np.ndarray] = field(default_factory=dict)
    source: Source | None = None

    def __post_init__(self) -> None:
        self.points = np.asarray(self.points, dtype=np.float64)
        if self.points.ndim != 2 or self.points.shape[1] != 3:
            raise PointViewerError(f"{self.name}: points must have shape (N, 3), not {self.points.shape}")

    def __len__(self) -> int:
        return len(self.points)

    @property
    def name(self) -> str:
        """What messages call this cloud."""
        return self.source.path.name if self.source else "the cloud"

    def finite_mask(self) -> np.ndarray:
        """(N,) bool: the rows that are drawn and used in computing."""
        x, y, z = self.points.T
        return np.isfinite(x) & np.isfinite(y) & np.isfinite(z)


def require_clouds(*given: object) -> None:
    """For the Python API, where a path or a bare array is an easy mistake."""
    for each in given:
        if not isinstance(each, PointCloud):
            kind = type(each).__name__
            raise PointViewerError(f"a {kind} is no cloud; pass pv.read(path) or pv.PointCloud(points)")
