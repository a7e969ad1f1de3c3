import sys

import numpy as np
import pytest
from driver import Driver
from projects import stored
from PySide6.QtCore import QMimeData, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QComboBox, QDialogButtonBox, QLineEdit, QTableWidget

import pointviewer as pv
from pointviewer.gui.shell.crash_log import CrashLog, log_path
from pointviewer.gui.shell.settings import settings
from pointviewer.project.provenance import Status


def paint_a_box(user, part="3"):
    user.key("M")
    user.key(part)
    user.drag((100, 100), (user.viewport.width() / 2, user.viewport.height() - 100))
    assert user.window.editor.unsaved
    return user.document.labels.copy()


def test_a_folder_is_worked_through(user, planes):
    user.open(planes)
    folder = user.window.annotate.folder
    assert [folder.statuses[path] for path in folder.files] == [
        Status.REVIEWED,
        Status.REVIEWED,
        Status.UNLABELED,
    ]
    user.key("Right")
    assert user.window.windowTitle() == "b.pts - PointViewer"
    labels = paint_a_box(user)
    assert user.window.windowTitle() == "b.pts * - PointViewer"
    user.key("Ctrl+Return")
    assert user.document.path.name == "c.pts" and np.array_equal(np.loadtxt(planes / "b.seg"), labels)
    labels = paint_a_box(user, "B")
    user.key("Ctrl+S")
    assert np.array_equal(np.loadtxt(planes / "c.seg"), labels)
    assert folder.statuses[planes / "c.pts"] == stored(planes / "c.pts").status == Status.BEGUN
    user.key("Ctrl+Return")
    assert stored(planes / "c.pts").status == Status.REVIEWED
    files = user.window.annotate.files.list
    user.click((50, files.visualRect(files.model().index(0)).center().y()), widget=files.viewport())
    assert user.document.path.name == "a.pts"


@pytest.mark.parametrize("answer", ["Save", "Discard", "Cancel"])
def test_leaving_unsaved_work_asks(user, planes, answer):
    user.open(planes / "a.pts")
    original, painted = user.document.labels.copy(), paint_a_box(user)
    user.answers.append(answer)
    user.key("Right")
    assert user.document.path.name == ("a.pts" if answer == "Cancel" else "b.pts")
    assert np.array_equal(np.loadtxt(planes / "a.seg"), painted if answer == "Save" else original)
    if answer == "Cancel":
        user.answers.append("Cancel")
        assert not user.window.close()
    else:
        user.key("Left")  # with no offer to recover


def test_a_bad_file_is_named_and_the_open_work_stays(user, planes):
    (planes / "b.seg").write_text("1\n2\n")
    user.open(planes)
    painted = paint_a_box(user)
    user.answers += ["Discard", "OK"]
    user.key("Right")
    assert "b.seg" in user.messages[-1] and "2600" in user.messages[-1].replace(",", "")
    assert np.array_equal(user.document.labels, painted) and user.window.editor.project.journal.path.exists()
    user.answers.append("Save")
    user.key("Right")
    assert user.document.path.name == "c.pts"


def test_work_comes_back_after_a_crash(user, planes):
    user.open(planes / "a.pts")
    painted = paint_a_box(user)
    user.window.editor.project.journal.release()
    user._watcher.stop()
    after_crash = Driver()
    after_crash.answers.append("Recover")
    after_crash.open(planes / "a.pts")
    assert np.array_equal(after_crash.document.labels, painted) and after_crash.window.editor.unsaved
    assert after_crash.close()
    user._watcher.start()


def test_another_programs_change_is_not_overwritten_unasked(user, planes):
    user.open(planes / "a.pts")
    painted = paint_a_box(user)
    (planes / "a.seg").write_text("4\n" * 2600 + "\n")
    user.answers.append("Cancel")
    user.key("Ctrl+S")
    assert (np.loadtxt(planes / "a.seg") == 4).all() and user.window.editor.unsaved
    user.answers.append("Overwrite")
    user.key("Ctrl+S")
    assert np.array_equal(np.loadtxt(planes / "a.seg"), painted)


