import io
from functools import partial

import numpy as np
import pytest
from formats.las_files import stored
from projects import stored as stored_scan
from PySide6.QtWidgets import QApplication
from scipy.spatial import cKDTree

import pointviewer as pv
from pointviewer.project.provenance import Status
from pointviewer.samples.room import room_pair, room_truth
from pointviewer.survey.solving import Aligner
from pointviewer.survey.state import SOURCE

YELLOW, BLUE = "#ffb400", "#00a6ed"


def move(points, transform):
    return points @ transform[:3, :3].T + transform[:3, 3]


@pytest.fixture
def tab(user, tmp_path):
    """The room pair in the Align tab; the source is labeled by which half of it a point is in."""
    source, target = room_pair()
    source.labels = 1 + (source.points[:, 0] > np.median(source.points[:, 0]))
    user.window.tabs.setCurrentIndex(1)
    for name, cloud in (("source.ply", source), ("target.ply", target)):
        pv.write(tmp_path / name, cloud)
        user.open(tmp_path / name)
    return user.window.align


def test_align_look_export_and_carry_labels(user, tab, tmp_path):
    source, target = (scan.cloud for scan in tab.editor.survey.members[::-1])
    before = user.picture()
    assert user.pixels_in(YELLOW, before).sum() > 3000 and user.pixels_in(BLUE, before).sum() > 3000
    assert not user.window.commands["carry_to_target"].isEnabled()
    user.key("F5")
    assert tab.report.verdict.text().startswith("Aligned") and "Overlap" in tab.report.figures.text()
    user.key("Ctrl+Shift+C")
    transform = np.loadtxt(io.StringIO(QApplication.clipboard().text()))
    gaps, partners = cKDTree(target.points).query(move(source.points, transform))
    assert np.mean(gaps < 0.03) > 0.3
    twin = gaps.argmin()
    assert np.allclose(
        user.pixel_of(source.points[twin]), user.pixel_of(target.points[partners[twin]], item=1), atol=1
    )
    user.key("Alt+1")
    assert np.abs(user.picture() - before).mean() < 0.5

    user.key("Alt+3")
    user.menu("matches")
    assert len(user.viewport.panes[0].lines) > 10
    user.menu("matches")
    for coloring in ("Remaining Distance", "Own Colors"):
        user.choose(tab.color_chooser, coloring)
        assert user.pixels_in(BLUE).sum() < 1000
        assert tab.distances.isVisible() == (coloring == "Remaining Distance")

    for command, name in (
        ("save_matrix", "pose.txt"),
        ("save_moved", "moved.ply"),
        ("save_merged", "both.ply"),
    ):
        user.answers.append(tmp_path / name)
        user.menu(command)
    assert np.array_equal(np.loadtxt(tmp_path / "pose.txt"), transform)
    moved = pv.read(tmp_path / "moved.ply")
    assert np.allclose(moved.points, move(source.points, transform)) and np.array_equal(
        moved.labels, source.labels
    )
    assert len(pv.read(tmp_path / "both.ply")) == len(source) + len(target)

    user.menu("carry_to_target")
    assert user.window.tabs.currentIndex() == 0 and user.document.path.name == "target.ply"
    back, nearest = cKDTree(moved.points).query(target.points)
    near = back <= tab.editor.survey.result.settings.inlier_distance
    assert np.array_equal(user.document.labels, np.where(near, source.labels[nearest], 0))
    user.key("Ctrl+S")
    assert stored_scan(tmp_path / "target.ply").status == Status.PRELABELED
    user.key("Ctrl+Z")
    assert not user.document.has_labels()


def test_pairs_picked_by_hand_find_the_pose_and_can_be_undone(user, tab):
    source, target = (scan.cloud for scan in tab.editor.survey.members[::-1])
    truth = pv.align(source, target).transform
    gaps, partners = cKDTree(target.points).query(move(source.points, truth))
    user.key("K")
    rng = np.random.default_rng(0)
    for row in rng.permutation(np.flatnonzero(gaps < 0.01))[:400]:
        twins = source.points[row], target.points[partners[row]]
        pixels = [user.pixel_of(point, pane=side) for side, point in enumerate(twins)]
        if len(tab.editor.survey.points) < 4 and all(map(user.shows, twins, pixels)):
            for pixel in pixels:
                user.click(pixel)
    user.menu("align_pairs")
    assert tab.editor.survey.pair_pose.verdict == "aligned"
    assert np.abs(tab.editor.survey.pair_pose.transform - truth).max() < 0.02
    user.key("F6")
    user.key("Ctrl+Z")
    user.key("Ctrl+Z")
    assert tab.editor.survey.result is None and len(tab.editor.survey.points) == 4


