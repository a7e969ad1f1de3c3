from dataclasses import replace

import numpy as np
import pytest
from survey.made_up import CLOUDS, POSES, errors, ties

import pointviewer as pv
from pointviewer.alignment.sites.files import save_poses
from pointviewer.errors import PointViewerError
from pointviewer.geometry.rigid import move
from pointviewer.survey import edits, wording
from pointviewer.survey.document import SiteDocument
from pointviewer.survey.scene import shifted
from pointviewer.survey.solving import Aligner, classes_in
from pointviewer.survey.state import Limits, Survey

NUDGE = shifted(np.array([0.05, -0.03, 0.02]))


def test_a_scan_that_is_cut_off_is_mended_with_picked_pairs(site):
    aligner, survey = Aligner(), site.survey
    assert wording.verdict(survey)[0] == "aligned" and max(errors(survey)) < 0.03
    survey = aligner.solve(edits.with_cut(survey, [link for link in survey.links if 3 in link.pair]))
    assert survey.joined == [0, 1, 2] and wording.verdict(survey)[1] == "3 of 4 scans aligned"
    assert aligner.solve(
        edits.with_cut(survey, [link for link in survey.links if 3 in link.pair])
    ).joined == [0, 1, 2, 3]

    rough = tuple(point._replace(point=tuple(np.add(point.point, 0.02))) for point in ties(3, 0))
    survey = replace(edits.dragged(survey, [3], shifted(np.array([9.0, 0, 0]))), points=rough)
    mended, alone = (aligner.from_pairs(survey, 3, 0, refine) for refine in (True, False))
    assert errors(mended)[3] < 0.02 and wording.verdict(mended)[1] == "Joined with your help"
    assert errors(alone)[3] == pytest.approx(0.02 * 3**0.5, abs=0.003)
    assert wording.link_state(mended.link_between(0, 3)) == "by hand"


def test_a_doubtful_link_is_accepted(site):
    doubted = [replace(link, verified=False) if 3 in link.pair else link for link in site.survey.links]
    aligner = Aligner()
    survey = aligner.solve(
        replace(site.survey, links=tuple(doubted), poses=np.array([*POSES[:3], np.eye(4)]))
    )
    assert survey.link_between(1, 3).state == "doubtful" and 3 not in survey.joined
    survey = aligner.accept(survey, survey.link_between(1, 3))
    for state in (survey, aligner.align(survey, descriptor="fpfh")):
        assert max(errors(state)) < 0.04 and wording.verdict(state)[:2] == (None, "Joined with your help")


def test_what_only_the_user_holds_in_place_is_not_called_aligned(site):
    aligner, far = Aligner(), edits.dragged(site.survey, [3], shifted(np.array([0, 0, 9.0])))
    assert wording.verdict(aligner.solve(edits.with_fixed(far, [0, 3])))[:2] == (
        "uncertain",
        "Uncertain",
    )
    wrong = tuple(point._replace(point=tuple(np.add(point.point, (1.5, 0, 0)))) for point in ties(3, 0))
    for refine in (False, True):
        found = aligner.from_pairs(replace(far, points=wrong), 3, 0, refine)
        assert wording.verdict(found)[0] == (None if errors(found)[3] < 0.03 else "uncertain")


def test_the_others_come_to_a_fixed_scan(raw):
    survey = Aligner().align(edits.with_fixed(raw.survey, [2]), descriptor="fpfh")
    assert np.array_equal(survey.poses[2], np.eye(4))
    assert max(errors(survey, np.linalg.inv(POSES[2]))) < 0.02


def test_loaded_poses_and_a_dragged_scan_are_only_refined(raw, tmp_path):
    save_poses(tmp_path / "start.txt", POSES)
    survey = edits.dragged(edits.with_matrix(raw.survey, tmp_path / "start.txt", None), [1], NUDGE)
    assert (
        errors(survey)[1] == pytest.approx(np.linalg.norm(NUDGE[:3, 3]))
        and wording.verdict(survey)[0] is None
    )
    survey = Aligner().refine(replace(survey, limits=Limits(level=True)))
    assert max(errors(survey)) < 0.02 and wording.verdict(survey)[:2] == (None, "Refined")
    assert np.allclose(survey.poses[:, 2, :3], (0, 0, 1), rtol=0, atol=1e-12)
    assert np.array_equal(edits.as_in_files(survey).poses, raw.survey.poses)


def test_a_matrix_moves_one_scan_and_one_that_is_no_motion_is_refused(site, tmp_path):
    np.savetxt(tmp_path / "one.txt", NUDGE)
    survey = edits.with_matrix(site.survey, tmp_path / "one.txt", 2)
    assert np.allclose(survey.poses[2], NUDGE) and survey.joined == [0, 1, 3]
    np.savetxt(tmp_path / "one.txt", np.diag([1, 2, 1, 1]))
    for scan in (2, None):
        with pytest.raises(PointViewerError, match=r"one\.txt"):
            edits.with_matrix(site.survey, tmp_path / "one.txt", scan)


@pytest.fixture
def settled(tmp_path):
    """Two epochs of one place. Between them all but the first meter, which is class 2, has sunk by 3 cm."""
    points = move(CLOUDS[1].points, POSES[1])
    stays = points[:, 0] < points[:, 0].min() + 1.3
    for name, rows, sunk in (("before.ply", slice(0, None, 2), 0), ("after.ply", slice(1, None, 2), 0.03)):
        pv.write(
            tmp_path / name,
            pv.PointCloud((points - np.outer(~stays, (0, 0, sunk)))[rows], labels=1 + stays[rows]),
        )
    survey = Survey.of(SiteDocument.open([tmp_path]).survey.members[::-1])
    return edits.dragged(survey, [1], NUDGE), points[stays, 0].max()


def test_only_the_chosen_classes_or_the_region_are_aligned(settled):
    survey, edge = settled
    middle = survey.members[1].center[None]

    def lift(**limits):
        found = Aligner().refine(replace(survey, limits=Limits(**limits)))
        return abs((move(middle, found.poses[1]) - middle)[0, 2])

    assert list(classes_in(survey, {})) == [1, 2]
    assert lift() > 0.015
    assert lift(classes=(2,)) < 0.003 and lift(region=((-np.inf,) * 3, (edge - 0.1, np.inf, np.inf))) < 0.003
    with pytest.raises(PointViewerError, match=r"before\.ply: none of its points"):
        lift(classes=(7,))


def test_a_region_that_misses_some_scans_of_a_site_sets_them_aside(site):
    reach = [move(cloud.points, pose)[:, 0].min() for cloud, pose in zip(CLOUDS, POSES, strict=True)]
    limits = Limits(region=((-np.inf,) * 3, (reach[0] - 0.01, np.inf, np.inf)))
    cut = edits.with_cut(site.survey, [site.survey.link_between(0, 1)])
    survey = Aligner().refine(replace(cut, limits=limits))
    assert survey.joined == [1, 2, 3] and "s0.ply" in survey.problems[0] and max(errors(survey)) < 0.03
