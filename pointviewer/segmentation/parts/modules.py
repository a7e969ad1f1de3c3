"""The three networks in a model file: parts, axes and Smart fix."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from pointviewer.errors import PointViewerError
from pointviewer.segmentation.catalog import Design
from pointviewer.segmentation.parts.corrector import Corrector
from pointviewer.segmentation.parts.domain import Domain
from pointviewer.segmentation.parts.finder import AxesFinder
from pointviewer.segmentation.parts.layers import PartNetwork
from pointviewer.segmentation.parts.neighborhood import NeighborhoodNet
from pointviewer.segmentation.parts.pointnet import PointNet
from pointviewer.segmentation.parts.settings import MODEL_KIND
from pointviewer.training.weights import load_weights, pop_optimizer_state

NETWORKS: dict[str, type[NeighborhoodNet | PointNet]] = {
    "neighborhood": NeighborhoodNet,
    "pointnet": PointNet,
}


class Modules(nn.Module):
    """All that was learned: the part network, the axes finder, Smart fix, and the kind of shape."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        class_count = len(design.classes.classes)
        self.network: PartNetwork = NETWORKS[design.network](class_count)
        self.finder = AxesFinder()
        self.corrector = Corrector(self.network.feature_width, class_count, design.mirrors)
        # Absent from the files of version 0.1, and where there were too few shapes to tell.
        self.domain: Domain | None = None

    def tensors(self) -> dict[str, Tensor]:
        """All that a model file holds."""
        arrays = vars(self.domain) if self.domain else {}
        return self.state_dict() | {f"domain.{name}": torch.tensor(array) for name, array in arrays.items()}

    def adopt(self, trained: "Modules") -> None:
        """Takes over the weights that fit. Those that depend on the number of classes may not."""
        own = self.state_dict()
        fitting = {
            name: tensor for name, tensor in trained.state_dict().items() if tensor.shape == own[name].shape
        }
        self.load_state_dict(fitting, strict=False)
        self.domain = trained.domain


def load_modules(path: Path, design: Design) -> tuple[Modules, dict[str, Tensor], dict[str, Any]]:
    """The networks in the file, the optimizer's tensors if it is a checkpoint, and its training record."""
    tensors, record = load_weights(path, MODEL_KIND)
    optimizer = pop_optimizer_state(tensors)
    modules = Modules(design)
    try:
        if "domain.exemplars" in tensors:
            modules.domain = Domain(
                *(tensors.pop(f"domain.{name}").numpy() for name in ("exemplars", "thresholds"))
            )
        modules.load_state_dict(tensors)
    except (KeyError, RuntimeError) as error:
        raise PointViewerError(f"{path}: its weights do not fit a {design.network} network") from error
    return modules, optimizer, record["training"]
