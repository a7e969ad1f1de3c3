"""A large cloud's picture is that of every point, though few of them are fetched and drawn."""

import numpy as np
import pytest
from PySide6.QtCore import QPointF

import pointviewer as pv
from pointviewer.gui.viewport import budget, buffers, drawing, renderer
from pointviewer.selection.volumes import UNBOUNDED

COUNT = 120_000
RARE = np.arange(7, COUNT, 6001)


@pytest.fixture(params=["software", "GPU"])
def machine(request, monkeypatch):
    """One so slow that the cloud below is a large one."""
    monkeypatch.setattr(renderer, "draws_in_software", lambda: request.param == "software")
    monkeypatch.setattr(budget.Budget, "points", lambda self: 3000)
    monkeypatch.setattr(drawing, "UNSIEVED_POINTS", 0)
    monkeypatch.setattr(drawing, "UNSIEVED_SAMPLE", 0)


@pytest.fixture
def slab(machine, user, tmp_path):
    """Class 1 above class 2, and a few points of class 3, seen from so far that many share a pixel."""
    points = np.random.default_rng(0).uniform(0, 1, (COUNT, 3)) * (10, 10, 0.5)
    labels = 1 + (points[:, 2] < 0.4)
    labels[RARE] = 3
    pv.write(tmp_path / "slab.ply", pv.PointCloud(points, labels=labels))
    user.open(tmp_path / "slab.ply")
    user.viewport.panes[0].camera.distance *= 8
    user.viewport.restart()
    return user.window.annotate.display


def anew(user):
    """The picture, and how many points were drawn for it."""
    before = user.viewport.renderer.buffers.drawn_points
    user.viewport.restart()
    return user.picture(), user.viewport.renderer.buffers.drawn_points - before


def differs_from_every_point(user, picture):
    """The share of the pixels that show a point."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(budget.Budget, "points", lambda self: COUNT)
        patch.setattr(drawing, "UNSIEVED_SAMPLE", COUNT)
        whole, drawn = anew(user)
    assert drawn > 0.75 * COUNT
    return (picture != whole).any(axis=-1).sum() / (whole != whole[0, 0]).any(axis=-1).sum()


def test_few_points_give_the_picture_of_all(user, slab):
    picture, drawn = anew(user)
    assert drawn < COUNT / 8 and differs_from_every_point(user, picture) < 0.005
    user.document.hidden, user.document.clip = {1}, UNBOUNDED.copy()
    user.document.clip[1, 0] = 1
    slab.rebuild()
    assert differs_from_every_point(user, anew(user)[0]) < 0.005


def test_large_discs_and_differences_too(user, slab):
    predicted = np.where(np.arange(COUNT) % 20, user.document.labels, 3)
    user.document.set_prediction("a model", [1, 2, 3], predicted, np.ones(COUNT, np.float32))
    user.viewport.appearance.point_scale = 0.5
    user.viewport.panes[0].items[0].index.spacing[:] *= 20
    slab.show_view("differences")
    assert differs_from_every_point(user, anew(user)[0]) < 0.005


def test_a_thinned_cloud_is_not_gone_through_but_keeps_its_rare_class(user, slab, monkeypatch):
    monkeypatch.setattr(drawing, "UNTHINNED_POINTS", 0)
    monkeypatch.setattr(drawing, "POINTS_A_PIXEL", 1)
    anew(user)
    assert user.viewport.panes[0].items[0].drawn.sum() < COUNT / 2
    user.document.hidden = {1, 2}
    slab.rebuild()
    assert differs_from_every_point(user, anew(user)[0]) == 0


def test_an_edit_draws_only_its_blocks_and_leaves_no_old_color(user, slab):
    _, drawn = anew(user)
    counts, before = user.viewport.renderer.buffers, user.picture()
    counts.drawn_points = 0
    user.window.editor.part = 3
    user.window.annotate.toolbox.label(np.arange(COUNT - 6000, COUNT, dtype=np.int32))
    picture = user.picture()
    assert 0 < counts.drawn_points < drawn / 3 and (picture != before).any()
    assert differs_from_every_point(user, picture) < 0.005


def test_memory_stays_bounded_while_the_camera_goes_everywhere(user, slab, monkeypatch):
    monkeypatch.setattr(buffers, "POOL_POINTS", 0)
    user.choose(slab.coloring, "Height")
    camera, counts = user.viewport.panes[0].camera, user.viewport.renderer.buffers
    camera.distance /= 100
    counts.fetched_points = 0
    for corner in user.document.index.low[::2]:
        camera.pivot = corner.astype(float)
        user.viewport.grabFramebuffer()
        assert 0 < counts.capacity <= 4 * 3100
    assert counts.fetched_points > 2 * counts.capacity
    camera.pivot, camera.distance = np.zeros(3), camera.distance * 100
    assert differs_from_every_point(user, anew(user)[0]) < 0.005


def test_a_sample_that_comes_slowly_is_completed(user, slab, monkeypatch):
    monkeypatch.setattr(renderer, "_MOVING_STEP_SECONDS", 0)
    monkeypatch.setattr(budget, "_BATCH_POINTS", 1024)
    user.choose(slab.coloring, "Height")
    user.viewport.finish_picture()
    user.viewport.panes[0].items[0].tint.stale[:] = True
    user.viewport.panes[0].camera.orbit(1, 0)
    user.viewport.grabFramebuffer()
    assert 0 < user.viewport.panes[0].items[0].drawn.sum() < 2000
    assert differs_from_every_point(user, user.picture()) < 0.005


@pytest.mark.parametrize("machine", ["software"], indirect=True)
def test_the_cursor_finds_the_nearest_of_all_points_under_it(user, slab, monkeypatch):
    monkeypatch.setattr("pointviewer.selection.screen._BATCH_BLOCKS", 1)
    pane = user.viewport.panes[0]
    x, y, depth = pane.projection().project(user.document.index.positions)
    for rank in range(0, COUNT, 9973):
        covering = np.flatnonzero(np.hypot(x - x[rank], y - y[rank]) <= 1)
        assert user.viewport.pick(QPointF(x[rank], y[rank])).rank == covering[depth[covering].argmin()]
    edge = x.argmax()
    beside = user.viewport.pick(QPointF(x[edge] + 5, y[edge]))
    assert beside.rank == np.hypot(x - x[edge] - 5, y - y[edge]).argmin()
