"""What a moved or merged cloud keeps of its files, so that it is written as they were."""

from dataclasses import replace

import numpy as np

from pointviewer.cloud import PointCloud, Source
from pointviewer.formats import roles
from pointviewer.formats.colors import ColorCoding
from pointviewer.formats.export import layout_of
from pointviewer.formats.registry import format_of
from pointviewer.geometry.meters import units_in_names, units_of
from pointviewer.geometry.rigid import move

_SIXTEEN_BITS = 65535


def moved_source(
    cloud: PointCloud, target: PointCloud, transform: np.ndarray, stretch: np.ndarray
) -> Source | None:
    """The cloud's source, in the target's CRS. `stretch` (3,) is its unit along each axis in the target's."""
    crs = target.source.crs if target.source else None
    if cloud.source is None:
        return Source(target.source.path, "", crs=crs) if target.source and crs else None
    source, layout = replace(cloud.source, crs=crs), layout_of(cloud)
    if source.stations is not None:
        source.stations = move(source.stations, transform)
    if units_in_names(cloud) not in (None, units_of(target)):
        # Its header would name the old unit.
        return replace(source, format="", columns=[], details=None)
    if layout and source.format in ("las", "pcd"):
        header = format_of(source.path).module.moved_header(layout.header, transform, stretch)
        source.details = replace(layout, header=header)
    return source


def _wide_colors(cloud: PointCloud, blank: int) -> np.ndarray:
    """(N, 3) uint16, with every bit that the cloud's file had."""
    if cloud.colors is None:
        return np.full((len(cloud), 3), blank * 257, np.uint16)
    coding = layout.color_coding if (layout := layout_of(cloud)) else None
    if coding and coding.white == _SIXTEEN_BITS:
        channels = coding.exact_for(cloud.colors) or [coding.from_bytes(values) for values in cloud.colors.T]
        return np.column_stack([channel.astype(np.uint16) for channel in channels])
    return cloud.colors.astype(np.uint16) * 257


class Merger:
    """The file of a cloud that is `first`, and then `second` in the same coordinates."""

    def __init__(self, first: PointCloud, second: PointCloud) -> None:
        self._clouds = first, second
        self._las = [cloud for cloud in self._clouds if cloud.source and cloud.source.format == "las"]
        self._headers = [layout.header for layout in map(layout_of, self._las) if layout]
        # By field: what the points of the cloud that lacks it get, and the second cloud's other name for it.
        self.blanks: dict[str, np.ndarray | int] = {}
        self.renamed: dict[str, str] = {}
        if self._headers:
            from pointviewer.formats.las import moving

            self.blanks = moving.blanks(self._headers[-1]) | moving.blanks(self._headers[0])
            kinds = [moving.has_adjusted_time(header) for header in self._headers]
            if set(kinds) == {True, False}:
                # Neither kind of time can be told from the other, and a file has one.
                self.renamed[moving.GPS_TIME] = "gps_standard_time" if kinds[1] else "gps_week_time"

    def source(self, blank_color: int) -> Source | None:
        """None where neither cloud came from a file."""
        model = next((cloud for cloud in (*self._las, *self._clouds) if cloud.source), None)
        if model is None or model.source is None:
            return None
        first = self._clouds[0].source or model.source
        source = replace(first, format="", label_path=None, label_field=None, details=None, remarks=[])
        source.stations = None
        codings = [layout.color_coding for layout in map(layout_of, self._clouds) if layout]
        is_wide = any(coding and coding.white == _SIXTEEN_BITS for coding in codings)
        if (layout := layout_of(model)) and (self._headers or is_wide):
            source.details = layout = replace(layout, color_coding=None, frozen=False, extras=[], stamps={})
            if is_wide:
                exact = np.concatenate([_wide_colors(cloud, blank_color) for cloud in self._clouds])
                coding = ColorCoding([exact.dtype] * 3, _SIXTEEN_BITS, 257, list(exact.T))
                layout.color, layout.color_coding = roles.CHANNELS, coding
            if self._headers:
                from pointviewer.formats.las import moving

                source.format, source.label_field = "las", model.source.label_field
                layout.header = moving.merged_header(self._headers[0], self._headers[-1])
                # The points of a cloud that is no LAS may be finer than any grid that was stated.
                layout.header.keeps_scale = len(self._headers) == 2
        return source
