"""Model files: tensors and a JSON record in one safetensors file, which holds no code."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from pointviewer.errors import PointViewerError
from pointviewer.formats.safe_write import safe_write

if TYPE_CHECKING:
    import torch

FORMAT_VERSION = 1
SUFFIX = ".safetensors"
_ENTRY = "pointviewer"
_HALF_MAX = 65504
_OPTIMIZER_PREFIX = "optimizer."


def save_weights(
    path: Path,
    kind: str,
    tensors: Mapping[str, "torch.Tensor"],
    record: dict[str, Any],
    *,
    half: bool = False,
) -> None:
    """`kind` says what the file is for, such as "part model". `half` narrows the floats that fit."""
    from safetensors.torch import save

    def stored(tensor: "torch.Tensor") -> "torch.Tensor":
        narrow = half and tensor.is_floating_point() and tensor.dim() > 1 and tensor.abs().max() < _HALF_MAX
        return (tensor.half() if narrow else tensor).detach().cpu().contiguous()

    header = json.dumps({"version": FORMAT_VERSION, "kind": kind, "record": record})
    with safe_write(path) as stream:
        stream.write(save({name: stored(tensor) for name, tensor in tensors.items()}, {_ENTRY: header}))


def read_record(path: Path, kind: str, *other_kinds: str) -> dict[str, Any]:
    """The file's record, without its tensors and without importing torch."""
    with _opened(path, kind, "numpy") as file:
        header = json.loads((file.metadata() or {})[_ENTRY])
        if header["version"] != FORMAT_VERSION:
            raise PointViewerError(f"{path}: format version {header['version']} needs a newer PointViewer")
        if header["kind"] not in (kind, *other_kinds):
            raise PointViewerError(f"{path}: is a {header['kind']}, not a {kind}")
        return dict(header["record"])


def load_weights(path: Path, kind: str) -> tuple[dict[str, "torch.Tensor"], dict[str, Any]]:
    """The tensors, on the CPU and widened to float32, and the record."""
    record = read_record(path, kind)
    with _opened(path, kind, "pt") as file:
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118  (it is no dict)
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise PointViewerError(f"{path}: the {kind} holds numbers that are not finite")
    # Copies, so that no mapping keeps the file from being replaced.
    return {
        name: tensor.float().clone() if tensor.is_floating_point() else tensor.clone()
        for name, tensor in tensors.items()
    }, record


def with_optimizer_state(
    tensors: Mapping[str, "torch.Tensor"], state: Mapping[str, "torch.Tensor"]
) -> dict[str, "torch.Tensor"]:
    """The tensors of a checkpoint."""
    return {**tensors, **{_OPTIMIZER_PREFIX + name: tensor for name, tensor in state.items()}}


def pop_optimizer_state(tensors: dict[str, "torch.Tensor"]) -> dict[str, "torch.Tensor"]:
    """Takes it out of a checkpoint's tensors; a model file has none."""
    names = [name for name in tensors if name.startswith(_OPTIMIZER_PREFIX)]
    return {name.removeprefix(_OPTIMIZER_PREFIX): tensors.pop(name) for name in names}


def refuse_unfinished_run(out: Path, is_unfinished: bool, restarts_or_resumes: bool) -> None:
    if is_unfinished and not restarts_or_resumes:
        raise PointViewerError(
            f"{out}: has an unfinished run; add --resume to go on, or --force to start anew"
        )


@contextmanager
def _opened(path: Path, kind: str, framework: str) -> Iterator[Any]:
    if not path.is_file():
        raise PointViewerError(f"{path}: there is no such file")
    try:
        with safe_open(path, framework) as file:
            yield file
    except (SafetensorError, OSError) as error:
        raise PointViewerError(f"{path}: not a {kind}: {error}") from error
    except (KeyError, TypeError, ValueError) as error:
        raise PointViewerError(f"{path}: not a {kind}: PointViewer did not write it") from error
