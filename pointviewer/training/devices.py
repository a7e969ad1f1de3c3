"""Where torch runs, and in which precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from pointviewer.errors import PointViewerError


def pick_device(name: str = "auto") -> torch.device:
    """The device called `name`; "auto" is CUDA or MPS where present, else the CPU."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, is_present in present.items() if is_present)
    if name not in present:
        raise PointViewerError(f"there is no device called {name}; choose auto, cpu, cuda or mps")
    if not present[name]:
        raise PointViewerError(f"torch {torch.__version__} finds no {name} device on this machine")
    return torch.device(str(name))


def device_label(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "Apple GPU" if device.type == "mps" else "CPU"


def fast_dtype(device: torch.device) -> torch.dtype:
    """The narrowest float that `device` multiplies natively. Emulated bfloat16 is far slower than float32."""
    if device.type == "cuda":
        return torch.float16
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return torch.bfloat16
    return torch.float32


@contextmanager
def memory_guard(device: torch.device, subject: str) -> Iterator[None]:
    """Turns running out of memory into a refusal that names `subject`, the file being worked on."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # Only CUDA has an exception of its own for this.
        signs = ("out of memory", "can't allocate memory", "not enough memory")
        if not isinstance(error, MemoryError | torch.OutOfMemoryError) and not any(
            sign in str(error) for sign in signs
        ):
            raise
        advice = "close other programs" + ("" if device.type == "cpu" else " or choose the CPU")
        raise PointViewerError(
            f"{subject}: the {device_label(device)} ran out of memory; {advice}"
        ) from error
