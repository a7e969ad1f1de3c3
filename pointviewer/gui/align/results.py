"""Handing over: poses, moved and merged clouds, distances, the report, and labels carried over."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QBuffer, QMarginsF
from PySide6.QtGui import QGuiApplication, QPageSize, QPainter, QPdfWriter, QTextDocument

from pointviewer import formats
from pointviewer.alignment import apply
from pointviewer.alignment.sites.files import Labeled
from pointviewer.formats.safe_write import safe_write
from pointviewer.gui.align.distances import DistancePanel
from pointviewer.gui.align.editor import SiteEditor
from pointviewer.gui.annotate.opening import Opening
from pointviewer.gui.annotate.saving import export_cloud
from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.dialogs import CANCEL
from pointviewer.labeling import edits
from pointviewer.progress import Progress
from pointviewer.project.export import export
from pointviewer.survey.carrying import STAGE, carried_labels
from pointviewer.survey.handover import Handover
from pointviewer.survey.report import PAGE_WIDTH, report_page
from pointviewer.survey.state import SOURCE, TARGET


class Results:
    """The commands that use the poses."""

    def __init__(self, editor: SiteEditor, opening: Opening, distances: DistancePanel) -> None:
        self._editor, self._jobs, self._opening, self._distances = editor, editor.jobs, opening, distances
        editor.bind("copy_matrix", self._copy_matrix, editor.not_posed, self._no_one_scan)
        editor.bind("save_matrix", self._save_poses, editor.not_posed)
        editor.bind("save_moved", self._save_moved, editor.not_posed)
        editor.bind("save_merged", self._save_merged, editor.no_pair, editor.not_posed)
        editor.bind("save_distances", self._save_distances, distances.missing)
        editor.bind("save_report", self._save_report)
        editor.bind("carry_to_target", partial(self._carry, SOURCE), editor.no_result, self._not_aligned)
        editor.bind("carry_to_source", partial(self._carry, TARGET), editor.no_result, self._not_aligned)

    @property
    def _handover(self) -> Handover:
        return Handover(self._editor.survey, self._editor.open_scans())

    @property
    def _one_scan(self) -> int:
        """The source, or in a site the chosen one."""
        survey = self._editor.survey
        return self._editor.chosen[0] if survey.is_site else min(SOURCE, len(survey) - 1)

    def _no_one_scan(self) -> str | None:
        return (
            "Choose one scan in the list."
            if self._editor.survey.is_site and len(self._editor.chosen) != 1
            else None
        )

    def _not_aligned(self) -> str | None:
        is_aligned = self._editor.survey.pair_pose.verdict == "aligned"
        return None if is_aligned else "Labels are carried over only once the scans are aligned."

    def _copy_matrix(self) -> None:
        QGuiApplication.clipboard().setText(apply.matrix_text(self._handover.poses[self._one_scan]))
        self._editor.said.emit("Copied the matrix")

    def _save_poses(self) -> None:
        self._tell_of_loose("Their lines hold where they lie now, which says nothing of where they belong.")
        title, ending = (
            ("Save Poses", "transforms.txt")
            if self._editor.survey.is_site
            else ("Save Matrix", "transform.txt")
        )
        path = dialogs.choose_new_file(title, ["Text (*.txt)"], self._suggestion(ending))
        self._handover.save_poses(path)
        self._editor.said.emit(f"Saved {path.name}")

    def _save_moved(self) -> None:
        handover, survey = self._handover, self._editor.survey
        if not survey.is_site and not handover.moves_target:
            moved = self._jobs.wait(
                "Moving the source", lambda _: handover.moved(self._one_scan), cancelable=False
            )
            suffix = survey.members[self._one_scan].path.suffix.lower()
            return self._export(
                "Save Moved Source",
                "aligned" + (suffix if suffix in formats.WRITE_SUFFIXES else ".ply"),
                moved,
            )
        self._tell_of_loose("They are left out.")
        folder = dialogs.choose_output_folder("Folder for the Moved Scans")
        # The moved scans have the names of the scans.
        folder = (
            folder / "aligned" if any(folder.samefile(own.path.parent) for own in survey.members) else folder
        )
        if taken := [path for path in handover.moved_paths(folder) if path.exists()]:
            question = (
                f"{folder} holds {len(taken)} of these files already, such as {taken[0].name}. Replace them?"
            )
            dialogs.ask(question, "Copies are kept among the backups.", ["Replace", CANCEL])
        notes = self._jobs.wait(
            "Saving the moved scans", partial(handover.save_moved, folder, formats.keep_backup)
        )
        if notes:
            dialogs.ask(
                "The scans are saved.", "\n".join(notes[:8]), ["OK"], dialogs.QMessageBox.Icon.Information
            )
        self._editor.said.emit(f"Saved {len(handover.joined)} scans in {folder}")

    def _save_merged(self) -> None:
        self._tell_of_loose("They are left out.")
        self._export("Save Merged Cloud", "merged", self._jobs.wait("Merging", self._handover.merged))

    def _save_distances(self) -> None:
        assert self._distances.found
        # As they were measured, which may be before aligning.
        handover = Handover(self._editor.space.survey, self._editor.open_scans())
        self._export(
            "Save Distances",
            "distances",
            self._jobs.wait("Merging", partial(handover.with_distances, self._distances.found)),
        )

    def _save_report(self) -> None:
        editor, panel, survey = self._editor, self._distances, self._editor.survey
        path = dialogs.choose_new_file(
            "Save Report", ["PDF (*.pdf)", "Web page (*.html)"], self._suggestion("report.pdf")
        )
        self._handover.refuse_own([path])
        write = partial(
            report_page,
            survey,
            editor.document.title,
            editor.space.up,
            panel.scale if panel.is_typed else None,
        )
        page = self._jobs.wait("Making the report", write)
        with safe_write(path) as stream:
            stream.write(_as_pdf(page) if path.suffix.lower() == ".pdf" else page.encode(errors="replace"))
        editor.said.emit(f"Saved {path.name}")

    def _tell_of_loose(self, consequence: str) -> None:
        survey = self._editor.survey
        if count := len(survey) - len(survey.joined):
            dialogs.ask(
                f"Scans that are not joined to the others: {count} of {len(survey)}.",
                consequence,
                ["Go On", CANCEL],
            )

    def _export(self, title: str, ending: str, labeled: Labeled) -> None:
        cloud = labeled.cloud

        def write(path: Path, drop_fields: bool, progress: Progress) -> list[str]:
            if not self._editor.document.is_casual:
                self._handover.refuse_own([path])
            return export(path, *labeled, drop_fields, progress)

        if "." not in ending:
            # Only LAS holds a CRS.
            ending += ".laz" if cloud.source and cloud.source.format == "las" else ".ply"
        path = export_cloud(self._jobs, title, self._suggestion(ending), cloud, write)
        self._editor.said.emit(f"Saved {path.name}: {len(cloud):,} points")

    def _suggestion(self, ending: str) -> Path:
        editor = self._editor
        named = editor.document.path if editor.survey.is_site else editor.survey.members[self._one_scan].path
        return named.with_name(f"{named.stem}_{ending}")

    def _carry(self, giving_side: int) -> None:
        """The labels arrive in the Annotate tab, as one step that can be looked over, undone and saved."""
        survey, labeling = self._editor.survey, self._editor.labeling
        assert survey.result is not None
        giver, taker = survey.members[giving_side], survey.members[1 - giving_side]
        reach = survey.result.settings.inlier_distance * survey.members.length_unit
        find = partial(carried_labels, survey, giving_side, reach, self._editor.open_scans())
        rows, labels, classes = self._jobs.wait(STAGE, find)
        if not (labeling.is_open and labeling.document.path == taker.path):
            self._opening.open(taker.path)
        change = labeling.do_for_all(
            STAGE, partial(edits.carry_over, labeling.document, rows, labels, classes)
        )
        labeling.wants_front.emit()
        within = survey.members.length_text(reach)
        labeling.said.emit(
            f"Carried labels from {giver.name} to {change.point_count:,} points within {within}"
        )


def _as_pdf(page: str) -> bytes:
    """On one sheet, however long it is."""
    document, buffer = QTextDocument(), QBuffer()
    document.setHtml(page)
    document.setTextWidth(PAGE_WIDTH + 2 * document.documentMargin())
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    writer.setPageMargins(QMarginsF(12, 12, 12, 12))
    with QPainter(writer) as painter:
        zoom = min(writer.width() / document.size().width(), writer.height() / document.size().height())
        painter.scale(zoom, zoom)
        document.drawContents(painter)
    return bytes(buffer.data().data())
