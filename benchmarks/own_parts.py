"""What ten labeled vases teach a new model: python benchmarks/own_parts.py DATA [--seeds N] [--minutes M]

The minutes are those of one core, whatever else the machine does.
"""

import argparse
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import torch
from parts import mean_shape_iou

import pointviewer as pv
from pointviewer.segmentation.dataset import find_splits
from pointviewer.segmentation.parts.settings import TrainingSettings
from pointviewer.segmentation.parts.training import train_parts
from pointviewer.training import loop

TAUGHT, UNSEEN = 10, 50


def trained(vases: list[pv.PointCloud], settings: TrainingSettings, folder: Path) -> Path:
    for number, vase in enumerate(vases):
        pv.write(folder / f"{number}.ply", vase)
    with patch.object(loop, "time", SimpleNamespace(monotonic=time.process_time)):
        train_parts(folder, out := folder / "vases.safetensors", settings)
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=1, help="how many runs, seeded from 0 up")
    parser.add_argument("--minutes", type=float, default=5)
    options = parser.parse_args()
    torch.set_num_threads(1)
    vases = [pv.read(path) for path in sorted(find_splits(options.data / "parts" / "vase")["train"])]
    others = vases[TAUGHT:]
    groups = {"all others": slice(None), "the last": slice(-UNSEEN, None), "between": slice(-UNSEEN)}
    for seed in range(options.seeds):
        with tempfile.TemporaryDirectory() as folder:
            settings = TrainingSettings(minutes=options.minutes, seed=seed, device="cpu")
            model = pv.load_model(trained(vases[:TAUGHT], settings, Path(folder)), "cpu")
            predictions = [model.predict(vase).labels for vase in others]
        for name, group in groups.items():
            iou = mean_shape_iou(others[group], predictions[group])
            print(f"seed {seed}, {name} ({len(others[group])} vases): IoU {iou:.1f}", flush=True)


if __name__ == "__main__":
    main()
