import shutil

import numpy as np
import pytest
from driver import Driver
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QListWidget
from survey.made_up import CLOUDS, MARKS, POSES, TRUTHS, errors, write_site

import pointviewer as pv
from pointviewer.alignment.sites.files import save_poses
from pointviewer.geometry.rigid import move
from pointviewer.gui.align.points import RESIDUALS, TWIN_X
from pointviewer.gui.annotate.welcome import Welcome
from pointviewer.gui.shell.settings import recent_paths
from pointviewer.survey.diagram import link_curve
from pointviewer.survey.wording import scan_color


def drop(user, *paths):
    files = QMimeData()
    files.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    how = Qt.DropAction.CopyAction, files, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    QApplication.sendEvent(user.window, QDragEnterEvent(QPointF(user.window.rect().center()), *how))
    QApplication.sendEvent(user.window, QDropEvent(QPointF(user.window.rect().center()), *how))
    user.settle()


def pixel_in_site(user, point):
    """Of a place in the site's frame."""
    (x,), (y,), _ = (
        user.viewport.panes[0].projection().project(np.array([point]) - user.window.align.editor.space.origin)
    )
    return float(x), float(y)


def type_into(user, table, row, cell, text):
    table.setFocus()
    table.setCurrentCell(row, cell)
    for letter in text:
        QTest.keyClick(user.window.windowHandle(), letter)
    user.key("Return")


@pytest.fixture
def tab(user, tmp_path):
    user.window.tabs.setCurrentIndex(1)
    drop(user, write_site(tmp_path / "room"))
    user.choose(user.window.align.options.descriptor, "FPFH")
    return user.window.align


@pytest.fixture
def placed(user, tab, tmp_path):
    save_poses(tmp_path / "true.txt", POSES)
    user.answers.append(tmp_path / "true.txt")
    user.menu("load_matrix")
    return tab


def test_two_scans_show_nothing_of_a_site_until_a_third_is_added(user, tmp_path):
    user.window.tabs.setCurrentIndex(1)
    tab, paths = user.window.align, sorted(write_site(tmp_path).glob("*.ply"))
    drop(user, *paths[:2])
    assert not any(part.isVisible() for part in (tab.scan_list, tab.panels, tab.points, tab.options.region))
    drop(user, paths[3])
    user.key("Ctrl+Z")
    assert [name.text() for name in tab.names.values()] == ["Source: s0.ply", "Target: s1.ply"]
    user.answers.append(paths[2])
    user.menu("add_scans")
    assert tab.scan_list.isVisible() and not tab.panels.isVisible() and not tab.names[0].isVisible()


def test_align_cut_fix_save_reopen_and_hand_over(user, tab, tmp_path):
    assert all(user.pixels_in(scan_color(scan)).sum() > 300 for scan in range(4))
    user.key("F5")
    assert tab.report.verdict.text() == "Aligned" and max(errors(tab.editor.survey)) < 0.02
    spots = tab.links.picture.spots()
    user.click(link_curve(spots[0], spots[1])[8], tab.links.picture)
    user.menu("cut_links")
    assert [tab.links.list.selectedItems()[0].text(cell) for cell in (0, 1)] == ["0\N{EN DASH}1", "cut"]
    user.click(spots[2], tab.links.picture)
    user.menu("fix_scans")
    user.key("Ctrl+Z")
    assert not tab.editor.survey.fixed
    user.key("Ctrl+Y")
    user.answers.append("Save")
    user.menu("close_site")
    assert not user.viewport.panes

    user.window.tabs.setCurrentIndex(0)
    drop(user, shutil.move(tmp_path / "room", tmp_path / "moved") / "site.pvsite")
    assert tab.isVisible() and tab.scan_list.list.topLevelItem(2).text(2) == "fixed"
    assert tab.links.list.topLevelItem(0).text(1) == "cut"
    for command, name in (("save_merged", "all.ply"), ("save_moved", "moved"), ("save_report", "site.pdf")):
        user.answers.append(tmp_path / name)
        user.menu(command)
    assert np.bincount(pv.read(tmp_path / "all.ply").fields["scan"]).tolist() == [*map(len, CLOUDS)]
    moved = pv.read(tmp_path / "moved" / "aligned" / "s3.ply")
    assert np.abs(moved.points - move(CLOUDS[3].points, POSES[3])).max() < 0.02
    pdf = (tmp_path / "site.pdf").read_bytes()
    assert pdf.count(b"/Type /Page\n") == 1 and b"/Subtype /Image" in pdf


