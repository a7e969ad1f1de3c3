import csv
import json
import shutil

import numpy as np
import pytest
from projects import stored

import pointviewer as pv
from pointviewer.project.provenance import Status
from pointviewer.samples.room import room_pair
from pointviewer.segmentation.dataset import find_splits
from pointviewer.segmentation.evaluation import score_scan
from pointviewer.segmentation.mapped import MappedModel


@pytest.mark.parametrize("name", ["out.ply", "out.seg", "out.laz"])
def test_segment_writes_the_models_labels_and_overwrites_nothing(cli, fleet, tmp_path, name):
    source, out = fleet / "0.pts", tmp_path / name
    status, text, _ = cli("segment", source, "--out", out, "--json")
    written = np.loadtxt(out) if name == "out.seg" else pv.read(out).labels
    assert status == 0 and json.loads(text)["files"][0]["iou"] > 60
    assert np.array_equal(written, pv.load_model().predict(pv.read(source)).labels)
    assert name == "out.seg" or stored(out).status == Status.PRELABELED
    assert cli("segment", source, "--out", out)[0] == 2
    assert cli("segment", source, "--out", out, "--force")[0] == 0


def test_segment_does_not_replace_the_truth_by_way_of_a_label_file(cli, fleet):
    truth = (fleet / "0.seg").read_bytes()
    assert cli("segment", fleet / "0.pts", "--out", fleet / "0.xyz")[0] == 0
    assert stored(fleet / "0.xyz").status == Status.PRELABELED
    assert (fleet / "0.seg").read_bytes() == truth


def test_forcing_a_prediction_over_corrected_labels_keeps_each_version(cli, fleet):
    for value in "12":
        (fleet / "0.seg").write_text(f"{value}\n" * 600)
        assert cli("segment", fleet / "0.pts", "--out", fleet / "0.seg", "--force")[0] == 0
    assert {path.read_text()[0] for path in (fleet / ".pointviewer" / "backups").iterdir()} == {"1", "2"}


def test_a_converted_prediction_is_still_no_ground_truth(cli, fleet, tmp_path):
    cli("segment", fleet / "0.pts", "--out", tmp_path / "predicted.ply")
    assert cli("convert", tmp_path / "predicted.ply", tmp_path / "copy.laz")[0] == 0
    assert stored(tmp_path / "copy.laz").status == Status.PRELABELED


def test_common_slips_get_advice(cli, plane, fleet, tmp_path):
    assert "did you mean segment" in cli("segmnt", "x.ply")[2]
    assert "need a folder" in cli("segment", fleet, "--out", tmp_path / "all.ply")[2]
    for slip in (lambda: pv.load_model().predict(plane.points), lambda: pv.align("a.ply", "b.ply")):
        with pytest.raises(pv.PointViewerError, match="is no cloud"):
            slip()


def test_one_bad_file_does_not_stop_a_folder(cli, fleet, tmp_path):
    (fleet / "2.seg").write_text("1\n2\n")
    status, _, message = cli("segment", fleet, "--out", tmp_path / "out")
    assert status == 2 and "2.seg" in message and len(list((tmp_path / "out").glob("*.pts"))) == 5


def test_other_values_are_never_scored_silently(cli, fleet):
    arguments = ("evaluate", "parts", fleet, "--split", "all", "--json")
    expected = json.loads(cli(*arguments)[1])["iou"]
    for path in fleet.glob("*.seg"):
        np.savetxt(path, np.loadtxt(path) - 1, "%d")
    status, _, message = cli(*arguments)
    assert status == 2 and "--label-map 0:1,1:2,2:3,3:4" in message
    assert json.loads(cli(*arguments, "--label-map", "0:1,1:2,2:3,3:4")[1])["iou"] == expected


def test_scores_export_with_names_as_text(cli, fleet, tmp_path):
    for suffix in (".pts", ".seg"):
        (fleet / f"0{suffix}").rename(fleet / f"=SUM(1){suffix}")
    files = ("--csv", tmp_path / "scores.csv", "--picture", tmp_path / "clicks.png")
    result = json.loads(cli("evaluate", "parts", fleet, "--split", "all", "--clicks", 2, "--json", *files)[1])
    with (tmp_path / "scores.csv").open(encoding="utf-8-sig") as table:
        rows = {row["file"]: float(row["iou"]) for row in csv.DictReader(table)}
    assert "'=SUM(1).pts" in rows and np.mean([*rows.values()]) == pytest.approx(result["iou"], abs=0.01)
    assert result["iou_by_clicks"][2] > result["iou"] and (tmp_path / "clicks.png").exists()


