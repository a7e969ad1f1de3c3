"""Help > Keys and Help > About."""

from importlib.metadata import version

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QMessageBox, QTreeWidget, QTreeWidgetItem, QWidget

from pointviewer.gui.shell import dialogs
from pointviewer.gui.shell.commands import GESTURES, MENUS, commands_in
from pointviewer.gui.shell.crash_log import log_path
from pointviewer.gui.shell.widgets import column, configured


def show_keys(parent: QWidget) -> None:
    tree = configured(QTreeWidget(), rootIsDecorated=False)
    tree.setHeaderLabels(["Key", "Command", "What it does"])
    sections = {"Mouse": [[gesture, "", effect] for gesture, effect in GESTURES.items()]}
    for title, menu in MENUS.items():
        sections[title.lstrip("&")] = [
            [
                QKeySequence(command.keys.split()[0]).toString(QKeySequence.SequenceFormat.NativeText),
                command.text,
                command.tip,
            ]
            for command in commands_in(menu)
            if command.keys
        ]
    for title, rows in sections.items():
        QTreeWidgetItem(tree, [title]).addChildren([QTreeWidgetItem(texts) for texts in rows])
    tree.expandAll()
    for place in range(2):
        tree.resizeColumnToContents(place)
    dialog = QDialog(parent)
    dialog.setWindowTitle("Keys")
    dialog.resize(940, 560)
    column(dialog, tree)
    dialogs.run_dialog(dialog)


def show_about() -> None:
    details = (
        f"Labels and aligns point clouds. MIT license; see the models' cards for theirs.\n\nLog: {log_path()}"
    )
    dialogs.ask(f"PointViewer {version('pointviewer')}", details, ["OK"], QMessageBox.Icon.Information)
