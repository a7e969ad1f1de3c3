"""Opening, adding and removing scans, and saving the site."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from pointviewer.errors import PointViewerError
from pointviewer.formats import is_folder
from pointviewer.gui.align.editor import SIDES, SiteEditor
from pointviewer.gui.annotate.opening import choose_cloud
from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.actions import ALIGN
from pointviewer.gui.shell.dialogs import CANCEL
from pointviewer.gui.shell.settings import remember_path
from pointviewer.progress import Progress, for_files
from pointviewer.project.scan import ChangedOnDisk
from pointviewer.project.stack import Stack
from pointviewer.survey import edits
from pointviewer.survey.document import SiteDocument, clouds_in, read_all
from pointviewer.survey.members import Member, read_members
from pointviewer.survey.state import SOURCE, TARGET
from pointviewer.survey.stored import SUFFIX

_SITES = f"Sites (*{SUFFIX})"
_SAVE_AS = "Save As…"


class Scans:
    """The commands that decide which scans the tab holds."""

    def __init__(self, editor: SiteEditor) -> None:
        self._editor, self._jobs = editor, editor.jobs
        bind = partial(editor.actions.bind, tab=ALIGN)
        for side, name in SIDES.items():
            bind(f"open_{name}", partial(self._choose, side), editor.not_two)
            bind(f"take_{name}", partial(self._take, side), editor.not_two, self._nothing_annotated)
        bind("open", lambda: self.open_dropped([dialogs.choose_file("Open", _filters())]))
        bind("open_folder", lambda: self.open([dialogs.choose_folder("Open Folder")]))
        bind("add_scans", self._choose_more, editor.busy)
        editor.bind("remove_scans", self._remove, editor.no_site, editor.none_chosen, editor.busy)
        editor.bind("swap", self._swap, editor.not_two)
        editor.bind("close_site", lambda: self._replace(lambda _: SiteDocument()))
        editor.bind("save", self.save, self._nothing_new)
        editor.bind("save_as", self._save_as)

    def open(self, paths: list[Path]) -> None:
        """In place of all that is open: a site's file, a folder, or scans."""
        self._replace(partial(SiteDocument.open, paths))

    def open_pair(self, paths: list[Path]) -> None:
        """The source and the target, each with all the scans of its file."""

        def read(progress: Progress) -> SiteDocument:
            steps = zip(files := clouds_in(paths[::-1]), for_files(progress, files), strict=True)
            return SiteDocument.of([read_members(file, True, step)[0] for file, step in steps])

        self._replace(read)

    def open_dropped(self, paths: list[Path], side: int | None = None) -> None:
        """Files join a site. Else two fill both slots, and one goes to `side` or to the first empty slot."""
        survey = self._editor.survey
        if any(is_folder(path) or path.suffix.lower() == SUFFIX for path in paths):
            self.open(paths)
        elif survey.is_site:
            self._add(paths)
        elif len(paths) > 1:
            (self.open_pair if len(paths) == 2 else self.open)(paths)
        else:
            read = partial(read_members, clouds_in(paths)[0], side is not None or len(survey) == 1)
            members = self._jobs.wait(f"Opening {paths[0].name}", read)
            if len(members) > 1:
                return self._replace(partial(SiteDocument.of, members))
            free = TARGET if len(survey) == 1 and self._editor.lone_side == SOURCE else SOURCE
            self._put(free if side is None else side, members[0])

    def in_slot(self, side: int) -> Member | None:
        members = self._editor.survey.members
        return (
            members[side]
            if len(members) > 1
            else members[0]
            if members and self._editor.lone_side == side
            else None
        )

    def ask_before_leaving(self) -> None:
        document = self._editor.document
        if document.unsaved and not document.is_casual:
            question = f"Save your changes to the site “{document.title}”?"
            if dialogs.ask(question, "", ["Save", "Discard", CANCEL]) == "Save":
                self.save()

    def save(self, path: Path | None = None, overwrite: bool = False) -> None:
        document = self._editor.document
        try:
            document.save(path, overwrite)
        except ChangedOnDisk as conflict:
            if dialogs.ask(str(conflict), "", [_SAVE_AS, "Overwrite", CANCEL]) == _SAVE_AS:
                return self._save_as()
            return self.save(overwrite=True)
        except PointViewerError as error:
            dialogs.ask(str(error), "Your work is still open.", [_SAVE_AS, CANCEL])
            return self._save_as()
        remember_path(document.path)
        self._editor.changed.emit()
        self._editor.said.emit(f"Saved the site as {document.path}. The scans' files are unchanged.")

    def _save_as(self) -> None:
        path = dialogs.choose_new_file("Save Site", [_SITES], self._editor.document.path)
        self.save(path if path.suffix.lower() == SUFFIX else path.with_name(path.name + SUFFIX))

    def _replace(self, read: Callable[[Progress], SiteDocument]) -> None:
        editor = self._editor
        self.ask_before_leaving()
        old, new = editor.document, self._jobs.wait("Opening the scans", read)
        # Among casual pairs, opening is one more step, so that a slip can be undone.
        if editor.is_open and all(own.is_casual and not own.is_named for own in (old, new)):
            old.notes = new.notes
            editor.do("Open", new.survey)
        else:
            editor.show(new)
        if new.has_file:
            remember_path(new.path)
        editor.said.emit(new.remark)
        editor.show_notes()
        if editor.is_open and (recovery := editor.document.recovery()):
            question = f"The site “{editor.document.title}” has changes that were never saved. Recover them?"
            detail = "They come back as one step, which Undo takes away."
            if dialogs.ask(question, detail, ["Recover", "Discard"]) == "Recover":
                editor.follow(partial(editor.document.recover, recovery), "Recovering")
            else:
                recovery.drop()

    def _add(self, paths: list[Path]) -> None:
        editor = self._editor
        if obstacle := editor.busy():
            raise PointViewerError(f"{obstacle} Add {paths[0].name} afterwards.")
        present = {member.path for member in editor.survey.members}
        if not (files := [file for file in clouds_in(paths) if file not in present]):
            return editor.said.emit("These scans are in the site already.")
        members, editor.document.notes = self._jobs.wait("Opening the scans", partial(read_all, files))
        editor.do("Add Scans", editor.survey.with_members([*editor.survey.members, *members]))
        editor.show_notes()

    def _choose_more(self) -> None:
        paths = dialogs.choose_files("Add Scans", [*dialogs.cloud_filters(), "All files (*)"])
        (self._add if self._editor.is_open else self.open)(paths)

    def _remove(self) -> None:
        survey, chosen = self._editor.survey, self._editor.chosen
        kept = [member for scan, member in enumerate(survey.members) if scan not in chosen]
        self._editor.do("Remove Scans", survey.with_members(kept))

    def _choose(self, side: int) -> None:
        self.open_dropped([choose_cloud(f"Open {SIDES[side].capitalize()}")], side)

    def _take(self, side: int) -> None:
        document = self._editor.labeling.document
        self._put(
            side, self._jobs.wait("Opening", partial(Member.of, document.cloud, None, index=document.index))
        )

    def _put(self, side: int, member: Member) -> None:
        slots = (member if slot == side else self.in_slot(slot) for slot in (TARGET, SOURCE))
        members = [own for own in slots if own]
        if len(members) == 1:
            self._editor.lone_side = side
        self._replace(partial(SiteDocument.of, members))

    def _swap(self) -> None:
        editor = self._editor
        if len(editor.survey) == 2:
            return editor.do("Swap", edits.swapped(editor.survey))
        editor.lone_side = 1 - editor.lone_side
        editor.changed.emit()

    def _nothing_annotated(self) -> str | None:
        if not self._editor.labeling.is_open:
            return "The Annotate tab has no cloud."
        is_stack = isinstance(self._editor.labeling.document.scan, Stack)
        return "Show one frame first: frames that are shown together are no file." if is_stack else None

    def _nothing_new(self) -> str | None:
        document = self._editor.document
        return None if document.unsaved or not document.has_file else "There is nothing new to save."


def _filters() -> list[str]:
    clouds, *kinds = dialogs.cloud_filters()
    return [clouds.replace(" (", f" and sites (*{SUFFIX} "), _SITES, *kinds, "All files (*)"]
