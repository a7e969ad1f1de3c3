"""Class sets: the names and colors of label values, kept as classes.json beside the data."""

import colorsys
import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.formats.safe_write import safe_write

FILE_NAME = "classes.json"
FORMAT_VERSION = 1
UNLABELED_COLOR = "#a9b1ba"
_FIRST_COLORS = ("#4c9aff", "#ff5a52", "#3ecf6e", "#ff8fd8", "#ffc53d", "#2fd6d0", "#a583ff", "#ff9442")

_ASPRS = {
    2: ("ground", "#b5885a"),
    3: ("low vegetation", "#b6e37a"),
    4: ("medium vegetation", "#5fc454"),
    5: ("high vegetation", "#23934a"),
    6: ("building", "#ff6b4a"),
    7: ("low noise", "#ff4fd8"),
    8: ("model key point", "#f0e6a0"),
    9: ("water", "#4c9aff"),
    10: ("rail", "#a583ff"),
    11: ("road surface", "#7d8aa5"),
    12: ("overlap", "#d9c9ff"),
    13: ("wire guard", "#fff06a"),
    14: ("wire conductor", "#ffc53d"),
    15: ("transmission tower", "#ff9442"),
    16: ("wire connector", "#2fd6d0"),
    17: ("bridge deck", "#8fd0ff"),
    18: ("high noise", "#c9358f"),
}


@dataclass(frozen=True)
class LabelClass:
    value: int
    name: str
    color: str  # "#rrggbb"

    @classmethod
    def unnamed(cls, value: int) -> "LabelClass":
        return cls(value, f"class {value}", default_color(value))


@dataclass(frozen=True)
class ClassSet:
    """The classes, and the values that mean "unlabeled"; erasing writes the first of those."""

    classes: tuple[LabelClass, ...] = ()
    unlabeled: tuple[int, ...] = (0,)

    @property
    def values(self) -> list[int]:
        return [each.value for each in self.classes]

    def get(self, value: int) -> LabelClass:
        if value in self.unlabeled:
            return LabelClass(value, "unlabeled", UNLABELED_COLOR)
        return self._by_value.get(value) or LabelClass.unnamed(value)

    @cached_property
    def _by_value(self) -> dict[int, LabelClass]:
        return {each.value: each for each in self.classes}

    def named(self) -> "ClassSet":
        """Without the classes that only stand in for a value nobody has named."""
        return replace(
            self, classes=tuple(each for each in self.classes if each != LabelClass.unnamed(each.value))
        )

    def with_class(self, new: LabelClass) -> "ClassSet":
        """This set with `new` added, or put in place of the class of the same value."""
        classes = sorted([*self.without(new.value).classes, new], key=lambda each: each.value)
        return replace(self, classes=tuple(classes))

    def without(self, value: int) -> "ClassSet":
        return replace(self, classes=tuple(each for each in self.classes if each.value != value))

    def covering(self, values: Iterable[int]) -> "ClassSet":
        """This set with an unnamed class for each of `values` that it lacks."""
        missing = {int(value) for value in values} - {*self.values, *self.unlabeled}
        classes = sorted([*self.classes, *map(LabelClass.unnamed, missing)], key=lambda each: each.value)
        return replace(self, classes=tuple(classes))

    def free_value(self) -> int:
        return max(0, *self.values, *self.unlabeled) + 1

    def to_json(self) -> dict:
        classes = [asdict(each) for each in self.classes]
        return {"version": FORMAT_VERSION, "unlabeled": list(self.unlabeled), "classes": classes}

    @classmethod
    def from_json(cls, record: dict) -> "ClassSet":
        """Raises ValueError, with the cause, for a record that is no class set."""
        if not isinstance(record, dict) or not isinstance(record.get("classes"), list):
            raise ValueError('it needs a list named "classes"')
        if record.get("version", FORMAT_VERSION) != FORMAT_VERSION:
            raise ValueError(f"it has format version {record['version']}, which needs a newer PointViewer")
        unlabeled = record.get("unlabeled", 0)
        unlabeled = unlabeled if isinstance(unlabeled, list) else [unlabeled]
        classes = [_class_from_json(entry) for entry in record["classes"]]
        if not unlabeled or any(type(value) is not int for value in unlabeled):
            raise ValueError('"unlabeled" must be one or more whole numbers')
        if len({each.value for each in classes}) < len(classes):
            raise ValueError("two classes have the same value")
        if clash := [each for each in classes if each.value in unlabeled]:
            raise ValueError(
                f'{clash[0].value} is both a class and unlabeled; set "unlabeled" to another value'
            )
        return cls(tuple(sorted(classes, key=lambda each: each.value)), tuple(unlabeled))


def _class_from_json(entry: object) -> LabelClass:
    if not isinstance(entry, dict) or type(entry.get("value")) is not int:
        raise ValueError(f'each class needs a whole number as its "value": {entry}')
    default = LabelClass.unnamed(entry["value"])
    color = str(entry.get("color", default.color))
    if not re.fullmatch("#[0-9a-fA-F]{6}", color):
        raise ValueError(f'the color {color!r} is not of the form "#rrggbb"')
    return LabelClass(default.value, str(entry.get("name", default.name)), color)


def default_color(value: int) -> str:
    """A color that reads on a dark background and depends on the value alone."""
    if 1 <= value <= len(_FIRST_COLORS):
        return _FIRST_COLORS[value - 1]
    golden_hue = (value * 0.618034) % 1
    red, green, blue = colorsys.hsv_to_rgb(golden_hue, 0.45 + 0.15 * (value % 3), 0.95)
    return f"#{round(red * 255):02x}{round(green * 255):02x}{round(blue * 255):02x}"


def named_classes(*names: str) -> ClassSet:
    """Classes 1, 2, ... with these names and the default colors."""
    return ClassSet(
        tuple(LabelClass(value, name, default_color(value)) for value, name in enumerate(names, 1))
    )


AIRPLANE = named_classes("body", "wing", "tail", "engine")
# Erasing writes 1, "unclassified"; 0 means that the point was never looked at.
ASPRS = ClassSet(tuple(LabelClass(value, *entry) for value, entry in _ASPRS.items()), unlabeled=(1, 0))


def in_airplane_folder(cloud_path: Path) -> bool:
    """Whether the cloud is one of ShapeNet's airplanes. ShapeNet names its folders, but not its parts."""
    return any(name.casefold() in ("airplane", "02691156") for name in cloud_path.absolute().parts[-3:-1])


def load_classes(folder: Path) -> ClassSet | None:
    """The class set kept in `folder`, if there is one."""
    path = folder / FILE_NAME
    if not path.exists():
        return None
    try:
        return ClassSet.from_json(json.loads(path.read_bytes()))
    except (OSError, ValueError) as error:
        raise PointViewerError(f"{path}: not a class set: {error}") from error


def save_classes(folder: Path, classes: ClassSet) -> None:
    with safe_write(folder / FILE_NAME) as stream:
        stream.write(json.dumps(classes.to_json(), indent=2, ensure_ascii=False).encode() + b"\n")


def stated_classes(cloud: PointCloud) -> ClassSet | None:
    """The class set that the cloud's folder or format states; None where nothing says what values mean."""
    if cloud.source is None:
        return None
    return load_classes(cloud.source.path.parent) or (ASPRS if cloud.source.format == "las" else None)
