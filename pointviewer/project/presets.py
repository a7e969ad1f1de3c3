"""The class sets of well-known data, and how a cloud is recognized as using one."""

from collections.abc import Collection

from pointviewer.cloud import PointCloud
from pointviewer.formats.datasets.layouts import is_scene
from pointviewer.project.classes import ClassSet, LabelClass, named_classes


def _class_set(table: str, unlabeled: tuple[int, ...] = (0,)) -> ClassSet:
    """From "value name color" entries, parted by commas."""
    entries = (entry.split() for entry in table.split(","))
    classes = (LabelClass(int(value), " ".join(name), f"#{color}") for value, *name, color in entries)
    return ClassSet(tuple(classes), unlabeled)


AIRPLANE = named_classes("body", "wing", "tail", "engine")
# Erasing writes 1, "unclassified"; 0 means that the point was never looked at.
ASPRS = _class_set(
    """2 ground b5885a, 3 low vegetation b6e37a, 4 medium vegetation 5fc454, 5 high vegetation 23934a,
    6 building ff6b4a, 7 low noise ff4fd8, 8 model key point f0e6a0, 9 water 4c9aff, 10 rail a583ff,
    11 road surface 7d8aa5, 12 overlap d9c9ff, 13 wire guard fff06a, 14 wire conductor ffc53d,
    15 transmission tower ff9442, 16 wire connector 2fd6d0, 17 bridge deck 8fd0ff, 18 high noise c9358f""",
    unlabeled=(1, 0),
)
SEMANTIC_KITTI = _class_set(
    """1 outlier ff2e2e, 10 car 4c9aff, 11 bicycle 2fd6d0, 13 bus 3557d6, 15 motorcycle 1d8fa3,
    16 on-rails 6b5bd1, 18 truck a583ff, 20 other-vehicle 8fd0ff, 30 person ff5a52, 31 bicyclist ff8fd8,
    32 motorcyclist c9358f, 40 road b04fd8, 44 parking e3b5f0, 48 sidewalk 7a4a8c, 49 other-ground a8324e,
    50 building ffc53d, 51 fence ff9442, 52 other-structure b5885a, 60 lane-marking ffffff,
    70 vegetation 23a34a, 71 trunk 8a5a2b, 72 terrain b6e37a, 80 pole fff6a8, 81 traffic-sign e06000,
    99 other-object 6f8f8a, 252 moving-car 00e0ff, 253 moving-bicyclist ff30c0, 254 moving-person ffb0a0,
    255 moving-motorcyclist 900090, 256 moving-on-rails 4020ff, 257 moving-bus 0070c0,
    258 moving-truck d070ff, 259 moving-other-vehicle 70ffc0"""
)
NUSCENES = _class_set(
    """1 animal 8a5a2b, 2 adult ff5a52, 3 child ffb0a0, 4 construction worker e06000,
    5 personal mobility ff30c0, 6 police officer 900090, 7 stroller ff8fd8, 8 wheelchair c9358f,
    9 barrier ff9442, 10 debris 9a9a30, 11 pushable or pullable 6f8f8a, 12 traffic cone fff06a,
    13 bicycle rack 70ffc0, 14 bicycle 2fd6d0, 15 bendy bus 4020ff, 16 rigid bus 3557d6, 17 car 4c9aff,
    18 construction vehicle b5885a, 19 ambulance ffffff, 20 police car 00e0ff, 21 motorcycle 1d8fa3,
    22 trailer 8fd0ff, 23 truck a583ff, 24 drivable surface b04fd8, 25 other flat a8324e,
    26 sidewalk 7a4a8c, 27 terrain b6e37a, 28 man-made ffc53d, 29 other static e3b5f0,
    30 vegetation 23a34a, 31 ego vehicle 55606e"""
)


def has_asprs_field(cloud: PointCloud) -> bool:
    """Whether the format itself says that the labels are ASPRS codes."""
    source = cloud.source
    return source is not None and source.format == "las" and source.label_field == "classification"


def format_classes(cloud: PointCloud) -> ClassSet:
    """What the format itself says about the label values. Pointcept counts its classes from 0."""
    if has_asprs_field(cloud):
        return ASPRS
    return ClassSet(unlabeled=(-1,) if cloud.source and is_scene(cloud.source.path) else (0,))


def recognized_classes(cloud: PointCloud, values: Collection[int]) -> ClassSet | None:
    """The class set that the cloud's place and its label values leave no doubt about."""
    source, used = cloud.source, set(values) - {0}
    if source is None or not used:
        return None
    # ShapeNet names its folders, but not its parts. Labels that count from 0 are left for the user to map.
    folders = {name.casefold() for name in source.path.absolute().parts[-3:-1]}
    if folders & {"airplane", "02691156"} and set(values) <= {*AIRPLANE.values}:
        return AIRPLANE
    label_file = source.label_path.name.lower() if source.label_path else ""
    if label_file.endswith("lidarseg.bin") and used <= {*NUSCENES.values}:
        return NUSCENES
    # People count their own classes in tens too, so those values alone say nothing outside a .label file.
    telling = {value for value in used if value > 32 and (value % 10 or label_file.endswith(".label"))}
    if telling and len(used) > 2 and used <= {*SEMANTIC_KITTI.values}:
        return SEMANTIC_KITTI
    # LAS tools name the field so when they export it. One's own classes would count 1, 2, 3 without a gap.
    exported = (source.label_field or "").lower().removeprefix("scalar_") == "classification"
    counts_up = used == set(range(1, len(used) + 1)) and len(used) != 6
    return ASPRS if exported and 2 in used and used <= {1, *ASPRS.values} and not counts_up else None
