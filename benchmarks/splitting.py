"""How well Split Class into Objects finds true objects: python benchmarks/splitting.py DATA"""

import sys
from pathlib import Path

import numpy as np

import pointviewer as pv
from pointviewer.geometry.pieces import find_pieces


def scores(paths, value):
    """For each true object of 50 points or more, its IoU with the piece that holds most of it."""
    for cloud in map(pv.read, paths):
        rows = np.flatnonzero((cloud.labels == value) & cloud.finite_mask())
        if len(rows) and cloud.instances is not None:
            pieces, ids = find_pieces(cloud.points[rows]), cloud.instances[rows]
            for true in (ids == number for number in np.unique(ids[ids > 0])):
                if true.sum() >= 50:
                    found = pieces == np.bincount(pieces[true] + 1).argmax() - 1
                    yield (true & found).sum() / (true | found).sum()


def main(data):
    scenes = Path(data) / "scenes"
    for name, paths, value in (
        ("SemanticKITTI's cars", sorted(scenes.glob("kitti/**/00000[09].bin")), 10),
        ("PandaSet's cars", sorted(scenes.glob("pandaset/**/*0.bin")), 13),
        ("things on tables", sorted(scenes.glob("tabletop/**/*.p[lc][yd]"))[::3], 2),
    ):
        found = [*scores(paths, value)]
        print(f"{name}: {100 * np.mean(found):.1f} IoU over {len(found)} objects")


if __name__ == "__main__":
    main(sys.argv[1])
