"""Shows the scans: each in its color, by distance or in their own colors; together, or two side by side."""

from functools import partial

import numpy as np
from PySide6.QtGui import QColor

from pointviewer import paging
from pointviewer.geometry.rigid import move, scale_of
from pointviewer.gui.align.distances import DistancePanel
from pointviewer.gui.align.editor import SIDES, SiteEditor
from pointviewer.gui.shell import theme
from pointviewer.gui.viewport import tints
from pointviewer.gui.viewport.camera import Camera
from pointviewer.gui.viewport.scene import AttributeCache, Pane, PointItem, position_attribute
from pointviewer.gui.viewport.sections import SectionDisplay
from pointviewer.gui.viewport.view import Hit, Viewport
from pointviewer.selection.volumes import Section, Volume
from pointviewer.survey import control
from pointviewer.survey.scene import shifted
from pointviewer.survey.state import SOURCE, TARGET
from pointviewer.survey.wording import scan_color

_MAX_LINES = 300
_UNMEASURED = (0.36, 0.39, 0.43)
_FADED = 0.25  # what is left of the color of a scan that does not matter now


class AlignDisplay(SectionDisplay):
    """Builds the viewport's panes from the scene."""

    def __init__(self, editor: SiteEditor, viewport: Viewport, distances: DistancePanel) -> None:
        super().__init__(viewport)
        self._editor, self._actions, self.distances = editor, editor.actions, distances
        self.camera, self._side_cameras = Camera(), (Camera(), Camera())
        self._attributes = AttributeCache()
        self._scans: dict[PointItem, int] = {}
        self._framed: object = None
        self._origin = editor.space.origin
        self.dragged: dict[int, np.ndarray] = {}  # the motion so far of the scans that a hand holds
        editor.bind("matches", self.rebuild, self._no_matches)
        editor.bind("scan_colors:plain", self.rebuild)
        editor.bind("scan_colors:own", self.rebuild, self._no_colors)
        editor.bind("scan_colors:distance", self.rebuild, editor.no_pair)
        editor.bind("isolate_scans", self.rebuild, editor.no_site)
        for signal in (editor.changed, editor.restyled, distances.restyled):
            signal.connect(self.rebuild)
        editor.replaced.connect(self.folder_started)

    @property
    def picking(self) -> tuple[int, int] | None:
        """The two scans that stand side by side."""
        return self._editor.pair if self._actions["pick_pairs"].isChecked() else None

    @property
    def shown_scans(self) -> list[int]:
        chosen = self._actions["isolate_scans"].isChecked() and self._editor.chosen
        return chosen or list(range(len(self._editor.survey)))

    def scan_at(self, hit: Hit) -> int:
        return self._scans[hit.item]

    def frame_again(self) -> None:
        self._framed = None

    def rebuild(self) -> None:
        editor, actions, scene = self._editor, self._actions, self._editor.space
        for switch, obstacle in (("matches", self._no_matches()), ("pick_pairs", not editor.pair)):
            actions[switch].setChecked(actions[switch].isChecked() and not obstacle)
        if {"distance": editor.no_pair(), "own": self._no_colors()}.get(actions.choice("scan_colors")):
            actions["scan_colors:plain"].setChecked(True)
        by_distance, shown = actions.choice("scan_colors") == "distance", self.shown_scans
        joined = [scan for scan in shown if scan in scene.survey.joined]
        self.distances.measure((joined if len(joined) > 1 else shown) if by_distance else [])
        section = self.section
        if (
            self.picking
            or not editor.is_open
            or scene.origin is not self._origin
            or (section and (section.up != scene.up).any())
        ):
            self._profile_camera = None
        self._scans, self._origin = {}, scene.origin
        if pair := self.picking:
            panes = [self._picking_pane(pair, place) for place in range(2)]
        else:
            panes = [self._pane_within(None)] if editor.is_open else []
        for pane in panes:
            pane.camera.up, pane.camera.perspective = scene.up, not actions["orthographic"].isChecked()
        panes += filter(None, [self._profile_pane()])
        self._attributes.keep_only(panes)
        self.viewport.show_panes(panes)
        # Framed anew whenever the scans may have left the picture, but not for a small correction.
        stage = actions.choice("stage") == "before" and not editor.not_posed()
        framing = (
            editor.survey.members,
            self.picking,
            actions["matches"].isChecked(),
            *scene.up,
            *scene.origin,
            stage,
        )
        if framing != self._framed:
            self._framed = framing
            self.viewport.fit()

    def _no_matches(self) -> str | None:
        survey = self._editor.survey
        return self._editor.no_result() or (
            None if len(survey.pair_pose.matches) else "There are no matches to show."
        )

    def _no_colors(self) -> str | None:
        colored = any(member.cloud.colors is not None for member in self._editor.survey.members)
        return None if colored else "These scans have no colors."

    def _item(
        self, scan: int, placement: np.ndarray, volumes: list[Volume], faded: bool = False
    ) -> PointItem:
        survey = self._editor.survey
        member, volumes = survey.members[scan], [volume.before(placement) for volume in volumes]
        index, colors = member.index, member.cloud.colors
        own = QColor(scan_color(scan if len(survey) > 1 else self._editor.lone_side))
        color = np.array(own.getRgbF()[:3])  # type: ignore[index]
        if faded:
            color = _FADED * color + (1 - _FADED) * np.array(QColor(theme.current.dim).getRgbF()[:3])  # type: ignore[index]
        item = PointItem(
            index,
            self._attributes.get(index, partial(position_attribute, index)),
            color=tuple(color.tolist()),
            placement=placement,
            volumes=volumes,
            visible=partial(_inside, index.positions, volumes) if volumes else None,
        )
        item.spacing *= scale_of(placement)
        if self._actions.choice("scan_colors") == "own" and colors is not None and not faded:
            item.tint = self._attributes.get(member, partial(tints.own_colors, index, colors))
        self._scans[item] = scan
        return item

    def _picking_pane(self, pair: tuple[int, int], place: int) -> Pane:
        survey, scan = self._editor.survey, pair[place]
        member, picks = survey.members[scan], control.pairs_between(survey, *pair)[:, place]
        # Scans that hold together are shown turned alike, which makes twins easy to find.
        placement, volumes = self._editor.space.placements[scan], self._editor.space.volumes
        name = f"{scan}  {member.name}" if survey.is_site else SIDES[scan].capitalize()
        is_picked = np.isfinite(picks).all(axis=1)
        title = f"{name}: click point {np.append(is_picked, False).argmin() + 1}"
        pane = Pane(self._side_cameras[place], [self._item(scan, placement, volumes)], title)
        pane.markers = move(member.index.from_file(picks), placement)
        return pane

    def _pane_within(self, section: Section | None) -> Pane:
        scene, chosen = self._editor.space, self._editor.chosen
        survey, placements = scene.survey, scene.placements.copy()
        for scan, motion in self.dragged.items():
            placements[scan] = motion @ placements[scan]
        pane = Pane(self.camera, [], unit=" m" * survey.members.has_unit, has_scale_bar=True)
        if self._actions["matches"].isChecked() and not section:
            if not scene.shifts.any():
                placements[SOURCE] = (
                    shifted(-self.camera.axes()[0] * 0.4 * sum(scene.sizes)) @ placements[SOURCE]
                )
            matches = self._editor.survey.pair_pose.matches
            matches = matches[:: 1 + len(matches) // _MAX_LINES]
            ends = [
                move(survey.members[scan].index.from_file(matches[:, end]), placements[scan])
                for end, scan in enumerate((SOURCE, TARGET))
            ]
            pane.lines, pane.title = np.stack(ends, axis=1), "The source is drawn beside the target"
        if scene.shifts.any():
            pane.title = "Scans that lie far apart are drawn beside each other"
        elif not chosen and len(survey.joined) < len(survey):
            pane.title = "Scans that are not joined are drawn faded"
        volumes = [*scene.volumes, section.volume] if section else scene.volumes
        distances, bright = self.distances.found, chosen or survey.joined
        for scan in self.shown_scans[:: 1 if survey.is_site else -1]:
            # A model would hide the very places that are dented.
            if distances and scan not in distances.by_scan and survey.members[scan].mesh and not section:
                continue
            pane.items.append(item := self._item(scan, placements[scan], volumes, scan not in bright))
            if distances and scan in distances.by_scan:
                scale = partial(
                    tints.scale,
                    item.index,
                    partial(item.index.by_row, distances.by_scan[scan]),
                    *self.distances.scale,
                )
                item.tint = self._attributes.get((distances, scan, self.distances.scale), scale)
            elif distances:
                item.color = _UNMEASURED
        if distances:
            low, high = map(survey.members.length_text, self.distances.scale)
            pane.ramp = (low, f"{high} or more")
        if section:
            pane.start_height = float((section.start + scene.origin) @ scene.up)
        return pane


def _inside(positions: np.ndarray, volumes: list[Volume], ranks: np.ndarray) -> np.ndarray:
    return np.all([volume.contains(paging.take(positions, ranks)) for volume in volumes], axis=0)
