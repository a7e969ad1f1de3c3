"""Lengths and single points, as figures and in words."""

from dataclasses import dataclass

import numpy as np

from pointviewer.geometry.meters import units_of
from pointviewer.labeling.document import Document
from pointviewer.project.change import OBJECTS
from pointviewer.project.provenance import Author

# No scan in meters is sparser than this, and few in millimeters are denser.
MAX_SPACING_IN_METERS = 0.5
_AUTHORS = {
    Author.MODEL: " (by the model)",
    Author.USER: " (painted)",
    Author.APPROVED: " (by the model, reviewed)",
    Author.UNKNOWN: " (perhaps by a model)",
}


@dataclass(frozen=True, eq=False)
class Span:
    """The way between two positions, as a ruler measures it."""

    start: np.ndarray
    end: np.ndarray
    up: np.ndarray

    @property
    def distance(self) -> float:
        return float(np.linalg.norm(self.end - self.start))

    @property
    def horizontal(self) -> float:
        return float(np.linalg.norm(np.cross(self.end - self.start, self.up)))

    @property
    def vertical(self) -> float:
        return abs(float((self.end - self.start) @ self.up))

    @property
    def corner(self) -> np.ndarray:
        """Under the higher end, and level with the lower one."""
        return max(self.start, self.end, key=self.up.dot) - self.vertical * self.up


def length_unit(document: Document) -> str:
    """What follows a length: " m", or nothing where the cloud may be in another unit or in none."""
    if not len(document.index):
        return ""
    is_plausible = not document.is_shape and np.median(document.index.spacing) < MAX_SPACING_IN_METERS
    return " m" if is_plausible or units_of(document.cloud) else ""


def round_length(limit: float) -> float:
    """The longest of 1, 2 or 5 times a power of ten within `limit`."""
    power = 10.0 ** np.floor(np.log10(limit))
    return float(power * max(factor for factor in (1, 2, 5) if factor == 1 or factor * power <= limit))


def figure(value: float, step: float) -> str:
    """With the decimals that tell multiples of `step` apart."""
    decimals = max(0, int(np.ceil(-np.log10(step) - 1e-9)))
    return f"{round(value, decimals) + 0.0:.{decimals}f}"


def point_facts(document: Document, rank: int) -> list[tuple[str, str]]:
    """Names and values: the coordinates in the file, the labels, and then all else that the point has."""
    cloud, row = document.cloud, document.index.rows[rank]
    facts = [*zip("XYZ", _coordinates(document, row), strict=True)]
    if document.floor is not None:
        facts.append(
            ("Above the floor", figure(float(document.heights(document.index.positions[rank])), 1e-3))
        )
    facts += _labels(document, row)
    if cloud.colors is not None:
        facts.append(("Color", _text(cloud.colors[row])))
    fields = (name for name in cloud.fields if name != cloud.instance_field)
    return [*facts, *((name, _text(cloud.fields[name][row])) for name in fields)]


def point_summary(document: Document, rank: int) -> str:
    """The coordinates and labels in one line."""
    row = document.index.rows[rank]
    (_, own), *others = _labels(document, row)
    words = [
        "  ".join(_coordinates(document, row)),
        own,
        *(f"{name.lower()} {text}" for name, text in others),
    ]
    return "   |   ".join(words)


def _coordinates(document: Document, row: int) -> list[str]:
    # To a millimeter, which takes eight decimals of a degree.
    decimals = [8 if meters > 1 else 3 for meters in document.index.scale]
    return list(map("{:.{}f}".format, document.cloud.points[row], decimals))


def _labels(document: Document, row: int) -> list[tuple[str, str]]:
    name = document.classes.get(int(document.labels[row])).name
    labels = [(document.noun.capitalize(), name + _AUTHORS.get(document.authors[row], ""))]
    if (objects := document.scan.channels.get(OBJECTS)) and objects.values[row]:
        labels.append(("Object", str(objects.values[row])))
    if prediction := document.prediction:
        predicted = document.classes.get(int(prediction.labels[row])).name
        labels.append(("Predicted", f"{predicted}, {prediction.confidence[row]:.0%}"))
    return labels


def _text(values: np.ndarray) -> str:
    return "  ".join(map(str, np.ravel(values)))
