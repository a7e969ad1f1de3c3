"""The report on a site: one page of HTML that holds its own pictures."""

import base64
import io
from collections.abc import Sequence
from datetime import date
from html import escape
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from pointviewer import paging
from pointviewer.alignment.wording import fit_text
from pointviewer.progress import Progress, portion, silent
from pointviewer.ramp import RAMP_STOPS
from pointviewer.survey import control, wording
from pointviewer.survey.diagram import link_curve, plan_axes, scan_spots
from pointviewer.survey.distances import Distances, measure
from pointviewer.survey.state import SOURCE, TARGET, Survey

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PAGE_WIDTH = 720
_PLAN_POINTS = 120_000
# What fits on the page.
_MAX_SCANS, _MAX_LINKS, _MAX_POINTS, _ONE_COLUMN = 60, 5, 8, 12
_VERDICT_COLORS = {"aligned": "#1d7a42", "uncertain": "#a86a00", "failed": "#c0271f", None: "#19232d"}
_STYLE = f"""
body {{ font-family: sans-serif; font-size: 11px; color: #19232d; background: white }}
body {{ max-width: {PAGE_WIDTH}px }}
h1 {{ font-size: 20px; margin: 0 }} h2 {{ font-size: 13px; margin: 9px 0 2px }} p {{ margin: 2px 0 }}
table {{ border-collapse: collapse }} th {{ background: #e6e9ec; text-align: left }}
td, th {{ padding: 0 5px }}
@page {{ margin: 10mm }}
"""


def report_page(
    survey: Survey,
    title: str,
    up: np.ndarray,
    scale: tuple[float, float] | None = None,
    progress: Progress = silent,
) -> str:
    """`scale` is the range of distances that the colors span, in meters."""
    count, distances = _PLAN_POINTS // len(survey), None
    if len(survey.joined) > 1:
        distances = measure(survey, survey.joined, portion(progress, 0, 0.7), count)
    progress("Drawing", 0.7)
    scale = scale or (0.0, distances.usual_end() if distances else 1.0)
    verdict, heading, reason = wording.verdict(survey)
    lines = [reason, *wording.site_figures(survey), *_limits(survey)]
    if survey.result:
        pose = survey.pair_pose
        fit = fit_text(pose, survey.result.settings, survey.members[TARGET].cloud, survey.members.has_unit)
        lines.insert(1, f"{fit}; overlap {pose.overlap:.0%}")
    picture = base64.b64encode(_pictures(survey, up, distances, scale)).decode()
    parts = [
        f"<h1>{escape(title)}</h1><p>{date.today()}, PointViewer {version('pointviewer')}</p>",
        f"<h2 style='color: {_VERDICT_COLORS[verdict]}'>{escape(heading or 'As the files lie')}</h2>",
        *(f"<p>{escape(line)}</p>" for line in lines if line),
        f"<p><img width='{PAGE_WIDTH}' alt='The site from above' src='data:image/png;base64,{picture}'></p>",
        _scans(survey),
    ]
    if len(survey) == 2:
        rows = [[f"{value:.9f}" for value in row] for row in survey.between(SOURCE, TARGET)]
        parts.append(_table("The matrix from scan 1 into scan 0", [], rows, 4))
    elif links := wording.worst_first(survey.links):
        rows = [wording.link_cells(survey, link) for link in links]
        parts.append(
            _table("Links, the worst first", ["Link", "State", "Overlap", "RMSE", "Off by"], rows, _MAX_LINKS)
        )
    offsets = control.residuals(survey)
    rows = [
        [
            point.name,
            str(point.scan),
            "survey" if point.twin_scan is None else f"scan {point.twin_scan}",
            *wording.residual_cells(survey, offsets[row]),
        ]
        for row in np.lexsort(
            (-np.linalg.norm(offsets, axis=1), [own.twin_scan is not None for own in survey.points])
        )
        if (point := survey.points[row]).is_complete
    ]
    if rows:
        headings = ["Name", "Scan", "Twin", "dX", "dY", "dZ", "Residual"]
        parts.append(_table("Control points and picked pairs, the worst first", headings, rows, _MAX_POINTS))
    head = f"<meta charset='utf-8'><title>{escape(title)}</title><style>{_STYLE}</style>"
    return f"<!DOCTYPE html>\n<html><head>{head}</head><body>\n" + "\n".join(parts) + "\n</body></html>\n"


def _limits(survey: Survey) -> list[str]:
    limits = survey.limits
    said = (
        ["kept level"] * limits.level
        + ["scale found"] * limits.scale
        + ["only a region used"] * bool(limits.region)
    )
    said += [f"only the classes {', '.join(map(str, limits.classes))} used"] if limits.classes else []
    return [f"Settings: {'; '.join(said)}"] * bool(said)


def _scans(survey: Survey) -> str:
    headings = ["No.", "Scan", "State", "Moved", "Turned"]
    states = [wording.scan_state(survey, scan) for scan in range(len(survey))]
    rows = [
        [
            str(scan),
            _shortened(member.name, 70 if len(survey) <= _ONE_COLUMN else 22),
            state,
            *wording.motion_cells(survey, scan),
        ]
        for scan, (member, state) in enumerate(
            zip(survey.members, ["target", "source"] if len(survey) == 2 else states, strict=True)
        )
    ]
    if len(rows) > _MAX_SCANS:
        rows.sort(key=lambda row: int(row[0]) in survey.joined)
    return _table("Scans", headings, rows, _MAX_SCANS, 1 + (len(rows) > _ONE_COLUMN))


