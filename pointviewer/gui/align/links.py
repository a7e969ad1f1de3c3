"""The Links panel: a picture and a list of what holds to what, and how well."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from pointviewer.alignment.sites.site import Link
from pointviewer.gui.align.editor import SiteEditor
from pointviewer.gui.align.tables import RowList
from pointviewer.gui.shell import theme
from pointviewer.gui.shell.widgets import column, row
from pointviewer.survey import wording
from pointviewer.survey.diagram import link_curve, scan_spots

_RADIUS = 9
_TIPS = (
    "The two scans, by their numbers",
    "Conflicts: other links put these scans elsewhere. Doubtful: the fit was not sure enough to join them",
    "The share of the smaller scan that meets the other",
    "How far apart the two surfaces are in this link's own fit",
    "How far the site's poses leave the two scans from that fit",
)


class LinkPicture(QWidget):
    """The scans as on a plan. A click chooses a scan or a link, and with Ctrl one more scan."""

    def __init__(self, editor: SiteEditor) -> None:
        super().__init__()
        self._editor = editor
        self.setMinimumHeight(130)
        self.setToolTip("Click a scan or a link. Thick links overlap more, and dashed ones do not hold.")
        editor.changed.connect(self.update)

    def spots(self) -> np.ndarray:
        size = self.width() - 8, self.height() - 8
        spots = scan_spots(self._editor.survey, self._editor.space.up, size, 2.3 * _RADIUS)
        return spots * (1, -1) + (4, self.height() - 4)

    def paintEvent(self, event: QPaintEvent) -> None:
        survey, chosen = self._editor.survey, self._editor.chosen
        if not survey.is_site:
            return
        spots, chosen_links = self.spots(), self._editor.chosen_links
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(self.rect(), QColor(theme.current.backdrop))
            for link in wording.worst_first(survey.links)[::-1]:
                color = QColor(wording.LINK_COLORS[wording.link_state(link)])
                color.setAlphaF(1 if link in chosen_links else 0.25 if chosen else 0.8)
                style = Qt.PenStyle.SolidLine if link.state == "used" else Qt.PenStyle.DashLine
                width = (0.8 + 2.5 * link.overlap) * min(1, 12 / len(survey)) ** 0.5 + (link in chosen_links)
                painter.setPen(QPen(color, width, style))
                painter.drawPolyline([QPointF(*spot) for spot in link_curve(*spots[sorted(link.pair)])])
            font = painter.font()
            font.setPixelSize(11)
            painter.setFont(font)
            for scan, (x, y) in enumerate(spots):
                box = QRectF(x - _RADIUS, y - _RADIUS, 2 * _RADIUS, 2 * _RADIUS)
                painter.setPen(QPen(QColor(theme.current.ink), 2.5) if scan in chosen else Qt.PenStyle.NoPen)
                painter.setBrush(QColor(wording.scan_color(scan)))
                painter.drawRect(box) if scan in survey.fixed else painter.drawEllipse(box)
                painter.setPen(QColor("black"))
                painter.drawText(box, Qt.AlignmentFlag.AlignCenter, str(scan))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        editor, spots, cursor = self._editor, self.spots(), (event.position().x(), event.position().y())

        def gap(link: Link) -> float:
            return float(np.linalg.norm(link_curve(*spots[sorted(link.pair)]) - cursor, axis=1).min())

        gaps, link = np.linalg.norm(spots - cursor, axis=1), min(editor.survey.links, key=gap, default=None)
        if gaps.min() <= _RADIUS + 1:
            kept = editor.chosen if event.modifiers() & Qt.KeyboardModifier.ControlModifier else []
            editor.choose(sorted({*kept} ^ {int(gaps.argmin())}))
        else:
            editor.choose(sorted(link.pair) if link and gap(link) <= _RADIUS else [])


class LinksPanel(QWidget):
    """Choosing a link chooses its two scans."""

    def __init__(self, editor: SiteEditor) -> None:
        super().__init__()
        self._editor, button = editor, editor.actions.button
        self.picture, self.list = (
            LinkPicture(editor),
            RowList(["Link", "State", "Overlap", "RMSE", "Off by"], 1),
        )
        for cell, tip in enumerate(_TIPS):
            self.list.headerItem().setToolTip(cell, tip)
        self.links: list[Link] = []
        self.list.setSelectionMode(RowList.SelectionMode.SingleSelection)
        self.list.itemSelectionChanged.connect(
            lambda: editor.choose(
                [scan for place in self.list.chosen_rows() for scan in sorted(self.links[place].pair)]
            )
        )
        layout = column(
            self,
            self.picture,
            self.list,
            row(button("cut_links"), button("accept_link", "Accept"), button("mend_link", "Mend…")),
        )
        layout.setStretch(0, 1)
        layout.setStretch(1, 1)
        editor.changed.connect(self._mirror)

    def _mirror(self) -> None:
        editor, survey = self._editor, self._editor.survey
        chosen = editor.chosen_links
        self.links = wording.worst_first(chosen if len(editor.chosen) == 1 else survey.links)
        self.list.fill(
            [wording.link_cells(survey, link) for link in self.links],
            [wording.LINK_COLORS[wording.link_state(link)] for link in self.links],
            [place for place, link in enumerate(self.links) if link in chosen and len(editor.chosen) > 1],
        )
        verb = "Restore" if chosen and all(link.state == "cut" for link in chosen) else "Cut"
        editor.actions["cut_links"].setIconText(f"{verb} {len(chosen)} Links" if len(chosen) > 1 else verb)
