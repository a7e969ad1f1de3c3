"""Draws panes a step at a time: at once a sample, and then all else that the pixels can show."""

import time
from dataclasses import dataclass, field
from functools import cache
from itertools import chain

import numpy as np
from OpenGL import GL

from pointviewer.gui.viewport.budget import Budget
from pointviewer.gui.viewport.buffers import Buffers
from pointviewer.gui.viewport.drawing import Drawing
from pointviewer.gui.viewport.gpu import Canvas, Program, draws_in_software, new_texture
from pointviewer.gui.viewport.scene import Pane, PointItem
from pointviewer.gui.viewport.sieve import Sieve
from pointviewer.selection.volumes import Section, Volume

PALETTE_SIDE = 128
# How long a step fetches points. After that, the picture is shown with what there is.
_FIRST_STEP_SECONDS = 0.25
_MOVING_STEP_SECONDS = 0.06
_STEP_SECONDS = 0.02
_SPECK_PIXELS = 2.0


@dataclass
class Appearance:
    """What all panes of a viewport share about their look."""

    background: tuple[float, float, float] = (0.075, 0.094, 0.118)
    dim_color: tuple[float, float, float] = (0.27, 0.3, 0.34)
    point_scale: float = 1.0
    lighting: bool = True
    palette: np.ndarray = field(default_factory=lambda: np.zeros((PALETTE_SIDE**2, 4), np.uint8))

    def diameter(self, item: PointItem, focal: float) -> tuple[float, float, float]:
        """In logical pixels: at depth 1, the least, the most. Points are about as wide as their gaps."""
        least, most = item.diameters if len(item.index) > 100 else (8.0, 16.0)
        return (
            1.25 * item.spacing * focal * self.point_scale,
            max(1.0, least * self.point_scale),
            most * self.point_scale,
        )


