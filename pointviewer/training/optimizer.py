"""AdamW for most parameters, and Muon for the hidden matrices of small networks."""

import torch
from torch import Tensor

from pointviewer.training.devices import fast_dtype

_MOMENTUM = 0.92
_LARGEST_GRADIENT = 1.0


class Optimizer:
    """Each group has "params", and may have a "share" of the rate and "muon": True.

    Muon (Jordan et al. 2024) steps along the orthogonalized momentum. torch's own always uses bfloat16,
    which most processors emulate very slowly.
    """

    def __init__(self, groups: list[dict], rate: float, weight_decay: float, *, plain: bool = False) -> None:
        """`plain` is Adam at a constant rate, with an L2 penalty for every group."""
        self._rate, self._weight_decay = rate, weight_decay
        self._groups, self._plain = groups, plain
        self._momenta = {
            matrix: torch.zeros_like(matrix)
            for group in groups
            if group.get("muon") and not plain
            for matrix in group["params"]
        }
        adam_groups = [
            {
                "params": [tensor for tensor in group["params"] if (tensor.dim() > 1) == decays],
                "share": group.get("share", 1.0),
                "weight_decay": weight_decay if decays or plain else 0.0,
            }
            for group in groups
            if plain or not group.get("muon")
            for decays in (True, False)
        ]
        self._adam = (torch.optim.Adam if plain else torch.optim.AdamW)(adam_groups, rate, fused=True)

    @torch.no_grad()
    def step(self, factor: float) -> None:
        """Applies the gradients at `factor` times the rate, and clears them."""
        rate = self._rate * (1 if self._plain else factor)
        for group in self._groups:
            torch.nn.utils.clip_grad_norm_(group["params"], _LARGEST_GRADIENT)
        for group in self._adam.param_groups:
            group["lr"] = rate * group["share"]
        self._adam.step()
        self._adam.zero_grad()
        for matrix, momentum in self._momenta.items():
            if matrix.grad is not None:
                momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
                update = _orthogonalized(matrix.grad.lerp_(momentum, _MOMENTUM))
                # This scale gives the step the size of AdamW's, so that one rate serves both.
                scale = 0.2 * max(matrix.shape) ** 0.5
                matrix.mul_(1 - rate * self._weight_decay).sub_(update, alpha=rate * scale)
                matrix.grad = None

    def state(self) -> dict[str, Tensor]:
        tensors = {f"muon.{index}": momentum for index, momentum in enumerate(self._momenta.values())}
        for index, entries in self._adam.state_dict()["state"].items():
            tensors |= {f"adam.{index}.{name}": tensor for name, tensor in entries.items()}
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> None:
        momenta = list(self._momenta.values())
        adam = self._adam.state_dict()
        for key, tensor in tensors.items():
            owner, index, *name = key.split(".")
            if owner == "muon":
                momenta[int(index)].copy_(tensor)
            else:
                adam["state"].setdefault(int(index), {})[name[0]] = tensor
        self._adam.load_state_dict(adam)


def _orthogonalized(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalized(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    if fast_dtype(matrix.device) == torch.bfloat16:
        matrix = matrix.bfloat16()
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix
