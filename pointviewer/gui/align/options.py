"""The choice of descriptor, and the settings that are otherwise derived from the clouds."""

from typing import Any

from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QFormLayout, QSpinBox, QWidget

from pointviewer.errors import Canceled
from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.widgets import column, configured, drop_down, row

_DERIVED = "from the clouds"
_CHOICES = {"Automatic": "auto", "LCD (learned)": "lcd", "FPFH": "fpfh"}
_BROWSING = {"LCD checkpoint folder…": "logdir", "Trained descriptor file…": "model"}


class Options(QWidget):
    """The choice of descriptor and its settings."""

    def __init__(self) -> None:
        super().__init__()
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
        self.level = configured(QCheckBox("Keep level"), toolTip="Turn the source about z only")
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
        column(self, choice, row(self.scale, self.level), details).setContentsMargins(0, 0, 0, 0)

    def fit_arguments(self) -> dict[str, Any]:
        """Those that also hold for refining and for picked pairs."""
        motion = {"scale": self.scale.isChecked(), "level": self.level.isChecked()}
        return motion | {"voxel_size": self._override(self.voxel)}

    def arguments(self) -> dict[str, Any]:
        patch = {"radius": self._override(self.radius), "num_points": self._override(self.patch_points)}
        return self.descriptor.currentData() | patch | self.fit_arguments()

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
