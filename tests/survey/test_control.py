from dataclasses import replace

import numpy as np
import pytest
from survey.made_up import MARKS, TRUTHS, errors, mark_on, ties

from pointviewer.errors import PointViewerError
from pointviewer.geometry.rigid import compose, move
from pointviewer.survey import control, wording
from pointviewer.survey.handover import Handover
from pointviewer.survey.solving import Aligner
from pointviewer.survey.state import UNKNOWN, ControlPoint, Limits, Survey

ON_THE_MAP = compose(
    np.array([[0.6, -0.8, 0], [0.8, 0.6, 0], [0, 0, 1]]), np.array([512_000, 5_412_000, 310])
)
SURVEYED = tuple(
    ControlPoint(f"C{mark}", mark, mark_on(mark, mark), None, tuple(place))
    for mark, place in enumerate(move(MARKS, ON_THE_MAP).tolist())
)


def test_a_site_moves_onto_control_in_one_piece_and_stays_there(site):
    survey = replace(site.survey, points=SURVEYED)
    assert "Not yet moved onto control" in wording.site_figures(survey)
    survey = control.onto_control(survey)
    assert survey.links == site.survey.links and control.rms(control.residuals(survey)) < 0.01
    for state in (survey, Aligner().solve(survey)):
        assert max(errors(state, ON_THE_MAP @ TRUTHS[0])) < 0.03


def test_scans_that_are_not_aligned_go_onto_control_one_by_one(raw):
    points = [
        point._replace(scan=scan, point=mark_on(scan, mark))
        for scan in (0, 1)
        for mark, point in enumerate(SURVEYED)
    ]
    survey = control.onto_control(replace(raw.survey, points=tuple(points)))
    assert max(errors(survey, ON_THE_MAP @ TRUTHS[0])[:2]) < 1e-6 and survey.fixed == {0, 1}
    assert np.array_equal(survey.poses[2:], raw.survey.poses[2:])


def test_a_mistyped_point_has_the_largest_residual(site):
    wrong = SURVEYED[2]._replace(twin=tuple(np.add(SURVEYED[2].twin, (0, 0.1, 0.1))))
    survey = control.onto_control(replace(site.survey, points=(*SURVEYED[:2], wrong, SURVEYED[3])))
    assert np.linalg.norm(control.residuals(survey), axis=1).argmax() == 2


def test_two_points_do_for_a_level_site_only(site):
    survey = replace(site.survey, points=SURVEYED[::2])
    with pytest.raises(PointViewerError, match="three that do not lie on one line"):
        control.onto_control(survey)
    assert (
        max(errors(control.onto_control(replace(survey, limits=Limits(level=True))), ON_THE_MAP @ TRUTHS[0]))
        < 0.03
    )


def test_picks_in_any_order_give_a_pose_alone_that_can_be_saved(raw, tmp_path):
    survey = Survey.of(raw.survey.members[:2])
    for scan, mark in ((1, 0), (1, 1), (0, 0), (0, 1), (0, 2), (1, 2), (1, 3)):
        survey = control.with_pick(survey, 1, 0, scan, mark_on(scan, mark))
    assert survey.points[:3] == ties(1, 0)[:3] and not survey.points[3].is_complete
    assert (
        np.abs(control.residuals_alone(survey, 1, 0)[:3]).max()
        < 1e-9
        < control.rms(control.residuals(survey))
    )
    survey = Aligner().from_pairs(survey, 1, 0, refine=False)
    Handover(survey).save_poses(tmp_path / "pose.txt")
    assert np.allclose(
        np.loadtxt(tmp_path / "pose.txt"), np.linalg.solve(TRUTHS[0], TRUTHS[1]), rtol=0, atol=1e-9
    )
    assert wording.verdict(survey)[:2] == (None, "Placed by points alone")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Süd,512000.5,5412000.25,310\n17,512010,5412020,311.5\n", "utf-8"),
        ("Name;X;Y;Z\r\nSüd;512000,5;5412000,25;310\r\n17;512010;5412020;311,5\r\n;;;\r\n", "utf-8-sig"),
        ("# by the town\nSüd 512000.5 5412000.25 310 nail\n\n17 512010 5412020 311.5 bolt", "utf-16"),
        (
            'Point,Northing (m),Easting,Elev\n"Süd",5412000.25,512000.5,310\n17,5412020,512010,311.5',
            "utf-8",
        ),
    ],
)
def test_a_list_of_control_points_is_read_as_people_save_it(raw, tmp_path, text, encoding):
    (tmp_path / "control.csv").write_bytes(text.encode(encoding))
    survey = replace(raw.survey, points=(ControlPoint("17", 2, (1, 2, 3)),))
    survey = control.with_surveyed_pick(
        control.with_listed(survey, tmp_path / "control.csv", 0), 3, (4, 5, 6)
    )
    assert survey.points == (
        ControlPoint("17", 2, (1, 2, 3), None, (512010, 5412020, 311.5)),
        ControlPoint("Süd", 3, (4, 5, 6), None, (512000.5, 5412000.25, 310)),
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a,1,2,3\nb,1,x,3", "line 2"),
        ("a,1,2,3\na,4,5,6", "second time"),
        ("none", "no control points"),
        ("a,1,2,\nb,1,2,3", "line 1"),
    ],
)
def test_a_bad_list_is_refused_by_its_line(tmp_path, text, words):
    (tmp_path / "control.csv").write_text(text)
    with pytest.raises(PointViewerError, match=rf"control\.csv.*{words}"):
        control.read_control(tmp_path / "control.csv")


def test_coordinates_are_typed_one_by_one_or_pasted_together():
    assert control.typed((1, 2, 3), 1, " -4,5 ") == (1, -4.5, 3)
    for text in ("1.5, 2, 3", "1,5\t2\t3", "1.5 2 3\n"):
        assert control.typed(UNKNOWN, 0, text) == (1.5, 2, 3)
    for text in ("5,412,345.7", "5 412 345,7", "12 m", "inf", "1 2"):
        with pytest.raises(PointViewerError, match="not a number"):
            control.typed(UNKNOWN, 0, text)