def test_unsaved_changes_are_offered_after_a_crash(user, placed, tmp_path):
    placed.editor.document.journal.release()
    again = Driver()
    user._watcher.stop()
    again.window.tabs.setCurrentIndex(1)
    again.answers.append("Recover")
    drop(again, tmp_path / "room")
    assert max(errors(again.window.align.editor.survey)) < 1e-6
    assert again.close() and not again.unexpected
    user._watcher.start()


@pytest.mark.parametrize("names", [[""], ["s0.ply", "s1.ply", "s3.ply"]], ids=["folder", "files"])
def test_a_site_that_was_never_saved_is_among_the_recent_only_after_a_crash(user, tmp_path, names):
    user.window.tabs.setCurrentIndex(1)
    folder, editor = write_site(tmp_path / "room"), user.window.align.editor
    drop(user, *(folder / name for name in names))
    editor.choose([1])
    user.settle()
    user.menu("fix_scans")
    assert not recent_paths()
    editor.document.journal.release()
    user._watcher.stop()
    again = Driver()
    again.answers.append("Recover")
    recent = again.window.annotate.findChild(Welcome).findChild(QListWidget)
    again.click(recent.visualItemRect(recent.item(0)).center().toTuple(), recent.viewport())
    found = again.window.align.editor.survey
    assert again.close() and not again.unexpected
    user._watcher.start()
    assert found.fixed == {1} and len(found) == len(editor.survey) and not recent_paths()


def test_the_title_names_what_the_tab_in_front_holds(user, planes, tmp_path):
    user.open(planes)
    user.window.tabs.setCurrentIndex(1)
    assert user.window.windowTitle() == "PointViewer"
    drop(user, write_site(tmp_path / "room"))
    user.window.align.editor.choose([1])
    user.settle()
    user.menu("fix_scans")
    assert user.window.windowTitle() == "room * - PointViewer"
    user.key("Ctrl+S")
    assert user.window.windowTitle() == "room - PointViewer"
    user.window.tabs.setCurrentIndex(0)
    assert user.window.windowTitle() == "a.pts - PointViewer"


def test_a_scan_follows_the_hand_and_is_refined_back(user, placed):
    user.key("Ctrl+5")
    user.key("P")
    user.key("D")
    placed.scan_list.list.setCurrentItem(placed.scan_list.list.topLevelItem(1))
    middle = placed.editor.survey.members[1].center[None]
    x, y = pixel_in_site(user, move(middle, POSES[1])[0])
    user.drag((x, y), (x + 4, y), (x + 8, y - 5))
    assert pixel_in_site(user, move(middle, placed.editor.survey.poses[1])[0]) == pytest.approx(
        (x + 8, y - 5), abs=0.1
    )
    assert placed.report.verdict.text() == "Placed by hand" and errors(placed.editor.survey)[1] > 0.05
    user.key("F6")
    assert max(errors(placed.editor.survey)) < 0.02
    user.window.tabs.setCurrentIndex(0)
    assert user.window.commands.choice("tool") == "orbit"


def test_picked_and_typed_control_points_put_the_site_on_the_map(user, placed):
    user.key("Ctrl+5")
    user.key("Q")
    for point in move(MARKS[[0, 1, 3]], np.linalg.inv(TRUTHS[0])):
        user.click(pixel_in_site(user, point))
    survey, table, shift = placed.editor.survey, placed.points.table, np.array([-512_000, 5_412_000, 300])
    for row, point in enumerate(survey.points):
        x, y, z = move(np.array([point.point]), POSES[point.scan])[0] + shift
        type_into(user, table, row, TWIN_X, f"{x:.4f} {y:.4f} {z:.4f}")
    user.menu("onto_control")
    assert np.allclose(placed.editor.survey.poses[:, :3, 3], POSES[:, :3, 3] + shift, rtol=0, atol=0.002)
    assert [table.item(row, RESIDUALS + 3).text()[:2] for row in range(3)] == ["0."] * 3
    assert user.pixels_in(scan_color(2)).sum() > 300


