"""Stores in a part model what its training shapes look like, as training does, and leaves its weights alone.

Usage: python scripts/add_domain.py DATASET MODEL...
"""

import sys
from pathlib import Path

from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from pointviewer.progress import silent
from pointviewer.segmentation.catalog import model_info
from pointviewer.segmentation.parts.axes import turn_from
from pointviewer.segmentation.parts.domain import Domain
from pointviewer.segmentation.parts.settings import TrainingSettings
from pointviewer.segmentation.parts.training_data import read_training_data

dataset, *models = map(Path, sys.argv[1:])
samples = read_training_data(dataset, TrainingSettings(), silent).train
for path in models:
    design = model_info(path).design
    domain = Domain.of(sample.points @ turn_from(design.up, design.forward) for sample in samples)
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
    arrays = {f"domain.{name}": array for name, array in vars(domain).items()}
    save_file(load_file(path) | arrays, path, metadata)
    print(f"{path}: {len(samples)} shapes, thresholds {domain.thresholds}")