def _shortened(name: str, letters: int) -> str:
    return name if len(name) <= letters else f"{name[: letters // 3]}…{name[-2 * letters // 3 :]}"


def _table(title: str, headings: list[str], rows: Sequence[list[str]], limit: int, columns: int = 1) -> str:
    def line(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag} align='left'>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    height = -(-len(shown := rows[:limit]) // columns)
    body = (line("td", [cell for row in shown[place::height] for cell in row]) for place in range(height))
    title += f" ({limit} of {len(rows)})" * (len(rows) > limit)
    head = line("th", headings * columns) if headings else ""
    return f"<h2>{title}</h2><table width='100%' cellspacing='0'>{head}{''.join(body)}</table>"


def _pictures(
    survey: Survey, up: np.ndarray, distances: Distances | None, scale: tuple[float, float]
) -> bytes:
    """Scans go by their numbers here, since a picture's font has few scripts."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    rows = {scan: survey.members[scan].sample_rows(_PLAN_POINTS // len(survey)) for scan in survey.joined}
    placed = {scan: survey.place(scan, own) for scan, own in rows.items()}
    every = np.vstack(list(placed.values()))
    across, along = plan_axes(every, up)
    views = {
        scan: (points - every.mean(axis=0)) @ np.array([across, along, up]).T
        for scan, points in placed.items()
    }
    with rc_context({"font.size": 7, "axes.titlesize": 8}):
        figure = Figure(figsize=(7.2, 4.0 if distances else 2.2), dpi=200, layout="constrained")
        cells = figure.subplots(1 + bool(distances), 2, squeeze=False, width_ratios=(3, 2))
        _draw_scans(cells[0, 0], survey, views, 1, "From above, a color for each scan")
        if survey.is_site and survey.links:
            _draw_links(cells[0, 1], survey, up)
        else:
            _draw_scans(cells[0, 1], survey, views, 2, "From the side")
        if distances:
            measured = [scan for scan in views if scan in distances.by_scan]
            values = np.concatenate(
                [[], *(paging.take(distances.by_scan[scan], rows[scan]) for scan in measured)]
            )
            points = np.vstack([np.empty((0, 3)), *(views[scan] for scan in measured)])
            _draw_distances(cells[1], survey, points, values, distances, scale)
        figure.savefig(stream := io.BytesIO(), format="png")
    return stream.getvalue()


def _draw_plan(axes: "Axes", survey: Survey, points: np.ndarray, vertical: int, **look: Any) -> None:
    axes.scatter(points[:, 0], points[:, vertical], s=0.4, linewidths=0, **look)
    axes.set(facecolor="#13181e", xlabel="m" * survey.members.has_unit)
    if len(points):
        low, high = np.quantile(points[:, [0, vertical]], [0.001, 0.999], axis=0)
        axes.dataLim.set_points(np.array([low, high]))
    axes.set_aspect("equal", "datalim")


def _draw_scans(
    axes: "Axes", survey: Survey, views: dict[int, np.ndarray], vertical: int, title: str
) -> None:
    from matplotlib.colors import to_rgba_array

    colors = np.repeat(to_rgba_array([*map(wording.scan_color, views)]), [*map(len, views.values())], axis=0)
    # In no order, so that the last scan does not cover the others.
    order = np.random.default_rng(0).permutation(len(colors))
    _draw_plan(axes, survey, np.vstack(list(views.values()))[order], vertical, c=colors[order])
    axes.set_title(title)


def _draw_links(axes: "Axes", survey: Survey, up: np.ndarray) -> None:
    spots, drawn = scan_spots(survey, up, (200, 120), 12), {}
    for link in wording.worst_first(survey.links)[::-1]:
        state, curve = wording.link_state(link), link_curve(*spots[sorted(link.pair)])
        style = "-" if link.state == "used" else "--"
        (drawn[state],) = axes.plot(
            *curve.T, style, color=wording.LINK_COLORS[state], linewidth=0.3 + link.overlap
        )
    axes.scatter(spots[:, 0], spots[:, 1], s=90, c=[*map(wording.scan_color, range(len(survey)))], zorder=3)
    for scan, (x, y) in enumerate(spots):
        axes.text(x, y, str(scan), ha="center", va="center_baseline", size=6)
    axes.legend(drawn.values(), drawn, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False)
    axes.set(title="Links", xlim=(0, 200), ylim=(-5, 125))
    axes.set_axis_off()


def _draw_distances(
    cells: np.ndarray,
    survey: Survey,
    points: np.ndarray,
    values: np.ndarray,
    distances: Distances,
    scale: tuple[float, float],
) -> None:
    from matplotlib.colors import LinearSegmentedColormap

    (low, high), sample, (plan, bars) = scale, distances.sample, cells
    ramp, text = LinearSegmentedColormap.from_list("ramp", RAMP_STOPS / 255), survey.members.length_text
    order = np.random.default_rng(0).permutation(len(values))
    _draw_plan(plan, survey, points[order], 1, c=values[order], cmap=ramp, vmin=low, vmax=high)
    plan.set_title(f"Distance: {text(low)} (violet) to {text(high)} or more (yellow)")
    counts, edges = np.histogram(sample, 32, scale)
    bars.bar(
        edges[:-1],
        100 * counts / max(len(sample), 1),
        np.diff(edges),
        align="edge",
        color=ramp(np.linspace(0, 1, 32)),
    )
    bars.set(
        title=f"{np.mean(sample > high):.1%} of the points lie farther", ylabel="% of points", xlim=scale
    )
    bars.set_xticks(ticks := np.linspace(low, high, 3), map(text, ticks))
