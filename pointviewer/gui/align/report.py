"""The verdict, its figures and the matrix."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QWidget

from pointviewer.alignment.wording import fit_text
from pointviewer.gui.shell.dialogs import plain_label
from pointviewer.gui.shell.widgets import column, hint
from pointviewer.survey import wording
from pointviewer.survey.handover import Handover
from pointviewer.survey.state import SOURCE, TARGET, Survey

_COLORS = {"aligned": "#35b56a", "uncertain": "#e0a030", "failed": "#ff5a52", None: "#4c9aff"}
_WAYS_ON = "If the scans do overlap, pick point pairs by hand, or refine the pose on show."
_WAYS_ON_IN_A_SITE = (
    "Where Align leaves a scan out, accept a doubtful link, pick pairs with a neighbor, "
    "or drag it near and refine."
)


class Report(QWidget):
    """What can be said of the present poses."""

    def __init__(self) -> None:
        super().__init__()
        self.verdict, self.reason, self.figures = plain_label(), plain_label(), hint()
        self.matrix = plain_label(wrap=False)
        self.matrix.setStyleSheet(
            f"font: 8pt '{QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family()}'"
        )
        for label in (self.figures, self.matrix):
            label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        column(self, self.verdict, self.reason, self.figures, self.matrix).setContentsMargins(0, 0, 0, 0)

    def show_state(self, survey: Survey) -> None:
        verdict, heading, reason = wording.verdict(survey)
        count, figures, matrix = len(survey.pair_poses), wording.site_figures(survey), ""
        if not heading:
            ready = "Press Align. The scans may start in any pose, and in any unit that they share."
            reason = ready if len(survey) > 1 else "Open or drop two scans that overlap, or a folder of many."
        elif len(survey) == 2:
            matrix = "\n".join(
                "{: .4f} {: .4f} {: .4f} {: .4f}".format(*row) for row in Handover(survey).poses[SOURCE]
            )
        if survey.result:
            reason, figures = (
                reason + f" {_WAYS_ON}" * (verdict != "aligned"),
                [_pair_figures(survey), *figures],
            )
        elif verdict and len(survey.joined) < len(survey):
            reason += f" {_WAYS_ON_IN_A_SITE}"
        heading += f"   (pose {survey.pose_number + 1} of {count})" * (count > 1)
        self.verdict.setStyleSheet(f"font-size: 13pt; font-weight: bold; color: {_COLORS[verdict]}")
        for label, text in (
            (self.verdict, heading),
            (self.reason, reason),
            (self.figures, "\n".join(figures)),
            (self.matrix, matrix),
        ):
            label.setText(text)
            label.setVisible(bool(text))


def _pair_figures(survey: Survey) -> str:
    result = survey.result
    assert result
    pose, settings = survey.pair_pose, result.settings
    patches = (
        f"Descriptor {result.descriptor}, radius {settings.radius:.3g}, "
        f"{settings.num_points} points a patch\n"
    )
    return (
        f"{fit_text(pose, settings, survey.members[TARGET].cloud, survey.members.has_unit)}\n"
        f"Overlap {pose.overlap:.0%}, {pose.inliers:,} inlier matches, "
        f"{result.seconds:.1f} s\n{patches if settings.num_points else ''}"
        f"Voxel {settings.voxel_size:.3g}, inlier distance {settings.inlier_distance:.3g}"
    )