def test_the_profile_the_ruler_and_clipping_follow_the_scans_poses(user, placed):
    user.key("Ctrl+5")
    user.key("P")
    user.key("S")
    for end in ((-3.5, 0.5, -1.4), (1, 0.5, -1.4)):
        user.click(pixel_in_site(user, end))
    profile, origin = user.viewport.profile, placed.editor.space.origin
    in_site = profile.visible_sample(100_000) + origin
    assert (
        len(profile.items) == 4
        and len(in_site) > 500
        and np.abs(in_site[:, 1] - 0.5).max() < profile.section.width
    )
    user.key("R")
    for start in ((-1, -0.9, -1.4), (0, -0.9, -1.4)):
        user.click(pixel_in_site(user, start))
    assert placed.tools.measure.span.horizontal == pytest.approx(1, abs=0.08)

    user.key("Shift+S")
    before = sum(user.pixels_in(scan_color(scan)).sum() for scan in range(4))
    user.menu("clip_scans")
    user.wait_until(lambda: placed.clipping.ranges)
    placed.clipping.ranges[0].setRegion((-1, 0))
    assert np.quantile(user.viewport.panes[0].visible_sample()[:, 0] + origin[0], [0, 1]) == pytest.approx(
        [-1, 0], abs=0.01
    )
    assert 0 < sum(user.pixels_in(scan_color(scan)).sum() for scan in range(4)) < before / 2
    placed.options.region.click()
    assert np.array(placed.options.limits().region)[:, 0] == pytest.approx([-1, 0], abs=1e-5)


def test_the_range_of_distances_is_typed_and_they_are_saved(user, placed, tmp_path):
    user.choose(placed.color_chooser, "Remaining Distance")
    far = user.pixels_in("#ffec50").sum()
    placed.distances.high.setValue(0.0005)
    assert user.viewport.panes[0].ramp[1] == "0.5 mm or more" and user.pixels_in("#ffec50").sum() > 1.5 * far
    user.answers.append(tmp_path / "distances.ply")
    user.menu("save_distances")
    assert 0.001 < np.median(pv.read(tmp_path / "distances.ply").fields["distance"]) < 0.003


def test_classes_to_align_by_are_offered_as_they_are_labeled_now(user, tab, tmp_path):
    user.answers.append("OK")
    user.menu("only_classes")
    assert "has labels" in user.messages[0]
    pv.write(
        tmp_path / "room" / "s1.ply",
        pv.PointCloud(CLOUDS[1].points, labels=1 + (CLOUDS[1].points[:, 2] > -1)),
    )
    user.answers.append(
        lambda dialog: dialog.findChild(QListWidget).item(0).setCheckState(Qt.CheckState.Unchecked)
    )
    user.menu("only_classes")
    assert tab.options.limits().classes == (2,) and tab.options.classes.isVisible()


def test_the_sample_site_aligns(user):
    user.menu("sample_site")
    user.key("F5")
    assert user.window.align.report.reason.text() == "All 6 scans are in one frame."


def test_a_saved_site_opens_from_the_welcome_page(user, placed):
    user.key("Ctrl+S")
    again = Driver()
    user._watcher.stop()
    recent = again.window.annotate.findChild(Welcome).findChild(QListWidget)
    again.click(recent.visualItemRect(recent.item(0)).center().toTuple(), recent.viewport())
    is_shown = again.window.align.isVisible() and len(again.window.align.editor.survey) == 4
    assert again.close() and is_shown and not again.unexpected
    user._watcher.start()


def test_another_site_does_not_start_with_a_scan_in_the_hand(user, tab, tmp_path):
    user.key("D")
    drop(user, write_site(tmp_path / "hall"))
    user.drag((200, 200), (300, 300))
    assert user.window.commands.choice("tool") == "orbit" and not tab.editor.document.unsaved