def test_a_folder_that_cannot_be_written_leads_to_save_as(user, planes, tmp_path):
    user.open(planes / "a.pts")
    painted = paint_a_box(user)
    (planes / ".pointviewer").write_text("in the way, even of root")
    user.answers += ["Save As…", tmp_path / "rescued.laz"]
    user.key("Ctrl+S")
    assert "planes" in user.messages[0] and user.document.path.name == "rescued.laz"
    assert np.array_equal(pv.read(tmp_path / "rescued.laz").labels, painted)
    assert user.document.classes.unlabeled == (0,) and not user.window.editor.unsaved


@pytest.mark.parametrize("name", ["planes/copy.ply", "copy.laz"])
def test_undo_and_redo_go_on_in_the_file_that_save_as_wrote(user, planes, tmp_path, name):
    user.open(planes / "a.pts")
    original, first, second = user.document.labels.copy(), paint_a_box(user, "3"), paint_a_box(user, "4")
    user.key("Ctrl+Z")
    user.answers.append(tmp_path / name)
    user.key("Ctrl+Shift+S")
    for key, labels in (("Ctrl+Y", second), ("Ctrl+Z", first), ("Ctrl+Z", original)):
        user.key(key)
        assert np.array_equal(user.document.labels, labels)
        assert user.window.editor.unsaved == (labels is not first)
    user.key("Ctrl+S")
    assert np.array_equal(pv.read(tmp_path / name).labels, original)


def test_undo_after_save_as_leaves_the_classes_of_another_folder_alone(user, planes, tmp_path):
    user.open(planes / "a.pts")
    user.add_classes("nose")
    paint_a_box(user, "5")
    user.answers.append(tmp_path / "copy.ply")
    user.key("Ctrl+Shift+S")
    assert [step.name for step in user.window.editor.project.history.undoable] == ["Paint"]


def test_a_folder_is_exported_into_a_new_one_whose_name_is_typed(user, planes, tmp_path):
    def type_name(dialog):
        QTest.keyClicks(dialog.findChild(QLineEdit, "fileNameEdit"), "new")
        dialog.findChild(QDialogButtonBox).button(QDialogButtonBox.StandardButton.Open).click()
        if dialog.isVisible():
            dialog.reject()

    user.open(planes)
    settings().setValue("folder", str(tmp_path))
    user.answers += [lambda dialog: dialog.findChild(QComboBox).setCurrentText(".ply"), type_name]
    user.menu("export_folder")
    assert len(pv.read(tmp_path / "new" / "a.ply")) == 2600


