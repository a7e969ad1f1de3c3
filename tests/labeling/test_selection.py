import numpy as np
import pytest
from PIL import Image, ImageDraw

import pointviewer as pv
from pointviewer import paging
from pointviewer.geometry.blocks import BLOCK, build_index
from pointviewer.gui.viewport.camera import Camera
from pointviewer.selection.occlusion import FrontSurface
from pointviewer.selection.outlines import Polygon, Sweep
from pointviewer.selection.projection import block_footprints
from pointviewer.selection.screen import Selector

WIDTH, HEIGHT = 800, 600


def selector_for(points, **camera_settings):
    index = build_index(pv.PointCloud(points))
    camera = Camera(**camera_settings)
    camera.pivot = camera.pivot - index.origin
    projection = camera.projection(WIDTH, HEIGHT)
    return Selector(index, projection, block_footprints(index, projection))


def selected_rows(selector, outline, front_only):
    return np.sort(selector.index.rows[selector.select(outline, front_only)])


def walls(count, depths, seed=0):
    """Squares that face +X, one behind the other."""
    rng = np.random.default_rng(seed)
    return np.concatenate(
        [np.column_stack([np.full(count, x), rng.uniform(-1, 1, (count, 2))]) for x in depths]
    )


def test_the_index_holds_each_finite_point_once_inside_its_block():
    points = np.random.default_rng(0).normal((627_000, 4_841_000, 100), size=(3 * BLOCK + 17, 3))
    points[::50, 1] = np.nan
    index = build_index(pv.PointCloud(points))
    assert np.array_equal(np.sort(index.rows), np.flatnonzero(np.isfinite(points[:, 1])))
    assert np.abs(index.positions + index.origin - points[index.rows]).max() < 1e-5
    blocks = np.arange(len(index)) // BLOCK
    assert ((index.positions >= index.low[blocks]) & (index.positions <= index.high[blocks])).all()


@pytest.mark.parametrize("seed", range(12))
def test_the_fast_selection_equals_a_pass_over_every_point(seed):
    rng = np.random.default_rng(seed)
    points = walls(20_000, (-0.6, 0, 0.5), seed) * rng.uniform(0.5, 2, 3)
    view = {"turn": rng.uniform(0, 360), "elevation": rng.uniform(-80, 80), "distance": rng.uniform(0.5, 5)}
    selector = selector_for(points, perspective=seed % 3 > 0, **view)
    corners = [tuple(each) for each in rng.uniform((200, 150), (600, 450), (5, 2)).tolist()]
    index, projection = selector.index, selector.projection
    x, y, depth = projection.project(index.positions)
    scale = projection.pixels_per_unit(depth)
    surface = FrontSurface(np.zeros(2), np.array([WIDTH, HEIGHT]))
    surface.add(x, y, depth, np.repeat(index.spacing, BLOCK)[: len(index)] * scale)
    for outline in (Sweep(corners[0], corners[1], 40), Polygon(corners), Polygon.box(*corners[:2])):
        inside = np.flatnonzero(outline.contains(x, y))
        front = inside[surface.holds(x[inside], y[inside], depth[inside], scale[inside])]
        assert np.array_equal(np.sort(selector.select(outline, front_only=False)), inside)
        assert np.array_equal(np.sort(selector.select(outline, front_only=True)), front)


@pytest.mark.parametrize("perspective", [True, False])
@pytest.mark.parametrize("count", [600, 20_000, 400_000])
def test_front_only_takes_the_near_wall_and_not_the_far_one(count, perspective):
    selector = selector_for(
        walls(count, (0.3, -0.3)), turn=10, elevation=5, distance=4, perspective=perspective
    )
    brush = Sweep((360, 300), (440, 300), 70)
    through, front = (selected_rows(selector, brush, front_only) for front_only in (False, True))
    assert (through >= count).sum() > count / 20
    assert np.array_equal(front, through[through < count])


@pytest.mark.parametrize("count", [2_000, 200_000])
def test_a_slanted_surface_does_not_hide_itself(count):
    selector = selector_for(walls(count, (0,)), turn=75, elevation=20, distance=5)
    everything = Polygon.box((0, 0), (WIDTH, HEIGHT))
    assert len(selected_rows(selector, everything, front_only=True)) == count


def test_hidden_points_hide_nothing():
    selector = selector_for(walls(5000, (0.3, -0.3)), turn=0, elevation=0, distance=4)
    selector.visible = lambda ranks: selector.index.rows[ranks] >= 5000
    rows = selected_rows(selector, Sweep((400, 300), (400, 300), 50), front_only=True)
    assert len(rows) > 100 and rows.min() >= 5000


def test_picking_prefers_the_nearer_point_and_misses_in_the_void():
    selector = selector_for(
        np.array([[-1.0, 0, 0], [1, 0, 0], [0, 0.5, 0.5]]), turn=0, elevation=0, distance=5
    )

    def radius(depth):
        return np.full_like(depth, 3)

    assert selector.index.rows[selector.pick((401, 300), radius)] == 1
    assert selector.pick((100, 100), radius) is None


def test_a_polygon_holds_what_a_drawing_library_fills():
    corners = [(10, 10), (180, 30), (90, 80), (170, 170), (20, 150), (60, 70)]
    picture = Image.new("1", (200, 200))
    ImageDraw.Draw(picture).polygon(corners, fill=1)
    ImageDraw.Draw(edge := Image.new("1", (200, 200))).line([*corners, corners[0]], fill=1, width=4)
    y, x = np.mgrid[:200, :200].reshape(2, -1).astype(np.float32)
    away_from_edge = ~np.array(edge).ravel()
    assert np.array_equal(
        Polygon(corners).contains(x, y)[away_from_edge], np.array(picture).ravel()[away_from_edge]
    )


def test_a_box_around_a_large_cloud_gives_paged_ranks(paged):
    selector = selector_for(walls(20 * BLOCK, [0]), distance=6)
    ranks = selector.select(Polygon.box((0, 0), (WIDTH, HEIGHT)), front_only=False)
    assert paging.is_paged(ranks) and np.array_equal(ranks, np.arange(20 * BLOCK))
