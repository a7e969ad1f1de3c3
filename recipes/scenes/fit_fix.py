"""Fits the network behind Smart fix in scenes, on simulated scans alone.

PYTHONPATH=recipes/objects:scripts python recipes/scenes/fit_fix.py OUT

A click goes to an error of a bundled model, real or made up, to a class that the model is made to forget,
or anywhere.
"""

import sys
from pathlib import Path

import numpy as np
import solids
import torch
from aerial import airborne_scan
from perceptron import fitted, save
from streets import street_scan

import pointviewer as pv
from pointviewer.geometry.neighbors import kd_tree
from pointviewer.segmentation.scenes.scene import scene_of
from pointviewer.segmentation.scores import class_indices

SCANS, CLICKS, ROWS = 44, 20, 1200
random = np.random.default_rng(0)


def clicks_on(cloud: pv.PointCloud, model: object) -> list[np.ndarray]:
    """For each click, rows of evidence with two more columns: the right answer, and what a mistake costs."""
    # The models know the simulators too well. Stretched and blurred, their scans get errors as real ones do.
    points = cloud.points * random.uniform(0.6, 1.5, 3) + random.normal(
        0, random.uniform(0, 0.05), cloud.points.shape
    )
    scene, rows, _ = scene_of(
        pv.PointCloud(points, fields=cloud.fields if random.random() < 0.5 else {}), model.design.voxel
    )
    encoding, truth = model.encode(scene, "scan"), class_indices(cloud.labels[rows], model.classes.values)
    is_wrong, tables = encoding.classes != truth, []
    # People click where a whole patch is wrong, rather than on a speck.
    solidity = (
        is_wrong[kd_tree(encoding.points).query(encoding.points, 16)[1]].mean(axis=1) ** 3 * is_wrong + 1e-9
    )
    for _ in range(CLICKS):
        aim = random.choice(
            ["patch", "speck", "mislabeled", "new", "anywhere"], p=[0.3, 0.2, 0.22, 0.16, 0.12]
        )
        by_aim = {
            "patch": solidity,
            "speck": is_wrong + 1e-9,
            "mislabeled": 1.02 - encoding.confidence.astype(float),
        }
        chances = by_aim.get(aim, 1 / np.bincount(truth)[truth] ** 0.7)
        voxel = random.choice(len(truth), p=chances / chances.sum())
        given = truth[voxel]
        if aim == "mislabeled":  # something small that the simulators lack, or that a user classes otherwise
            given = random.choice(np.setdiff1d(truth, given))
        around, evidence = encoding.evidence(voxel, given, given if aim == "new" else None)
        is_same, is_given = truth[around] == given, (encoding.classes[around] == given) & (aim != "new")
        if aim == "mislabeled":
            is_same |= (truth[around] == truth[voxel]) & (np.arange(len(around)) < 150 ** random.random())
        # Spoiling a right label is worse than leaving a wrong one. A new class has only clicks to go by.
        spoiling = 0.7 if aim == "new" else 3
        costs = np.where(is_same, np.where(is_given, 0.05, 1), np.where(is_wrong[around], 0.2, spoiling))
        near = (random.random(ROWS) ** 2 * len(around)).astype(int)
        tables.append(np.column_stack([evidence, is_same, costs])[near])
    return tables


def main(out: Path) -> None:
    tables, models = [], [(airborne_scan, pv.load_model("airborne")), (street_scan, pv.load_model("street"))]
    for number in range(SCANS):
        solids.seed(1, number)
        make, model = models[number % 2]
        tables += clicks_on(make(), model)
    table = torch.from_numpy(np.vstack(tables)).float()

    def loss(network: torch.nn.Module) -> torch.Tensor:
        batch = table[torch.randint(len(table), (2048,))]
        return torch.nn.functional.binary_cross_entropy_with_logits(
            network(batch[:, :-2])[:, 0], batch[:, -2], batch[:, -1]
        )

    save(fitted(table.shape[1] - 2, 48, loss, 4000), "fix", out)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
