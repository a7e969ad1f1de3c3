"""Spread on land or streets so wide that its voxels would each hold ground, bushes and roofs together.

The scene network sees such a cloud in detail, as for Segment. Spread then works on exemplars: each stands
for the points that look most like it in its part of the map, rather than for those that are nearest.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pointviewer import paging
from pointviewer.cloud import PointCloud
from pointviewer.geometry.cells import for_rows
from pointviewer.geometry.meters import meters_per_unit
from pointviewer.geometry.neighbors import kd_tree
from pointviewer.geometry.sampling import finest_voxel, sample_points
from pointviewer.geometry.tiles import Tile, are_within
from pointviewer.progress import Progress, portion
from pointviewer.segmentation.scenes.correction import FEATURE_STEP
from pointviewer.segmentation.scenes.kinds import AIRBORNE, STREET, kind_of
from pointviewer.segmentation.scenes.network import FEATURES
from pointviewer.segmentation.scenes.scene import MEASURED, Scene, scene_of
from pointviewer.segmentation.scenes.tiles import ChooseTiles
from pointviewer.segmentation.spread import learned
from pointviewer.segmentation.spread.exemplars import Exemplars, unread_fields
from pointviewer.segmentation.spread.features import upright_turn

# How many times as fine as Spread's own voxels the network's are. Below the first, those lose little. The
# second bounds the time.
MIN_REFINEMENT, _MAX_REFINEMENT = 2, 10
_EXEMPLARS_PER_GROUP = 256
_TILES_PER_LESSON = 8


@dataclass(eq=False)
class WideMap:
    """A cloud in the network's M voxels: `rows` (M,) stand for them, and `voxels` (N,) has each row's."""

    cloud: PointCloud
    kind: str
    to_meters: np.ndarray
    scene: Scene
    rows: np.ndarray
    voxels: np.ndarray

    @classmethod
    def of(cls, cloud: PointCloud, limit: int, progress: Progress) -> "WideMap | None":
        """None unless it lies outdoors, and `limit` voxels would be too coarse for it."""
        progress("Sampling", 0)
        if len(cloud) <= limit or len(points := sample_points(cloud.points, 4 * limit)) <= limit:
            return None
        points = (points - np.median(points, axis=0)) * meters_per_unit(cloud)
        if (kind := kind_of(cloud, turn := upright_turn(points))) not in (AIRBORNE, STREET):
            return None
        coarse = finest_voxel(points, limit, portion(progress, 0.1, 0.2))
        if coarse < MIN_REFINEMENT * (voxel := learned.bundled_model(kind).design.voxel):
            return None
        voxel = max(voxel, coarse / _MAX_REFINEMENT)
        to_meters = np.diag(meters_per_unit(cloud)) @ turn
        return cls(cloud, kind, to_meters, *scene_of(cloud, voxel, turn, portion(progress, 0.2, 1)))

    def exemplars(self, limit: int, progress: Progress) -> tuple[Exemplars, np.ndarray]:
        """No more than about `limit`, and for each row (N,) the one that stands for it, or -1."""
        scene, random, share = self.scene, np.random.default_rng(0), min(limit / len(self.scene), 1)
        owner = paging.zeros(len(scene), np.int32, paging.is_paged(scene.points))
        features = paging.zeros((len(scene), FEATURES + MEASURED), np.int8, long=True)
        unread, chosen, count = unread_fields(self.cloud), [], 0
        for voxels, described in self._described(progress):
            rows, owners = paging.take(self.rows, voxels), np.empty(len(voxels), np.int32)
            fields = (
                learned.MEASURED_WEIGHT * _standardized(paging.take(values, rows))
                for values in unread.values()
            )
            looks = np.column_stack([described * np.float32(FEATURE_STEP), *fields]).astype(np.float32)
            by_place = kd_tree(paging.take(scene.points, voxels)[:, :2], balanced=True).indices
            for group in np.array_split(by_place, int(np.ceil(share * len(voxels) / _EXEMPLARS_PER_GROUP))):
                picked, likest = _exemplars_of(looks[group], max(int(share * len(group)), 1), random)
                owners[group], count = count + likest, count + len(picked)
                chosen.append(rows[group[picked]])
            paging.put(owner, voxels, owners)
            paging.put(features, voxels, described)
        exemplars = Exemplars(self.cloud, np.concatenate(chosen), self.voxels, features, self.to_meters)
        return exemplars, for_rows(owner, self.voxels, -1)

    def examples(self, hinted: list[np.ndarray], progress: Progress) -> list[np.ndarray]:
        """The learned features of each class's few `hinted` voxels, as far as a few tiles hold them."""
        places = [paging.take(self.scene.points, voxels) for voxels in hinted]

        def richest(tiles: list[Tile]) -> list[Tile]:
            counts = np.array([[are_within(points, tile.box).sum() for tile in tiles] for points in places])
            # The best tile of every class comes before any class's second best.
            turns = np.where(counts, np.argsort(np.argsort(-counts, axis=1), axis=1), np.inf).min(axis=0)
            chosen = np.argsort(turns)[: max(_TILES_PER_LESSON, len(hinted))]
            return [tiles[number] for number in chosen if np.isfinite(turns[number])]

        found = [
            [described[np.isin(voxels, own)] for own in hinted]
            for voxels, described in self._described(progress, richest)
        ]
        return [np.vstack(parts) for parts in zip(*found, strict=True)]

    def _described(
        self, progress: Progress, choose: ChooseTiles = list
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Some neighboring voxels at a time, with their learned features."""
        model = learned.bundled_model(self.kind)
        for voxels, features in model.features(
            self.scene, lambda _, share: progress("Measuring shapes", share), choose
        ):
            yield voxels, learned.with_measurements(features, paging.take(self.scene.measured, voxels))


def _standardized(values: np.ndarray) -> np.ndarray:
    """By rank, so that neither units nor outliers matter."""
    return np.searchsorted(np.sort(values), values) * (12**0.5 / len(values))


def _exemplars_of(
    looks: np.ndarray, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`count` of (n, F) rows, and for each row the likest of those.

    Half are drawn fairly. The others go to what is unlike them, or a pole would have no exemplar.
    """

    def likest(picked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        squares = looks @ (-2 * looks[picked].T)
        squares += lengths[picked]
        places = squares.argmin(axis=1)
        return places, (squares[np.arange(len(looks)), places] + lengths).clip(0)

    lengths = np.einsum("nf,nf->n", looks, looks)
    fair = random.permutation(len(looks))[: (count + 1) // 2]
    urgency = likest(fair)[1] ** 2 / random.exponential(size=len(looks))
    urgency[fair] = np.inf
    picked = np.argsort(-urgency)[:count]
    return picked, likest(picked)[0]
