"""Draws the manual's picture of the scene models: python benchmarks/scene_pictures.py OUT.png

The scans are simulated, with seeds that no model was trained on, so the picture needs no data set.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import pointviewer as pv

ROOT = Path(__file__).parents[1]
sys.path += [str(ROOT / folder) for folder in ("recipes/scenes", "recipes/objects", "scripts")]


def main(out: Path) -> None:
    import solids
    from aerial import airborne_scan
    from streets import street_scan

    figure = Figure(figsize=(11, 7.4), dpi=90, layout="constrained", facecolor="#19232d")
    for row, name, make in zip(
        figure.subplots(2, 2), ("airborne", "street"), (airborne_scan, street_scan), strict=True
    ):
        solids.seed(9, 2)
        cloud, model = make(), pv.load_model(name)
        x, y, z = cloud.points.T
        order = np.argsort(z - y)
        order = order[np.maximum(abs(x), 1.4 * abs(y))[order] < 24] if name == "street" else order
        titles = "The simulated truth", f"Segment, with {name}"
        for axes, title, labels in zip(row, titles, (cloud.labels, model.predict(cloud).labels), strict=True):
            colors = [model.classes.get(value).color for value in labels[order].tolist()]
            axes.scatter(x[order], 0.7 * (y + z)[order], 1.5, colors, linewidths=0)
            axes.set(aspect=1)
            axes.set_title(title, color="white")
            axes.set_axis_off()
    figure.savefig(out)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
