"""The site that is open: its state, its history, its journal and its file."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from pointviewer import formats
from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.folders import natural_order
from pointviewer.formats.reading import cloud_path, stamp
from pointviewer.formats.safe_write import write_json
from pointviewer.progress import Progress, for_files, silent
from pointviewer.project.change import Change, Rearrange
from pointviewer.project.history import History, Step
from pointviewer.project.journal import Journal, abandoned, drop_abandoned
from pointviewer.project.scan import ChangedOnDisk
from pointviewer.survey import stored
from pointviewer.survey.members import Member, plain_path, read_members
from pointviewer.survey.state import SOURCE, TARGET, Survey
from pointviewer.survey.stored import SUFFIX, Record
from pointviewer.survey.wording import listed

FOLDER_SITE = "site" + SUFFIX


@dataclass
class Recovery:
    """What a crash left unsaved of a site."""

    record: Record
    drop: Callable[[], None]


class SiteDocument:
    """Two scans are a site too. `path` is its file, or until it is saved the one that it would get."""

    def __init__(self, survey: Survey | None = None, path: Path | None = None) -> None:
        self.survey = survey or Survey()
        self.history, self.journal = History(), Journal()
        self.notes: list[str] = []  # what the user should know about how it was read
        self.remark = ""  # and what needs no attention
        self.is_named = path is not None  # whether `path` stays, whatever scans come and go
        self.path = path or _free_path(self.survey)
        self._stamp = stamp(path) if path else None
        self._saved = self._record()
        self._opened = self._digests()

    @classmethod
    def open(cls, paths: Sequence[Path], progress: Progress = silent) -> "SiteDocument":
        """A site's file, a folder or scans. If those were saved as a site, it is that which opens."""
        paths = [plain_path(path) for path in paths]
        if saved := next((path for path in paths if path.suffix.lower() == SUFFIX), None):
            if saved.exists() or not (found := abandoned(lambda path, _: path == saved)):
                return cls._reopen(saved, [], progress)
            # A crash came before its first save: its scans open, and `recovery` has the rest.
            survey = stored.from_record(found[-1].edits[-1].after, saved, [], progress)[0]
            return cls(Survey.of(survey.members), saved)
        paths.sort(key=lambda path: [*map(natural_order, path.parts)])
        files, of_folder = clouds_in(paths), len(paths) == 1 and formats.is_folder(paths[0])
        if of_folder and (paths[0] / FOLDER_SITE).is_file():
            document = cls._reopen(paths[0] / FOLDER_SITE, [], progress)
            if others := {*files} - {member.path for member in document.survey.members}:
                names = listed(sorted(path.name for path in others))
                document.remark = f"Not in this site: {names}. Add Scans takes more in."
            return document
        members, notes = read_all(files, progress)
        document = cls.of(members, progress, paths[0] / FOLDER_SITE if of_folder else None)
        document.notes += notes
        return document

    @classmethod
    def of(
        cls, members: list[Member], progress: Progress = silent, path: Path | None = None
    ) -> "SiteDocument":
        """The site that was last saved of just these scans, beside the first, or else a new one."""
        wanted = {(member.path, member.part) for member in members}
        for saved in sorted(members[0].path.parent.glob("*" + SUFFIX), key=_written_at, reverse=True):
            with suppress(PointViewerError):
                if {*stored.scans_of(stored.read_record(saved), saved.parent)} == wanted:
                    return cls._reopen(saved, members, progress)
        return cls(Survey.of(members), path)

    @classmethod
    def _reopen(cls, path: Path, known: list[Member], progress: Progress) -> "SiteDocument":
        survey, notes = stored.from_record(stored.read_record(path), path, known, progress)
        document = cls(survey, path)
        document.notes = notes
        return document

    @property
    def has_file(self) -> bool:
        return self._stamp is not None

    @property
    def unsaved(self) -> bool:
        return bool(self.history.undoable or self.history.redoable) and self._record() != self._saved

    @property
    def is_casual(self) -> bool:
        """Two scans with nothing typed and nothing saved, which are left without a question."""
        has_control = any(point.twin_scan is None for point in self.survey.points)
        return not (self.survey.is_site or self.has_file or has_control)

    @property
    def title(self) -> str:
        if len(members := self.survey.members) == 2 and not self.has_file:
            return f"{members[SOURCE].name} on {members[TARGET].name}"
        if len(members) == 1 and not self.has_file:
            return members[0].name
        return self.path.parent.name if self.path.name == FOLDER_SITE else self.path.stem

    @property
    def identity(self) -> dict[str, Any]:
        """What a journal knows this site by."""
        return {"points": self._digests(), "opened": self._opened}

    def do(self, name: str, survey: Survey) -> None:
        """Makes `survey` the state, as one step."""
        if self._record() != self._record(survey):
            # Matches are too many for a file, but undo brings them back.
            states = (stored.to_record(state, self.path.parent, True) for state in (self.survey, survey))
            step = Step(name)
            step.add(Change(name, [Rearrange(self.path, *states)]))
            self.history.add(step)
        self._become(survey)

    def undo(self, progress: Progress = silent) -> str:
        """Returns the step's name. Scans that it brings back are read again."""
        return self._reverse(self.history.undoable, self.history.redoable, progress)

    def redo(self, progress: Progress = silent) -> str:
        return self._reverse(self.history.redoable, self.history.undoable, progress)

    def save(self, path: Path | None = None, overwrite: bool = False) -> None:
        """To its file, or from now on to `path`."""
        if path is None and not overwrite and stamp(self.path) not in (self._stamp, None):
            raise ChangedOnDisk(f"{self.path}: another window or program has written it since it was opened")
        path = path or self.path
        formats.keep_backup(path)
        write_json(path, stored.to_record(self.survey, path.parent))
        self.path, self.is_named, self._stamp = path, True, stamp(path)
        self._saved, self._opened = self._record(), self._digests()
        self.journal.clear()

    def close(self) -> None:
        """Gives up what is unsaved."""
        self.journal.clear()

    def recovery(self) -> Recovery | None:
        """The latest state that a crash left of these scans, also if their folder has moved since."""

        def is_own(path: Path, identity: dict[str, Any]) -> bool:
            is_here = path.parent == self.path.parent or not path.parent.exists()
            same_scans = self._digests() in (identity["points"], identity.get("opened"))
            return path.suffix.lower() == SUFFIX and (path == self.path or (is_here and same_scans))

        if not (found := abandoned(is_own)):
            return None
        return Recovery(found[-1].edits[-1].after, lambda: drop_abandoned(found))

    def recover(self, recovery: Recovery, progress: Progress = silent) -> None:
        survey, self.notes = stored.from_record(recovery.record, self.path, self.survey.members, progress)
        self.do("Recovered Changes", survey)
        if not self.journal.failure:
            recovery.drop()

    def _reverse(self, steps: list[Step], reversed_steps: list[Step], progress: Progress) -> str:
        change = Change.from_bytes(steps[-1].parts[0].packed).reversed()
        (edit,) = change.edits
        survey, self.notes = stored.from_record(edit.after, edit.path, self.survey.members, progress)
        reversed_steps.append(step := Step(steps.pop().name))
        step.add(change)
        self._become(survey)
        return step.name

    def _become(self, survey: Survey) -> None:
        old_path, same_scans = self.path, survey.members == self.survey.members
        self.survey = replace(survey, members=self.survey.members) if same_scans else survey
        if not (same_scans or self.is_named):
            self.path = _free_path(survey)
        has_work = (
            survey.posed_by != "files" or survey.points or survey.fixed or self.is_named or survey.is_site
        )
        if not (self.unsaved and has_work):
            return self.journal.clear()
        self.journal.append(
            Change("Site", [Rearrange(self.path, {}, self._record())]).to_bytes(), [self], True
        )
        if old_path != self.path:
            self.journal.close_scan(old_path)

    def _record(self, survey: Survey | None = None) -> Record:
        return stored.to_record(self.survey if survey is None else survey, self.path.parent)

    def _digests(self) -> list[str]:
        return sorted(member.digest for member in self.survey.members)


