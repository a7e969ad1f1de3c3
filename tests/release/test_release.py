"""What release 0.1.0 stored opens whole, and what its manual showed still runs. See write_stored.py."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from manual import blocks, commands
from projects import paint, recovered, stored, window

import pointviewer as pv
from pointviewer.project.presets import AIRPLANE
from pointviewer.project.provenance import Author
from pointviewer.segmentation.catalog import list_models
from pointviewer.segmentation.label_map import load_mapping
from pointviewer.user_folders import user_folder


@pytest.fixture
def expected(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("stored-0.1.0.zip"), tmp_path)
    return json.loads((tmp_path / "expected.json").read_text())


def assert_holds(scan, state):
    authors = np.where(scan.labels.authors == Author.APPROVED, Author.MODEL, scan.labels.authors)
    assert scan.labels.values.tolist() == state["labels"] and authors.tolist() == state["authors"]
    assert scan.status == state.get("status", "pre-labeled") and scan.classes.get(2).name == "Flügel"


def assert_all_opens(root, expected):
    for name, state in expected["files"].items():
        assert_holds(stored(root / name), state)
    for folder in ("plain", "drive/velodyne"):
        assert load_mapping(AIRPLANE, root / folder) == {2: 1, 3: 2, 4: 3, 5: 4}
    model = pv.load_model(list_models(root / "drive/velodyne")[-1].path)
    cloud = pv.read(root / "plain/a.ply")
    assert model.name == "mine" and not model.misfit(cloud)
    assert np.mean(model.predict(cloud).labels == expected["predicted"]) > 0.99


def test_labels_records_classes_maps_and_models_open_and_looking_changes_nothing(tmp_path, expected):
    before = sorted(tmp_path.rglob("*"))
    assert_all_opens(tmp_path, expected)
    assert sorted(tmp_path.rglob("*")) == before


def test_the_first_save_moves_our_files_out_of_a_data_sets_folders(tmp_path, expected):
    backups = {path.read_bytes() for path in tmp_path.rglob("backups/*")}
    for name in ("plain/a.ply", "drive/velodyne/000000.bin", "shapes/train_data/Jet/0.pts"):
        project, scan = window(tmp_path / name)
        paint(project, scan, [99], 4)
        project.save()
        expected["files"][name]["labels"][99], expected["files"][name]["authors"][99] = 4, Author.USER
        if "plain" not in name:
            assert {path.suffix for path in scan.path.parent.iterdir()} == {scan.path.suffix}
            assert {path.suffix for path in scan.source.label_path.parent.iterdir()} <= {".label", ".seg"}
    assert_all_opens(tmp_path, expected)
    assert backups <= {path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


def test_journals_are_recovered(tmp_path, expected):
    user_folder("journals").mkdir()
    for name, state in expected["journals"].items():
        path = tmp_path / name
        # The name that the release gives the journal of a file at this path.
        identity = (
            os.fsencode(path.resolve())
            + f"300 {state['field'] or ''}".encode()
            + pv.read(path).points.tobytes()
        )
        journal = user_folder("journals") / f"{hashlib.sha256(identity).hexdigest()[:32]}.journal"
        shutil.copy(tmp_path / f"{path.name}.journal", journal)
        project, scan = recovered(path)
        project.save()
        assert_holds(scan := stored(path), state)
        assert scan.classes.get(5).name == "gear" and not journal.exists()


def test_a_damaged_record_of_the_release_does_not_keep_the_cloud_shut(tmp_path, expected):
    (tmp_path / "plain/.pointviewer/b.pts.review.npz").write_bytes(b"PK\3\4 cut off")
    scan = stored(tmp_path / "plain/b.pts")
    assert scan.labels.values.tolist() == expected["files"]["plain/b.pts"]["labels"]
    assert scan.status == "pre-labeled" and "b.pts.review.npz" in scan.notes[0]


def test_the_releases_commands_and_python_still_run(cli, tmp_path, expected, monkeypatch):
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    assert len(commands(tmp_path / "commands.md")) == 7
    for arguments in commands(tmp_path / "commands.md"):
        status, _, message = cli(*arguments)
        assert status == 0, (arguments, message)
    exec("\n".join(blocks(tmp_path / "commands.md", "python")), {})
