import numpy as np
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox

import pointviewer as pv


def test_save_as_says_that_it_writes_all_and_offers_the_visible(user, walls, tmp_path):
    user.key("H")
    user.answers = ["Export Visible…", lambda dialog: None, tmp_path / "back.ply"]
    user.key("Ctrl+Shift+S")
    assert "all 7,442 points, not only the 3,721" in user.messages[0]
    part = pv.read(tmp_path / "back.ply")
    assert np.array_equal(part.points, walls.points[3721:]) and set(part.labels) == {2}
    assert user.document.path.name == "walls.ply" and user.document.hidden
    user.answers = ["Save All…", tmp_path / "all.ply"]
    user.key("Ctrl+Shift+S")
    assert len(pv.read(tmp_path / "all.ply")) == 7442


def test_a_class_is_exported_thinned_with_unsaved_edits_which_stay_unsaved(user, walls, tmp_path):
    def fill(dialog):
        assert dialog.findChild(QComboBox).itemText(1).startswith("tail")
        dialog.findChild(QComboBox).setCurrentIndex(1)
        dialog.findChild(QDoubleSpinBox).selectAll()
        QTest.keyClicks(dialog.findChild(QDoubleSpinBox), "0.25")
        dialog.findChild(QCheckBox).click()

    for key in "3M":
        user.key(key)
    user.drag(user.pixel_of((10, -0.5, -0.5)), user.pixel_of((10, 0.5, 0.5)))
    user.answers = [fill, tmp_path / "tail.ply"]
    user.key("Ctrl+E")
    part = pv.read(tmp_path / "tail.ply")
    assert 16 <= len(part) <= 36 and set(part.labels) == {3} and user.window.editor.unsaved


def test_rows_never_replace_the_open_file(user, walls, tmp_path):
    exporting = user.window.tabs.currentWidget().exporting
    user.answers = [lambda dialog: None, tmp_path / "one.ply"]
    exporting.export_rows(np.array([9, 4]), "car 12")
    assert np.array_equal(pv.read(tmp_path / "one.ply").points, walls.points[[4, 9]])
    user.key("H")
    user.answers = [lambda dialog: None, tmp_path / "walls.ply", "&Yes", "OK"]
    user.key("Ctrl+E")
    assert "a part of itself" in user.messages[-1] and len(pv.read(tmp_path / "walls.ply")) == 7442
