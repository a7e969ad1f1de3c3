"""How many points a frame may draw on this machine, and which."""

import numpy as np

from pointviewer.selection.projection import BlockFootprints

LEAST_MOVING_POINTS = 200_000
_LEAST_REFINING_POINTS = 20_000
_FRAME_SECONDS = 0.012


class Budget:
    """Learns how many points this machine draws in a frame."""

    def __init__(self) -> None:
        self._points_per_second = LEAST_MOVING_POINTS / _FRAME_SECONDS

    def points(self, moving: bool) -> int:
        least = LEAST_MOVING_POINTS if moving else _LEAST_REFINING_POINTS
        return max(least, int(self._points_per_second * _FRAME_SECONDS))

    def learn(self, points: int, seconds: float) -> None:
        # A small draw measures the overhead, not the machine.
        if points >= _LEAST_REFINING_POINTS:
            self._points_per_second = (self._points_per_second * points / max(seconds, 1e-4)) ** 0.5


def share_out(wanted: np.ndarray, footprints: BlockFootprints, screen: np.ndarray, budget: int) -> np.ndarray:
    """(blocks,) points to draw: at most `wanted`, about `budget` in all, most where a block looks largest."""
    if wanted.sum() <= budget:
        return wanted
    extent = footprints.high.clip(0, screen[:, None]) - footprints.low.clip(0, screen[:, None])
    # The size rather than the area: a few scattered blocks span the screen, and must not starve the others.
    weight = (np.hypot(*extent) + 1) * (wanted > 0)
    rate = budget / weight.sum()
    for _ in range(4):
        full = rate * weight >= wanted
        rate = (budget - wanted[full].sum()) / max(weight[~full].sum(), 1)
    return np.minimum(wanted, np.ceil(rate * weight)).astype(np.int64)
