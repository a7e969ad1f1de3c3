"""A site in words and colors, for the window and the report alike."""

from collections.abc import Sequence

import numpy as np

from pointviewer.alignment.result import Verdict
from pointviewer.alignment.sites.site import Link
from pointviewer.geometry.rigid import move, scale_of, turn_degrees
from pointviewer.project.classes import default_color
from pointviewer.survey import control
from pointviewer.survey.state import Survey

# The target is blue and the source yellow.
_FIRST_COLORS = (
    "#00a6ed", "#ffb400", "#3ecf6e", "#ff5a52", "#a583ff", "#2fd6d0",
    "#ff8fd8", "#c5e04a", "#ff9442", "#e8e2d0", "#5c6cff", "#b5835a",
)  # fmt: skip
LINK_COLORS = {
    "holds": "#35b56a",
    "by hand": "#4c9aff",
    "doubtful": "#e0a030",
    "conflicts": "#ff5a52",
    "cut": "#8b98a5",
}
_TRUSTED = 0.73  # the confidence that a pair needs to be called aligned
_FAR_SPACINGS = 10_000
_HEADINGS = {"aligned": "Aligned", "uncertain": "Uncertain", "failed": "Not aligned"}
_PLACED = {"hand": "Placed by hand", "matrix": "Placed by a matrix", "points": "Placed by points alone"}


def scan_color(scan: int) -> str:
    return _FIRST_COLORS[scan] if scan < len(_FIRST_COLORS) else default_color(scan)


def verdict(survey: Survey) -> tuple[Verdict | None, str, str]:
    """What the surfaces say of the poses, if they were asked; a heading; and the reason."""
    if survey.result:
        return survey.pair_pose.verdict, _HEADINGS[survey.pair_pose.verdict], survey.pair_pose.reason
    if survey.posed_by == "files":
        return None, "", ""
    if survey.posed_by != "surfaces":
        return (
            None,
            _PLACED[survey.posed_by],
            "The surfaces have had no say in it. Refine fits them near this pose." * (len(survey) > 1),
        )
    apart = [scan for scan in range(len(survey)) if scan not in survey.joined]
    if apart:
        names = listed(_names(survey, apart))
        reason = " ".join([f"Not joined: {names}.", *(f"{problem}." for problem in survey.problems[:2])])
        if len(survey.joined) == 1:
            return "failed", _HEADINGS["failed"], reason
        return "uncertain", f"{len(survey.joined)} of {len(survey)} scans aligned", reason
    if torn := [
        link
        for link in survey.links
        if link.state == "contradicted" and (link.by_user or (link.verified and len(survey.fixed) > 1))
    ]:
        reason = f"The poses contradict the link {link_name(torn[0])}. Cut it, or free a fixed scan."
        return "uncertain", _HEADINGS["uncertain"], reason
    trusted = [link.pair for link in used_links(survey) if link.confidence > _TRUSTED or not link.by_user]
    if doubted := [scan for group in sorted(survey.groups_by(trusted), key=len)[:-1] for scan in group]:
        return (
            "uncertain",
            _HEADINGS["uncertain"],
            f"Only your pairs or fixed poses hold {listed(_names(survey, doubted))}; the surfaces do not.",
        )
    if survey.only_refined:
        return (
            None,
            "Refined",
            f"All {len(survey)} scans fit near where they lay. Only Align looks for other poses.",
        )
    # Links that were found around the user's were fitted near its pose, and so prove nothing about it.
    if len(survey.fixed) > 1 or any(link.by_user for link in used_links(survey)):
        return (
            None,
            "Joined with your help",
            f"All {len(survey)} scans are in one frame. Check the seams that you made.",
        )
    return "aligned", _HEADINGS["aligned"], f"All {len(survey)} scans are in one frame."


def site_figures(survey: Survey) -> list[str]:
    """Sentences on the links that hold, and on the control points."""
    lines = []
    if survey.is_site and (used := used_links(survey)):
        rmse = float(np.median([link.rmse for link in used]))
        worst = max(used, key=lambda link: link.residual or 0)
        lines += [
            f"{len(used)} of {len(survey.links)} links hold",
            f"Surfaces {link_length(survey, rmse)} apart (median RMSE)",
            f"Most strained: {link_name(worst)}, off by {link_length(survey, worst.residual or 0)}",
        ]
    if points := control.surveyed(survey):
        rms = control.rms(np.subtract(*control.places(survey, points).swapaxes(0, 1))) or 0
        missed = f"Control is missed by {survey.members.length_text(rms)} (RMS of {len(points)})"
        lines.append("Not yet moved onto control" if _is_elsewhere(survey, rms) else missed)
    return lines


def used_links(survey: Survey) -> list[Link]:
    return [link for link in survey.links if link.state == "used"]


def worst_first(links: Sequence[Link]) -> list[Link]:
    order = ("cut", "contradicted", "doubtful", "used")
    return sorted(links, key=lambda link: (order.index(link.state), not link.by_user, -(link.residual or 0)))


def link_name(link: Link) -> str:
    return "{}\N{EN DASH}{}".format(*sorted(link.pair))


def link_state(link: Link) -> str:
    return {"used": "by hand" if link.by_user else "holds", "contradicted": "conflicts"}.get(
        link.state, link.state
    )


def link_length(survey: Survey, length: float) -> str:
    return survey.members.length_text(length * survey.members.length_unit)


def link_cells(survey: Survey, link: Link) -> list[str]:
    """Its name, state, overlap, RMSE and residual."""
    residual = "" if link.residual is None else link_length(survey, link.residual)
    rmse = link_length(survey, link.rmse) if link.overlap else ""
    return [link_name(link), link_state(link), f"{link.overlap:.0%}", rmse, residual]


def scan_state(survey: Survey, scan: int) -> str:
    if scan in survey.fixed:
        return "fixed"
    if scan not in survey.joined:
        group = survey.group_of(scan)
        return "alone" if len(group) == 1 else f"group {group[0]}"
    count = sum(scan in link.pair for link in used_links(survey))
    return f"{count} link" + "s" * (count > 1) if count else ""


def motion_cells(survey: Survey, scan: int) -> list[str]:
    """How far its middle was moved from where its file has it, and how far it was turned."""
    members = survey.members
    before, after = (members.to_meters @ poses[scan] for poses in (members.file_poses, survey.poses))
    travel = np.linalg.norm(move(members[scan].center[None], after - before))
    motion = after @ np.linalg.inv(before)
    return [members.length_text(float(travel)), f"{turn_degrees(motion / scale_of(motion), np.eye(4)):.2f}°"]


def residual_cells(survey: Survey, offset: np.ndarray) -> list[str]:
    """Along x, y and z, and in all."""
    lengths = [*offset.tolist(), float(np.linalg.norm(offset))]
    if _is_elsewhere(survey, lengths[-1]):
        return ["", "", "", "far"]
    # In one unit, so that a column can be read at a glance.
    text = (
        (lambda length: f"{1000 * length:.1f} mm")
        if survey.members.has_unit and lengths[-1] < 1
        else survey.members.length_text
    )
    return [text(length) if np.isfinite(length) else "" for length in lengths]


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)


def _is_elsewhere(survey: Survey, meters: float) -> bool:
    """Whether so long a residual means another frame, and no error."""
    return meters > _FAR_SPACINGS * survey.members.spacing > 0


def _names(survey: Survey, scans: list[int]) -> list[str]:
    return [survey.members[scan].name for scan in scans]
