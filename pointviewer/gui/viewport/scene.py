"""What a viewport shows: panes, each with a camera and point items. Nothing here touches OpenGL."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from pointviewer.geometry.blocks import PointIndex
from pointviewer.gui.viewport.camera import Camera, ProfileCamera
from pointviewer.labeling.slots import SLOT_MASK
from pointviewer.progress import in_chunks
from pointviewer.selection.projection import BlockFootprints, Projection, block_footprints
from pointviewer.selection.screen import Selector
from pointviewer.selection.volumes import Section, Volume, blocks_within, sample_blocks

# A point as points.vert gets it.
VERTEX = np.dtype([("position", "f4", 3), ("label", "u2"), ("predicted", "u2"), ("tint", "u1", 4)])


class Coloring(IntEnum):
    """The same numbers stand in points.vert."""

    PLAIN = 0  # no classes: the tint, or else one color
    PARTS = 1
    TINT = 2
    DIFFERENCES = 3


class Attribute:
    """One value a point, for the GPU. It is fetched by ranks, and only for points that are drawn."""

    def __init__(self, index: PointIndex, fetch: Callable[[np.ndarray], np.ndarray]) -> None:
        self.fetch = fetch
        self.stale = np.zeros(len(index.low), bool)  # the blocks that have changed; they are drawn again


@dataclass(eq=False)
class PointItem:
    """One cloud in a pane, and how it is colored and placed."""

    index: PointIndex
    positions: Attribute  # (M, 3) float32
    labels: Attribute | None = None  # (M,) uint16
    predicted: Attribute | None = None  # (M,) uint16
    tint: Attribute | None = None  # (M, 4) uint8
    coloring: Coloring = Coloring.PLAIN
    shows_prediction: bool = False
    shows_paint: bool = False
    color: tuple[float, float, float] = (0.7, 0.7, 0.7)
    placement: np.ndarray = field(default_factory=lambda: np.eye(4))  # positions -> scene
    label_opacity: float = 1.0  # of the classes' colors over the tint
    tint_shades: bool = False  # the tint gives only lightness, so that the classes' colors stand out
    volumes: list[Volume] = field(default_factory=list)  # at most two; only what is inside all is drawn
    diameters: tuple[float, float] = (2.0, 16.0)  # the least and the greatest, in pixels
    visible: Callable[[np.ndarray], np.ndarray] | None = None  # ranks -> False for what the shader hides

    def __post_init__(self) -> None:
        spacings = self.index.spacing
        self.spacing = float(np.median(spacings)) if len(spacings) else 0.0
        self.unclipped = blocks_within(self.index, self.volumes)
        self.drawn = np.zeros(len(spacings), np.int64)  # how many points of each block the picture stands for

    def attributes(self) -> tuple[Attribute | None, ...]:
        """In the order of VERTEX."""
        return self.positions, self.labels, self.predicted, self.tint

    def vertices(self, ranks: np.ndarray) -> np.ndarray:
        vertices = np.zeros(len(ranks), VERTEX)
        for name, attribute in zip(VERTEX.names or (), self.attributes(), strict=True):
            if attribute:
                vertices[name] = attribute.fetch(ranks)
        return vertices

    def shows(self, vertices: np.ndarray, palette: np.ndarray) -> np.ndarray:
        """(K,) bool: as `visible`, for points that have been fetched."""
        slots = vertices["predicted" if self.shows_prediction else "label"] & SLOT_MASK
        shown = ((palette[:, 3] > 0) | (self.coloring == Coloring.PLAIN)).take(slots)
        for volume in self.volumes:
            shown &= volume.contains(vertices["position"])
        return shown

    def are_emphasized(self, ranks: np.ndarray, palette: np.ndarray) -> np.ndarray | bool:
        """(K,) bool: those that the shader draws larger than their neighbors."""
        if not (self.coloring == Coloring.DIFFERENCES and self.labels and self.predicted):
            return False
        slots = self.labels.fetch(ranks) & SLOT_MASK
        return (slots != self.predicted.fetch(ranks)) & (palette[:, 3] == 255).take(slots)

    def in_scene(self, ranks: np.ndarray | int) -> np.ndarray:
        positions = self.index.positions_at(ranks) if np.ndim(ranks) else self.index.positions[ranks]  # type: ignore[arg-type]
        return positions @ self.placement[:3, :3].T + self.placement[:3, 3]


def position_attribute(index: PointIndex) -> Attribute:
    return Attribute(index, index.positions_at)


class AttributeCache:
    """Lets attributes outlive the panes that show them, so that restyling uploads no point again."""

    def __init__(self) -> None:
        self._attributes: dict[object, Attribute] = {}

    def mark_stale(self, key: object, blocks: np.ndarray | np.bool_) -> None:
        if key in self._attributes:
            self._attributes[key].stale |= blocks

    def get(self, key: object, create: Callable[[], Attribute]) -> Attribute:
        if key not in self._attributes:
            self._attributes[key] = create()
        return self._attributes[key]

    def keep_only(self, panes: list["Pane"]) -> None:
        in_use = [attribute for pane in panes for item in pane.items for attribute in item.attributes()]
        self._attributes = {
            key: attribute for key, attribute in self._attributes.items() if attribute in in_use
        }


@dataclass(eq=False)
class Pane:
    """One picture of a viewport; its place and size are in logical pixels."""

    camera: Camera
    items: list[PointItem]
    title: str = ""
    ramp: tuple[str, str] | None = None  # the texts at the two ends of a color scale
    lines: np.ndarray | None = None  # (K, 2, 3) in the scene
    markers: np.ndarray | None = None  # (K, 3) in the scene, numbered from 1
    unit: str = ""  # what follows a length
    has_scale_bar: bool = False
    start_height: float = 0.0  # of a profile's section
    left: float = 0.0
    top: float = 0.0
    width: float = 1.0
    height: float = 1.0
    _footprints: dict[PointItem, BlockFootprints] = field(default_factory=dict)
    _footprints_view: tuple = ()

    @property
    def section(self) -> Section | None:
        """What it shows, if it is the profile."""
        return self.camera.section if isinstance(self.camera, ProfileCamera) else None

    def projection(self) -> Projection:
        return self.camera.projection(self.width, self.height)

    def view(self) -> tuple:
        return (*self.camera.state(), self.width, self.height)

    def selector(self, item: PointItem) -> Selector:
        projection = self.camera.projection(self.width, self.height, item.placement)
        if self._footprints_view != self.view():
            self._footprints, self._footprints_view = {}, self.view()
        if item not in self._footprints:
            self._footprints[item] = block_footprints(item.index, projection, item.unclipped)
        return Selector(item.index, projection, self._footprints[item], item.visible)

    def visible_sample(self, count: int = 20_000) -> np.ndarray:
        """(K, 3) in the scene: enough of what is shown to frame it."""
        samples = [np.empty((0, 3))]
        for item in self.items:
            ranks = sample_blocks(item.index, item.unclipped, count)
            # A tenth at a time, since each point may bring megabytes of a paged cloud into memory.
            for few in (ranks[part] for part in in_chunks(len(ranks), count // 10)):
                samples.append(item.in_scene(few[item.visible(few)] if item.visible else few))
        return np.concatenate(samples)
