"""A .fields file: a structured NumPy array of what a cloud's own file has no place for."""

from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pointviewer import paging
from pointviewer.cloud import PointCloud
from pointviewer.formats import arrays
from pointviewer.formats.chunks import chunks
from pointviewer.formats.refusals import Refusal
from pointviewer.formats.table import find_instances


def attach_fields(cloud: PointCloud, path: Path) -> None:
    records, source = arrays.mapped(path), cloud.source
    if not records.dtype.names or records.shape != (len(cloud),):
        raise Refusal(f"does not hold fields for the {len(cloud)} points of {cloud.name}; move it away")
    assert source
    fields = {name: paging.copy(np.asarray(records[name])) for name in records.dtype.names}
    if taken := fields.keys() & cloud.fields.keys():
        raise Refusal(f"holds a field {min(taken)}, and so does {cloud.name}; move it away")
    cloud.fields |= fields
    source.details.apart = list(fields)
    if source.instance_field is None:
        find_instances(source, fields)


def write_fields(stream: BinaryIO, fields: Mapping[str, np.ndarray]) -> None:
    types = [(name, arrays.storable_type(values), values.shape[1:]) for name, values in fields.items()]
    count = len(next(iter(fields.values())))
    arrays.write_header(stream, np.dtype(types), (count,))
    for rows in chunks(count):
        records = np.empty(rows.stop - rows.start, types)
        for name, values in fields.items():
            records[name] = values[rows]
        stream.write(records.tobytes())
