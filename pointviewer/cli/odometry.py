"""`align FOLDER --sequence`: the poses of a drive's frames."""

from functools import partial
from pathlib import Path

from pointviewer.cli.app import progress_bar, refuse_overwrite, report, tell
from pointviewer.cli.sites import is_folder, list_scans
from pointviewer.errors import PointViewerError


def align_sequence(source: Path, out: Path | None, force: bool, as_json: bool) -> int:
    """Returns the exit status."""
    from pointviewer.alignment.sites import files
    from pointviewer.project.sequence import Sequence
    from pointviewer.sequences.odometry import find_poses

    sequence, check = Sequence.open(source), partial(refuse_overwrite, force=force)
    if out and out.exists() and sequence.poses_file and out.samefile(sequence.poses_file):
        raise PointViewerError(f"{out}: holds this sequence's own poses, which are never replaced")
    with progress_bar() as progress:
        scans = list_scans(sequence.folder, out, force, progress)
        sequence.paths = list(dict.fromkeys(scan.path for scan in scans))  # without an earlier run's result
        if len(sequence) < len(scans):
            raise PointViewerError(f"{source}: a sequence has a file for each frame; leave out --sequence")
        found = find_poses(sequence, progress)
        notes = [*sequence.notes(), *filter(None, [found.note(sequence)])]
        if out and is_folder(out):
            notes += files.save_moved(out, scans, found.poses, check, progress)
        elif out and out.suffix.lower() == ".txt":
            files.save_poses(out, found.poses)
        elif out:
            notes += files.save_merged(out, scans, found.poses, None, check, progress)
    for note in notes:
        tell(note)
    names = [path.name for path in sequence.paths]
    record = {"scans": names, "poses": found.poses.tolist(), "doubtful": [names[at] for at in found.doubtful]}
    report(record | {"notes": notes}, files.poses_text(found.poses).rstrip(), as_json)
    return int(bool(found.doubtful))
