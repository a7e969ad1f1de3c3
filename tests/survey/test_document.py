import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from survey.made_up import CLOUDS, errors, ties, write_site

import pointviewer as pv
from pointviewer.errors import PointViewerError
from pointviewer.project.project import Project
from pointviewer.project.scan import ChangedOnDisk
from pointviewer.survey import edits, stored, wording
from pointviewer.survey.document import SiteDocument
from pointviewer.survey.members import read_members
from pointviewer.survey.scene import shifted
from pointviewer.survey.solving import Aligner
from pointviewer.survey.state import ControlPoint, Limits


def record(document):
    return stored.to_record(document.survey, document.path.parent)


def edited(survey):
    """With something of every kind."""
    survey = edits.with_fixed(edits.with_cut(survey, survey.links[:1]), [2])
    points = (*ties(1, 0), ControlPoint("<b>=Süd", 3, twin=(5e5, 5.4e6, np.nan)))
    region = ((-np.inf, 0.0, 1.0), (2.0, np.inf, 3.0))
    return replace(survey, points=points, limits=Limits(True, False, (2, 6), region), only_refined=True)


def test_a_site_reopens_whole_after_its_folder_is_moved_or_copied(site, tmp_path):
    site.do("Edit", edited(site.survey))
    assert site.unsaved
    site.save()
    assert not site.unsaved
    copy = shutil.copytree(site.path.parent, tmp_path / "a copy")
    moved = site.path.parent.rename(tmp_path / "moved")
    for opened in ([copy], [moved / "site.pvsite"], sorted(copy.glob("*.ply"))[::-1]):
        again = SiteDocument.open(opened)
        assert record(again) == record(site) and not again.notes and not again.unsaved
        assert {member.path.parent for member in again.survey.members} == {again.path.parent}
        survey = again.survey
        assert survey.limits == site.survey.limits and survey.fixed == {2} and survey.only_refined
        assert survey.points[-1].name == "<b>=Süd" and survey.links[0].state == "cut"
        assert max(errors(survey)) < 0.02


def test_every_step_is_undone_and_redone_also_one_that_removed_a_scan(site):
    states = [record(site)]
    for change in (
        edited,
        lambda survey: edits.dragged(survey, [3], shifted(np.array([1.0, 0, 0]))),
        lambda survey: survey.with_members(survey.members[1:]),
        edits.as_in_files,
    ):
        site.do("Step", change(site.survey))
        assert record(site) not in states
        states.append(record(site))
    for state in states[-2::-1]:
        site.undo()
        assert record(site) == state
    assert not site.unsaved and not site.journal.path.exists()
    for state in states[1:]:
        site.redo()
        assert record(site) == state


def test_removing_a_scan_keeps_the_others_poses_links_and_points(site):
    before = replace(site.survey, points=(*ties(1, 0), *ties(3, 2)), fixed=frozenset({3}))
    after = before.with_members(before.members[1:])
    assert np.array_equal(after.poses, before.poses[1:]) and after.fixed == {2}
    assert [(point.scan, point.twin_scan) for point in after.points] == [(2, 1)] * 4
    assert len(after.links) == sum(0 not in link.pair for link in before.links) > 0
    assert all(
        np.abs(link.transform - after.between(link.source, link.target)).max() < 0.03 for link in after.links
    )


KILLED = """
import os, sys
from pathlib import Path
from pointviewer.survey import edits
from pointviewer.survey.document import SiteDocument
document = SiteDocument.open([Path(sys.argv[1])])
document.do("Fix", edits.with_fixed(document.survey, [1]))
document.do("Remove", document.survey.with_members(document.survey.members[:3]))
os._exit(9)
"""


@pytest.mark.parametrize("was_saved", [True, False])
def test_a_killed_windows_changes_come_back_in_the_moved_folder_and_in_no_copy(site, tmp_path, was_saved):
    folder = site.path.parent
    if not was_saved:
        site.path.unlink()
    assert subprocess.run([sys.executable, "-c", KILLED, folder]).returncode == 9
    assert SiteDocument.open([shutil.copytree(folder, tmp_path / "copy")]).recovery() is None
    project = Project(folder)
    assert project.recovery(project.current(folder / "s0.ply")) is None
    again = SiteDocument.open([folder.rename(tmp_path / "moved")])
    again.recover(again.recovery())
    assert again.survey.fixed == {1} and len(again.survey) == 3 and again.unsaved and not again.notes
    assert bool(again.survey.links) == was_saved and again.recovery() is None
    again.undo()
    assert len(again.survey) == 4 and not again.unsaved


def test_a_running_windows_changes_are_not_offered_and_its_save_is_not_overwritten(site):
    other = SiteDocument.open([site.path])
    site.do("Fix", edits.with_fixed(site.survey, [1]))
    assert other.recovery() is None
    site.save()
    other.do("Fix", edits.with_fixed(other.survey, [2]))
    with pytest.raises(ChangedOnDisk):
        other.save()
    assert SiteDocument.open([site.path]).survey.fixed == {1}


