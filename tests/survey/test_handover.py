from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
import trimesh
from alignment.scans import error, motion
from formats.las_files import stored
from survey.made_up import CLOUDS, POSES, bracket, ties

import pointviewer as pv
from pointviewer import paging
from pointviewer.errors import PointViewerError
from pointviewer.geometry.rigid import move
from pointviewer.survey import edits, nearby
from pointviewer.survey.carrying import carried_labels
from pointviewer.survey.distances import measure
from pointviewer.survey.document import SiteDocument
from pointviewer.survey.handover import Handover
from pointviewer.survey.report import report_page
from pointviewer.survey.scene import shifted
from pointviewer.survey.solving import Aligner, usable_clouds
from pointviewer.survey.state import Limits

UP = np.array([0.0, 0, 1])


def floors(folder, heights):
    """Sparse scans of one floor, each with points of its own, at these heights."""
    for number, height in enumerate(heights):
        points = np.random.default_rng(number).uniform(0, 5, (3000, 3)) * (1, 1, 0) + (5e5, 5e6, height)
        points[7] = np.nan
        pv.write(folder / f"{number}.ply", pv.PointCloud(points))
    return SiteDocument.open([folder]).survey


def test_distances_are_to_the_nearest_other_surface_and_not_to_its_points(tmp_path):
    found = measure(floors(tmp_path, [0, 0.5, 0.004, 30, 0.51]), range(5)).by_scan
    medians = [np.nanmedian(found[scan]) for scan in range(5)]
    assert medians == pytest.approx([0.004, 0.01, 0.004, 29.49, 0.01], rel=0.05)
    assert all(np.flatnonzero(np.isnan(own)).tolist() == [7] for own in found.values())


def test_distances_are_saved_as_a_field_in_the_unit_of_the_file(tmp_path):
    points = np.random.default_rng(0).uniform(0, 20, (4000, 3)) * (1, 1, 0)
    clouds = [stored(points + 0.1 * place * UP, "feet", tmp_path / f"{place}.las") for place in range(2)]
    survey = SiteDocument.open([tmp_path]).survey
    distances = measure(survey, [0, 1])
    assert list(distances.by_scan) == [1] and np.median(distances.sample) == pytest.approx(0.1, abs=0.005)
    pv.write(tmp_path / "out.las", Handover(survey).with_distances(distances).cloud)
    saved = pv.read(tmp_path / "out.las")
    assert (
        np.allclose(saved.points, clouds[1].points, rtol=0, atol=0.01)
        and saved.source.crs == clouds[0].source.crs
    )
    assert np.median(saved.fields["distance"]) == pytest.approx(
        np.median(saved.points[:, 2] - clouds[0].points[:, 2]), 0.02
    )


@pytest.fixture
def part(tmp_path):
    """A scan of the bracket in a pose of its own. Its first points are a dent of 2 cm."""
    points = trimesh.sample.sample_surface(bracket(), 12_000, seed=0)[0]
    dent = (np.abs(points[:, :2] - (0.8, 0.8)).max(axis=1) < 0.15) & (points[:, 2] == 0.2)
    points = np.vstack([points[dent] - (0, 0, 0.02), points[~dent & (points[:, 2] > 0)]])
    pv.write(tmp_path / "scan.ply", pv.PointCloud(move(points, np.linalg.inv(motion(1)))))
    return tmp_path / "scan.ply", int(dent.sum())


@pytest.mark.parametrize("suffix", [".stl", ".obj", ".off", ".ply"])
def test_a_scan_is_measured_against_the_faces_of_a_mesh(part, tmp_path, suffix):
    bracket().export(tmp_path / f"model{suffix}")
    survey = SiteDocument.open([tmp_path]).survey.placed([1], motion(1), "matrix")
    (found,) = measure(survey, [0, 1]).by_scan.values()
    assert found[: part[1]] == pytest.approx(0.02, abs=1e-6) and np.quantile(found[part[1] :], 0.999) < 1e-6


def test_a_part_in_millimeters_is_not_said_to_be_in_meters(tmp_path):
    for factor, text in ((1, "25.0 cm"), (30, "0.25")):
        bracket().apply_scale(factor).export(tmp_path / "model.stl")
        assert SiteDocument.open([tmp_path]).survey.members.length_text(0.25) == text


def test_a_mesh_is_aligned_by_its_surface(part, tmp_path):
    bracket().export(tmp_path / "model.stl")
    scan, model = pv.read(part[0]), pv.read(tmp_path / "model.stl")
    assert len(model) < 30
    result = pv.align(scan, model, "fpfh")
    assert result.verdict == "aligned" and error(result.transform, motion(1), scan) < 0.002
    survey = edits.swapped(SiteDocument.open([tmp_path]).survey)
    survey = Aligner().refine(
        survey.placed([1], shifted(np.full(3, 0.02)) @ np.linalg.inv(motion(1)), "hand")
    )
    assert error(survey.between(0, 1), motion(1), scan) < 0.002 and list(measure(survey, [0, 1]).by_scan) == [
        0
    ]
    assert np.count_nonzero(Handover(survey).merged().cloud.fields["scan"] == 1) > 10_000


