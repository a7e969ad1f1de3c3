"""Where torch runs, and in which precision."""

import copy
import logging
import os
import threading
from collections.abc import Callable
from functools import cache
from typing import TypeVar

import torch

from pointviewer.errors import PointViewerError

T = TypeVar("T")
Network = TypeVar("Network", bound=torch.nn.Module)
CPU = torch.device("cpu")
_GPUS = {"cuda": torch.device("cuda"), "mps": torch.device("mps")}
# torch reports what a GPU lacks in each of these ways.
_FAILURES = (RuntimeError, AssertionError, TypeError, MemoryError)
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")
# torch can abort the process when two threads use an Apple GPU at once.
_apple_gpu = threading.Lock()
# In bfloat16, torch keeps a compiled kernel for each size of matrix: 20 MB for each cloud, up to a gigabyte.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
os.environ.setdefault("LRU_CACHE_CAPACITY", "128")


class Device:
    """Where a job's torch work runs: "auto", "cpu", "cuda" or "mps". After a GPU has failed, on the CPU."""

    def __init__(self, name: str = "auto") -> None:
        if name not in ("auto", "cpu", *_GPUS):
            raise PointViewerError(f"there is no device called {name}; choose auto, cpu, cuda or mps")
        self.current = next(
            (gpu for kind, gpu in _GPUS.items() if name in ("auto", kind) and _works(gpu)), CPU
        )
        if name in _GPUS and self.current == CPU:
            raise PointViewerError(f"torch {torch.__version__} finds no {name} device that it can run on")

    @property
    def label(self) -> str:
        if self.current.type == "cuda":
            return torch.cuda.get_device_name(self.current)
        return "Apple GPU" if self.current.type == "mps" else "CPU"

    def run(self, work: Callable[[torch.device], T], subject: str, *, wait: bool = False) -> T:
        """`work` may be called twice, and must then need nothing that it left on the GPU.

        `subject` is the file being worked on. While another thread has the Apple GPU, the work goes to the
        CPU, unless it is long enough to `wait`.
        """
        gpu = self.current
        if gpu != CPU and (gpu.type != "mps" or _apple_gpu.acquire(blocking=wait)):
            try:
                return work(gpu)
            except _FAILURES as error:
                self.current, cause = CPU, str(error).partition("\n")[0]
                logging.getLogger(__name__).warning(
                    "%s: the GPU failed, so the CPU goes on: %s", subject, cause
                )
            finally:
                if gpu.type == "mps":
                    _apple_gpu.release()
        try:
            return work(CPU)
        except (MemoryError, RuntimeError) as error:
            if isinstance(error, MemoryError) or any(sign in str(error) for sign in _OUT_OF_MEMORY):
                raise PointViewerError(
                    f"{subject}: the CPU ran out of memory; close other programs"
                ) from error
            raise


def copies_by_device(network: Network) -> Callable[[torch.device], Network]:
    """Gives the network on any device. The original stays on the CPU, for when a GPU fails."""
    return cache(lambda device: network if device == CPU else copy.deepcopy(network).to(device))


def _works(gpu: torch.device) -> bool:
    """A card can be "available" although this build of torch has no kernels for it."""
    if not torch.get_device_module(gpu).is_available():
        return False
    if gpu.type == "mps" and not _apple_gpu.acquire(blocking=False):
        return True
    try:
        ones = torch.ones(2, 2, device=gpu)
        return (ones @ ones).sum().item() == 8
    except _FAILURES:
        return False
    finally:
        if gpu.type == "mps":
            _apple_gpu.release()


def fast_dtype(device: torch.device) -> torch.dtype:
    """The narrowest float that `device` multiplies natively. Emulated bfloat16 is far slower than float32."""
    if device.type == "cuda":
        return torch.float16
    # Older versions of torch cannot be asked.
    capabilities: dict = getattr(torch.cpu, "get_capabilities", dict)()
    return torch.bfloat16 if device.type == "cpu" and capabilities.get("avx512_bf16") else torch.float32
