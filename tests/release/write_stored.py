"""Writes stored-0.1.0.zip: one small example of everything that release 0.1.0 stores.

Run it with the Python of an installed 0.1.0. It uses that release's own modules, and runs with no other.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from pointviewer.labeling.change import Change
from pointviewer.labeling.classes import AIRPLANE, named_classes
from pointviewer.labeling.history import History
from pointviewer.labeling.journal import Journal
from pointviewer.labeling.review import Status

import pointviewer as pv
from pointviewer.labeling import edits, storage
from pointviewer.samples.airplane import airplane
from pointviewer.segmentation.label_map import save_mapping

CLASSES = named_classes("Rumpf", "Flügel", "tail", "engine")
root = Path(tempfile.mkdtemp())
os.environ["POINTVIEWER_HOME"] = tempfile.mkdtemp()
expected = {"files": {}, "journals": {}}


def state(document):
    return {"labels": document.labels.tolist(), "authors": document.review.authors.tolist()}


def label(name, seed, reviewed=False, crash=False):
    """Pre-labels a new file, corrects twenty points and saves. With `crash`, more is done and not saved."""
    path, plane = root / name, airplane(300, seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    pv.write(path, pv.PointCloud(plane.points))
    document = storage.open_document(path, storage.ReadOptions(), CLASSES)
    history = History(document, Journal(document.cloud))
    journaled_field = document.cloud.source.label_field
    document.set_prediction("made up", CLASSES.values, plane.labels + 1, np.ones(300, np.float32))
    history.do(edits.accept_all(document))
    history.do(edits.paint(document, document.ranks[:20], 2))
    history.do(Change("Mark Reviewed", status=Status.REVIEWED if reviewed else None))
    storage.save(history)
    history.do(edits.paint(document, document.ranks[20:25], 3))
    storage.save(history)
    expected["files"][name] = state(document) | {"status": document.review.status}
    if crash:
        history.do(edits.paint(document, document.ranks[30:60], 4))
        history.do(Change("Add Class", classes=named_classes("Rumpf", "Flügel", "tail", "engine", "gear")))
        history.do(edits.paint(document, document.ranks[50:70], 5))
        history.do(edits.paint(document, document.ranks[70:90], 1))
        history.undo()
        history.journal.flush()
        shutil.copy(history.journal.path, root / f"{path.name}.journal")
        expected["journals"][name] = state(document) | {"field": journaled_field}


label("plain/a.ply", 0, crash=True)
label("plain/b.pts", 1, reviewed=True)
label("plain/c.pcd", 2)
label("plain/d.laz", 3, crash=True)
label("plain/e.npy", 4, reviewed=True)
(root / "drive/labels").mkdir(parents=True)
label("drive/velodyne/000000.bin", 5, crash=True)
label("drive/velodyne/000001.bin", 6, reviewed=True)
(root / "shapes/train_label/Jet").mkdir(parents=True)
label("shapes/train_data/Jet/0.pts", 7)
for folder in ("plain", "drive/velodyne"):
    save_mapping(root / folder, AIRPLANE, {2: 1, 3: 2, 4: 3, 5: 4})

model = root / "drive/velodyne/.pointviewer/models/mine.safetensors"
scratch = Path(tempfile.mkdtemp())
train = ["train", "parts", root / "plain", "--out", scratch / model.name, "--epochs", "1", "--points", "128"]
subprocess.run([sys.executable, "-m", "pointviewer", *train], check=True)
model.parent.mkdir()
shutil.copy(scratch / model.name, model)
expected["predicted"] = pv.load_model(model).predict(pv.read(root / "plain/a.ply")).labels.tolist()
shutil.copy(Path(pv.__file__).parents[1] / "docs" / "commands.md", root)
(root / "expected.json").write_text(json.dumps(expected))
shutil.make_archive(str(Path(__file__).with_name("stored-0.1.0")), "zip", root)
