"""The scene network: a U-Net on the pyramid, whose convolutions are weighted sums over neighbors."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn import functional

from pointviewer import paging
from pointviewer.errors import PointViewerError
from pointviewer.progress import Progress, in_chunks, silent
from pointviewer.segmentation.scenes.design import SCENE_KIND
from pointviewer.segmentation.scenes.heights import HEIGHTS, Relief
from pointviewer.segmentation.scenes.pyramid import KERNELS, NEIGHBORS, SHAPE, Level
from pointviewer.segmentation.scenes.scene import MEASURED, Scene
from pointviewer.training.weights import load_weights, pop_optimizer_state

INPUTS = MEASURED + HEIGHTS + 1
WIDTHS = (48, 64, 96, 128, 128)
_BLOCKS_DOWN = (1, 2, 2, 2, 2)
FEATURES = WIDTHS[0]
# Rows that pass through a block at a time, so that they stay in the processor's cache.
_CPU_CHUNK = 4096


def inputs_of(scene: Scene, unit: float, rows: np.ndarray, relief: Relief | None = None) -> np.ndarray:
    """(R, INPUTS) for some rows of a scene. All its points count for the heights, or those of `relief`."""
    inputs = np.full((INPUTS, len(rows)), np.log(2 * unit), np.float16)
    inputs[:MEASURED] = paging.take(scene.measured, rows).T
    heights = (relief or Relief.of(scene.points, unit)).heights(paging.take(scene.points, rows))
    for column, values in zip(inputs[MEASURED:], heights, strict=False):
        column[:] = values
    return np.ascontiguousarray(inputs.T)


def _is_chunked(tensor: Tensor) -> bool:
    return tensor.is_cpu and not torch.is_grad_enabled()


def _by_rows(values_of: Callable[[slice], Tensor], like: Tensor, in_place: bool = False) -> Tensor:
    """`values_of` all the rows that `like` has. Chunks spare the memory of its temporaries."""
    if not _is_chunked(like):
        return values_of(slice(None))
    whole = like if in_place else None
    for rows in in_chunks(len(like), _CPU_CHUNK):
        values = values_of(rows)
        whole = values.new_empty(len(like), values.shape[1]) if whole is None else whole
        whole[rows] = values
    assert whole is not None
    return whole


class _Graph:
    """A level on a device. Row KERNELS * m + k of a sum belongs to kernel k of voxel m."""

    def __init__(self, level: Level, device: torch.device, dtype: torch.dtype) -> None:
        self._level, self._device, self._dtype = level, device, dtype
        self.shape, self.weights = self.tensor(level.shape), self.tensor(level.weights)
        if not _is_chunked(self.weights):
            self.weights = self.weights.to(dtype)
        self.neighbors, self.parents = self.tensor(level.neighbors), self.tensor(level.parents)
        self._kernels = torch.arange(KERNELS, dtype=torch.int32, device=device)[:, None]

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def sums(self, values: Tensor, rows: slice) -> Tensor:
        """Each quarter of the columns of (M, C) values, summed over the neighbors of `rows` by its kernel."""
        sources = (self.neighbors[rows, None] * KERNELS + self._kernels).view(-1, NEIGHBORS)
        table, weights = (
            values.view(len(values) * KERNELS, -1),
            self.weights[rows].to(self._dtype).view(-1, NEIGHBORS),
        )
        summed = functional.embedding_bag(sources, table, mode="sum", per_sample_weights=weights)
        return summed.view(-1, values.shape[1])

    def sums_backward(self, gradient: Tensor) -> Tensor:
        sources, starts, weights = self._transposed
        table = gradient.contiguous().view(len(gradient) * KERNELS, -1)
        summed = functional.embedding_bag(sources, table, starts, mode="sum", per_sample_weights=weights)
        return summed.view_as(gradient)

    @cached_property
    def _transposed(self) -> tuple[Tensor, Tensor, Tensor]:
        sources = (
            self._level.neighbors[:, None] * KERNELS + np.arange(KERNELS, dtype=np.int32)[:, None]
        ).ravel()
        starts = np.arange(0, len(sources) + 1, NEIGHBORS, dtype=np.int32)
        matrix = csr_array(
            (self._level.weights.ravel().astype(np.float32, copy=False), sources, starts),
            (len(starts) - 1,) * 2,
        ).tocsc()
        indices = self.tensor(matrix.indices), self.tensor(matrix.indptr[:-1])
        return *indices, self.tensor(matrix.data).to(self._dtype)


class _Sums(torch.autograd.Function):
    """torch's own gradient sorts the edges anew for every block, which takes longer than all else."""

    @staticmethod
    def forward(context: Any, values: Tensor, graph: _Graph, rows: slice) -> Tensor:
        context.graph = graph
        return graph.sums(values, rows)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return context.graph.sums_backward(gradient), None, None


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.message = nn.Linear(width, width)
        self.own, self.heard = nn.Linear(width, 2 * width), nn.Linear(width, 2 * width, bias=False)
        self.out = nn.Linear(2 * width, width)

    def forward(self, values: Tensor, graph: _Graph) -> Tensor:
        whole = None if _is_chunked(values) else self.norm(values)

        def normed(rows: slice) -> Tensor:
            return self.norm(values[rows]) if whole is None else whole

        messages = _by_rows(lambda rows: self.message(normed(rows)).relu_(), values)

        def changed(rows: slice) -> Tensor:
            hidden = self.own(normed(rows)) + self.heard(_Sums.apply(messages, graph, rows))
            return values[rows] + self.out(hidden.relu_())

        return _by_rows(changed, values, in_place=True)