def test_a_missing_or_changed_scan_is_named_and_the_rest_opens(site):
    folder = site.path.parent
    (folder / "s1.ply").unlink()
    pv.write(folder / "s2.ply", pv.PointCloud(CLOUDS[2].points[1:]))
    pv.write(folder / "merged.ply", CLOUDS[0])
    again = SiteDocument.open([folder])
    assert [member.name for member in again.survey.members] == ["s0.ply", "s2.ply", "s3.ply"]
    assert np.array_equal(again.survey.poses, site.survey.poses[[0, 2, 3]])
    assert (
        "s1.ply" in again.notes[0] and "s2.ply has changed" in again.notes[1] and "merged.ply" in again.remark
    )


def test_a_file_that_cannot_be_read_does_not_keep_a_folder_from_opening(tmp_path):
    (write_site(tmp_path) / "broken.ply").write_text("ply\nnonsense")
    document = SiteDocument.open([tmp_path])
    assert len(document.survey) == 4 and "broken.ply" in document.notes[0]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda site: site.update(version=2), "newer PointViewer"),
        (lambda site: site.pop("scans"), "damaged"),
        (lambda site: site["scans"][1].update(pose=[[0] * 4] * 4), "damaged"),
        (lambda site: site["links"][0].update(source=9), "damaged"),
        (lambda site: site["links"][0].update(overlap="much"), "damaged"),
    ],
)
def test_a_damaged_file_is_refused_by_name(site, damage, words):
    damage(content := json.loads(site.path.read_text()))
    site.path.write_text(json.dumps(content))
    with pytest.raises(PointViewerError, match=rf"site\.pvsite.*{words}"):
        SiteDocument.open([site.path.parent])


def test_version_1_opens_as_it_was_first_written(raw):
    still = np.eye(4).tolist()
    pose = {"transform": still, "coarse_transform": still, "verdict": "uncertain", "reason": "Check it."}
    pose |= {"overlap": 0.5, "rmse": 0.002, "moved": 0, "turned": 0, "scale": 1, "inliers": 9, "matches": []}
    link = {"source": 1, "target": 0, "transform": still, "overlap": 0.5, "rmse": 0.002, "confidence": 1}
    settings = {"voxel_size": 0.05, "radius": 0.15, "num_points": 20, "inlier_distance": 0.075}
    content = {
        "version": 1,
        "scans": [
            {"file": member.name, "part": None, "points": member.digest, "fixed": False, "pose": still}
            for member in raw.survey.members[:2]
        ],
        "links": [link | {"verified": False, "by_user": False, "state": "used", "residual": None}],
        "control": [{"name": "C1", "scan": 1, "point": [1, 2, 3], "twin_scan": None, "twin": [4, 5, None]}],
        "limits": {"level": True, "scale": False, "classes": [2], "region": [[0, None, None], [1, 2, None]]},
        "posed_by": "surfaces",
        "only_refined": False,
        "problems": [],
        "pair": {"poses": [pose], "chosen": 0, "descriptor": "lcd", "settings": settings, "seconds": 1.5},
    }
    raw.path.write_text(json.dumps(content))
    assert record(SiteDocument.open([raw.path])) == content


def test_the_scans_of_one_ptx_are_a_site(tmp_path):
    header = "{}\n1\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1"
    with (tmp_path / "all.ptx").open("w") as stream:
        for cloud in CLOUDS[:3]:
            np.savetxt(stream, cloud.points[:500], "%.4f", header=header.format(500), comments="")
    document = SiteDocument.open([tmp_path / "all.ptx"])
    document.do("Fix", edits.with_fixed(document.survey, [2]))
    document.save()
    again = SiteDocument.open([tmp_path / "all.ptx"])
    assert again.path.name == "all.pvsite" and again.survey.fixed == {2}
    assert len(SiteDocument.of(read_members(tmp_path / "all.ptx", whole=True)).survey) == 1
    for member, cloud in zip(again.survey.members, CLOUDS[:3], strict=True):
        assert np.allclose(member.cloud.points, cloud.points[:500], atol=1e-4)


def test_a_pair_keeps_its_result_and_grows_into_a_site(raw):
    scans = raw.survey.members
    pair = SiteDocument.of(list(scans[:2]))
    pair.do("Align", Aligner().align(pair.survey, descriptor="fpfh"))
    assert pair.is_casual and wording.verdict(pair.survey)[0] == "aligned"
    pair.save()
    again = SiteDocument.of(list(scans[1::-1]))
    assert again.path == pair.path and again.survey.pair_pose.rmse == pair.survey.pair_pose.rmse
    grown = again.survey.with_members(scans[:3])
    assert grown.groups == [[0, 1], [2]] and max(errors(grown)[:2]) < 0.02