def test_several_categories_need_a_choice(cli, plane, tmp_path):
    for category in ("Glider", "Jet"):
        for kind in ("points", "points_label"):
            (tmp_path / category / kind).mkdir(parents=True)
        np.savetxt(tmp_path / category / "points" / "a.pts", plane.points)
        np.savetxt(tmp_path / category / "points_label" / "a.seg", plane.labels, "%d")
    status, _, message = cli("evaluate", "parts", tmp_path)
    assert status == 2 and "Glider, Jet" in message
    assert json.loads(cli("evaluate", "parts", tmp_path, "--category", "jet", "--json")[1])["shapes"] == 1


def test_a_share_of_the_validation_airplanes(model, real_data):
    folder = real_data / "parts" / "airplane"
    found = [
        score_scan(MappedModel(model), stored(path), clicks=2) for path in find_splits(folder)["val"][::8]
    ]
    before, after = np.mean([(each.iou, each.click_ious[-1]) for each in found], axis=0)
    assert before > 0.85 and after > before + 0.01


@pytest.mark.parametrize("suffix", [".pts", ".ply"])
def test_a_copy_of_what_segment_wrote_is_not_scored_but_the_truth_over_it_is(cli, tmp_path, plane, suffix):
    pv.write(tmp_path / "raw" / f"a{suffix}", pv.PointCloud(plane.points))
    assert cli("segment", tmp_path / "raw", "--out", tmp_path / "pre")[0] == 0
    shutil.copytree(tmp_path / "pre", tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    status, _, message = cli("evaluate", "parts", tmp_path / "copy", "--split", "all")
    assert status == 2 and "reviewed labels" in message
    pv.write(tmp_path / "truth" / f"a{suffix}", plane)
    shutil.copytree(tmp_path / "truth", tmp_path / "pre", dirs_exist_ok=True)
    assert (
        60
        < json.loads(cli("evaluate", "parts", tmp_path / "pre", "--split", "all", "--json")[1])["iou"]
        < 100
    )


def test_without_a_model_named_only_clouds_that_fit_are_labeled(cli, fleet, tmp_path):
    pv.write(fleet / "room.ply", room_pair()[0])
    status, _, message = cli("segment", fleet, "--out", tmp_path / "out")
    assert status == 2 and "room.ply" in message and "Spread" in message and "--model" in message
    assert len(list((tmp_path / "out").glob("*.pts"))) == 6 and not (tmp_path / "out" / "room.ply").exists()
    assert (
        cli("segment", fleet / "room.ply", "--out", tmp_path / "out", "--model", "airplane-pointnet")[0] == 0
    )


def test_a_folder_is_converted_with_its_provenance_past_a_bad_file(cli, fleet, tmp_path):
    assert cli("segment", fleet / "0.pts", "--out", fleet / "0.ply")[0] == 0
    (fleet / "2.seg").write_text("1\n")
    assert "--format" in cli("convert", fleet, tmp_path / "out")[2]
    status, _, message = cli("convert", fleet, out := tmp_path / "not" / "there", "--format", "laz")
    assert status == 2 and "2.seg" in message and len(list(out.glob("*.laz"))) == 6
    assert [stored(out / name).status for name in ("0.ply.laz", "0.pts.laz")] == ["pre-labeled", "reviewed"]
    assert stored(out / "1.laz").classes.unlabeled == (0,)
    assert cli("convert", fleet / "1.pts", tmp_path / "nor" / "here.ply")[0] == 0


def test_the_files_that_a_model_was_trained_on_are_never_its_validation(cli, plane, tmp_path):
    pv.write(tmp_path / "one" / "a.pts", plane)
    model = tmp_path / "mine.safetensors"
    assert cli("train", "parts", tmp_path / "one", "--out", model, "--epochs", 1, "--points", 128)[0] == 0
    arguments = ("evaluate", "parts", tmp_path / "one", "--model", model)
    status, _, message = cli(*arguments)
    assert status == 2 and "no validation" in message and cli(*arguments, "--split", "all")[0] == 0
