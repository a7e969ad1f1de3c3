"""Colors as files store them, and as the 8 bits a channel that a cloud shows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pointviewer import paging
from pointviewer.formats.chunks import chunks


@dataclass
class ColorCoding:
    """How to get a file's color values back from a cloud's."""

    dtypes: list[np.dtype]
    white: float  # the file's value for full brightness: 1, 255 or 65535
    step: float  # the file's value for one 8-bit step
    # The file's own channels, kept only if they are finer than 8 bits.
    exact: list[np.ndarray] | None = None

    def to_bytes(self, values: np.ndarray) -> np.ndarray:
        if values.dtype == np.uint8 and self.white == 255:
            return values
        with np.errstate(over="ignore"):
            scaled = values / 256 if self.white == 65535 else values * (255 / self.white) + 0.5
        return np.fmin(np.fmax(scaled, 0), 255).astype(np.uint8)

    def from_bytes(self, values: np.ndarray) -> np.ndarray:
        return values / 255 if self.white == 1 else values * float(self.step)

    def exact_for(self, colors: np.ndarray) -> list[np.ndarray] | None:
        """The file's finer channels, if `colors` are still the ones that came from them."""
        if self.exact is None or len(self.exact[0]) != len(colors):
            return None
        pairs = ((channel, colors[:, index]) for index, channel in enumerate(self.exact))
        same = all(
            np.array_equal(self.to_bytes(channel[rows]), shown[rows])
            for channel, shown in pairs
            for rows in chunks(len(colors))
        )
        return self.exact if same else None


def decode_colors(channels: Sequence[np.ndarray]) -> tuple[np.ndarray, ColorCoding]:
    """(N, 3) uint8 from three channels of any type. Many files keep 8-bit values in wider types."""
    coding = ColorCoding([channel.dtype for channel in channels], 255, 1)
    if all(channel.dtype == np.uint8 for channel in channels):
        return paging.computed(
            len(channels[0]), lambda rows: np.column_stack([channel[rows] for channel in channels])
        ), coding
    brightest = max(paging.extremes(channel)[1] for channel in channels)
    if any(channel.dtype.kind == "f" for channel in channels) and brightest < 2:
        coding.white = 1
    elif brightest >= 256:
        coding.white, coding.step = 65535, 256 if brightest % 256 == 0 else 257
    colors = paging.zeros((len(channels[0]), 3), np.uint8)
    for rows in chunks(len(colors)):
        for index, channel in enumerate(channels):
            colors[rows, index] = shown = coding.to_bytes(channel[rows])
            if not (coding.exact or np.all(coding.from_bytes(shown).astype(channel.dtype) == channel[rows])):
                coding.exact = list(channels)
    return colors, coding
