"""Using a transform: moving and merging clouds, and the matrix as text."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from pointviewer import formats, paging
from pointviewer.alignment.scale import SAMPLE_SIZE
from pointviewer.alignment.units import rescaled
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.formats.moving import Merger, moved_source
from pointviewer.formats.refusals import naming
from pointviewer.formats.safe_write import make_folder, safe_write
from pointviewer.formats.text.encoding import as_utf8
from pointviewer.geometry.meters import meters_per_unit
from pointviewer.geometry.rigid import move
from pointviewer.geometry.sampling import sample_points
from pointviewer.progress import in_chunks

# What a cloud without color looks like once merged with one that has it.
_GRAY = 160


def moved(source: PointCloud, transform: np.ndarray, target: PointCloud | None = None) -> PointCloud:
    """The source in the coordinates and CRS of the target, or else in its own.

    Normals turn; labels, colors and other fields are shared.
    """
    target = source if target is None else target
    points = paging.zeros(source.points.shape)
    for block in in_chunks(len(source)):
        with np.errstate(invalid="ignore"):
            points[block] = move(source.points[block], transform)
    rotation, stretch = _rotation_and_stretch(source, target, transform)
    fields = dict(source.fields)
    if names := formats.normal_fields(source):
        fields |= {
            name: paging.zeros(len(source), np.result_type(fields[name], np.float32)) for name in names
        }
        for block in in_chunks(len(source)):
            turned = rotation @ [source.fields[name][block] for name in names]
            for name, values in zip(names, turned, strict=True):
                fields[name][block] = values
    return replace(
        source, points=points, fields=fields, source=moved_source(source, target, transform, stretch)
    )


def _rotation_and_stretch(
    source: PointCloud, target: PointCloud, transform: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The turn in a transform between files, and (3,) the source's unit along each axis in the target's."""
    source_factors, target_factors = meters_per_unit(source), meters_per_unit(target)
    linear = transform[:3, :3]
    if np.allclose(linear @ linear.T, np.eye(3)):
        return linear, np.ones(3)
    left, sizes, right = np.linalg.svd(rescaled(transform, source_factors, target_factors)[:3, :3])
    return left @ right, np.median(sizes) * source_factors / target_factors


def merged(source: PointCloud, target: PointCloud, transform: np.ndarray | None = None) -> PointCloud:
    """The target's points, then the moved source's, whose objects are numbered on from the target's.

    What only one has is 0 in the other, or the value that its file gives for no data; color is gray.
    """
    source = source if transform is None else moved(source, transform, target)
    merger = Merger(target, source)
    fields = {merger.renamed.get(name, name): values for name, values in source.fields.items()}
    if (own := formats.normal_fields(source)) and (theirs := formats.normal_fields(target)):
        normals = [fields.pop(name) for name in own]
        fields |= dict(zip(theirs, normals, strict=True))
    fields.pop(source.instance_field or "", None)

    def joined(name: str, first: np.ndarray | None, second: np.ndarray | None, blank: int = 0) -> np.ndarray:
        present = [values for values in (first, second) if values is not None]
        if present[0].shape[1:] != present[-1].shape[1:]:
            raise PointViewerError(f"{source.name}: its field {name} has another shape than in {target.name}")
        both = paging.zeros((len(target) + len(source), *present[0].shape[1:]), np.result_type(*present))
        both[: len(target)] = merger.blanks.get(name, blank) if first is None else first
        both[len(target) :] = merger.blanks.get(name, blank) if second is None else second
        return both

    colorless = target.colors is None and source.colors is None
    labelless = target.labels is None and source.labels is None
    both = PointCloud(
        joined("points", target.points, source.points),
        None if colorless else joined("color", target.colors, source.colors, _GRAY),
        None if labelless else joined("label", target.labels, source.labels),
        {name: joined(name, target.fields.get(name), fields.get(name)) for name in target.fields | fields},
        merger.source(_GRAY),
    )
    first, second = target.instances, source.instances
    if first is not None and second is not None:
        own_ids, offset = second, np.int64(first.max(initial=0))
        second = paging.computed(len(source), lambda rows: own_ids[rows] + offset * (own_ids[rows] > 0))
    if first is not None or second is not None:
        both.instances = joined("objects", first, second)
    return both


def outline(cloud: PointCloud, count: int = SAMPLE_SIZE) -> PointCloud:
    """About `count` of the points, with the cloud's name and units, and nothing else that takes memory."""
    source = cloud.source and replace(cloud.source, details=None, origins={})
    return PointCloud(sample_points(cloud.points, count), source=source)


def matrix_text(transform: np.ndarray) -> str:
    """Four rows of four numbers that read back exactly: at map coordinates every digit counts."""
    return "".join(
        " ".join(np.format_float_positional(value + 0.0, trim="0") for value in row) + "\n"
        for row in transform
    )


def read_numbers(path: Path) -> np.ndarray | None:
    """All numbers of a text, parted by spaces, commas or brackets; None if it holds anything else."""
    with naming(path), as_utf8(path) as (stream, _):
        lines = stream.read().decode("utf-8-sig", "replace").splitlines()
    words = re.findall(r"[^\s,;\[\]]+", " ".join(line.partition("#")[0] for line in lines))
    try:
        return np.array(words, dtype=np.float64)
    except ValueError:
        return None


def read_matrix(path: Path) -> np.ndarray:
    """A 4x4 as `save_matrix` writes it; its last row may be missing, and commas may part the numbers."""
    numbers = read_numbers(path)
    if numbers is None or len(numbers) not in (12, 16):
        raise PointViewerError(f"{path}: is not a 4x4 matrix: four rows of four numbers, with decimal points")
    return np.append(numbers, (0, 0, 0, 1))[:16].reshape(4, 4)


def save_matrix(path: str | Path, transform: np.ndarray) -> None:
    make_folder(Path(path).parent)
    with safe_write(Path(path)) as stream:
        stream.write(matrix_text(transform).encode())
