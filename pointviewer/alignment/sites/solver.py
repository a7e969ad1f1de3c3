"""Aligning many scans: from nothing, from poses that are nearly right, or from links that the user edited."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from pointviewer.alignment.pairs.fine_fit import FEW_PATCHES, Patches, fit_patches
from pointviewer.alignment.pairs.icp import Freedom
from pointviewer.alignment.pairs.options import Options
from pointviewer.alignment.pairs.ransac import SAME_POSE
from pointviewer.alignment.pairs.search import Candidate
from pointviewer.alignment.pairs.verdict import HOPELESS, TRUSTED, log_odds
from pointviewer.alignment.sites.files import ScanFile
from pointviewer.alignment.sites.fits import Fits, Pair, between, ordered
from pointviewer.alignment.sites.graph import ROBUST_SCALE, Edge, Groups, triangles
from pointviewer.alignment.sites.joining import LINKS_A_SCAN, Joiner, most_overlapping
from pointviewer.alignment.sites.rounds import search_and_join
from pointviewer.alignment.sites.scans import Scans
from pointviewer.alignment.sites.site import Link, LinkState, Site
from pointviewer.alignment.units import rescaled
from pointviewer.cloud import PointCloud
from pointviewer.errors import PointViewerError
from pointviewer.progress import Progress, portion, silent

Poses = Sequence[np.ndarray] | np.ndarray

# A user's link is as strong as this many that the search found.
USER_STRENGTH = 10.0
SURVEY_PATCHES = 4000


def align_many(
    clouds: Sequence[PointCloud | ScanFile],
    *,
    start: Poses | None = None,
    level: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Site:
    """The poses that bring the clouds into one frame, in whatever order and poses they come.

    A 4x4 for each cloud as `start` is only refined. `level` lets clouds turn about z only. The other options
    are `descriptor`, `model`, `voxel_size`, `radius`, `num_points` and `device`, as `align` has them.
    """
    solver = SiteSolver(clouds, portion(progress, 0, 0.15), **options)
    work = solver.align if start is None else solver.refine
    return work(start, level=level, progress=portion(progress, 0.15, 1))


class SiteSolver:
    """Keeps what it has learned of its scans, so that solving again is quick. For one thread at a time.

    In all methods, `start` has a 4x4 for each scan into a common frame, by default as the files lie. The
    `fixed` scans keep theirs, and so are one group; in any other group the first scan does. Of `links`,
    `align` and `refine` keep those that the user made or cut. A method that is canceled may be called again.
    """

    def __init__(
        self, scans: Sequence[PointCloud | ScanFile], progress: Progress = silent, **options: Any
    ) -> None:
        settings = Options(**options)
        if settings.logdir is not None:
            raise PointViewerError(f"{settings.logdir}: a checkpoint folder aligns pairs of scans only")
        self.scans = Scans(scans, settings, progress)
        self._edges: dict[tuple[Pair, bool, Freedom, bytes], Edge] = {}

    def align(
        self,
        start: Poses | None = None,
        fixed: Collection[int] = (),
        links: Sequence[Link] = (),
        level: bool = False,
        progress: Progress = silent,
    ) -> Site:
        """Searches for the poses. Scans that are in place stay there, unless others are clearly better."""
        joiner, placed = self._joiner(start, fixed, links, level)
        if len(self.scans.usable) > 1:
            features = self.scans.features(portion(progress, 0, 0.15))
            joiner.fits.features = dict(zip(self.scans.usable, features, strict=True))
            search_and_join(joiner, placed, portion(progress, 0.15, 0.75))
        return self._finish(joiner, start, fixed, links, level, portion(progress, 0.75, 1))

    def refine(
        self,
        start: Poses | None = None,
        fixed: Collection[int] = (),
        links: Sequence[Link] = (),
        level: bool = False,
        progress: Progress = silent,
    ) -> Site:
        """Only improves the poses. A scan that has no trustworthy fit near its start stays, and is alone."""
        joiner, placed = self._joiner(start, fixed, links, level)
        pairs = [pair[::-1] for pair in itertools.combinations(self.scans.usable, 2)]
        chosen = most_overlapping(joiner.fits.overlapping(pairs, placed), LINKS_A_SCAN)
        for place, pair in enumerate(chosen):
            progress("Refining", 0.5 * place / len(chosen))
            if joiner.is_open(pair):
                joiner.join_near(
                    pair, joiner.fits.searcher(pair, guess=between(placed, pair)).near_guess()[0]
                )
        return self._finish(joiner, start, fixed, links, level, portion(progress, 0.5, 1))

    def link(
        self, source: int, target: int, transform: np.ndarray, refine: bool = True, level: bool = False
    ) -> Link:
        """The user's link from a 4x4 between two files, such as picked pairs give, to be added to `solve`'s.

        With `refine`, the best fit near it is taken, if there is one that can be trusted.
        """
        self._check_numbers([source, target])
        if source == target:
            raise PointViewerError(f"{self.scans.names[source]}: cannot be linked to itself")
        if {source, target} & self.scans.problems.keys():
            return Link(source, target, np.array(transform), by_user=True)
        fits, pair = Fits(self.scans.surfaces, Freedom(level)), (source, target)
        pose = self.scans.from_files(*pair, transform, fits.freedom)
        search = fits.searcher(pair, guess=pose)
        fit = search.near_guess()[0]
        refine = refine and log_odds(fit.evidence) > HOPELESS
        return replace(
            self._link(fits, pair, fit if refine else search.weighed(pose, pose), refine), by_user=True
        )

    def solve(
        self,
        start: Poses | None = None,
        fixed: Collection[int] = (),
        links: Sequence[Link] = (),
        level: bool = False,
        progress: Progress = silent,
    ) -> Site:
        """The poses that suit the links, which come back in their order with new states and residuals.

        Nothing is searched. Where a link of the user's contradicts others, it is its source that moves.
        """
        self._check_numbers([*fixed, *(scan for link in links for scan in link.pair)])
        fits = Fits(self.scans.surfaces, Freedom(level))
        groups, edges = Groups(self.scans.placed(start, fits.freedom), fixed, fits.freedom), {}
        for place, link in enumerate(links):
            progress("Solving", place / len(links))
            edges[link] = self._edge(fits, link)
        held = [link for link in links if link.state != "cut" and (link.verified or link.by_user)]
        mended = {link.target if link.source in fixed else link.source for link in held if link.by_user}
        loops = dict(zip(held, triangles([edges[link] for link in held], SAME_POSE), strict=True))
        held.sort(
            key=lambda link: (bool(link.pair & mended), not link.by_user, -loops[link], -link.confidence)
        )
        for link in held:
            groups.join(link.source, link.target, edges[link].pose)
        # In the end a link counts half if it is left twice as far off as the scans' own surfaces are rough.
        noise = np.median([link.rmse for link in held if link.rmse] or [np.inf]) / self.scans.voxel
        for scale in (ROBUST_SCALE, float(np.clip(2 * noise, 0.01, ROBUST_SCALE))):
            groups.optimize([edges[link] for link in held], scale)
            held = [link for link in held if edges[link].residual(groups.poses) < SAME_POSE]

        def judged(link: Link) -> Link:
            together = groups.together(link.source, link.target)
            state: LinkState = "used" if link in held else "contradicted" if together else "doubtful"
            residual = edges[link].residual(groups.poses) * self.scans.voxel if together else None
            return replace(link, state="cut" if link.state == "cut" else state, residual=residual)

        return self._site(groups, start, list(map(judged, links)))

    def _joiner(
        self, start: Poses | None, fixed: Collection[int], links: Sequence[Link], level: bool
    ) -> tuple[Joiner, np.ndarray]:
        self._check_numbers([*fixed, *(scan for link in links for scan in link.pair)])
        fits = Fits(self.scans.surfaces, Freedom(level))
        placed, kept = self.scans.placed(start, fits.freedom), _users(links)
        groups = Groups(placed, fixed, fits.freedom)
        joiner = Joiner(fits, groups, self.scans.usable, {ordered(*link.pair) for link in kept})
        for link in kept:
            if link.state != "cut":
                edge = joiner.edges[ordered(*link.pair)] = self._edge(fits, link)
                groups.join(link.source, link.target, edge.pose)
        return joiner, placed

    def _finish(
        self,
        joiner: Joiner,
        start: Poses | None,
        fixed: Collection[int],
        given: Sequence[Link],
        level: bool,
        progress: Progress,
    ) -> Site:
        joiner.close_loops(portion(progress, 0, 0.3))
        fits, groups, links = joiner.fits, joiner.groups, _users(given)
        for place, (pair, fit) in enumerate(joiner.accepted.items()):
            progress("Refining", 0.3 + 0.65 * place / len(joiner.accepted))
            links.append(replace(self._link(fits, pair, fit, True), verified=True))
        for pair, (best, *_) in fits.searched.items():
            together = groups.together(*pair)
            agrees = together and fits.apart(pair, best.pose, between(groups.poses, pair)) < 2 * SAME_POSE
            if pair not in joiner.accepted and not agrees and log_odds(best.evidence) > TRUSTED:
                links.append(self._link(fits, pair, best, False))
        return self.solve(start, fixed, links, level, portion(progress, 0.95, 1))

    def _link(self, fits: Fits, pair: Pair, fit: Candidate, refine: bool) -> Link:
        source, target = (self.scans.surfaces[scan] for scan in pair)
        if refine:
            count = SURVEY_PATCHES if source.station or target.station else FEW_PATCHES
            pose, heights = fit_patches(source, target, fit.pose, fits.freedom, count)
        else:
            pose, heights = fit.pose, Patches(source, target, fit.pose, FEW_PATCHES).measure(fit.pose)
        figures = fit.evidence.overlap, heights.rms * self.scans.voxel, float(expit(log_odds(fit.evidence)))
        return Link(*pair, self.scans.to_files(*pair, pose), *figures)

    def _edge(self, fits: Fits, link: Link) -> Edge:
        pair = link.source, link.target
        key = pair, link.by_user, fits.freedom, np.asarray(link.transform).tobytes()
        if key not in self._edges:
            pose = self.scans.from_files(*pair, link.transform, fits.freedom)
            self._edges[key] = (
                fits.pinned(pair, pose, USER_STRENGTH) if link.by_user else fits.edge(pair, pose)
            )
        return self._edges[key]

    def _site(self, groups: Groups, start: Poses | None, links: list[Link]) -> Site:
        scans = self.scans
        poses = np.array([scans.to_files(number, 0, pose) for number, pose in enumerate(groups.poses)])
        for number in groups.held:
            as_it_lies = rescaled(np.eye(4), 1 / scans.factors[number], 1 / scans.factors[0])
            poses[number] = as_it_lies if start is None else start[number]
        anchors = list(dict.fromkeys(groups.anchors.tolist()))
        numbers = [anchors.index(anchor) for anchor in groups.anchors.tolist()]
        return Site(poses, numbers, links, list(scans.names), scans.voxel, dict(scans.problems))

    def _check_numbers(self, numbers: Sequence[int]) -> None:
        if unknown := [number for number in numbers if not 0 <= number < len(self.scans)]:
            raise PointViewerError(f"there is no scan {unknown[0]} among {len(self.scans)}, counted from 0")


def _users(links: Sequence[Link]) -> list[Link]:
    return [link for link in links if link.by_user or link.state == "cut"]
