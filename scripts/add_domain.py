"""Stores in a part model what its training shapes look like, as training does, and leaves its weights alone.

Usage: python scripts/add_domain.py DATASET MODEL...
"""

import json
import sys
from pathlib import Path

from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from pointviewer.progress import silent
from pointviewer.segmentation.catalog import model_info
from pointviewer.segmentation.parts.domain import Domain
from pointviewer.segmentation.parts.settings import TrainingSettings
from pointviewer.segmentation.parts.training_data import read_training_data


def add_domain(dataset: Path, path: Path) -> None:
    data = read_training_data(dataset, TrainingSettings(), model_info(path).design.axes, silent)
    domain = Domain.of(shape.points for shape in data.train)
    with safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["pointviewer"])
    header["record"]["training"]["trained_on"] = sorted(data.trained_on)
    arrays = {f"domain.{name}": array for name, array in vars(domain).items()}
    save_file(load_file(path) | arrays, path, {"pointviewer": json.dumps(header)})
    print(f"{path}: {len(data.train)} shapes, thresholds {domain.thresholds}")


if __name__ == "__main__":
    for model in sys.argv[2:]:
        add_domain(Path(sys.argv[1]), Path(model))