def test_only_joined_scans_are_handed_over_and_each_point_says_its_scan(site, tmp_path):
    handover = Handover(edits.with_fixed(edits.dragged(site.survey, [1], shifted(9 * UP)), [2]))
    merged = handover.merged().cloud
    handover.save_moved(tmp_path / "moved", lambda path: None)
    handover.save_poses(tmp_path / "poses.txt")
    assert sorted(path.name for path in (tmp_path / "moved").glob("*.ply")) == ["s0.ply", "s2.ply", "s3.ply"]
    assert np.unique(merged.fields["scan"]).tolist() == [0, 2, 3]
    for scan in (0, 2, 3):
        wanted = move(CLOUDS[scan].points, POSES[scan])
        assert np.abs(merged.points[merged.fields["scan"] == scan] - wanted).max() < 0.02
        assert np.abs(pv.read(tmp_path / "moved" / f"s{scan}.ply").points - wanted).max() < 0.02
        assert np.allclose(np.loadtxt(tmp_path / "poses.txt")[scan], POSES[scan, :3].ravel(), atol=0.02)


def test_the_scans_own_files_are_never_replaced_nor_used_once_they_have_changed(site):
    handover, folder = Handover(site.survey), site.path.parent
    with pytest.raises(PointViewerError, match="is one of the scans"):
        handover.save_moved(folder, lambda path: None)
    pv.write(folder / "s2.ply", CLOUDS[0])
    with pytest.raises(PointViewerError, match=r"s2\.ply: its points have changed"):
        handover.merged()


def test_the_report_has_the_figures_and_a_picture_and_names_stay_text(site):
    name = "<script>$x$ & 北</script>"
    site.survey.members[1].name = name
    points = tuple(point._replace(name=name + point.name) for point in ties(1, 0))
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(page := report_page(replace(site.survey, points=points), name, UP))
    assert "script" not in tags and texts.count(name) == 3 and f"{name}4" in texts
    assert "Aligned" in texts and "holds" in texts and page.count("data:image/png;base64,iVBOR") == 1


def hills(folder, count):
    """Scans of one bent surface, each a little higher and farther east, labeled in stripes."""
    for number in range(count):
        x, y = np.random.default_rng(number).uniform(0, 20, (2, 30_000)) + np.array([[3 * number], [0]])
        cloud = pv.PointCloud(np.column_stack([x, y, np.sin(x) + 0.01 * number]), labels=y.astype(int) % 3)
        pv.write(folder / f"{number}.ply", cloud)
    return SiteDocument.open([folder]).survey


@pytest.mark.parametrize("count", [2, 3])
def test_region_by_region_the_distances_are_the_same(tmp_path, monkeypatch, count):
    survey = hills(tmp_path, count)
    whole = measure(survey, range(count)).by_scan
    monkeypatch.setattr(nearby, "REGION_BLOCKS", 6)
    sizes = [len(searched[0]) for _, searched, _ in nearby.regions(survey, [1], [0], 0.1, lambda *_: None)]
    assert max(sizes) < 15_000
    for scan, found in measure(survey, range(count)).by_scan.items():
        assert found == pytest.approx(whole[scan], abs=1e-6)


def test_labels_go_only_to_near_points_from_labeled_ones(tmp_path):
    giver = pv.PointCloud([[np.nan, 0, 0], [0, 0, 0], [1, 0, 0], [2, 0, 0]], labels=np.array([9, 3, 0, 4]))
    taker = pv.PointCloud([[2.05, 0, 9], [1, 0, 9], [np.nan, 0, 0], [0, 0, 9.2], [0, 0, 9.01]])
    pv.write(tmp_path / "a.ply", taker)
    pv.write(tmp_path / "b.ply", giver)
    survey = SiteDocument.open([tmp_path]).survey.placed([1], shifted([0, 0, 9]), "hand")
    rows, labels, _ = carried_labels(survey, 1, 0.1, {})
    assert (rows.tolist(), labels.tolist()) == ([0, 4], [4, 3])
    with pytest.raises(PointViewerError, match=r"a\.ply: has no labels"):
        carried_labels(survey, 0, 0.1, {})


def test_large_scans_give_the_same_results_on_the_disk(tmp_path, monkeypatch, request):
    def results(survey):
        limited = replace(survey, limits=Limits(classes=(1,), region=((5, 5, -9), (15, 15, 9))))
        return [
            measure(survey, [0, 1]).by_scan[1],
            *carried_labels(survey, 0, 0.2, {})[:2],
            usable_clouds(limited, {})[0].points,
            Handover(survey).moved(1).cloud.points,
            Handover(survey).merged().cloud.fields["scan"],
        ]

    survey = hills(tmp_path, 2).placed([1], shifted([0.5, 0, 0]), "hand")
    in_memory = results(survey)
    request.getfixturevalue("paged")
    monkeypatch.setattr(nearby, "REGION_BLOCKS", 6)
    for found, wanted in zip(results(survey), in_memory, strict=True):
        assert paging.is_paged(found) and np.allclose(found, wanted, atol=1e-6)
