"""Line charts as PNG files, drawn without a window."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pointviewer.formats.safe_write import safe_write
from pointviewer.segmentation.parts.settings import EpochRecord


class Chart(NamedTuple):
    """Named lines over whole numbers."""

    title: str
    x_name: str
    x: Sequence[int]
    lines: Mapping[str, Sequence[float]]


def draw_training_curves(path: Path, history: list[EpochRecord]) -> None:
    losses = {"loss": [record.loss for record in history]}
    charts = [Chart("Training loss", "epoch", [record.epoch for record in history], losses)]
    if scored := [record for record in history if record.iou is not None]:
        lines = {
            name: [100 * getattr(record, name.lower()) for record in scored] for name in ("accuracy", "IoU")
        }
        charts.append(Chart("Validation, %", "epoch", [record.epoch for record in scored], lines))
    draw_charts(path, *charts)


def draw_charts(path: Path, *charts: Chart) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.6 * len(charts), 3.8), dpi=100, layout="constrained")
    for place, chart in enumerate(charts, 1):
        axes = figure.add_subplot(1, len(charts), place, title=chart.title, xlabel=chart.x_name)
        axes.locator_params("x", integer=True, min_n_ticks=1)
        axes.grid(axis="y")
        lines = [axes.plot(chart.x, values, marker=".")[0] for values in chart.lines.values()]
        # A model's name is text, and no formula.
        for text in axes.legend(lines, list(chart.lines)).get_texts():
            text.set_parse_math(False)
    with safe_write(path) as stream:
        figure.savefig(stream, format="png")
