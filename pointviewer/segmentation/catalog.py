"""Which models there are, and what their files say about them."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pointviewer.bundled import resource_path
from pointviewer.errors import PointViewerError
from pointviewer.project import settings
from pointviewer.project.classes import ClassSet
from pointviewer.project.side_folder import side_folder, stored_paths
from pointviewer.segmentation.parts.axes import POSES
from pointviewer.segmentation.parts.settings import CHECKPOINT_SUFFIX, MODEL_KIND, NETWORK_NAMES
from pointviewer.segmentation.plugins import PluginInfo, installed_plugins
from pointviewer.segmentation.scenes.design import MAX_CLASSES, SCENE_KIND, SCENE_NAMES, SceneDesign
from pointviewer.training.weights import SUFFIX, read_record

# The best comes first, and is the default.
PART_NAMES = ("airplane-neighborhood", "airplane-pointnet")
BUNDLED_NAMES = (*PART_NAMES, *SCENE_NAMES)


@dataclass(frozen=True)
class Design:
    """What is needed, beside the weights, to run a model."""

    network: str
    classes: ClassSet
    # The number of points a shape in training.
    points: int
    # The axes of the training shapes.
    up: str
    forward: str
    # The network's axes along which the training shapes were mirrored.
    mirrors: tuple[int, ...]
    finds_axes: bool = False

    @property
    def axes(self) -> tuple[str, str]:
        return self.up, self.forward

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"classes": self.classes.to_json()}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Design":
        """Raises ValueError, KeyError or TypeError for a record that is no design."""
        classes, mirrors = ClassSet.from_json(record["classes"]), tuple(map(int, record["mirrors"]))
        design = replace(cls(**record), classes=classes, points=int(record["points"]), mirrors=mirrors)
        if design.network not in NETWORK_NAMES:
            raise ValueError(f"this version has no network called {design.network}")
        if not (
            2 <= len(classes.classes) <= MAX_CLASSES
            and 128 <= design.points <= 4096
            and design.axes in POSES
            and set(design.mirrors) <= {0, 1, 2}
        ):
            raise ValueError("its settings are out of range")
        return design


@dataclass(frozen=True)
class ModelInfo:
    """What a model file says about itself, read without torch."""

    name: str
    path: Path
    design: Design | SceneDesign
    description: str
    # The names of the files that training kept back, in a data set without a split of its own.
    validation_files: tuple[str, ...] = ()
    # A digest of each cloud that the weights were trained on; none in the files of version 0.1.
    trained_on: frozenset[int] = frozenset()

    @property
    def classes(self) -> ClassSet:
        return self.design.classes

    @property
    def is_for_scenes(self) -> bool:
        return isinstance(self.design, SceneDesign)

    @property
    def reference(self) -> str:
        """What `find_model` finds it by, also after the program has moved."""
        return self.path.stem if self.path.parent == resource_path("models") else str(self.path.absolute())


AnyInfo = ModelInfo | PluginInfo


def models_folder(folder: Path) -> Path:
    """Where the models that were trained on `folder` are kept."""
    return side_folder(folder) / "models"


def choose_model(folder: Path, info: AnyInfo | None) -> None:
    """None takes the choice back. A model of the folder's own is kept by its name, so the folder may move."""
    name = info.reference if info else ""
    is_own = Path(name).parent in stored_paths(folder, "models")
    settings.store(folder, "model", {"chosen": Path(name).name if is_own else name})


def chosen_model(folder: Path) -> AnyInfo | None:
    """The model that the user has chosen for this folder, if it is still there."""
    with suppress(PointViewerError):
        if name := settings.stored(folder, "model").get("chosen"):
            own = (place / name for place in stored_paths(folder, "models"))
            return find_model(next(filter(Path.is_file, own), name))
    return None


def find_model(name_or_path: str | Path | None = None) -> AnyInfo:
    """As `model_info`, or a plug-in by its name."""
    is_name = isinstance(name_or_path, str) and not Path(name_or_path).is_file()
    if (
        is_name
        and name_or_path not in BUNDLED_NAMES
        and (plugin := installed_plugins().get(str(name_or_path)))
    ):
        return plugin
    return model_info(name_or_path)


def model_info(name_or_path: str | Path | None = None) -> ModelInfo:
    """A bundled model by its name, or a model file; None is the default model."""
    name_or_path = BUNDLED_NAMES[0] if name_or_path is None else name_or_path
    is_bundled = name_or_path in BUNDLED_NAMES
    path = resource_path("models", f"{name_or_path}{SUFFIX}") if is_bundled else Path(name_or_path)
    if not path.exists():
        if str(path) in (plugins := installed_plugins()):
            raise PointViewerError(f"{path}: is a plug-in, and only a model file can be trained further")
        raise PointViewerError(
            f"{path}: no such model file; the bundled ones are {', '.join(BUNDLED_NAMES)}"
            + f", and plug-ins add {', '.join(plugins)}" * bool(plugins)
        )
    record = read_record(path, MODEL_KIND, SCENE_KIND)
    try:
        is_scene, training = "voxel" in record["design"], record["training"]
        design = (SceneDesign if is_scene else Design).from_json(record["design"])
        names = ", ".join(part.name for part in design.classes.classes)
        description = f"scene network for {names}"
        if isinstance(design, Design):
            description = (
                f"{design.network} network for {names}; trained on {training['train_shapes']:,} shapes"
            )
        validation_files = tuple(training.get("validation_files", ()))
        trained_on = frozenset(training.get("trained_on", ()))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise PointViewerError(f"{path}: not a usable model: {error}") from error
    return ModelInfo(path.name.removesuffix(SUFFIX), path, design, description, validation_files, trained_on)


def part_design(info: ModelInfo) -> Design:
    if not isinstance(info.design, Design):
        raise PointViewerError(f"{info.path}: is a {SCENE_KIND}, not a {MODEL_KIND}")
    return info.design


def scene_design(info: ModelInfo) -> SceneDesign:
    if not isinstance(info.design, SceneDesign):
        raise PointViewerError(f"{info.path}: is a {MODEL_KIND}, not a {SCENE_KIND}")
    return info.design


def usual_models() -> list[AnyInfo]:
    """The best bundled model for each kind of cloud. Where none is named, the first that fits is taken."""
    return [info for info in list_models() if info.name in (PART_NAMES[0], *SCENE_NAMES)]


def list_models(folder: Path | None = None) -> list[AnyInfo]:
    """The bundled models, the default first; the usable ones that were trained on `folder`; the plug-ins."""
    paths = [resource_path("models", name + SUFFIX) for name in BUNDLED_NAMES]
    if folder is not None:
        own = [path for place in stored_paths(folder, "models") for path in sorted(place.glob(f"*{SUFFIX}"))]
        paths += [path for path in own if not path.name.endswith(CHECKPOINT_SUFFIX)]
    models: list[AnyInfo] = []
    for path in paths:
        with suppress(PointViewerError):
            models.append(model_info(path))
    return models + [plugin for name, plugin in installed_plugins().items() if name not in BUNDLED_NAMES]
