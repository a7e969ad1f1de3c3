import json

import numpy as np
import pytest
from projects import points, stored, write

import pointviewer as pv
from pointviewer.project.provenance import Status

pytestmark = pytest.mark.usefixtures("plugins")


def test_the_manuals_example_segments_and_is_scored(cli, tmp_path):
    source, out = write(tmp_path / "a.ply", labeled=False), tmp_path / "out" / "a.ply"
    status, printed, _ = cli("segment", source, "--out", out, "--model", "high-low", "--json")
    assert status == 0 and json.loads(printed)["model"] == "high-low"
    high, scan = points()[:, 2] > np.median(points()[:, 2]), stored(out)
    assert np.array_equal(scan.labels.values == 2, high)
    assert scan.status == Status.PRELABELED and scan.classes.get(2).name == "high"
    pv.write(out, pv.PointCloud(points(), labels=2 - high), reviewed=True)
    printed = cli("evaluate", "parts", out.parent, "--model", "high-low", "--split", "all", "--json")[1]
    assert json.loads(printed)["iou"] == 0


def test_hints_hold_and_rows_that_are_not_finite_stay_unlabeled():
    cloud = pv.PointCloud(np.array([[0, 0, 0], [0, 0, 1], [0, 0, 2], [np.nan] * 3]))
    prediction = pv.load_model("high-low").predict(cloud, {0: 2})
    assert prediction.labels.tolist() == [2, 1, 2, 0] and prediction.confidence.tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent", "no attribute 'Absent'"),
        ("exits", "no license"),
        ("nameless", "pv.ClassSet"),
        ("fails", "out of luck"),
        ("short", "each of 200 points"),
        ("strange", "label 7"),
        ("unsure", "between 0 and 1"),
    ],
)
def test_a_broken_plugin_is_named_with_its_cause(cli, tmp_path, name, cause):
    status, _, message = cli(
        "segment", write(tmp_path / "a.ply"), "--out", tmp_path / "b.ply", "--model", name
    )
    assert status == 2 and f"{name}: this plug-in of the package broken" in message and cause in message
    assert message.count("\n") == 1 and not (tmp_path / "b.ply").exists()


def test_a_plugin_cannot_change_the_cloud():
    cloud = pv.PointCloud(points(), fields={"heat": points()[:, 0]})
    pv.load_model("meddles").predict(cloud)
    assert np.array_equal(cloud.points, points()) and "heat" in cloud.fields


def test_an_unknown_name_lists_the_plugins_and_none_can_be_trained(cli, tmp_path):
    with pytest.raises(pv.PointViewerError, match="high-low"):
        pv.load_model("highlow")
    assert "is a plug-in" in cli("train", "parts", tmp_path, "--out", tmp_path / "m", "--from", "high-low")[2]
