"""Class sets: the names and colors of label values."""

import colorsys
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

FORMAT_VERSION = 1
UNLABELED_COLOR = "#a9b1ba"
_FIRST_COLORS = ("#4c9aff", "#ff5a52", "#3ecf6e", "#ff8fd8", "#ffc53d", "#2fd6d0", "#a583ff", "#ff9442")


@dataclass(frozen=True)
class LabelClass:
    """What one label value means."""

    value: int
    name: str
    color: str  # "#rrggbb"

    @classmethod
    def unnamed(cls, value: int) -> "LabelClass":
        return cls(value, f"class {value}", default_color(value))


@dataclass(frozen=True)
class ClassSet:
    """The classes in the order shown, and the values that mean "unlabeled"; erasing writes the first."""

    classes: tuple[LabelClass, ...] = ()
    unlabeled: tuple[int, ...] = (0,)

    @property
    def values(self) -> list[int]:
        return list(self.by_value)

    @cached_property
    def by_value(self) -> dict[int, LabelClass]:
        return {entry.value: entry for entry in self.classes}

    def get(self, value: int) -> LabelClass:
        if value in self.unlabeled:
            return LabelClass(value, "unlabeled", UNLABELED_COLOR)
        return self.by_value.get(value) or LabelClass.unnamed(value)

    def named(self) -> "ClassSet":
        """Without the classes that only stand in for a value nobody has named."""
        return self.without(
            *(entry.value for entry in self.classes if entry == LabelClass.unnamed(entry.value))
        )

    def with_class(self, *new: LabelClass) -> "ClassSet":
        """With `new` in place of the classes of the same values, or added. A list in order stays so."""
        by_value = self.by_value | {entry.value: entry for entry in new}
        order = sorted(by_value) if self.values == sorted(self.values) else by_value
        return replace(self, classes=tuple(by_value[value] for value in order))

    def without(self, *values: int) -> "ClassSet":
        gone = set(values)
        return replace(self, classes=tuple(entry for entry in self.classes if entry.value not in gone))

    def in_order(self, values: Iterable[int]) -> "ClassSet":
        """With these classes first, in this order."""
        order = dict.fromkeys([*(value for value in values if value in self.by_value), *self.values])
        return replace(self, classes=tuple(self.by_value[value] for value in order))

    def covering(self, values: Iterable[int]) -> "ClassSet":
        """This set with an unnamed class for each of `values` that it lacks."""
        missing = {int(value) for value in values} - {*self.values, *self.unlabeled}
        return self.with_class(*map(LabelClass.unnamed, sorted(missing))) if missing else self

    def changed_like(self, before: "ClassSet", after: "ClassSet") -> "ClassSet":
        """This set with what differs from `before` to `after` changed too, and nothing else."""
        if self == before:
            return after
        changed = (entry for entry in after.classes if before.by_value.get(entry.value) != entry)
        result = self.without(*before.by_value.keys() - after.by_value.keys()).with_class(*changed)
        if (
            before.without(*before.by_value.keys() - after.by_value.keys()).with_class(*after.classes).values
            != after.values
        ):
            result = result.in_order(after.values)
        if before.unlabeled != after.unlabeled:
            result = replace(result, unlabeled=after.unlabeled)
        return result.without(*result.unlabeled)

    def free_value(self) -> int:
        return max(0, *self.values, *self.unlabeled) + 1

    def to_json(self) -> dict:
        classes = [asdict(entry) for entry in self.classes]
        return {"version": FORMAT_VERSION, "unlabeled": list(self.unlabeled), "classes": classes}

    @classmethod
    def from_json(cls, record: dict) -> "ClassSet":
        """Raises ValueError, with the cause, for a record that is no class set."""
        if not isinstance(record, dict) or not isinstance(record.get("classes"), list):
            raise ValueError('it needs a list named "classes"')
        if record.get("version", FORMAT_VERSION) != FORMAT_VERSION:
            raise ValueError(f"it has format version {record['version']}, which needs a newer PointViewer")
        given = record.get("unlabeled")
        given = given if isinstance(given, list) and given else [0 if given is None else given]
        unlabeled = [whole_number(value, '"unlabeled" must be one or more whole numbers') for value in given]
        classes = [_class_from_json(entry) for entry in record["classes"]]
        if len({entry.value for entry in classes}) < len(classes):
            raise ValueError("two classes have the same value")
        if clash := [entry.value for entry in classes if entry.value in unlabeled]:
            raise ValueError(f'{clash[0]} is both a class and unlabeled; set "unlabeled" to another value')
        return cls(tuple(classes), tuple(unlabeled))


def whole_number(value: Any, complaint: str) -> int:
    """From 3, 3.0 or "3", as people and their tools write it. Raises ValueError with `complaint`."""
    if not (match := re.fullmatch(r"([-+]?\d{1,18})(\.0*)?", str(value).strip())):
        raise ValueError(complaint)
    return int(match[1])


def _class_from_json(entry: object) -> LabelClass:
    given = (
        {key: value for key, value in entry.items() if value is not None} if isinstance(entry, dict) else {}
    )
    value = whole_number(given.get("value"), f'each class needs a whole number as its "value": {entry}')
    default = LabelClass.unnamed(value)
    color = str(given.get("color", default.color))
    if not re.fullmatch("#[0-9a-fA-F]{6}", color):
        raise ValueError(f'the color {color!r} is not of the form "#rrggbb"')
    return LabelClass(value, str(given.get("name", "")) or default.name, color)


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
