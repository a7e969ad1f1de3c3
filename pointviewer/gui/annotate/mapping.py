"""Which of a folder's values is which of a model's parts. Where that is in doubt, the user is asked, once."""

from dataclasses import replace

from PySide6.QtWidgets import QFormLayout, QSpinBox

from pointviewer.errors import PointViewerError
from pointviewer.gui.annotate.editor import Editor
from pointviewer.gui.shell.dialogs import FormDialog, plain_label, run_dialog
from pointviewer.labeling.document import Document
from pointviewer.project.classes import ClassSet, LabelClass, save_classes
from pointviewer.segmentation import label_map
from pointviewer.segmentation.catalog import ModelInfo


def settle_mapping(editor: Editor, model: ModelInfo, ask: bool = False) -> dict[int, int] | None:
    """The data's value -> the model's; None if they are the same. Unnamed classes get the model's names."""
    document, folder = editor.document, editor.document.path.parent
    named = document.classes.named()
    # Without labels from elsewhere, no value can be misread: the zeros are simply points not labeled yet.
    values = document.values_in_use() if document.has_labels() else []
    if document.review.authors.any():
        values = [value for value in values if value not in named.unlabeled]
    stated = named if named != ClassSet() else None
    mapping = label_map.load_mapping(folder, model.classes)
    asking = ask or (mapping is None and label_map.needs_mapping(values, stated, model.classes))
    if asking:
        mapping = _ask(document, model, mapping or label_map.suggest_mapping(values, stated, model.classes))
    classes = _with_parts(
        document.classes, model.classes, mapping or {each: each for each in model.classes.values}
    )
    if asking and mapping:
        try:
            label_map.save_mapping(folder, model.classes, mapping)
            save_classes(folder, classes)
        except PointViewerError as error:
            editor.said.emit(f"The mapping holds for this run only: {error}")
        document.prediction = None
    if asking or classes != document.classes:
        document.adopt_classes(classes)
        editor.restyled.emit()
        editor.announce_edit()
    return mapping


def _with_parts(classes: ClassSet, parts: ClassSet, mapping: dict[int, int]) -> ClassSet:
    unlabeled = tuple(value for value in classes.unlabeled if value not in mapping)
    classes = replace(classes, unlabeled=unlabeled or (min(0, *mapping, *classes.values) - 1,))
    for ours, theirs in mapping.items():
        if classes.get(ours) == LabelClass.unnamed(ours):
            classes = classes.with_class(replace(parts.get(theirs), value=ours))
    return classes


def _ask(document: Document, model: ModelInfo, suggestion: dict[int, int]) -> dict[int, int]:
    dialog = FormDialog("Map Labels")
    form, boxes = QFormLayout(dialog), {}
    found = ", ".join(
        f"{value} ({document.classes.get(value).name})"
        if value in document.classes.named().values
        else str(value)
        for value in document.values_in_use()[:12]
    )
    form.addRow(
        plain_label(
            f"{document.cloud.name} has the values {found}. Which value is each part of {model.name}?"
        )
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
        raise PointViewerError(f"{document.cloud.name}: two of the model's parts were given the same value")
    return mapping
