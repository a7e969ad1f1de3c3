"""Choosing the pairs of scans that are worth a search, in rounds, each among those still in two groups."""

import itertools

import numpy as np

from pointviewer.alignment.pairs.evidence import glance
from pointviewer.alignment.pairs.ransac import SAME_POSE
from pointviewer.alignment.sites.fits import Fits, Pair, between
from pointviewer.alignment.sites.joining import Joiner, most_overlapping
from pointviewer.geometry.rigid import move
from pointviewer.geometry.sampling import evenly
from pointviewer.progress import Progress, portion

# Round by round, each scan is searched for in so many more of the scans that look most like it.
ROUNDS = (2, 1, 2, 3, 4, 6, 8, 12)
# At most so many searches are made for each scan, and as many in a small site as in one of FEW_SCANS.
SEARCHES_A_SCAN = 28
FEW_SCANS = 8
# A search that also sifts the layouts between stations counts for this many.
STATION_COST = 4
# While there are pairs left to search, a join needs these log-odds to spare.
CAUTION = 1.5
# Scans seem to be in place if this share of one meets the other, and this much less hovers.
IN_PLACE = 0.1
WORDS = 4000
MAX_KEYPOINTS = 3000


def search_and_join(joiner: Joiner, placed: np.ndarray, progress: Progress) -> None:
    fits, scans = joiner.fits, list(joiner.fits.features)
    alike = similarities([own.vectors for own in fits.features.values()], portion(progress, 0, 0.05))
    places = sorted(itertools.combinations(range(len(scans)), 2), key=lambda place: -alike[place])
    ranked = [(scans[later], scans[earlier]) for earlier, later in places]
    budget, spent = SEARCHES_A_SCAN * max(len(scans), FEW_SCANS), 0
    obvious = _obvious_pairs(fits, ranked, placed)
    for count in ROUNDS:
        untried = [pair for pair in ranked if joiner.is_open(pair) and pair not in fits.searched]
        for pair in (*obvious, *most_overlapping(untried, count)):
            if spent < budget and joiner.is_open(pair) and pair not in fits.searched:
                progress("Aligning pairs", 0.05 + 0.95 * np.sqrt(spent / budget))
                fits.search(pair, placed)
                spent += STATION_COST if _has_station(fits, pair) else 1
        done = 0.05 + 0.95 * np.sqrt(min(spent / budget, 1))
        joiner.join_found(CAUTION, portion(progress, done, done))
    joiner.join_found(0, portion(progress, 1, 1))


def _obvious_pairs(fits: Fits, pairs: list[Pair], placed: np.ndarray) -> list[Pair]:
    """Scans that lie on each other already; and tripod scans that follow each other, for they look alike."""

    def seems_in_place(pair: Pair) -> bool:
        source, target, pose = fits.surfaces[pair[0]], fits.surfaces[pair[1]], between(placed, pair)
        if source.station and target.station:
            # Raw scans all have their scanner at the origin.
            apart = move(source.station.place[None], pose) - target.station.place
            return bool(np.linalg.norm(apart) > SAME_POSE)
        meets, hovers = glance(source, target, pose)
        return meets > IN_PLACE and hovers < IN_PLACE * meets

    touching = most_overlapping(fits.overlapping(pairs, placed), 3)
    following = [pair for pair in pairs if pair[0] == pair[1] + 1 and _has_station(fits, pair)]
    return [*filter(seems_in_place, touching), *following]


def _has_station(fits: Fits, pair: Pair) -> bool:
    return any(fits.surfaces[scan].station for scan in pair)


def similarities(descriptors: list[np.ndarray], progress: Progress) -> np.ndarray:
    """(N, N) cosines between scans, from each one's unit descriptors (K, D).

    The words are descriptors of the scans themselves. Those that many scans have, such as a floor's, count
    little (Sivic and Zisserman 2003).
    """
    descriptors = [evenly(vectors, MAX_KEYPOINTS) for vectors in descriptors]
    words = evenly(np.vstack(descriptors), min(WORDS, 100 * len(descriptors)))
    counts = np.zeros((len(descriptors), len(words)))
    for scan, vectors in enumerate(descriptors):
        progress("Comparing the scans", scan / len(descriptors))
        counts[scan] = np.bincount((vectors @ words.T).argmax(axis=1), minlength=len(words))
    bags = np.sqrt(counts) * np.log((len(counts) + 1) / np.count_nonzero(counts, axis=0).clip(1))
    bags /= np.linalg.norm(bags, axis=1, keepdims=True)
    return bags @ bags.T
