"""The choices of a training run, and the files that it leaves."""

from dataclasses import asdict, dataclass
from pathlib import Path

from pointviewer.errors import PointViewerError
from pointviewer.segmentation.scenes.design import SCENE_KIND
from pointviewer.training.weights import SUFFIX, read_record

MODEL_KIND = "part model"
NETWORK_NAMES = ("neighborhood", "pointnet")
CHECKPOINT_SUFFIX = f".last{SUFFIX}"
DEFAULT_EPOCHS = 60


@dataclass(frozen=True)
class TrainingSettings:
    """A run ends after `epochs` or `minutes`, whichever comes first; with neither, after DEFAULT_EPOCHS.

    None leaves a choice to the network, or to the model in `start_from`.
    """

    network: str | None = None
    start_from: str | Path | None = None
    epochs: int | None = None
    minutes: float | None = None
    device: str = "auto"
    seed: int = 0
    category: str | None = None
    # Whether 0 is a class, in data without a classes.json to say so.
    zero_is_class: bool = False
    # The axes of the training shapes.
    up: str | None = None
    forward: str | None = None
    # The share of the files that is kept for validation where the data set has no split of its own.
    holdout: float = 0.2
    points: int | None = None
    batch_size: int | None = None
    rate: float | None = None
    weight_decay: float | None = None
    # Plain Adam at a constant rate on the cross-entropy, as PointNet was first trained.
    plain: bool = False
    validate_every: int = 1
    # Keep the last weights, so that the validation shapes play no part in choosing the model.
    keep_last: bool = False
    # Train only Smart fix and the axes finder of the model in `start_from`.
    freeze: bool = False

    def __post_init__(self) -> None:
        if self.network not in (None, *NETWORK_NAMES):
            raise PointViewerError(f"there is no network {self.network}; choose {' or '.join(NETWORK_NAMES)}")
        limits = {
            "epochs": (1, 1e6),
            "minutes": (0.001, 1e6),
            "seed": (0, 2**32),
            "holdout": (0, 0.9),
            "points": (128, 4096),
            "batch_size": (2, 1024),
            "rate": (1e-9, 1),
            "weight_decay": (0, 10),
            "validate_every": (1, 1e6),
        }
        for name, (least, most) in limits.items():
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                words = name.replace("_", " ")
                raise PointViewerError(f"{words} must be from {least:g} to {most:.10g}, not {value}")
        if self.freeze and self.start_from is None:
            raise PointViewerError("only a trained network can be frozen; name the model to start from")

    def epochs_or(self, default: int) -> int | None:
        return self.epochs or (None if self.minutes else default)

    def to_json(self) -> dict:
        """Of the starting model only the name, since a model file may be passed on."""
        return asdict(self) | {"start_from": self.start_from and Path(self.start_from).name}


@dataclass(frozen=True)
class EpochRecord:
    """Accuracy and IoU, 0 to 1, are those of the validation shapes; None where there are none."""

    epoch: int
    loss: float
    accuracy: float | None
    iou: float | None
    seconds: float

    def __str__(self) -> str:
        scores = "no validation, as nothing is held out"
        if self.iou is not None and self.accuracy is not None:
            scores = f"validation IoU {100 * self.iou:.1f}, accuracy {100 * self.accuracy:.1f}"
        return f"epoch {self.epoch}: training loss {self.loss:.3f}, {scores}"


def checkpoint_path(out: Path) -> Path:
    """The latest weights and the optimizer's state. It loads as a model too."""
    return out.with_name(out.name.removesuffix(SUFFIX) + CHECKPOINT_SUFFIX)


def curves_path(out: Path) -> Path:
    return out.with_name(out.name.removesuffix(SUFFIX) + ".curves.png")


def can_resume(out: Path) -> bool:
    """Whether a run that was writing `out` stopped before its end."""
    try:
        return read_record(checkpoint_path(out), MODEL_KIND, SCENE_KIND)["training"]["done"] < 1
    except (PointViewerError, KeyError):
        return False
