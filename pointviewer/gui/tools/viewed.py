"""What the profile, the ruler and clipping need of a tab, so that they work in either."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from PySide6.QtCore import SignalInstance

from pointviewer.geometry.blocks import PointIndex
from pointviewer.gui.shell.actions import Actions, Obstacle


class Space(Protocol):
    """The points on show, or enough of them to tell their extent, in the scene's coordinates."""

    up: np.ndarray
    floor: np.ndarray | None
    clip: np.ndarray | None

    @property
    def index(self) -> PointIndex: ...


class Viewed(Protocol):
    """A tab's open document, its commands and its signals."""

    actions: Actions

    @property
    def opened(self) -> SignalInstance: ...

    @property
    def restyled(self) -> SignalInstance: ...

    @property
    def said(self) -> SignalInstance: ...

    @property
    def is_open(self) -> bool: ...

    @property
    def space(self) -> Space: ...

    def bind(self, name: str, run: Callable[[], object], *obstacles: Obstacle) -> None: ...

    def no_points(self) -> str | None: ...
