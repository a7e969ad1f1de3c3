"""The commands on whole objects, and their boxes in the view."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import QLineF
from PySide6.QtGui import QColor, QPainter, QPen

from pointviewer import paging
from pointviewer.errors import PointViewerError
from pointviewer.formats.datasets.drives import home_of
from pointviewer.gui.annotate.display import OBJECT, Display
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.exporting import Exporting
from pointviewer.gui.shell import dialogs
from pointviewer.gui.tools.toolbox import Toolbox
from pointviewer.gui.viewport.scene import Pane
from pointviewer.labeling import edits, object_list, objects
from pointviewer.labeling.objects import Object, ObjectKey
from pointviewer.progress import Progress
from pointviewer.project.change import Change
from pointviewer.sequences.track_list import describe_tracks
from pointviewer.wording import counted

_DRAWN_BOXES = 400  # those nearest to the pivot; more would hide the points and slow the camera


class ObjectCommands:
    """They act on the objects that are chosen, in the Objects dock or with the eyedropper."""

    def __init__(self, editor: Editor, display: Display, toolbox: Toolbox, exporting: Exporting) -> None:
        self._editor, self._display, self._toolbox = editor, display, toolbox
        self._isolating = False
        editor.bind(
            "new_object",
            self._new,
            editor.no_points,
            lambda: self._no_class() if editor.document.classes.classes else None,
        )
        editor.bind("find_object", self.find, self._none_chosen)
        editor.bind(
            "isolate_objects", self._isolate, lambda: None if self._isolating else self._none_chosen()
        )
        editor.bind("merge_objects", self._merge, partial(self._none_chosen, 2))
        editor.bind("split_object", self._split, self._none_chosen)
        editor.bind("reclassify_objects", self._reclassify, self._none_chosen, self._no_class)
        editor.bind("delete_objects", self._delete, self._none_chosen)
        editor.bind("split_class", self._split_class, self._no_class)
        editor.bind("object_boxes", display.viewport.overlay.update)
        editor.bind("export_objects", self._export, self._no_objects)
        editor.bind("export_object_points", partial(self._export_points, exporting), self._none_chosen)
        editor.opened.connect(lambda: self._set_isolating(False))
        editor.objects_chosen.connect(self._follow_choice)
        editor.stroke_ended.connect(
            lambda: self._follow_choice() if editor.actions["erase"].isChecked() else None
        )
        display.viewport.overlay.decorations.append(self._draw_boxes)

    @property
    def chosen(self) -> list[Object]:
        by_key = self._editor.document.objects.by_key
        return [by_key[key] for key in self._editor.chosen_objects if key in by_key]

    def find(self) -> None:
        document = self._editor.document
        if len(ranks := self._ranks(self.chosen)):
            low, high = (extreme(document.index.positions[ranks], axis=0) for extreme in (np.min, np.max))
            radius = max(float(np.linalg.norm(high - low)), 10 * float(np.median(document.index.spacing)))
            self._display.viewport.fly_to((low + high) / 2, radius)

    def _none_chosen(self, count: int = 1) -> str | None:
        if len(self.chosen) >= count:
            return None
        return f"Choose {'an object' if count == 1 else 'two or more objects'} in the Objects dock first."

    def _no_class(self) -> str | None:
        return (
            "Choose a class first." if self._editor.part in self._editor.document.classes.unlabeled else None
        )

    def _no_objects(self) -> str | None:
        return (
            None
            if self._editor.document.objects.by_key or self._editor.playback
            else "This cloud has no objects."
        )

    def _ranks(self, chosen: list[Object]) -> np.ndarray:
        ranks = paging.take(self._editor.document.ranks, objects.rows_of(chosen))
        return paging.kept(ranks, lambda ranks: ranks >= 0)

    def _new(self) -> None:
        editor = self._editor
        if not editor.document.classes.classes:
            editor.do(
                edits.reclass(
                    editor.document.scan,
                    "Add Classes",
                    editor.document.classes.covering([self._toolbox.class_to_paint()]),
                )
            )
        editor.choose_objects(
            [ObjectKey(self._toolbox.class_to_paint(), int(objects.free_ids(editor.document.scan)[0]))]
        )
        editor.actions["into_object"].setChecked(False)
        editor.actions["into_object"].trigger()

    def _set_isolating(self, isolating: bool) -> None:
        self._isolating = isolating
        self._editor.actions["isolate_objects"].setChecked(isolating)

    def _isolate(self) -> None:
        self._set_isolating(not self._isolating)
        self._display.isolate(self._ranks(self.chosen) if self._isolating else None)

    def _follow_choice(self) -> None:
        # A new object has no points yet, and is to be cut from what is on show.
        if self._isolating and (self.chosen or not self._editor.chosen_objects):
            self._set_isolating(bool(self.chosen))
            self._display.isolate(self._ranks(self.chosen) if self._isolating else None)
        self._display.viewport.overlay.update()

    def _unlocked(self) -> list[Object]:
        document = self._editor.document
        if locked := [
            found.key.value for found in self.chosen if found.key.value in document.locked | document.hidden
        ]:
            raise PointViewerError(
                f"“{document.classes.get(locked[0]).name}” is hidden or locked, so its objects stay."
            )
        return self.chosen

    def _merge(self) -> None:
        chosen = self._unlocked()
        change, key = objects.merge(self._editor.document.scan, chosen)
        self._do(change, [key], f"Merged {len(chosen):,} objects into {self._editor.object_name(key)}")

    def _reclassify(self) -> None:
        document, value = self._editor.document, self._editor.part
        change, keys = objects.reclassify(document.scan, self._unlocked(), value, document.objects)
        self._do(change, keys, f"Objects that are “{document.classes.get(value).name}” now: {len(keys):,}")

    def _delete(self) -> None:
        chosen = self._unlocked()
        change = objects.delete(self._editor.document.scan, chosen)
        self._do(change, [], f"Deleted {self._name(chosen)}. The points keep their class.")

    def _split(self) -> None:
        chosen = self._unlocked()[0]
        self._do_split(partial(objects.split, self._editor.document.scan, chosen), [chosen.key])

    def _split_class(self) -> None:
        document, value = self._editor.document, self._editor.part

        def describe(progress: Progress) -> Change:
            rows = edits.editable_where(document, lambda rows: document.labels[rows] == value)
            return objects.split_class(document.scan, rows, progress)

        self._do_split(describe, [])

    def _do_split(self, describe: Callable[[Progress], Change], keep_chosen: list[ObjectKey]) -> None:
        document = self._editor.document
        count = len(document.objects.by_key)
        self._do(self._editor.jobs.wait("Splitting", describe), keep_chosen, "")
        if count := len(document.objects.by_key) - count:
            self._display.coloring.setCurrentText(OBJECT)
            self._display.rebuild()
        self._editor.said.emit(f"Made {counted(count, 'object')}. C changes the coloring.")

    def _do(self, change: Change, chosen: list[ObjectKey], message: str) -> None:
        self._editor.do(change)
        self._editor.choose_objects(chosen)
        self._editor.said.emit(message)

    def _export_points(self, exporting: Exporting) -> None:
        chosen = self.chosen
        exporting.export_rows(objects.rows_of(chosen), self._name(chosen))

    def _name(self, chosen: list[Object]) -> str:
        return self._editor.object_name(chosen[0].key) if len(chosen) == 1 else f"{len(chosen):,} objects"

    def _export(self) -> None:
        document, playback = self._editor.document, self._editor.playback
        suggestion = document.path.with_name(f"{document.path.stem}_objects.json")
        if playback:  # a data set's tools allow nothing else among the frames
            suggestion = home_of(playback.sequence.folder) / "objects.json"
        path = dialogs.choose_new_file("Export Objects", ["JSON (*.json)", "CSV (*.csv)"], suggestion)

        def write(progress: Progress) -> int:
            if playback:
                entries, tracks = describe_tracks(playback.sequence, progress=progress)
            else:
                entries, tracks = (
                    object_list.describe_objects(document.scan, document.objects, document.up),
                    None,
                )
            object_list.write_objects(path, entries, tracks)
            return len(entries if tracks is None else tracks)

        count = self._editor.jobs.wait("Fitting boxes", write, cancelable=playback is not None)
        self._editor.said.emit(f"Wrote {counted(count, 'object')} to {path.name}")

    def _draw_boxes(self, painter: QPainter, pane: Pane) -> None:
        editor = self._editor
        if not editor.is_open or editor.jobs.waiting:
            return
        document, projection = editor.document, pane.camera.projection(pane.width, pane.height)
        shown, chosen = self.chosen[:_DRAWN_BOXES], set(editor.chosen_objects)
        if editor.actions["object_boxes"].isChecked():
            shown += [
                found
                for found in document.objects_near(pane.camera.pivot, _DRAWN_BOXES)
                if found.key not in chosen
            ]
        colors, origin = editor.colors(), document.index.origin
        for found in shown:
            corners = document.objects.box(found, document.up).edges().reshape(-1, 3) - origin
            x, y, _ = projection.project(corners)
            if x.min() > -1e6 and (pane.section is None or pane.section.cuts(corners)):
                is_chosen = found.key in chosen
                painter.setPen(
                    QPen(
                        self._display.viewport.overlay.ink if is_chosen else QColor(colors[found.key.value]),
                        1 + is_chosen / 2,
                    )
                )
                painter.drawLines([QLineF(*ends) for ends in np.column_stack([x, y]).reshape(-1, 4).tolist()])
