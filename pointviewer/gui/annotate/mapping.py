"""Asks, once for a folder and only where that is in doubt, which of its values is which part of a model."""

from PySide6.QtWidgets import QFormLayout, QSpinBox

from pointviewer.errors import PointViewerError
from pointviewer.gui.annotate.editor import PREDICT, Editor
from pointviewer.gui.shell.dialogs import FormDialog, plain_label, run_dialog
from pointviewer.project.scan import Scan
from pointviewer.segmentation import label_map
from pointviewer.segmentation.catalog import AnyInfo


def mapping_for(editor: Editor, model: AnyInfo, ask: bool = False) -> dict[int, int] | None:
    """The data's value -> the model's; None if they are the same."""
    project, scan = editor.project, editor.document.scan
    mapping, in_doubt = label_map.mapping_of(scan, model.classes, project.folder)
    if ask or in_doubt:
        mapping = mapping or label_map.suggest_mapping(*label_map.values_to_map(scan), model.classes)
        mapping = _ask(scan, model, mapping)
        editor.jobs.cancel(PREDICT)
        editor.document.prediction = None
        project.adopt_classes(scan, label_map.with_model_classes(scan.classes, model.classes, mapping))
        try:
            label_map.save_mapping(scan.path.parent, model.classes, mapping)
            project.save_classes(scan)
        except PointViewerError as error:
            editor.said.emit(f"The mapping holds for this run only: {error}")
    return mapping


def _ask(scan: Scan, model: AnyInfo, suggestion: dict[int, int]) -> dict[int, int]:
    dialog = FormDialog("Map Labels")
    form, boxes, named = QFormLayout(dialog), {}, scan.classes.named().by_value
    found = ", ".join(
        f"{value} ({named[value].name})" if value in named else str(value)
        for value in sorted(scan.labels.counts)[:12]
    )
    form.addRow(
        plain_label(f"{scan.path.name} has the values {found}. Which value is each class of {model.name}?")
    )
    for ours, theirs in sorted(suggestion.items(), key=lambda pair: pair[1]):
        boxes[theirs] = QSpinBox(minimum=-(2**31), maximum=2**31 - 1, value=ours)
        form.addRow(plain_label(model.classes.get(theirs).name), boxes[theirs])
    form.addRow(
        plain_label(
            "The answer holds for the whole folder, and changes no label. Model > Map Labels asks again."
        )
    )
    form.addRow(dialog.buttons)
    dialog.setMinimumWidth(440)
    run_dialog(dialog)
    mapping = {box.value(): theirs for theirs, box in boxes.items()}
    if len(mapping) < len(boxes):
        raise PointViewerError(f"{scan.path.name}: two of the model's classes were given the same value")
    return mapping
