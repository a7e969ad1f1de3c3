"""What a scene model's file says about it, beside the weights. Reading this needs no torch."""

from dataclasses import dataclass, replace
from typing import Any

from pointviewer.project.classes import ClassSet

SCENE_KIND = "scene model"
SCENE_NAMES = ("airborne", "street")
MAX_CLASSES = 256


@dataclass(frozen=True)
class SceneDesign:
    """What is needed, beside the weights, to run a scene model."""

    classes: ClassSet
    voxel: float  # meters
    # The kinds of scene that it was trained on, as `kinds.kind_of` names them.
    kinds: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"classes": self.classes.to_json()}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "SceneDesign":
        """Raises ValueError, KeyError or TypeError for a record that is no design."""
        classes, kinds = ClassSet.from_json(record["classes"]), tuple(map(str, record["kinds"]))
        design = replace(cls(**record), classes=classes, voxel=float(record["voxel"]), kinds=kinds)
        if not (2 <= len(classes.classes) <= MAX_CLASSES and 1e-6 <= design.voxel <= 1e6):
            raise ValueError("its settings are out of range")
        return design