def clouds_in(paths: Sequence[Path]) -> list[Path]:
    """Each file once, and for a folder its clouds."""
    files = [
        file for path in paths for file in (formats.list_clouds(path) if formats.is_folder(path) else [path])
    ]
    if not files:
        raise PointViewerError(f"{paths[0]}: holds no point clouds ({' '.join(formats.READ_SUFFIXES)})")
    return list(dict.fromkeys(plain_path(cloud_path(file.absolute())) for file in files))


def read_all(files: list[Path], progress: Progress) -> tuple[list[Member], list[str]]:
    """The scans of those files that can be read, and notes on the others."""
    members, refusals = [], []
    for file, step in zip(files, for_files(progress, files), strict=True):
        try:
            members += read_members(file, progress=step)
        except PointViewerError as refusal:
            refusals.append(refusal)
    if not members:
        raise refusals[0]
    return members, [f"{refusal}. It is left out." for refusal in refusals]


def _written_at(path: Path) -> tuple[int, ...]:
    return (stamp(path) or ())[1:]


def _free_path(survey: Survey) -> Path:
    if not len(survey):
        return Path(FOLDER_SITE).absolute()
    first, last = survey.members[0].path, survey.members[-1].path
    stem = "_".join(dict.fromkeys([first.stem[:80], last.stem[:80]]))
    paths = (first.with_name(stem + f"_{number}" * (number > 1) + SUFFIX) for number in count(1))
    return next(path for path in paths if not path.exists())
