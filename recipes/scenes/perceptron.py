"""Fits the small networks that run in numpy."""

from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn


def fitted(inputs: int, width: int, loss: Callable[[nn.Module], Tensor], steps: int) -> nn.Module:
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width // 2), nn.ReLU(), nn.Linear(width // 2, 1)
    )
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.005, total_steps=steps)
    for _ in range(steps):
        optimizer.zero_grad()
        loss(network).backward()
        optimizer.step()
        schedule.step()
    return network.requires_grad_(False)


def save(network: nn.Module, name: str, path: Path) -> None:
    save_file({f"{name}.{key}": tensor for key, tensor in network.state_dict().items()}, path)
