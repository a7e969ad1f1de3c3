"""Sections, lines, floors, lengths, and what goes along from file to file: all without a window."""

import numpy as np
import pytest
from projects import window
from scipy.spatial.transform import Rotation

import pointviewer as pv
from pointviewer.geometry.blocks import build_index
from pointviewer.geometry.level import fit_floor, level_frame, lies_on_floor, upward
from pointviewer.labeling import edits
from pointviewer.labeling.carrying import carry_limits, passage
from pointviewer.labeling.document import Document
from pointviewer.labeling.measuring import Span, figure, length_unit, point_facts, round_length
from pointviewer.selection.outlines import LineSide
from pointviewer.selection.projection import Projection
from pointviewer.selection.volumes import UNBOUNDED, Section

UP = np.array([0.0, 0, 1])


def opened(path, points, **more):
    pv.write(path, pv.PointCloud(points, **more))
    return Document(*window(path))


def field(count=40_000):
    return np.random.default_rng(0).uniform(0, 1, (count, 3)) * (50, 50, 5)


def room():
    """A small noisy floor (the first 8,000 rows), a wall with more points, and a bush."""
    rng = np.random.default_rng(0)
    floor, wall = rng.uniform(0, 1, (8000, 3)) * (2, 2, 0), rng.uniform(0, 1, (40_000, 3)) * (0, 5, 3)
    points = np.concatenate([floor, wall, rng.normal((3, 4, 2), 0.3, (8000, 3))])
    return points + rng.normal(0, 0.004, points.shape)


@pytest.mark.parametrize("up", [UP, -UP, np.array([0.6, -0.8, 0]), np.array([2, 3, 6]) / 7])
def test_the_level_frame_is_a_rotation_with_one_axis_along_up(up):
    frame, axis = level_frame(up), np.abs(up).argmax()
    assert np.allclose(frame @ frame.T, np.eye(3)) and np.linalg.det(frame) > 0
    assert np.allclose(frame[axis] * np.sign(up[axis]), up)


def test_a_section_at_an_angle_holds_the_points_between_its_ends(tmp_path):
    points = field()
    document = opened(tmp_path / "a.ply", points)
    section = Section(*document.index.from_file(np.array([(10, 10, 0), (40, 50, 3)])), UP, 2.0)
    along, across = ((points[:, :2] - 10) @ np.array([(0.6, 0.8), (-0.8, 0.6)]).T).T
    wanted = (along >= 0) & (along <= 50) & (np.abs(across) <= 1)
    assert section.length == pytest.approx(50) and wanted.sum() > 1000
    assert np.array_equal(document.visible_mask(section=section)[document.ranks], wanted)
    assert not section.volume.touches(document.index).all()


def test_stepping_visits_every_point_once_and_ends_at_the_edge():
    index = build_index(pv.PointCloud(field()))
    section = Section(*index.from_file(np.array([(-30, 10, 0), (70, 40, 0)])), UP, 3.0)
    while section.has_points_beyond(index, -1):
        section = section.stepped(-1)
    visits = section.volume.contains(index.positions).astype(int)
    assert visits.any()
    while section.has_points_beyond(index, +1):
        section = section.stepped(+1)
        visits += section.volume.contains(index.positions)
    assert visits.min() == 1 and visits.mean() < 1.001 and section.volume.contains(index.positions).any()


def test_the_sides_of_a_line_share_all_between_its_ends():
    x, y = np.array([(5, 0), (15, -900), (15, 14), (15, 16), (25, 900), (35, 0)], float).T
    corners = [(30, 10), (20, 20), (10, 10)]
    assert LineSide(corners, above=True).contains(x, y).tolist() == [0, 1, 1, 0, 0, 0]
    assert LineSide(corners, above=False).contains(x, y).tolist() == [0, 0, 0, 1, 1, 0]


def test_a_segment_is_cut_where_it_passes_behind_the_eye():
    segments = np.array([[(1, 0, 10), (1, 0, -10)], [(0, 0, -1), (1, 1, -2)]], float)
    lines = Projection(np.eye(4), 100, 100, 50, True, 0.5).project_segments(segments)
    assert np.allclose(lines, [(55, 50, 100, 50)])


def test_smart_fix_in_a_profile_changes_only_its_points(tmp_path):
    points = field(2000)
    document = opened(tmp_path / "a.ply", points)
    section = Section(*document.index.from_file(np.array([(0, 20, 0), (50, 20, 0)])), UP, 10.0)
    inside = np.abs(points[:, 1] - 20) <= 5
    everywhere = np.full(len(points), 3), np.ones(len(points), bool)
    document.project.do(edits.smart_fix(document, inside.argmax(), *everywhere, section=section))
    assert np.array_equal(document.labels == 3, inside)


