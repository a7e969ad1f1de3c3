"""Using an alignment: the matrix, the moved and merged clouds, and labels carried over."""

from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtGui import QGuiApplication

from pointviewer import formats
from pointviewer.alignment import apply
from pointviewer.alignment.units import source_lengths_per_target_length
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.gui.align.state import SOURCE, TARGET, Side, Timeline
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.annotate.opening import Opening
from pointviewer.gui.annotate.saving import export_cloud
from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.actions import ALIGN
from pointviewer.labeling import edits
from pointviewer.progress import Progress
from pointviewer.project.classes import ClassSet
from pointviewer.project.export import export, merged_provenance
from pointviewer.project.project import Project
from pointviewer.project.provenance import Provenance
from pointviewer.project.scan import Scan


class Results:
    """The commands that need an alignment."""

    def __init__(self, timeline: Timeline, editor: Editor, opening: Opening) -> None:
        self._timeline, self._editor, self._jobs, self._opening = timeline, editor, editor.jobs, opening
        bind = partial(editor.actions.bind, tab=ALIGN)
        bind("copy_matrix", self._copy_matrix, timeline.no_result)
        bind("save_matrix", self._save_matrix, timeline.no_result)
        bind("save_moved", self._save_moved, timeline.no_result)
        bind("save_merged", self._save_merged, timeline.no_result)
        bind("carry_to_target", partial(self._carry, SOURCE), timeline.no_result, self._not_aligned)
        bind("carry_to_source", partial(self._carry, TARGET), timeline.no_result, self._not_aligned)

    def _not_aligned(self) -> str | None:
        return (
            None
            if self._timeline.now.pose.verdict == "aligned"
            else "Labels are carried over only once the scans are aligned."
        )

    def _copy_matrix(self) -> None:
        QGuiApplication.clipboard().setText(apply.matrix_text(self._timeline.now.pose.transform))
        self._editor.said.emit("Copied the matrix")

    def _save_matrix(self) -> None:
        path = dialogs.choose_new_file("Save Matrix", ["Text (*.txt)"], self._suggestion("transform.txt"))
        apply.save_matrix(path, self._timeline.now.pose.transform)
        self._editor.said.emit(f"Saved {path.name}")

    def _save_moved(self) -> None:
        now = self._timeline.now
        scan = self._as_labeled_now(now.pair[SOURCE])
        cloud, provenance = scan.as_labeled()
        moved = self._jobs.wait(
            "Moving the source",
            lambda _: apply.moved(cloud, now.pose.transform, now.pair[TARGET].cloud),
            cancelable=False,
        )
        suffix = scan.path.suffix.lower()
        ending = "aligned" + (suffix if suffix in formats.WRITE_SUFFIXES else ".ply")
        self._export("Save Moved Source", ending, moved, provenance, scan.classes)

    def _save_merged(self) -> None:
        now = self._timeline.now
        source, target = map(self._as_labeled_now, now.pair)
        clouds = source.as_labeled()[0], target.as_labeled()[0]
        merged = self._jobs.wait(
            "Merging", lambda _: apply.merged(*clouds, now.pose.transform), cancelable=False
        )
        classes = source.classes if clouds[1].labels is None else target.classes
        self._export(
            "Save Merged Cloud",
            # Only LAS holds a CRS.
            "merged.laz" if merged.source and merged.source.format == "las" else "merged.ply",
            merged,
            merged_provenance([target, source], merged),
            classes,
        )

    def _export(
        self, title: str, ending: str, cloud: PointCloud, provenance: dict[str, Provenance], classes: ClassSet
    ) -> None:
        write = partial(export, cloud=cloud, provenance=provenance, classes=classes)
        path = export_cloud(self._jobs, title, self._suggestion(ending), cloud, write)
        self._editor.said.emit(f"Saved {path.name}: {len(cloud):,} points")

    def _suggestion(self, ending: str) -> Path:
        source = _path(self._timeline.now.pair[SOURCE])
        return source.with_name(f"{source.stem}_{ending}")

    def _as_labeled_now(self, side: Side) -> Scan:
        """The scan with its present labels: the Annotate tab's if it is open there, else the file's."""
        if self._is_annotated(side):
            return self._editor.document.scan
        path = _path(side)
        scan = self._jobs.wait("Reading the labels", Project(path.parent).scan(path).load)
        _require_same_points(scan.cloud, side)
        return scan

    def _is_annotated(self, scan: Side) -> bool:
        return (
            self._editor.is_open
            and self._editor.document.path == _path(scan)
            and len(self._editor.document.cloud) == len(scan.cloud)
        )

    def _carry(self, giving_side: int) -> None:
        """The labels arrive in the Annotate tab, as one step that can be looked over, undone and saved."""
        now, taker = self._timeline.now, self._timeline.now.pair[1 - giving_side]
        assert now.result is not None
        giving = self._as_labeled_now(now.pair[giving_side])
        giver, classes = giving.as_labeled()[0], giving.classes
        transform = now.pose.transform if giving_side == SOURCE else np.linalg.inv(now.pose.transform)
        reach = now.result.settings.inlier_distance
        if giving_side == SOURCE:
            reach *= source_lengths_per_target_length(giver, taker.cloud, transform)

        def find(progress: Progress) -> tuple[np.ndarray, np.ndarray]:
            return apply.carry_labels(giver, taker.cloud, transform, reach, classes.unlabeled, progress)

        rows, labels = self._jobs.wait("Carrying labels over", find)
        if not self._is_annotated(taker):
            self._opening.open(_path(taker))
        document = self._editor.document
        _require_same_points(document.cloud, taker)
        change = self._editor.do_for_all(
            "Carrying labels over", partial(edits.carry_over, document, rows, labels, classes)
        )
        self._editor.wants_front.emit()
        self._editor.said.emit(
            f"Carried labels from {giver.name} to {change.point_count:,} points within {reach:.3g}"
        )


def _path(scan: Side) -> Path:
    assert scan.cloud.source is not None
    return scan.cloud.source.path.absolute()


def _require_same_points(cloud: PointCloud, scan: Side) -> None:
    step = 1 + len(cloud) // 10_000
    if len(cloud) != len(scan.cloud) or not np.array_equal(
        cloud.points[::step], scan.cloud.points[::step], equal_nan=True
    ):
        raise PointViewerError(
            f"{cloud.name}: its points have changed since it was aligned; open it and align again"
        )
