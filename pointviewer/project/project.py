"""A folder or data set. Every change to its scans passes through here, into the history and the journal."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from psygnal import Signal

from pointviewer import formats
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.formats import roles
from pointviewer.formats.reading import cloud_path
from pointviewer.progress import Progress, for_files, silent
from pointviewer.project.change import Change, Edit, Reclass, Relabel, joined, renumbered
from pointviewer.project.class_file import ClassFile, variant_of
from pointviewer.project.classes import ClassSet
from pointviewer.project.files import label_key
from pointviewer.project.history import History, Step
from pointviewer.project.journal import Journal, Recovery, find_recovery
from pointviewer.project.presets import format_classes
from pointviewer.project.provenance import Status, points_digest
from pointviewer.project.scan import Scan
from pointviewer.project.settings import ReadOptions
from pointviewer.project.side_folder import classes_path, locked
from pointviewer.project.stack import Stack


class Project:
    """Scans are read with `scan`, and changed while they are `open`. It needs no Qt."""

    changed = Signal(Change)  # as it was carried out; also for each dab of a stroke, and for undo
    saved = Signal(Scan)

    def __init__(self, folder: Path, options: ReadOptions | None = None) -> None:
        """`options` overrule what was chosen for the folder."""
        self.folder, self.options = folder, options
        self.history, self.journal = History(), Journal()
        self.open_scans: dict[Path, Scan] = {}
        self.stack: Stack | None = None  # open scans that are edited as one; it follows their changes
        self._class_files: dict[tuple[Path, ClassSet, str], ClassFile] = {}
        self._stroke: list[Change] = []

    @cached_property
    def paths(self) -> list[Path]:
        return formats.list_clouds(self.folder)

    @property
    def unsaved(self) -> bool:
        return any(scan.unsaved or scan.class_file.unsaved for scan in self.open_scans.values())

    def apart(self) -> "Project":
        """Another with nothing open, which reads the files as this one does now. It can be pickled."""
        other = Project(self.folder.absolute(), self.options)
        for key, class_file in [*self._class_files.items()]:
            other._class_files[key] = copy(class_file)
            other._class_files[key].ids_in_sequence = set
        return other

    def scan(self, path: Path, options: ReadOptions | None = None) -> Scan:
        """The file as it is on the disk, not yet loaded."""
        return Scan(cloud_path(path), self.class_file, options or self.options)

    def current(self, path: Path, progress: Progress = silent) -> Scan:
        """The scan with any unsaved edits, loaded."""
        return self.open_scans.get(path) or self.scan(path).load(progress)

    def is_open(self, scan: Scan) -> bool:
        return scan is self.stack or scan is self.open_scans.get(scan.path)

    def open(self, scan: Scan, alone: bool = False) -> Scan:
        """An open scan of the same path is closed, and with `alone` so are all others."""
        scan.load()
        self.close(*(self.open_scans if alone else [scan.path]))
        if not scan.class_file.unsaved:
            with suppress(
                PointViewerError
            ):  # it was readable a moment ago, and saving will say what is wrong
                scan.class_file.refresh()
        scan.class_file.see(scan.labels.counts)
        self.open_scans[scan.path] = scan
        return scan

    def close(self, *paths: Path) -> None:
        """Gives up whatever is unsaved of these scans."""
        self.end_stroke()
        for scan in [self.open_scans.pop(path) for path in paths if path in self.open_scans]:
            if all(other.class_file is not scan.class_file for other in self.open_scans.values()):
                scan.class_file.discard()
            if self.stack and scan in self.stack.frames:
                self.stack = None
            self.history.forget(scan.path)
            self._close_in_journal(scan)

    def do(self, change: Change) -> None:
        """Carry out a change to open scans, as one step."""
        self.end_stroke()
        if applied := self._apply(self._dealt(change)):
            self.history.add(self._journaled(applied))

    def extend_stroke(self, change: Change) -> None:
        """Carry out a part of a stroke now; `end_stroke` makes one step of all the parts."""
        if change:
            # A stack's frames get their points when the stroke ends, so that a dab costs as in one cloud.
            self._stroke.append(self._apply(self._dealt(change, Reclass)))

    def end_stroke(self) -> None:
        parts, self._stroke = self._stroke, []
        if parts and (stroke := joined(parts[0].name, (edit for part in parts for edit in part.edits))):
            if self.stack and self.stack.path in stroke.paths:
                edits = self._dealt(stroke).edits
                relabeled = self._apply(
                    Change(stroke.name, [edit for edit in edits if isinstance(edit, Relabel)])
                )
                stroke.edits = [edit for edit in edits if not isinstance(edit, Relabel)] + relabeled.edits
            self.history.add(self._journaled(stroke))

    def cancel_stroke(self) -> None:
        while self._stroke:
            self._apply(self._stroke.pop().reversed())

    def undo(self, progress: Progress = silent) -> None:
        self._reverse(self.history.undoable, self.history.redoable, progress)

    def redo(self, progress: Progress = silent) -> None:
        self._reverse(self.history.redoable, self.history.undoable, progress)

    def mark_reviewed(self, scan: Scan) -> None:
        """A person's word on the labels that they have seen, and so on none that are newer."""
        edits: list[Edit] = []
        for frame in scan.frames:
            frame.require_unchanged()
            if frame.status not in (Status.UNLABELED, Status.REVIEWED):
                edits += [channel.review() for channel in frame.channels.values()]
        self.do(Change("Mark Reviewed", edits))

    def save(self, progress: Progress = silent, overwrite: bool = False) -> list[str]:
        """Saves every open scan, and returns notes. Raises ChangedOnDisk, unless told to `overwrite`."""
        self.end_stroke()
        scans, notes = (
            [scan for scan in self.open_scans.values() if scan.unsaved or scan.class_file.unsaved],
            [],
        )
        for scan, of_file in zip(scans, for_files(progress, [scan.path for scan in scans]), strict=True):
            with locked(scan.path.parent, of_file):
                notes += self._make_way_for_new_classes(scan.class_file)
                self._save(scan, of_file, overwrite)
        return notes

    def save_classes(self, scan: Scan) -> None:
        """Stores the classes of the scan's folder, and no labels."""
        with locked(scan.path.parent):
            self._make_way_for_new_classes(scan.class_file)
            scan.class_file.save(scan.labels.counts)
        if not self.unsaved:
            self.journal.clear()
        self.changed.emit(Change("Save Classes"))

    def see_values(self, values: dict[ClassFile, set[int]]) -> None:
        """Learn which values the folder's other files use."""
        for class_file, seen in values.items():
            class_file.see(seen)
        self.changed.emit(Change("Name Classes"))

    def adopt_classes(self, scan: Scan, classes: ClassSet) -> None:
        """Learn what the scan's values mean. This is no edit: there is nothing to undo or to save."""
        scan.class_file.adopt(classes)
        self.changed.emit(Change("Name Classes"))

    def recovery(self, scan: Scan) -> Recovery | None:
        """What a crash left unsaved of an open scan, to be passed to `recover` or dropped."""
        recovery = find_recovery(scan)
        for edit in (edit for change in recovery.changes for edit in self._fitted(change, scan).edits):
            if (
                not isinstance(edit, Reclass)
                or scan.classes.changed_like(edit.before, edit.after) != scan.classes
            ):
                return recovery
        recovery.drop()  # the crash came after they were saved
        return None

    def recover(self, *recoveries: Recovery) -> None:
        """As one step. Each window's edits go over those before, which may have taken a class's value."""
        self.end_stroke()
        for recovery in recoveries:
            for change in recovery.changes:
                self.extend_stroke(self._fitted(change, recovery.scan))
        self.end_stroke()
        for recovery in () if self.journal.failure else recoveries:
            recovery.drop()

    def reload(self, scan: Scan, progress: Progress = silent) -> Scan:
        """Reads a file that has changed on the disk again, and lays the unsaved edits over it."""
        self.end_stroke()
        fresh, edits = self.scan(scan.path, scan.options).load(progress), self._unsaved_edits([scan])
        if scan.unsaved and points_digest(fresh.cloud.points) != points_digest(scan.cloud.points):
            raise PointViewerError(
                f"{scan.path}: has other points now, so the edits do not fit it; use Save As"
            )
        fresh.class_file.discard()
        fresh.class_file.refresh()
        fresh.class_file.see(fresh.labels.counts)
        self.open_scans[scan.path], self.stack = fresh, None
        self._replay(self._fitted(edits, fresh), [fresh])
        return fresh

    def change_files(
        self,
        name: str,
        paths: Sequence[Path],
        describe: Callable[[Scan, Progress], Sequence[Edit]],
        progress: Progress = silent,
        step: Step | None = None,
    ) -> tuple[Step, list[PointViewerError]]:
        """Changes and saves one file after another, open or not, as one step or as more of `step`.

        A file that is refused stays as it was and does not stop the others. Returns those refusals too.
        """
        step, refusals = step or Step(name, stored=True), []
        for path, of_file in zip(paths, for_files(progress, paths), strict=True):
            try:
                scan = self.current(path, lambda stage, _: of_file(stage, 0))  # noqa: B023
                self._store(Change(name, [*describe(scan, of_file)]), scan, step)
            except PointViewerError as refusal:
                refusals.append(type(refusal)(*refusal.args))  # without the traceback, which holds the cloud
            finally:
                if step.parts and step not in self.history.undoable:
                    self.history.add(step)
        return step, refusals

    def class_file(self, cloud: PointCloud) -> ClassFile:
        """That of a cloud as it was read."""
        assert cloud.source
        folder, preset, variant = cloud.source.path.parent, format_classes(cloud), variant_of(cloud)
        if (key := (classes_path(folder), preset, variant)) not in self._class_files:
            self._class_files.setdefault(key, ClassFile(folder, self.folder, preset, variant))
        self._class_files[key].is_second_field |= bool(label_key(cloud) and roles.label_names(cloud.fields))
        return self._class_files[key]

    def _dealt(self, change: Change, kind: type[Edit] = Edit) -> Change:
        """With the stack's edits of this kind as those of its frames."""
        edits: list[Edit] = []
        for edit in change.edits:
            is_dealt = self.stack and edit.path == self.stack.path and isinstance(edit, kind)
            edits += self.stack.dealt(edit) if self.stack and is_dealt else [edit]
        return Change(change.name, edits)

    def _apply(self, change: Change, closed: Scan | None = None) -> Change:
        applied: list[Edit] = []
        for edit in change.edits:
            of_stack = self.stack if self.stack and edit.path == self.stack.path else None
            scan = closed or of_stack or self.open_scans[edit.path]
            if isinstance(edit, Relabel):
                edit = scan.channel(edit.channel).apply(edit)
            elif isinstance(edit, Reclass):
                before = scan.classes
                scan.class_file.apply(edit.before, edit.after)
                edit = replace(edit, before=before, after=scan.classes)
            applied.append(edit)
        for scan in filter(None, map(self.open_scans.get, change.paths)):
            scan.class_file.see(scan.labels.counts.keys() - scan.classes.by_value.keys())
        self.changed.emit(Change(change.name, applied + (self.stack.follow(applied) if self.stack else [])))
        return Change(change.name, applied)

    def _journaled(self, change: Change, anew: Sequence[Scan] = ()) -> Step:
        packed = (step := Step(change.name)).add(change)
        if self.unsaved:
            self.journal.append(packed, anew or [self.open_scans[path] for path in change.paths], bool(anew))
        else:
            self.journal.clear()
        return step

    def _close_in_journal(self, scan: Scan) -> None:
        if not self.unsaved:
            self.journal.clear()
        elif scan.path in self.journal.appended:
            self.journal.close_scan(scan.path)

    def _save(self, scan: Scan, progress: Progress, overwrite: bool = False) -> None:
        scan.save(progress, overwrite)
        if scan.path in self.open_scans:
            self._close_in_journal(scan)
        self.saved.emit(scan)

    def _store(self, change: Change, scan: Scan, step: Step) -> None:
        if change:
            if scan.path in self.open_scans and self.unsaved:
                self.save()
            if not scan.source.label_path or not scan.source.label_path.exists():
                step.new_files.add(scan.path)
            applied = self._apply(change, scan)
            try:
                self._save(scan, silent)
            except BaseException:
                self._apply(applied.reversed(), scan)
                raise
            step.add(applied, points_digest(scan.cloud.points))

    def _reverse(self, source: list[Step], destination: list[Step], progress: Progress) -> None:
        self.end_stroke()
        if source and not source[-1].stored:
            change = Change.from_bytes(source.pop().parts[0].packed)
            destination.append(self._journaled(self._apply(change.reversed())))
        elif source:
            self._reverse_stored(source, destination, progress)

    def _reverse_stored(self, source: list[Step], destination: list[Step], progress: Progress) -> None:
        """Points that have been changed since stay as they are. A refusal leaves the rest to try again."""
        step = source[-1]
        reverse, count, complete = Step(step.name, stored=True), len(step.parts), True
        try:
            while step.parts:
                change = Change.from_bytes(step.parts[-1].packed).reversed()
                (path,) = change.paths
                progress(path.name, 1 - len(step.parts) / count)
                if (
                    path.exists()
                    and points_digest((scan := self.current(path)).cloud.points) == step.parts[-1].points
                ):
                    rest = self._rebased(change, scan, user_wins=False)
                    complete &= rest.point_count == change.point_count
                    # The labels that stay keep their classes.
                    edits = [edit for edit in rest.edits if complete or not isinstance(edit, Reclass)]
                    self._store(Change(step.name, edits), scan, reverse)
                    if path in step.new_files:
                        scan.remove_empty_label_file()
                step.parts.pop()
            source.pop()
        finally:
            destination += [reverse] * bool(reverse.parts)

    def _fitted(self, change: Change, scan: Scan) -> Change:
        """Unsaved edits from elsewhere, made to fit the scan as it is now."""
        return self._rebased(renumbered(change, scan.classes)[0], scan, user_wins=True)

    def _rebased(self, change: Change, scan: Scan, user_wins: bool) -> Change:
        return Change(
            change.name,
            [
                scan.channel(edit.channel).rebased(edit, user_wins) if isinstance(edit, Relabel) else edit
                for edit in change.edits
            ],
        )

    def _unsaved_edits(self, scans: Iterable[Scan]) -> Change:
        return joined("Your Edits", (edit for scan in scans for edit in self.journal.edits_of(scan.path)))

    def _replay(self, change: Change, scans: Sequence[Scan]) -> None:
        """`change` becomes all that is unsaved of these scans, and their only step."""
        for scan in scans:
            self.history.forget(scan.path)
        step = self._journaled(applied := self._apply(change), anew=scans)
        if applied:
            self.history.add(step)

    def _make_way_for_new_classes(self, class_file: ClassFile) -> list[str]:
        """Another window has stored classes. If one has the value of a new class here, this one moves."""
        if not class_file.unsaved or not class_file.changed_on_disk:
            return []
        scans = [scan for scan in self.open_scans.values() if scan.class_file is class_file]
        edits = self._unsaved_edits(scans)
        moved, notes = renumbered(edits, class_file.on_disk())
        if notes:
            self._apply(edits.reversed())
            class_file.refresh()
            self._replay(moved, scans)
        return notes
