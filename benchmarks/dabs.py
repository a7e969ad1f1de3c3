"""A simulated user of Spread, who dabs wherever the prediction is worst."""

from collections.abc import Iterator, Sequence

import numpy as np

from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.geometry.meters import in_meters
from pointviewer.geometry.neighbors import kd_tree, nearest
from pointviewer.segmentation.spread import spread

POINTS_A_DAB = 50


def simulate_dabs(
    cloud: PointCloud, dabs: int, seed: int, unlabeled: Sequence[int] = (0,)
) -> Iterator[dict[int, float]]:
    """After each dab on a labeled cloud, yield each class's IoU, from 0 to 1.

    A dab goes to a random missed point of the worst class, or failing that to a point wrongly given that
    class. Of its nearest points, it labels those of the same true class. Unlabeled points are not scored.
    """
    truth, finite = cloud.labels, np.flatnonzero(cloud.finite_mask())
    if truth is None or not len(scored := finite[~np.isin(truth[finite], unlabeled)]):
        raise PointViewerError(f"{cloud.name}: simulated dabs need a cloud with labels")
    random = np.random.default_rng(seed)
    points = in_meters(cloud).points
    tree = kd_tree(points[finite])
    members = {int(value): truth[scored] == value for value in np.unique(truth[scored])}
    given = {value: np.zeros(len(scored), dtype=bool) for value in members}
    ious = dict.fromkeys(members, 0.0)
    hints: dict[int, int] = {}
    for _ in range(dabs):
        worst = min(ious, key=ious.__getitem__)
        missed = members[worst] & ~given[worst]
        wrong = missed if missed.any() else given[worst] & ~members[worst]
        if wrong.any():
            center = random.choice(scored[wrong])
            around = finite[nearest(tree, points[[center]], POINTS_A_DAB)[1][0]]
            hints |= dict.fromkeys(around[truth[around] == truth[center]].tolist(), int(truth[center]))
            predicted = spread(cloud, hints).labels[scored]
            given = {value: predicted == value for value in members}
            ious = {v: float((members[v] & given[v]).sum() / (members[v] | given[v]).sum()) for v in members}
        yield ious
