"""The choice of descriptor, and the settings that are otherwise derived from the clouds."""

from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QDoubleSpinBox,
    QFormLayout,
    QListWidget,
    QListWidgetItem,
    QSpinBox,
    QWidget,
)

from pointviewer.errors import Canceled, PointViewerError
from pointviewer.gui.align.editor import SiteEditor
from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.widgets import column, configured, drop_down, row
from pointviewer.survey.solving import classes_in
from pointviewer.survey.state import Limits

_DERIVED = "from the clouds"
_CHOICES = {"Automatic": "auto", "LCD (learned)": "lcd", "FPFH": "fpfh"}
_BROWSING = {"LCD checkpoint folder…": "logdir", "Trained descriptor file…": "model"}


class Options(QWidget):
    """The choice of descriptor and its settings, and what an alignment is limited to."""

    def __init__(self, editor: SiteEditor) -> None:
        super().__init__()
        self._editor = editor
        self._classes: tuple[int, ...] | None = None
        self.descriptor = drop_down(
            "How the places on the two scans are described, so that they can be matched"
        )
        for text, name in _CHOICES.items():
            self.descriptor.addItem(text, {"descriptor": name})
        self.descriptor.addItems(list(_BROWSING))
        self.descriptor.activated.connect(self._browse)
        self.voxel, self.radius = (
            configured(QDoubleSpinBox(decimals=4, maximum=1e6, singleStep=0.01), specialValueText=_DERIVED)
            for _ in range(2)
        )
        self.patch_points = configured(
            QSpinBox(maximum=4096, singleStep=64), specialValueText="the descriptor's own"
        )
        self.advanced = configured(
            QCheckBox("Advanced"), toolTip="Override the settings that are derived from the clouds"
        )
        self.scale = configured(
            QCheckBox("Find the scale"), toolTip="Resize the source too: for photogrammetry, or another unit"
        )
        self.level = configured(QCheckBox("Keep level"), toolTip="Turn about z only")
        self.region = configured(QCheckBox("Use only what is inside the clipping box"), visible=False)
        self.classes = configured(
            QCheckBox(), visible=False, toolTip="Take the check mark away to use all classes"
        )
        self.classes.clicked.connect(lambda: self._limit_classes(None))
        details = QWidget(visible=False)
        form = QFormLayout(details)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Voxel size", self.voxel)
        form.addRow("Patch radius", self.radius)
        form.addRow("Points a patch", self.patch_points)
        self.advanced.toggled.connect(details.setVisible)
        choice = row(
            dialogs.plain_label("Descriptor"), self.descriptor, self.advanced, stretch=self.descriptor
        )
        column(
            self, choice, row(self.scale, self.level), self.region, self.classes, details
        ).setContentsMargins(0, 0, 0, 0)
        editor.bind("only_classes", self._choose_classes)
        self.level.toggled.connect(editor.actions.refresh_soon)
        editor.replaced.connect(self._take_limits)
        for signal in (editor.changed, editor.restyled):
            signal.connect(self._mirror)

    def limits(self) -> Limits:
        scale = self.scale.isChecked() and not self._editor.survey.is_site
        region = self._editor.space.region if self.region.isChecked() else None
        return Limits(self.level.isChecked(), scale, self._classes, region)

    def arguments(self) -> dict[str, Any]:
        boxes: dict[str, Any] = {
            "voxel_size": self.voxel,
            "radius": self.radius,
            "num_points": self.patch_points,
        }
        return self.descriptor.currentData() | {name: self._override(box) for name, box in boxes.items()}

    def _mirror(self) -> None:
        self.scale.setVisible(not self._editor.survey.is_site)
        self.region.setVisible(is_clipped := self._editor.space.clip is not None)
        self.region.setChecked(self.region.isChecked() and is_clipped)

    def _take_limits(self) -> None:
        """Those that a site was last aligned with. Switches that were set for scans to come stay."""
        limits = self._editor.survey.limits
        if self._editor.survey.posed_by != "files":
            self.level.setChecked(limits.level)
            self.scale.setChecked(limits.scale)
        self._limit_classes(limits.classes)
        self._editor.space.clip_to(limits.region)
        self.region.setChecked(limits.region is not None)
        self._editor.restyled.emit()

    def _choose_classes(self) -> None:
        editor, listing = self._editor, QListWidget()
        names = editor.jobs.wait(
            "Reading the labels", partial(classes_in, editor.survey, editor.open_scans())
        )
        if not names:
            raise PointViewerError(
                "None of these scans has labels. Label or segment them in the Annotate tab."
            )
        items = {value: QListWidgetItem(f"{value}  {name}", listing) for value, name in names.items()}
        for value, item in items.items():
            item.setCheckState(
                Qt.CheckState.Checked if value in (self._classes or names) else Qt.CheckState.Unchecked
            )
        dialogs.ask_form("Use Only Some Classes", {"Align by": listing})
        chosen = tuple(value for value, item in items.items() if item.checkState() == Qt.CheckState.Checked)
        self._limit_classes(chosen if 0 < len(chosen) < len(names) else None)

    def _limit_classes(self, classes: tuple[int, ...] | None) -> None:
        self._classes, values = classes, classes or ()
        self.classes.setText(
            f"Use only the classes {', '.join(map(str, values[:6]))}" + "…" * (len(values) > 6)
        )
        configured(self.classes, checked=bool(classes), visible=bool(classes))

    def _override(self, box: QSpinBox | QDoubleSpinBox) -> float | None:
        """Settings that are out of sight do not apply."""
        return box.value() if self.advanced.isChecked() and box.value() else None

    def _browse(self, place: int) -> None:
        if self.descriptor.currentData():
            return
        argument = _BROWSING[self.descriptor.currentText()]
        try:
            if argument == "logdir":
                path = dialogs.choose_folder("LCD Checkpoint Folder")
            else:
                path = dialogs.choose_file("Descriptor", ["Descriptors (*.safetensors)"])
        except Canceled:
            return self.descriptor.setCurrentIndex(0)
        self.descriptor.insertItem(len(_CHOICES), f"LCD: {path.name}", {"descriptor": "lcd", argument: path})
        self.descriptor.setCurrentIndex(len(_CHOICES))
