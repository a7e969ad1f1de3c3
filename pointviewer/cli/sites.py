"""`align FOLDER`: many scans into one frame."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pointviewer.cli.app import open_project, progress_bar, refuse_overwrite, report, tell
from pointviewer.errors import PointViewerError
from pointviewer.progress import Progress

if TYPE_CHECKING:
    from pointviewer.alignment.sites.files import ScanFile
    from pointviewer.alignment.sites.site import Site


def align_site(
    source: Path, out: Path | None, start: Path | None, force: bool, as_json: bool, settings: dict[str, Any]
) -> int:
    """Returns the exit status. `settings` are arguments of `align_many`."""
    from pointviewer.alignment.sites import files
    from pointviewer.alignment.sites.solver import align_many

    with progress_bar() as progress:
        scans = list_scans(source, out, force, progress)
        poses = files.read_poses(start, len(scans)) if start else None
        site = align_many(scans, start=poses, progress=progress, **settings)
        notes = save_site(out, scans, site, force, progress) if out else []
    return report_site(site, notes, as_json)


def list_scans(source: Path, out: Path | None, force: bool, progress: Progress) -> list["ScanFile"]:
    """Of a folder, or of a file that holds several. An `out` that cannot be written is refused at once."""
    from pointviewer import formats
    from pointviewer.alignment.sites import files
    from pointviewer.formats.registry import format_of

    if not source.exists():
        raise PointViewerError(f"{source}: there is no such file or folder")
    project = open_project(source)
    paths = formats.list_clouds(source) if source.is_dir() else [source]
    # What an earlier run wrote among the scans is none of them.
    scans = files.scans_in(project, [path for path in paths if not files.is_result(path, out)], progress)
    if len(scans) < 2:
        held = "one scan" if scans else "no point clouds"
        raise PointViewerError(f"{source}: holds {held}; give a TARGET too, or a folder of several scans")
    if out is not None:
        written = files.moved_paths(out, scans) if is_folder(out) else [out]
        files.refuse_own_files(written, scans)
        for path in written:
            refuse_overwrite(path, force)
            if path.suffix.lower() != ".txt":
                format_of(path, writing=True)
    return scans


def save_site(out: Path, scans: list["ScanFile"], site: "Site", force: bool, progress: Progress) -> list[str]:
    """Scans of different groups share no frame, so they never go into one cloud or one folder."""
    from pointviewer.alignment.sites import files

    check, (joined, *apart) = partial(refuse_overwrite, force=force), site.members
    if is_folder(out):
        notes = files.save_moved(out, [scans[n] for n in joined], site.poses[joined], check, progress)
        for members in apart:
            folder = out / f"group_{site.groups[members[0]]}"
            notes += files.save_moved(
                folder, [scans[n] for n in members], site.poses[members], check, progress
            )
        return notes + [f"The other groups are in folders of their own in {out}."] * bool(apart)
    if out.suffix.lower() == ".txt":
        files.save_poses(out, site.poses)
        return [f"In {out}, each pose maps into the first scan of its own group."] * bool(apart)
    notes = files.save_merged(out, [scans[n] for n in joined], site.poses[joined], joined, check, progress)
    return notes + [f"{out} holds only the largest group."] * bool(apart)


def report_site(site: "Site", notes: list[str], as_json: bool) -> int:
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


def is_folder(out: Path) -> bool:
    return out.is_dir() or not out.suffix