def test_drag_and_drop_and_recent_files(user, planes):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(planes / "b.pts")])
    how = (Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    QApplication.sendEvent(user.window, QDragEnterEvent(QPointF(500, 300), *how))
    QApplication.sendEvent(user.window, QDropEvent(QPointF(500, 300), *how))
    user.wait_until(lambda: user.window.editor.is_open)
    user.key("Left")
    recent = user.window.commands.submenus["Open Recent"]
    recent.aboutToShow.emit()
    recent.actions()[0].trigger()
    assert user.document.path == planes / "b.pts"


def test_columns_and_the_label_field_can_be_reassigned(user, tmp_path):
    (tmp_path / "a.xyz").write_text("0 0 0 7\n1 0 0 7\n0 1 0 9\n")
    user.open(tmp_path / "a.xyz")
    assert not user.document.has_labels()
    user.answers.append(lambda dialog: dialog.findChildren(QComboBox)[3].setCurrentText("label"))
    user.menu("reassign")
    assert user.document.labels.tolist() == [7, 7, 9]
    pv.write(tmp_path / "b.ply", pv.PointCloud(np.eye(3), fields={"kind": np.array([5, 6, 5], "i4")}))
    user.answers += [tmp_path / "b.ply", lambda dialog: dialog.findChild(QComboBox).setCurrentText("kind")]
    user.menu("open_with_options")
    assert user.document.labels.tolist() == [5, 6, 5]


def test_the_record_of_a_bin_is_chosen_in_the_preview(user, tmp_path):
    points = np.random.default_rng(0).normal(size=(420, 5))
    points.tofile(tmp_path / "a.bin")

    def choose(dialog):
        dialog.record.setCurrentText("5 doubles (64 bits each)")
        assert dialog.findChild(QTableWidget).item(2, 0).text() == str(points[1, 0])

    user.answers += [tmp_path / "a.bin", choose]
    user.menu("open_with_options")
    np.testing.assert_array_equal(user.document.cloud.points, points[:, :3])


@pytest.mark.parametrize(
    "points", [np.empty((0, 3)), np.ones((1, 3)), np.ones((50, 3)), np.full((3, 3), np.nan)]
)
def test_degenerate_clouds_break_no_tool(user, tmp_path, points):
    pv.write(tmp_path / "odd.ply", pv.PointCloud(points))
    user.open(tmp_path / "odd.ply")
    x, y = user.viewport.width() / 2, user.viewport.height() / 2
    for tool in "OBGMWI":
        user.key(tool)
        user.click((x, y))
        user.drag((x - 30, y - 30), (x + 30, y - 30), (x + 30, y + 30), (x - 30, y + 30))
        user.key("Return")
    user.choose(user.window.annotate.models.chooser, "airplane-neighborhood")
    for key in ("Z", "Shift+Z", "C", "Home", "F5", "N", "Ctrl+Return"):
        user.key(key)
    assert user.picture().any()
    assert len(pv.read(tmp_path / "odd.ply")) == len(points)


@pytest.mark.qt_no_exception_capture
def test_an_unexpected_exception_is_shown_and_logged(user, planes, monkeypatch):
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    CrashLog(user.window)
    user.open(planes / "a.pts")
    painted = paint_a_box(user)
    user.answers.append("OK")
    QTimer.singleShot(0, lambda: 1 / 0)
    user.wait_until(lambda: user.messages)
    assert "ZeroDivisionError" in user.messages[0] and "ZeroDivisionError" in log_path().read_text()
    assert np.array_equal(user.document.labels, painted)


def test_layout_and_settings_are_remembered_and_can_be_reset(user):
    user.window.annotate.docks["Files"].close()
    user.menu("orthographic")
    user.window.close()
    later = Driver()
    assert (
        later.window.annotate.docks["Files"].isHidden() and later.window.commands["orthographic"].isChecked()
    )
    later.menu("reset_layout")
    assert later.window.annotate.docks["Files"].isVisible()
    assert later.close()


def test_ctrl_enter_does_not_review_labels_that_the_user_has_not_seen(user, planes):
    user.open(planes / "c.pts")
    paint_a_box(user, "B")
    user.key("Ctrl+S")
    pv.write(
        planes / "c.pts",
        pv.PointCloud(user.document.cloud.points, labels=pv.spread(user.document.cloud, {0: 1, 1: 2}).labels),
    )
    user.answers.append("Reload")
    user.key("Ctrl+Return")
    assert user.document.labels.all() and stored(planes / "c.pts").status == Status.PRELABELED


def test_keep_both_lays_the_edits_over_another_windows(user, planes):
    user.open(planes / "a.pts")
    painted = paint_a_box(user, "3")
    mine = user.document.authors != 0
    (planes / "a.seg").write_text("4\n" * 2600 + "\n")
    user.answers.append("Keep Both")
    user.key("Ctrl+S")
    assert np.array_equal(np.loadtxt(planes / "a.seg"), np.where(mine, painted, 4))
    assert np.array_equal(user.document.labels, np.where(mine, painted, 4)) and not user.window.editor.unsaved


def test_a_merge_reaches_the_folders_other_files(user, planes):
    before = np.loadtxt(planes / "b.seg")
    user.open(planes)
    user.key("4")
    user.answers.append(lambda dialog: dialog.findChild(QComboBox).setCurrentText("class 2"))
    user.menu("merge_class")
    user.key("Right")
    assert user.document.classes.values == [1, 2, 3]
    assert np.array_equal(user.document.labels, np.where(before == 4, 2, before))
    user.answers.append("Undo")
    user.key("Ctrl+Z")
    assert np.array_equal(user.document.labels, before) and 4 in np.loadtxt(planes / "a.seg")


def test_a_folder_is_exported_with_its_imported_classes(user, planes, tmp_path):
    (tmp_path / "names.txt").write_text("hull\nwing\nfin\nmotor\n")
    (out := tmp_path / "out").mkdir()
    user.open(planes)
    user.answers.append(tmp_path / "names.txt")
    user.menu("import_classes")
    painted = paint_a_box(user)
    user.answers += [lambda dialog: dialog.findChild(QComboBox).setCurrentText(".ply"), out]
    user.menu("export_folder")
    assert (
        np.array_equal(stored(out / "a.ply").labels.values, painted)
        and stored(out / "b.ply").classes.get(3).name == "fin"
    )
    assert stored(out / "c.ply").status == Status.UNLABELED
    user.answers.append(tmp_path / "classes.yaml")
    user.menu("export_classes")
    assert "4: motor" in (tmp_path / "classes.yaml").read_text()


def test_a_new_class_gets_no_value_that_another_file_uses(user, planes):
    np.savetxt(planes / "a.seg", np.loadtxt(planes / "a.seg").clip(max=3), "%d")
    user.open(planes / "a.pts")
    user.add_classes("nose")
    assert user.window.editor.part == 5


def test_canceling_leaves_the_open_folder_as_it_is(user, planes, tmp_path):
    pv.write(tmp_path / "other" / "x.ply", pv.read(planes / "a.pts"))
    user.open(planes)
    paint_a_box(user)
    user.answers.append("Cancel")
    user.open(tmp_path / "other")
    assert user.window.annotate.folder.path == planes and user.window.editor.unsaved


def test_the_last_file_counts_as_reviewed_before_its_save_is_announced(user, planes):
    user.open(planes)
    user.key("Right")
    user.key("Right")
    user.key("F5")
    user.window.editor.project.saved.disconnect(user.window.annotate.folder.note_status)
    user.key("Ctrl+Return")
    assert user.window.message.text().endswith("Every file of the folder is reviewed.")


def test_the_list_of_files_shows_the_status_of_unsaved_work(user, planes):
    user.open(planes / "c.pts")
    summary = user.window.annotate.files.summary
    user.add_classes("body")
    paint_a_box(user, "1")
    assert summary.text() == "2 reviewed, 1 begun" and "begun" in user.window.summary.text()
    user.answers.append("Discard")
    user.key("Left")
    assert summary.text() == "2 reviewed, 1 unlabeled"


@pytest.mark.parametrize("from_align_tab", [False, True])
def test_another_folder_starts_with_no_tool_and_over_any_class(user, walls, planes, from_align_tab):
    tab = user.window.annotate
    user.choose(tab.toolbox.over, "wing")
    user.key("S")
    user.window.tabs.setCurrentIndex(from_align_tab)
    user.window.open(planes)
    user.settle()
    assert user.window.commands.choice("tool") == "orbit" and tab.pointer.tool is tab.toolbox.tools["orbit"]
    assert tab.toolbox.over.currentData() is None
    user.key("B")
    user.key("Right")
    assert user.window.commands.choice("tool") == "brush"


def test_the_last_file_says_how_many_are_left(user, planes):
    user.open(planes / "c.pts")
    user.add_classes("body")
    paint_a_box(user, "1")
    user.key("Ctrl+Return")
    assert user.window.message.text() == "Saved. Every file of the folder is reviewed."
    (planes / "a.seg").unlink()
    user.open(planes)
    for key in ("Right", "Right", "Ctrl+Return"):
        user.key(key)
    assert user.window.message.text() == "Saved. That was the last file, with 1 file left to review."


def test_the_empty_list_of_classes_does_not_scroll(user):
    user.settle()
    assert not user.window.annotate.parts.table.horizontalScrollBar().isVisible()


def test_sorting_by_a_figure_leaves_the_names_whole(user, planes):
    for path in [*planes.iterdir()]:
        path.rename(path.with_stem(f"town_77050_62775{path.stem}"))
    user.open(planes)
    files = user.window.annotate.files
    user.choose(files.order, "Uncertainty")
    assert "%" in files.list.model().index(0).data()
    assert files.list.sizeHintForColumn(0) <= files.list.viewport().width()
