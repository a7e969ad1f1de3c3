"""`align FOLDER`: many scans, or the frames of a drive, into one frame."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pointviewer.cli.app import open_project, progress_bar, refuse_overwrite, report, tell
from pointviewer.errors import PointViewerError

if TYPE_CHECKING:
    from pointviewer.alignment.sites.site import Site


def align_site(
    source: Path, out: Path | None, start: Path | None, force: bool, as_json: bool, settings: dict[str, Any]
) -> int:
    """Returns the exit status. `settings` are arguments of `align_many`."""
    from pointviewer.alignment.sites import files
    from pointviewer.alignment.sites.solver import align_many

    if not source.exists():
        raise PointViewerError(f"{source}: there is no such file or folder")
    check = partial(refuse_overwrite, force=force)
    with progress_bar() as progress:
        scans = files.scans_to_align(open_project(source), source, out, check, progress)
        poses = files.read_poses(start, len(scans)) if start else None
        site = align_many(scans, start=poses, progress=progress, **settings)
        notes = files.save_site(out, scans, site, check, progress) if out else []
    return _report_site(site, notes, as_json)


def align_sequence(source: Path, out: Path | None, force: bool, as_json: bool) -> int:
    """Returns the exit status."""
    from pointviewer.alignment.sites import files
    from pointviewer.alignment.sites.site import Site
    from pointviewer.project.sequence import Sequence
    from pointviewer.sequences.odometry import find_poses

    sequence, check = Sequence.open(source), partial(refuse_overwrite, force=force)
    if out and out.exists() and sequence.poses_file and out.samefile(sequence.poses_file):
        raise PointViewerError(f"{out}: holds this sequence's own poses, which are never replaced")
    with progress_bar() as progress:
        scans = files.scans_to_align(open_project(sequence.folder), sequence.folder, out, check, progress)
        sequence.paths = list(dict.fromkeys(scan.path for scan in scans))  # without an earlier run's result
        if len(sequence) < len(scans):
            raise PointViewerError(f"{source}: a sequence has a file for each frame; leave out --sequence")
        found = find_poses(sequence, progress)
        notes = [*sequence.notes(), *filter(None, [found.note(sequence)])]
        if out:
            notes += files.save_site(out, scans, Site(found.poses, [0] * len(scans)), check, progress)
    for note in notes:
        tell(note)
    names = [path.name for path in sequence.paths]
    record = {"scans": names, "poses": found.poses.tolist(), "doubtful": [names[at] for at in found.doubtful]}
    report(record | {"notes": notes}, files.poses_text(found.poses).rstrip(), as_json)
    return int(bool(found.doubtful))


def _report_site(site: "Site", notes: list[str], as_json: bool) -> int:
    from pointviewer.alignment.sites.files import poses_text

    joined, *apart = site.members
    used = sum(link.state == "used" for link in site.links)
    tell(
        f"{len(joined)} of {len(site.names)} scans are in one frame; links used: {used} of {len(site.links)}"
    )
    for members in apart:
        names = ", ".join(site.problems.get(scan, site.names[scan]) for scan in members)
        tell(f"Not joined to them, group {site.groups[members[0]]}: {names}")
    for note in notes:
        tell(note)
    record = {
        "scans": site.names,
        "poses": site.poses.tolist(),
        "groups": site.groups,
        "links": [vars(link) | {"transform": link.transform.tolist()} for link in site.links],
        "problems": list(site.problems.values()),
        "voxel_size": site.voxel_size,
    }
    report(record, poses_text(site.poses).rstrip(), as_json)
    return int(bool(apart))
