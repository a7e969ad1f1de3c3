"""Line charts as PNG files, drawn without a window."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pointviewer.formats.safe_write import safe_write
from pointviewer.segmentation.parts.settings import EpochRecord

_COLORS = ("#1f6feb", "#d9480f", "#2b8a3e")
# Pillow draws jagged lines, so charts are drawn this many times too large and then reduced.
_OVERSIZE = 3
_WIDTH, _HEIGHT = 560 * _OVERSIZE, 380 * _OVERSIZE
_TEXT = 14 * _OVERSIZE


@dataclass
class Chart:
    """Named series over one x axis."""

    title: str
    x_name: str
    x: Sequence[int]
    lines: Mapping[str, Sequence[float]]


def draw_training_curves(path: Path, history: list[EpochRecord]) -> None:
    history = history or [EpochRecord(0, 0, None, None, 0)]
    losses = {"": [record.loss for record in history]}
    charts = [Chart("Training loss", "epoch", [record.epoch for record in history], losses)]
    if scored := [record for record in history if record.iou is not None]:
        lines = {
            name: [100 * getattr(record, name.lower()) for record in scored] for name in ("accuracy", "IoU")
        }
        charts.append(Chart("Validation, %", "epoch", [record.epoch for record in scored], lines))
    draw_charts(path, *charts)


def draw_charts(path: Path, *charts: Chart) -> None:
    picture = Image.new("RGB", (_WIDTH * len(charts), _HEIGHT))
    for index, chart in enumerate(charts):
        picture.paste(_drawn(chart), (index * _WIDTH, 0))
    with safe_write(path) as stream:
        picture.reduce(_OVERSIZE).save(stream, "PNG")


def _drawn(chart: Chart) -> Image.Image:
    picture = Image.new("RGB", (_WIDTH, _HEIGHT), "white")
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(_TEXT)
    left, right, top, bottom = 4 * _TEXT, _WIDTH - 2 * _TEXT, 3 * _TEXT, _HEIGHT - 4 * _TEXT
    x_ticks, y_ticks = _ticks(chart.x, 1), _ticks(np.concatenate([*chart.lines.values()]).tolist(), 0.01)

    def at(x: float, y: float) -> tuple[float, float]:
        across = np.interp(x, x_ticks[[0, -1]], (left, right))
        return float(across), float(np.interp(y, y_ticks[[0, -1]], (bottom, top)))

    draw.text((left, top / 2), chart.title, "black", font, "lm")
    draw.text(((left + right) / 2, _HEIGHT - 1.2 * _TEXT), chart.x_name, "black", font, "mm")
    for x in x_ticks:
        draw.text((at(x, 0)[0], bottom + _TEXT), f"{x:g}", "#555555", font, "mm")
    for y in y_ticks:
        draw.line([at(x_ticks[0], y), at(x_ticks[-1], y)], "#dddddd", _OVERSIZE)
        draw.text((left - _TEXT / 2, at(0, y)[1]), f"{y:g}", "#555555", font, "rm")
    for index, (name, values) in enumerate(chart.lines.items()):
        color = _COLORS[index % len(_COLORS)]
        corners = [at(x, y) for x, y in zip(chart.x, values, strict=True)]
        draw.line(corners, color, 2 * _OVERSIZE, "curve")
        for corner in corners:
            draw.circle(corner, 2.5 * _OVERSIZE, color)
        draw.text((right, bottom - 1.4 * _TEXT * (len(chart.lines) - index)), name, color, font, "rm")
    return picture


def _ticks(values: Sequence[float], least_step: float) -> np.ndarray:
    """A few round numbers that enclose the values."""
    low, high = min(values), max(values)
    steps = (least_step * 10**power * digit for power in range(40) for digit in (1, 2, 5))
    step = next(step for step in steps if high - low <= 7 * step)
    first = np.floor(low / step)
    return np.arange(first, max(np.ceil(high / step), first + 1) + 1) * step