class Renderer:
    """Draws into a canvas for each pane, and lights those onto the screen."""

    def __init__(self, appearance: Appearance) -> None:
        self.appearance = appearance
        self.buffers = Buffers(draws_in_software())
        self.budget = Budget()
        self._program = cache(Program)
        # A driver that cannot build them fails here, not in the middle of a frame.
        self._points_program(False, 0, False)
        self._lighting_program(False)
        self._palette = new_texture()
        self._canvases: list[Canvas] = []
        self._views: list[tuple] = []  # what the canvases were drawn from
        self._drawings: dict[Pane, list[Drawing]] = {}

    def restart(self) -> None:
        self._views = []

    def advance(self, panes: list[Pane], pixel_ratio: float) -> bool:
        """One short step towards the finished pictures. True once they are finished."""
        start, drawn_before = time.perf_counter(), self.buffers.drawn_points
        self._follow_edits(panes)
        self._canvases += [Canvas() for _ in panes[len(self._canvases) :]]
        views = [(pane, pane.view(), pixel_ratio) for pane in panes]
        changed = [view not in self._views[place : place + 1] for place, view in enumerate(views)]
        sharing = sum(len(pane.items) for pane, fresh in zip(panes, changed, strict=True) if fresh)
        self._views, shown_before = views, self._drawings.keys()
        self._drawings = {
            pane: self._begin(pane, self.budget.points() // max(1, sharing), pixel_ratio)
            if fresh
            else self._drawings[pane]
            for pane, fresh in zip(panes, changed, strict=True)
        }
        GL.glDisable(GL.GL_BLEND)
        GL.glEnable(GL.GL_PROGRAM_POINT_SIZE)
        GL.glEnable(GL.GL_DEPTH_TEST)
        GL.glDepthFunc(GL.GL_LEQUAL)  # so that an edited block can be drawn again over its old self
        GL.glClearColor(*self.appearance.background, 1.0)
        for pane, canvas, fresh in zip(panes, self._canvases, changed, strict=False):
            canvas.bind(_canvas_size(pane, pixel_ratio))
            self._bind_palette(upload=fresh)
            if fresh:
                self._draw_samples(pane, pixel_ratio, start, is_moving=pane in shown_before)
            else:
                self._draw_more(pane, pixel_ratio, start + _STEP_SECONDS, refines=not any(changed))
        if any(changed):
            if not self.buffers.in_software:  # which has done all but the last piece by now
                GL.glFinish()
            self.budget.learn(self.buffers.drawn_points - drawn_before, time.perf_counter() - start)
        return all(drawing.is_finished for drawings in self._drawings.values() for drawing in drawings)

    def present(self, panes: list[Pane], height: int, pixel_ratio: float, framebuffer: int) -> None:
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, framebuffer)
        GL.glClearColor(*self.appearance.background, 1.0)
        GL.glClear(GL.GL_COLOR_BUFFER_BIT)
        # Lighting the background is slow in software, so there the depths keep it out.
        GL.glEnable(GL.GL_DEPTH_TEST)
        GL.glDepthFunc(GL.GL_GREATER if self.buffers.in_software else GL.GL_ALWAYS)
        for pane, canvas, _ in zip(panes, self._canvases, self._views, strict=False):
            bottom = height - pane.top - pane.height
            corner = round(pane.left * pixel_ratio), round(bottom * pixel_ratio)
            GL.glViewport(*corner, *canvas.size)
            if self.buffers.in_software:
                canvas.copy_depths(*corner)
            for unit, texture in ((GL.GL_TEXTURE1, canvas.depths), (GL.GL_TEXTURE0, canvas.colors)):
                GL.glActiveTexture(unit)
                GL.glBindTexture(GL.GL_TEXTURE_2D, texture)
            reach, to_slope = self._lighting_scale(pane)
            section = _section_uniforms(pane, panes[-1].section)
            self._lighting_program(bool(section)).use(
                colors=0,
                depths=1,
                reach=(reach / pane.width, reach / pane.height),
                to_slope=to_slope,
                **section,
            )
            GL.glDrawArrays(GL.GL_TRIANGLES, 0, 3)
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, framebuffer)

    def _bind_palette(self, upload: bool) -> None:
        GL.glActiveTexture(GL.GL_TEXTURE0)
        GL.glBindTexture(GL.GL_TEXTURE_2D, self._palette)
        if upload:
            size, palette = (PALETTE_SIDE, PALETTE_SIDE), self.appearance.palette
            GL.glTexImage2D(
                GL.GL_TEXTURE_2D, 0, GL.GL_RGBA8, *size, 0, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, palette
            )

    def _follow_edits(self, panes: list[Pane]) -> None:
        items = [item for pane in panes for item in pane.items]
        self.buffers.keep_only(items)
        for attribute in {attribute for item in items for attribute in item.attributes()}:
            if attribute and attribute.stale.any():
                self.buffers.forget(attribute)
                for drawing in chain(*self._drawings.values()):
                    if attribute in drawing.item.attributes():
                        drawing.edited |= attribute.stale
                attribute.stale[:] = False

    def _begin(self, pane: Pane, budget: int, pixel_ratio: float) -> list[Drawing]:
        """The largest points come first, since the sieve lets a point hide any that follows it."""
        items = sorted((item for item in pane.items if len(item.index)), key=lambda item: -item.spacing)
        sieve, palette = Sieve(_canvas_size(pane, pixel_ratio)), self.appearance.palette
        return [Drawing(item, pane.selector(item), budget, self.buffers, sieve, palette) for item in items]

    def _draw_samples(self, pane: Pane, pixel_ratio: float, start: float, is_moving: bool) -> None:
        GL.glClear(GL.GL_COLOR_BUFFER_BIT | GL.GL_DEPTH_BUFFER_BIT)
        for drawing in self._drawings[pane]:
            self._use_program(pane, drawing.item, pixel_ratio)
            drawing.begin(start + (_MOVING_STEP_SECONDS if is_moving else _FIRST_STEP_SECONDS), is_moving)

    def _draw_more(self, pane: Pane, pixel_ratio: float, deadline: float, refines: bool) -> None:
        for drawing in self._drawings[pane]:
            if drawing.is_behind:
                self._use_program(pane, drawing.item, pixel_ratio)
                drawing.catch_up(deadline)
            elif refines and not drawing.is_finished and time.perf_counter() < deadline:
                self._use_program(pane, drawing.item, pixel_ratio)
                drawing.refine(deadline, sum(other.points_in_view for other in self._drawings[pane]))

    def _use_program(self, pane: Pane, item: PointItem, pixel_ratio: float) -> None:
        selector = pane.selector(item)
        projection, screen = selector.projection, np.array([pane.width, pane.height])
        size, least, most = np.multiply(self.appearance.diameter(item, projection.focal), pixel_ratio)
        in_view = selector.footprints.touching(np.zeros(2), screen)
        nearest = (
            selector.footprints.nearest.min(where=in_view, initial=np.inf) if projection.perspective else 1.0
        )
        tiny = least <= _SPECK_PIXELS and size <= _SPECK_PIXELS * nearest
        self._points_program(bool(tiny), len(item.volumes), item.predicted is not None).use(
            to_eye=projection.to_eye,
            to_screen=2 * projection.focal / screen,
            half_size=np.divide(_canvas_size(pane, pixel_ratio), 2),
            perspective=projection.perspective,
            depth_range=_depth_range(pane),
            diameter=(size, least, most),
            **_volume_uniforms(item.volumes),
            label_opacity=item.label_opacity,
            tint_shades=item.tint_shades,
            coloring=item.coloring,
            has_tint=item.tint is not None,
            shows_prediction=item.shows_prediction,
            shows_paint=item.shows_paint,
            plain_color=item.color,
            dim_color=self.appearance.dim_color,
            palette=0,
        )

    def _points_program(self, tiny: bool, volume_count: int, has_prediction: bool) -> Program:
        fragment = "specks.frag" if tiny else "points.frag"
        return self._program("points.vert", fragment, VOLUMES=volume_count, HAS_PREDICTION=has_prediction)

    def _lighting_program(self, marks_section: bool) -> Program:
        return self._program("lighting.vert", "lighting.frag", MARKS_SECTION=marks_section)

    def _lighting_scale(self, pane: Pane) -> tuple[float, float]:
        """How many pixels away a pixel's neighbors are, and the factor from their depth steps to slopes."""
        projection = pane.camera.projection(pane.width, pane.height)
        near, far = _depth_range(pane)
        depth_span = np.log(far / near) if projection.perspective else far - near
        gaps = [
            item.spacing * projection.pixels_per_unit(np.array(pane.camera.distance)) for item in pane.items
        ]
        # Points are flat discs, so a surface's slope shows only from one disc to the next.
        reach = float(np.clip(1.3 * max(gaps, default=0), 2, 12))
        is_lit = self.appearance.lighting and pane.section is None
        return reach, float(depth_span * projection.focal / reach) * is_lit


