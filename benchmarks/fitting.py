"""Which clouds a model takes for its kind: python benchmarks/fitting.py DATA"""

import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from made_up_shapes import made_up_shapes

import pointviewer as pv
from pointviewer.samples.airplane import airplane
from pointviewer.segmentation.parts.axes import POSES, turn_from
from pointviewer.segmentation.parts.domain import Domain

_SCANS = {
    "rooms": ("scans/test/redkitchen", "scans/test/mit_lab", "scans/train", "scans/test/corridor"),
    "bunnies": ("scans/test/bunny",),
    "streets": ("scans/test/street", "scenes/kitti", "scenes/pandaset"),
    "tabletops": ("scenes/tabletop",),
    "tiles": ("scenes/terrain", "files/airborne"),
}


def _read(*folders: Path) -> Iterable[np.ndarray]:
    for path in sorted(path for folder in folders for path in folder.rglob("*")):
        if path.suffix in (".pts", ".ply", ".pcd", ".bin", ".laz", ".las"):
            yield pv.read(path).points


def _tell(title: str, fits: Iterable[bool]) -> None:
    fits = list(fits)
    print(f"{title}: {sum(fits)} of {len(fits)} fit ({100 * np.mean(fits):.1f}%)", flush=True)


def main(data: Path) -> None:
    model, random = pv.load_model(device="cpu"), np.random.default_rng(0)

    def fits(points: np.ndarray) -> bool:
        return model.misfit(pv.PointCloud(points)) is None

    def roughened(points: np.ndarray) -> np.ndarray:
        """A fifth of the points, with noise of 1% of the radius, in any pose."""
        noise = 0.01 * np.linalg.norm(points - points.mean(axis=0), axis=1).max()
        return random.normal(points[::5], noise) @ turn_from(*POSES[random.integers(24)])

    planes = list(_read(data / "parts/airplane/val_data"))
    _tell("validation airplanes", map(fits, planes))
    _tell("the same, roughened", map(fits, map(roughened, planes)))
    _tell("sample airplanes", (fits(airplane(100 * 2**seed, seed).points) for seed in range(11)))
    # The training airplanes are far more varied, so each tenth is tried as if unseen.
    planes, unseen, rough = list(_read(data / "parts/airplane/train_data")), [], []
    for fold in range(10):
        domain = Domain.of(points for place, points in enumerate(planes) if place % 10 != fold)
        unseen += map(domain.holds, planes[fold::10])
        rough += map(domain.holds, map(roughened, planes[fold::10]))
    _tell("training airplanes, cross-validated", unseen)
    _tell("the same, roughened", rough)

    for name, folders in _SCANS.items():
        _tell(name, map(fits, _read(*(data / folder for folder in folders))))
    made_up = defaultdict(list)
    for name, points in made_up_shapes():
        made_up[name].append(fits(points))
    for name, verdicts in made_up.items():
        _tell(f"made-up {name}", verdicts)
    for name in ("vase", "chair"):
        shapes = list(_read(data / "parts" / name))
        _tell(f"{name}s", map(fits, shapes))
        for count in (5, 10, 50):
            domains = [Domain.of(shapes[start : start + count]) for start in range(0, 150, count)][:10]
            _tell(f"  a model of {count}: its kind", (d.holds(s) for d in domains for s in shapes[150:]))
            _tell(f"  a model of {count}: airplanes", (d.holds(s) for d in domains for s in planes[::50]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