@pytest.mark.parametrize("angles", [(20, -10, 40), (90, 0, 0), (170, 5, 0)])
def test_a_click_finds_a_small_floor_and_which_side_of_it_is_up(angles):
    turn = Rotation.from_euler("xyz", angles, degrees=True)
    index, up = build_index(pv.PointCloud(turn.apply(room()) + 1000)), turn.apply(UP)
    for rank in np.flatnonzero(index.rows < 5):
        floor, normal = fit_floor(index, rank)
        assert upward(index, floor, normal, UP, ray=-up) @ up > np.cos(np.radians(0.5))
        assert abs((index.to_file(floor) - 1000) @ up) < 0.004
    assert lies_on_floor(index, floor, up) and not lies_on_floor(index, floor + up, up)


def test_a_floor_seen_from_below_does_not_turn_the_room_over():
    index = build_index(pv.PointCloud(room()))
    assert upward(index, index.from_file(np.zeros(3)), -UP, UP, ray=UP) @ UP == 1


@pytest.mark.parametrize("points", [field(), np.ones((50, 3)), field(3), np.outer(range(99), (1.0, 2, 3))])
def test_where_nothing_is_flat_there_is_no_floor(points):
    index = build_index(pv.PointCloud(points * (1, 1, 10)))
    assert fit_floor(index, int(np.linalg.norm(index.positions, axis=1).argmin())) is None


def test_a_span_has_its_parts_along_any_up():
    span = Span(np.array([1.0, 0, 1]), np.array([4.0, -12, 5]), np.array([0.0, -1, 0]))
    assert (span.distance, span.horizontal, span.vertical) == (13, 5, 12)
    assert span.corner.tolist() == [4, 0, 5]


def test_lengths_are_round_and_have_the_decimals_they_need():
    assert [round_length(limit) for limit in (0.039, 1, 7, 199)] == pytest.approx([0.02, 1, 5, 100])
    assert [figure(*pair) for pair in ((0.1 + 0.2, 0.1), (-1e-9, 0.05), (1250, 50))] == [
        "0.3",
        "0.00",
        "1250",
    ]


def test_meters_are_not_claimed_for_a_shape_or_for_millimeters(tmp_path):
    clouds = {"room": room(), "millimeters": room() * 1000, "shape": field(500) / 50 - (0.5, 0.5, 0)}
    units = [length_unit(opened(tmp_path / f"{name}.ply", points)) for name, points in clouds.items()]
    assert units == [" m", "", ""]


def test_a_point_tells_all_that_it_has(tmp_path):
    count = np.arange(4)
    document = opened(
        tmp_path / "a.ply",
        np.outer(count, (10, 20, 30.5)),
        labels=count + 5,
        instances=count + 70,
        colors=np.outer(count, (1, 2, 3)).astype(np.uint8),
        fields={"time": count + 311_000_000.125},
    )
    facts = dict(point_facts(document, document.ranks[2]))
    assert facts.pop("Class") == document.classes.get(7).name
    wanted = {"X": "20.000", "Y": "40.000", "Z": "61.000", "Object": "72", "Color": "2  4  6"}
    assert facts == wanted | {"time": "311000002.125"}


def test_a_box_stays_over_the_same_place_and_moves_to_the_next_tile(tmp_path):
    points, corner = field(), np.array([600_000, 5_000_000, 0])
    old = opened(tmp_path / "a.ply", points + corner)
    old.clip = old.index.from_file(corner + np.array([(10, 10, 1), (20, 20, 2)])).astype(np.float32)
    for name, shift, moved in (("frame", (3, 0, 0), 0), ("tile", (50, 0, 0.5), 50)):
        new = opened(tmp_path / f"{name}.ply", points + corner + shift)
        assert not carry_limits(old, new, passage(old, new))
        assert np.allclose(
            new.index.to_file(new.clip) - corner, [(10 + moved, 10, 1), (20 + moved, 20, 2)], atol=0.5
        )


def test_limits_that_would_leave_nothing_to_see_are_dropped(tmp_path):
    points = field(2000)
    old = opened(tmp_path / "a.ply", points, labels=np.arange(2000) % 2 + 1)
    old.hidden, old.clip = {1}, UNBOUNDED.copy()
    old.clip[:, 2] = (-1, 1)
    hill = opened(tmp_path / "hill.ply", points + np.array([50, 0, 30]), labels=np.ones(2000, int))
    assert len(carry_limits(old, hill, passage(old, hill))) == 2 and hill.visible_mask() is None
    assert passage(old, opened(tmp_path / "small.ply", points / 10)) is None
