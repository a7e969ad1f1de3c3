"""Some of a cloud's points, to be written as their file was."""

from dataclasses import replace

import numpy as np

from pointviewer import paging
from pointviewer.cloud import PointCloud
from pointviewer.formats.export import layout_of
from pointviewer.formats.table import Layout, has_zero, landmarks_of

_LAS_INDEX = (b"LAStools", 30)  # lists the rows of each part of the map


def subset(cloud: PointCloud, rows: np.ndarray) -> PointCloud:
    """A copy of the ascending `rows`, with all that their file holds of each."""
    colors, labels = (
        None if values is None else paging.take(values, rows) for values in (cloud.colors, cloud.labels)
    )
    fields = {name: paging.take(values, rows) for name, values in cloud.fields.items()}
    taken = PointCloud(
        paging.take(cloud.points, rows), colors, labels, fields, cloud.source and replace(cloud.source)
    )
    if (source := taken.source) and len(rows) < len(cloud):
        if layout := layout_of(cloud):
            source.details = _layout(layout, source.format, taken, rows)
        # Stored ids count from 0 only in a file that has an object 0.
        if (ids := fields.get(source.instance_field or "")) is not None and not has_zero(ids):
            source.instance_offset = 0
    return taken


def _layout(whole: Layout, format_name: str, taken: PointCloud, rows: np.ndarray) -> Layout:
    layout = replace(whole, count=len(rows), landmarks=landmarks_of(taken.points), scan_field=None)
    if (coding := whole.color_coding) and coding.exact:
        layout.color_coding = replace(coding, exact=[paging.take(channel, rows) for channel in coding.exact])
    # NaN is read as one below the lowest label, beside a 0. Without those, it would come back as another.
    if (
        whole.nan_label
        and taken.labels is not None
        and not np.isin([0, whole.nan_label + 1], taken.labels).all()
    ):
        layout.nan_label = None
    header = whole.header
    if format_name == "pcd":
        padding = {name: paging.take(values, rows) for name, values in header.padding.items()}
        alpha = None if header.alpha is None else paging.take(header.alpha, rows)
        layout.header = replace(header, padding=padding, alpha=alpha)
    elif format_name == "las":
        layout.header = replace(header, records=[*header.records], extended=[*header.extended])
        layout.header.remove(*_LAS_INDEX)
    return layout
