from dataclasses import replace

import numpy as np
import pytest
from alignment import buildings
from alignment.scans import error, motion, room_views, transformed

import pointviewer as pv
from pointviewer.alignment.sites.solver import SiteSolver
from pointviewer.errors import Canceled
from pointviewer.geometry.rigid import compose

SHIFT = compose(np.eye(3), np.array([1.5, 0, 0]))


@pytest.fixture(scope="module")
def views():
    return room_views()


@pytest.fixture(scope="module")
def solved(views):
    solver = SiteSolver(views[0])
    return solver, solver.align()


def worst_error(site, clouds, truths, among=None, frame=None):
    frame = np.linalg.inv(truths[0]) if frame is None else frame
    return max(error(site.poses[n], frame @ truths[n], clouds[n]) for n in among or range(len(truths)))


def test_scans_in_any_poses_come_into_the_first_ones_frame(views, solved):
    site = solved[1]
    assert site.groups == [0] * 4
    assert np.array_equal(site.poses[0], np.eye(4))
    assert worst_error(site, *views) < 0.005
    used = [link for link in site.links if link.state == "used"]
    assert len(used) > 3, "loops are closed"
    assert all(link.residual < 0.01 and link.overlap > 0.1 for link in used)


def test_what_does_not_belong_stays_apart_and_where_it_was(views):
    clouds, truths = views
    noise = pv.PointCloud(np.random.default_rng(0).random((5000, 3)) * 2)
    site = pv.align_many([*clouds[:2], noise, pv.PointCloud(np.eye(3))])
    assert site.groups == [0, 0, 1, 2]
    assert np.array_equal(site.poses[2:], [np.eye(4)] * 2)
    assert worst_error(site, clouds, truths[:2]) < 0.005
    assert site.problems[3].startswith("cloud 3: too few points")


def test_a_fixed_scan_keeps_its_pose_and_the_others_come_to_it(views, solved):
    solver, site = solved
    start = np.array([motion(seed, 5e6) for seed in range(4)])
    again = solver.solve(start, {2}, site.links)
    assert np.array_equal(again.poses[2], start[2])
    assert worst_error(again, *views, frame=start[2] @ np.linalg.inv(views[1][2])) < 0.005


def test_cut_links_hold_nothing_and_stay_cut(solved):
    solver, site = solved
    links = [replace(link, state="cut") if 3 in link.pair else link for link in site.links]
    again = solver.solve(site.poses, (), links)
    assert again.groups == [0, 0, 0, 1]
    assert np.array_equal(again.poses[3], site.poses[3])
    searched = solver.align(links=links)
    cut = {link.pair for link in links if link.state == "cut"}
    assert {link.state for link in searched.links if link.pair in cut} == {"cut"}


def test_a_link_that_the_loops_contradict_is_dropped(views, solved):
    solver, site = solved
    wrong = replace(site.links[0], transform=SHIFT @ site.links[0].transform, confidence=1.0)
    again = solver.solve(links=[wrong, *site.links[1:]])
    assert [link.state for link in again.links] == ["contradicted", *(link.state for link in site.links[1:])]
    assert again.links[0].residual == pytest.approx(1.5, abs=0.01)
    assert worst_error(again, *views) < 0.005


def test_the_users_link_moves_its_source_against_all_others(views, solved):
    solver, site = solved
    made = solver.link(1, 0, SHIFT @ site.poses[1], refine=False)
    again = solver.solve(links=[*site.links, made])
    assert np.allclose(again.poses[1], made.transform, atol=1e-6)
    assert worst_error(again, *views, among=[2, 3]) < 0.005
    assert {link.state for link in again.links[:-1] if 1 in link.pair} == {"contradicted"}


def test_a_rough_link_is_refined(views, solved):
    solver, site = solved
    made = solver.link(0, 1, np.linalg.inv(compose(np.eye(3), np.full(3, 0.05)) @ site.poses[1]))
    again = solver.solve(links=[made])
    assert again.groups == [0, 0, 1, 2]
    assert worst_error(again, *views, among=[1]) < 0.005


def test_a_start_is_refined_and_nothing_is_searched(views):
    clouds, truths = views
    start = [compose(np.eye(3), np.array([0.03, -0.02, 0.02]) * n) @ truth for n, truth in enumerate(truths)]
    start[3] = compose(np.eye(3), np.array([50.0, 0, 0])) @ truths[3]
    site = pv.align_many(clouds, start=start)
    assert site.groups == [0, 0, 0, 1]
    assert worst_error(site, clouds, truths[:3], frame=np.eye(4)) < 0.005
    assert np.array_equal(site.poses[3], start[3])


def test_level_scans_turn_about_z_only(views):
    turns = [
        compose(np.array([[np.cos(a), -np.sin(a), 0], [np.sin(a), np.cos(a), 0], [0, 0, 1]]), a)
        for a in range(3)
    ]
    clouds = [transformed(cloud, turn @ truth) for cloud, truth, turn in zip(*views, turns, strict=False)]
    site = pv.align_many(clouds, level=True)
    assert np.abs(site.poses[:, 2, :3] - [0, 0, 1]).max() < 1e-12
    assert worst_error(site, clouds, np.linalg.inv(turns)) < 0.005


def test_progress_only_rises_and_a_canceled_search_can_be_repeated(views):
    solver, shares = SiteSolver(views[0][:3]), []

    def cancel(stage, done):
        if done > 0.1:
            raise Canceled

    with pytest.raises(Canceled):
        solver.align(progress=cancel)
    assert solver.align(progress=lambda stage, done: shares.append(done)).groups == [0, 0, 0]
    assert np.diff(shares).min() > -1e-9 and 0.9 < shares[-1] <= 1


def test_bad_arguments_are_refused(views, solved):
    solver = solved[0]
    for call, words in (
        (lambda: pv.align_many([]), "no scans"),
        (lambda: pv.align_many(["a.ply"]), "no cloud"),
        (lambda: solver.refine([np.eye(4)]), "4 scans need as many"),
        (lambda: solver.refine([np.ones((4, 4))] * 4), "cloud 0: the starting pose"),
        (lambda: solver.solve(fixed=[4]), "no scan 4"),
        (lambda: solver.link(1, 1, np.eye(4)), "itself"),
    ):
        with pytest.raises(pv.PointViewerError, match=words):
            call()


@pytest.mark.parametrize("kind", [buildings.corridor, buildings.offices])
def test_in_a_building_that_repeats_no_scan_is_joined_in_a_wrong_bay(kind):
    """In these offices, a doorway fits the passage better two bays from its place, as a pair."""
    scans = buildings.survey(kind, np.random.default_rng(0))
    scans = [scans[number] for number in ((0, 1, 3) if kind is buildings.corridor else (0, 1, 4, 6, 7))]
    clouds, truths = [pv.PointCloud(points) for points, _ in scans], [pose for _, pose in scans]
    site = pv.align_many(clouds)
    assert len(site.members[0]) >= 3
    for members in site.members:
        assert worst_error(site, clouds, truths, members, np.linalg.inv(truths[members[0]])) < 0.005


def test_overlapping_scans_that_are_in_place_stay_there(views):
    clouds = [transformed(cloud, truth) for cloud, truth in zip(*views, strict=True)]
    site = pv.align_many(clouds)
    assert site.groups == [0] * 4
    assert worst_error(site, clouds, [np.eye(4)] * 4) < 0.002
