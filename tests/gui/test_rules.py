"""Select by Rule, the limit, and the ground, with real events."""

import numpy as np
import pyqtgraph as pg
import pytest
from PySide6.QtCore import QPointF
from PySide6.QtTest import QTest

import pointviewer as pv
from pointviewer.gui.tools import rule_tool
from pointviewer.project.provenance import Author, Status


@pytest.fixture
def yard(user, tmp_path):
    """Two files of a slope with a shed on it; gives the rows of its roof."""
    x, y = np.mgrid[:50:0.5, :50:0.5].reshape(2, -1)
    roof = (abs(x - 12) < 4) & (abs(y - 25) < 4)
    for name in "ab":
        pv.write(
            tmp_path / f"{name}.las", pv.PointCloud(np.column_stack([x, y, np.where(roof, 7, 0.25 * x)]))
        )
    user.open(tmp_path)
    return roof


def tab(user):
    return user.window.tabs.currentWidget()


def lit(user):
    return np.isin(np.arange(len(user.document.cloud)), user.document.index.rows[user.document.highlighted])


def type_into(user, box, text):
    user.click((5, 5), box)
    box.selectAll()
    QTest.keyClicks(box, text)
    user.key("Return")


def test_a_dragged_band_is_previewed_and_labeled_over_one_class(user, walls, monkeypatch):
    monkeypatch.setitem(pg.CONFIG_OPTIONS, "mouseRateLimit", 0)  # or it drops moves that come too soon
    assert "panel" not in vars(tab(user).rule_tool)
    user.key("U")
    panel, heat = tab(user).rule_tool.panel, walls.fields["heat"]
    user.choose(panel.quantity, "heat")
    before = user.picture()
    ends = [
        panel.plot.mapFromScene(panel.plot.getViewBox().mapViewToScene(QPointF(x, 1))) for x in (0, 0.2, 0.52)
    ]
    user.drag(*[(end.x(), 30) for end in ends], widget=panel.plot)
    assert 0.5 < float(panel.low.text()) < 0.53 and not panel.high.text()
    assert np.array_equal(lit(user), heat > 0.52) and (user.picture() != before).any()
    user.choose(tab(user).toolbox.over, "wing")
    assert np.array_equal(lit(user), wanted := (heat > 0.52) & (walls.labels == 2))
    user.key("3")
    user.key("Return")
    assert np.array_equal(user.document.labels == 3, wanted) and not lit(user).any()
    user.key("Esc")
    assert not panel.isVisible()


def test_a_limit_holds_the_box_shows_over_the_view_and_ends_with_a_click(user, walls):
    for key in "4MU":
        user.key(key)
    panel, z = tab(user).rule_tool.panel, walls.points[:, 2]
    type_into(user, panel.low, "x")
    assert "no number" in panel.summary.text() and not user.window.commands["keep_limit"].isEnabled()
    type_into(user, panel.low, "0,1")
    type_into(user, panel.high, "0.5")
    user.menu("keep_limit")
    reminder = tab(user).reminders.buttons["clear_limit"]
    assert reminder.isVisible() and "Height 0.1 to 0.5 m" in reminder.text() and not lit(user).any()
    user.key("T")
    whole = (2, 60), (user.viewport.width() - 2, user.viewport.height() - 2)
    user.key("Home")
    user.drag(user.pixel_of((10, -1.04, 0.8)), whole[1])
    assert np.array_equal(user.document.labels == 4, (z > 0.09) & (z < 0.51))
    user.click((5, 5), reminder)
    assert user.document.limit is None and not reminder.isVisible()


def test_a_large_cloud_previews_a_sample_and_then_all(user, yard, monkeypatch):
    monkeypatch.setattr(rule_tool, "_LIVE_POINTS", 500)
    user.key("U")
    panel = tab(user).rule_tool.panel
    user.choose(panel.quantity, "Height above ground")
    panel.low.selectAll()
    QTest.keyClicks(panel.low, "2")
    assert 0 < lit(user).sum() < yard.sum() and panel.summary.text().startswith("about")
    user.wait_until(lambda: np.array_equal(lit(user), yard))


def test_a_paged_cloud_previews_a_sample_of_the_view_and_labels_all(paged, user, yard, monkeypatch):
    monkeypatch.setattr(rule_tool, "_POINTS_IN_VIEW", 1500)
    for key in "2U":
        user.key(key)
    panel = tab(user).rule_tool.panel
    user.choose(panel.quantity, "Height above ground")
    type_into(user, panel.low, "2")
    user.wait_until(lambda: lit(user).any() and not lit(user)[~yard].any())
    assert lit(user).sum() < yard.sum() / 2 and panel.summary.text().startswith("about")
    user.key("Return")
    assert np.array_equal(user.document.authors == Author.USER, yard)


@pytest.mark.parametrize("change", ["range", "view"])
def test_a_preview_that_arrives_late_does_not_replace_the_next(paged, user, yard, change):
    user.key("U")
    panel, jobs = tab(user).rule_tool.panel, user.window.jobs
    user.choose(panel.quantity, "Height above ground")
    previews = []
    jobs.changed.connect(
        lambda: (job := jobs.active("rule")) and job not in previews and previews.append(job)
    )

    def retype():
        panel.low.selectAll()
        QTest.keyClicks(panel.low, "2")

    def change_before_delivery():
        if len(previews) == 1 and jobs.active("rule"):
            jobs.changed.disconnect(change_before_delivery)
            previews[0].wait()
            retype() if change == "range" else tab(user).rule_tool.camera_moved()

    jobs.changed.connect(change_before_delivery)
    panel.low.setText("-1" if change == "range" else "2")
    panel.changed.emit()
    user.wait_until(lambda: len(previews) == 2 and np.array_equal(lit(user), yard))


def test_the_ground_is_hidden_labeled_and_stays_hidden_in_the_next_file(user, yard):
    before = user.picture()
    user.key("Shift+G")
    background = before[-1, -1]
    assert (user.picture() != background).any(axis=2).sum() < (before != background).any(axis=2).sum() / 5
    assert sorted(user.window.editor.visible_rows()) == [*np.flatnonzero(yard)]
    user.key("Right")
    assert user.document.path.name == "b.las" and tab(user).reminders.buttons["hide_ground"].isVisible()
    user.key("Shift+G")
    for key in "2M":
        user.key(key)
    user.drag(user.pixel_of((40, 20, 10)), user.pixel_of((45, 30, 11)))
    painted = user.document.labels == 3
    for key in ("Shift+G", "1", "Ctrl+G"):
        user.key(key)
    assert painted.any() and np.array_equal(user.document.labels == 2, ~yard & ~painted)
    assert set(user.document.authors[user.document.labels == 2]) == {Author.MODEL}
    assert user.document.scan.status == Status.PRELABELED and "keep the class" in user.window.message.text()


def test_coloring_by_height_above_the_ground(user, yard):
    user.choose(tab(user).display.coloring, "Above Ground")
    assert user.viewport.panes[0].ramp[0] == "ground"
    tints = user.viewport.panes[0].items[0].tint.fetch(np.arange(len(yard)))[user.document.ranks]
    assert tints[yard, 1].min() > 150 > tints[~yard, 1].max()