def test_a_result_from_the_command_is_shown(user, tab):
    target, source = (scan.cloud for scan in tab.editor.survey.members)
    result = pv.align(source, target, start=room_truth())
    tab.show_alignment(source, target, result)
    assert tab.report.verdict.text() == "Aligned" and tab.names[SOURCE].text() == "Source: source.ply"
    assert np.allclose(tab.editor.space.survey.between(SOURCE, 0), result.transform)


def test_cancel_and_swap_drop_a_running_alignment(user, tab):
    for interrupt in (tab.progress.cancel_button.click, partial(user.menu, "swap", wait=False)):
        with user.holding(Aligner, "_as_pair"):
            user.key("F5", wait=False)
            assert tab.progress.isVisible()
            interrupt()
        user.settle()
        assert tab.editor.survey.result is None
    assert tab.names[SOURCE].text() == "Source: target.ply"


def test_noise_is_not_aligned_and_identical_points_get_a_message(user, tab, tmp_path):
    pv.write(tmp_path / "noise.ply", pv.PointCloud(np.random.default_rng(0).uniform(0, 3, (20_000, 3))))
    pv.write(tmp_path / "dot.ply", pv.PointCloud(np.ones((500, 3))))
    user.open(tmp_path / "noise.ply")
    user.key("F5")
    assert tab.editor.survey.pair_pose.verdict != "aligned" and "by hand" in tab.report.reason.text()
    assert not user.window.commands["carry_to_source"].isEnabled()
    user.open(tmp_path / "dot.ply")
    user.answers.append("OK")
    user.key("F5")
    assert "dot.ply" in user.messages[0]


def test_the_sample_pair_and_the_annotated_cloud_fill_the_slots(user):
    user.menu("sample_airplane")
    user.menu("sample_room")
    user.menu("take_target")
    assert [name.text() for name in user.window.align.names.values()] == [
        "Source: room_a.ply",
        "Target: airplane.ply",
    ]


def test_a_scan_in_degrees_is_drawn_on_one_in_feet_and_saved_in_its_crs(user, tmp_path):
    user.window.tabs.setCurrentIndex(1)
    clouds = []
    for scan, kind in zip(room_pair(), ("degrees", "feet"), strict=True):
        clouds.append(stored(scan.points[::3] * 10, kind, tmp_path / f"{kind}.las"))
        user.open(clouds[-1].source.path)
    assert user.pixels_in(YELLOW).sum() > 1000 and user.pixels_in(BLUE).sum() > 1000
    user.key("F5")
    assert user.window.align.editor.survey.pair_pose.verdict == "aligned"
    source, target = user.viewport.panes[0].items
    gaps, _ = cKDTree(target.index.positions).query(move(source.index.positions, source.placement))
    assert np.mean(gaps < 0.3) > 0.3
    user.answers += [tmp_path / "moved.laz", "OK"]
    user.menu("save_moved")
    assert pv.read(tmp_path / "moved.laz").source.crs == clouds[1].source.crs


def test_a_wrong_scale_is_reported_and_then_found(user, tmp_path):
    source, target = room_pair()
    user.window.tabs.setCurrentIndex(1)
    for name, cloud in (("large.ply", pv.PointCloud(1.05 * source.points)), ("target.ply", target)):
        pv.write(tmp_path / name, cloud)
        user.open(tmp_path / name)
    tab = user.window.align
    user.key("F5")
    assert (
        not tab.report.verdict.text().startswith("Aligned") and "5.0% too large" in tab.report.reason.text()
    )
    tab.options.scale.click()
    user.key("F6")
    assert tab.report.verdict.text().startswith("Aligned")
    assert all(words in tab.report.figures.text() for words in ("mm apart", "moved ", "scaled by 0.952"))