def _canvas_size(pane: Pane, pixel_ratio: float) -> tuple[int, int]:
    return max(1, round(pane.width * pixel_ratio)), max(1, round(pane.height * pixel_ratio))


def _volume_uniforms(volumes: list[Volume]) -> dict[str, object]:
    uniforms: dict[str, object] = {}
    for place, volume in enumerate(volumes):
        low, high = volume.limits.clip(-3e38, 3e38)
        for name, value in {"axes": volume.axes, "low": low, "high": high}.items():
            uniforms[f"volumes[{place}].{name}"] = value
    return uniforms


def _section_uniforms(pane: Pane, section: Section | None) -> dict[str, object]:
    if section is None or pane.section:
        return {}
    projection, to_section = pane.projection(), np.eye(4)
    to_section[:3, :3] = section.axes / np.array([[section.length / 2], [section.width / 2], [1]])
    to_section[:3, 3] = -to_section[:3, :3] @ (section.start + section.end) / 2
    return {
        "to_section": to_section @ np.linalg.inv(projection.to_eye),
        "to_screen": (2 * projection.focal / pane.width, 2 * projection.focal / pane.height),
        "perspective": projection.perspective,
        "depth_range": _depth_range(pane),
    }


def _depth_range(pane: Pane) -> tuple[float, float]:
    camera = pane.camera
    if camera.perspective:
        return camera.projection(pane.width, pane.height).near, camera.distance + 1000 * camera.scene_radius
    return camera.distance - 50 * camera.scene_radius, camera.distance + 50 * camera.scene_radius
