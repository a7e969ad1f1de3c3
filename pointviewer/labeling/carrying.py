"""Taking a view along from one file of a folder to the next, whose points may lie elsewhere."""

from dataclasses import dataclass

import numpy as np

from pointviewer.geometry.level import level_frame
from pointviewer.geometry.rigid import compose, move
from pointviewer.labeling.document import Document
from pointviewer.selection.volumes import blocks_within, sample_blocks

_MAX_SIZE_RATIO = 4  # a zoom or a box means nothing in a cloud that is so much larger or smaller


@dataclass(frozen=True, eq=False)
class Passage:
    """How the positions of one document go over into those of the next."""

    shift: np.ndarray  # (3,) to add
    same_place: bool  # as frames of a sequence are, and tiles of a map are not
    motion: np.ndarray | None = None  # (4, 4) where poses tell it; `shift` then holds for the pivot alone

    def of(self, position: np.ndarray) -> np.ndarray:
        return position + self.shift if self.motion is None else move(position[None], self.motion)[0]


def passage_by_poses(old: Document, new: Document, pivot: np.ndarray, rides: bool) -> Passage | None:
    """To the same place in the world, or as seen from the sensor. None unless both are of a sequence."""
    if old.placement is None or new.placement is None or old.path.parent != new.path.parent:
        return None
    ride = new.placement.sensor @ np.linalg.inv(old.placement.sensor) if rides else np.eye(4)
    leave, enter = (compose(np.eye(3), origin) for origin in (old.index.origin, -new.index.origin))
    motion = enter @ np.linalg.inv(new.placement.points) @ ride @ old.placement.points @ leave
    return Passage(move(pivot[None], motion)[0] - pivot, True, motion)


def passage(old: Document, new: Document) -> Passage | None:
    """To the same coordinates where the clouds overlap, else to the same spot and height in the new one.

    None if the two are not alike.
    """
    if not (len(old.index) and len(new.index) and np.allclose(old.up, new.up)):
        return None
    shift, frame = old.index.origin - new.index.origin, level_frame(new.up)
    before, after = (
        np.quantile((index.positions_at(index.sample_ranks()) + offset) @ frame.T, [0.01, 0.99], axis=0)
        for index, offset in ((old.index, shift), (new.index, 0))
    )
    smaller, larger = sorted(float(np.linalg.norm(np.ptp(box, axis=0))) for box in (before, after))
    if larger > _MAX_SIZE_RATIO * smaller:
        return None
    apart = (after - before).mean(axis=0) * (np.abs(frame @ new.up) < 0.5)
    if (np.abs(apart) <= np.maximum(np.ptp(before, axis=0), np.ptp(after, axis=0)) / 2).all():
        return Passage(shift, True)
    return Passage(shift + apart @ frame, False)


def carry_limits(old: Document, new: Document, way: Passage | None) -> list[str]:
    """Hide, lock and clip in `new` as in `old`, unless nothing would be left to see. Returns remarks."""
    remarks = []
    shared = {
        value
        for value in old.hidden | old.locked
        if old.classes.get(value).name == new.classes.get(value).name
    }
    new.hidden, new.locked = old.hidden & shared, old.locked & shared
    if new.hidden and sum(map(new.count, {*new.classes.values, new.classes.unlabeled[0]} - new.hidden)) == 0:
        new.hidden = set()
        remarks.append("All classes are shown again, since this file has only hidden ones.")
    if old.clip is not None:
        new.clip = (old.clip + level_frame(new.up) @ way.shift).astype(np.float32) if way else None
        in_box = sample_blocks(new.index, blocks_within(new.index, new.volumes()), 200_000)
        if new.clip is None or not new.visible(in_box).any():
            new.clip = None
            remarks.append("The clipping is cleared, since it does not fit this file.")
    return remarks