class SceneNetwork(nn.Module):
    """From a pyramid and (M, INPUTS) to logits (M, classes) and features (M, FEATURES)."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.inputs = nn.Linear(INPUTS, 2 * WIDTHS[0], bias=False)
        # So a measurement that training never saw has no effect, and fine-tuning can still take it up.
        nn.init.zeros_(self.inputs.weight[:, :MEASURED])
        self.shapes = nn.ModuleList(nn.Linear(SHAPE, 2 * width) for width in WIDTHS)
        self.entries = nn.ModuleList(nn.Linear(2 * width, width) for width in WIDTHS)
        self.down = nn.ModuleList(
            nn.ModuleList(_Block(width) for _ in range(blocks))
            for width, blocks in zip(WIDTHS, _BLOCKS_DOWN, strict=True)
        )
        self.pooled = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(fine), nn.Linear(fine, 2 * coarse))
            for fine, coarse in pairwise(WIDTHS)
        )
        self.lifted = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(coarse), nn.Linear(coarse, fine)) for fine, coarse in pairwise(WIDTHS)
        )
        self.up = nn.ModuleList(map(_Block, WIDTHS[:-1]))
        self.norm = nn.LayerNorm(FEATURES)
        self.head = nn.Linear(FEATURES, classes)

    def forward(
        self, levels: list[Level], inputs: np.ndarray, dtype: torch.dtype, progress: Progress = silent
    ) -> tuple[Tensor, Tensor]:
        return self.read_out(self.describe(levels, inputs, dtype, progress))

    def read_out(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and features for any rows of what `describe` gives."""
        features = self.norm(values.float())
        return self.head(features), features

    def describe(
        self, levels: list[Level], inputs: np.ndarray, dtype: torch.dtype, progress: Progress = silent
    ) -> Tensor:
        device = self.head.weight.device
        graphs, skips = [_Graph(level, device, dtype) for level in levels], []
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            idle = len(levels[0].shape) - len(inputs)
            arriving = graphs[0].tensor(np.pad(inputs, ((0, idle), (0, 0))) if idle else inputs)
            for depth, graph in enumerate(graphs):
                values = self._entered(depth, graph.shape, arriving, dtype)
                for block in self.down[depth].children():
                    progress("Segmenting", 0.1 * depth)
                    values = block(values, graph).to(dtype)
                if depth < len(self.pooled):
                    skips.append(values)
                    arriving = _Pooled.apply(values.relu(), graph.parents)
            for depth in reversed(range(len(skips))):
                progress("Segmenting", 0.8 - 0.1 * depth)
                values = _Lifted.apply(self.lifted[depth](values), graphs[depth].parents).add_(skips.pop())
                values = self.up[depth](values, graphs[depth]).to(dtype)
        return values[: len(inputs)]

    def _entered(self, depth: int, shape: Tensor, arriving: Tensor, dtype: torch.dtype) -> Tensor:
        """A level's first values, from its shapes and what arrives: the inputs, or the level below."""
        adapt = self.pooled[depth - 1] if depth else self.inputs

        def entered(rows: slice) -> Tensor:
            hidden = self.shapes[depth](shape[rows].to(dtype)).add_(adapt(arriving[rows].to(dtype)))
            return self.entries[depth](hidden.relu_())

        return _by_rows(entered, shape)

    def parameter_groups(self) -> list[dict]:
        named = list(self.named_parameters())
        hidden = {
            name
            for name, tensor in named
            if tensor.dim() > 1 and not name.startswith(("inputs", "shapes", "head"))
        }
        return [
            {"params": [tensor for name, tensor in named if name in hidden], "muon": True},
            {"params": [tensor for name, tensor in named if name not in hidden]},
        ]


def load_network(path: Path) -> tuple[SceneNetwork, dict[str, Tensor], dict[str, Any]]:
    """The network of a model or checkpoint, any state of the optimizer, and the training's record."""
    tensors, record = load_weights(path, SCENE_KIND)
    state = pop_optimizer_state(tensors)
    network = SceneNetwork(len(record["design"]["classes"]["classes"]))
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        raise PointViewerError(f"{path}: its weights do not fit the scene network") from error
    return network, state, record["training"]


def _sums_by_parent(values: Tensor, parents: Tensor) -> tuple[Tensor, Tensor]:
    """The sums (P, C) of each parent's children, and how many (P,) they are."""
    counts = torch.bincount(parents)
    return functional.embedding_bag(
        parents.argsort(stable=True), values.contiguous(), counts.cumsum(0) - counts, mode="sum"
    ), counts


class _Pooled(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, parents: Tensor) -> Tensor:
        sums, counts = _sums_by_parent(values, parents)
        context.parents, context.counts = parents, counts[:, None].clamp(min=1)
        return sums / context.counts

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return (gradient / context.counts).index_select(0, context.parents), None


class _Lifted(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, parents: Tensor) -> Tensor:
        context.parents = parents
        return values.index_select(0, parents)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _sums_by_parent(gradient, context.parents)[0], None
