"""Simulated tripod scans of buildings that repeat: corridors, halls with columns, and rows of offices."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

import pointviewer as pv
from pointviewer.geometry.rigid import compose, move, random_motion
from pointviewer.geometry.voxels import first_rows

STATES = ("raw", "in place", "moved", "thinned", "sparse")
# Two tripod scans in one file, a scanner that is carried along, and a third of a panorama.
WAYS = ("merged", "mobile", "wedge")


@dataclass
class Building:
    """A shell from the origin to `size`, the boxes and round columns in it, and where the tripod stands."""

    size: tuple
    stations: list = field(default_factory=list)
    boxes: list = field(default_factory=list)
    columns: list = field(default_factory=list)

    def add_box(self, x, y, width, depth, top, bottom=0):
        self.boxes.append(np.array([[x, y, bottom], [x + width, y + depth, top]]))

    def add_crates(self, random, count):
        while count:
            place, size = random.random(2) * (np.array(self.size[:2]) - 1), random.uniform(0.4, 1.1, 3)
            if np.linalg.norm(np.array(self.stations) - place - size[:2] / 2, axis=1).min() > 1.2:
                self.add_box(*place, *size)
                count -= 1

    def ranges(self, station, rays):
        with np.errstate(divide="ignore", invalid="ignore"):
            inverse = 1 / rays.T
            found = np.maximum(-station[:, None] * inverse, (self.size - station)[:, None] * inverse).min(0)
            for box in self.boxes:
                low, high = (box - station)[:, :, None] * inverse
                enters, leaves = np.minimum(low, high).max(0), np.maximum(low, high).min(0)
                found = np.where((enters > 0) & (enters < leaves), np.minimum(found, enters), found)
            level = (rays[:, :2] ** 2).sum(1)
            for *center, radius in self.columns:
                offset = center - station[:2]
                along = rays[:, :2] @ offset
                enters = (along - np.sqrt(along**2 - level * (offset @ offset - radius**2))) / level
                found = np.where(enters > 0, np.minimum(found, enters), found)
        return found

    def scan(self, number, random, degrees=0.9, noise=0.003):
        """The points around their scanner, which faces anywhere, and their pose in the building."""
        azimuth, elevation = np.radians(np.mgrid[0:360:degrees, -60:89:degrees]).reshape(2, -1)
        level = np.cos(elevation)
        rays = np.column_stack([np.cos(azimuth) * level, np.sin(azimuth) * level, np.sin(elevation)])
        heading = Rotation.from_euler("z", random.uniform(0, 2 * np.pi)).as_matrix()
        pose = compose(heading, np.array([*self.stations[number], random.uniform(1.4, 1.6)]))
        ranges = self.ranges(pose[:3, 3], rays @ heading.T) + random.normal(0, noise, len(rays))
        return (rays * ranges[:, None])[ranges < 30], pose


def corridor(random, crates=5, bays=None):
    bay, width, height = random.uniform((3, 2.2, 2.6), (5, 3.6, 3.4))
    bays = bays or random.integers(7, 14)
    building = Building((bays * bay, width, height))
    start = bays // 2 - 2 + random.random()
    building.stations = [((start + step) * bay, width / 2 + random.normal(0, 0.15)) for step in range(4)]
    depth, sides = random.uniform(0.2, 0.4), random.integers(1, 3)
    for x in np.arange(0.5, bays) * bay:
        for y in (0, width - depth)[:sides]:
            building.add_box(x - 0.2, y, 0.4, depth, height)
    building.add_crates(random, crates)
    return building


def hall(random, crates=8):
    bay, height, radius = random.uniform((4.5, 3, 0.2), (7, 6, 0.35))
    bays, round_columns = random.integers((5, 3), (9, 6)), random.random() < 0.5
    building = Building((*bays * bay, height))
    steps = np.array([[1, 1], [2, 1], [3, 1], [3, 2]])
    building.stations = list((steps + 0.5) * bay + random.normal(0, 0.4, (4, 2)))
    for x, y in np.mgrid[1 : bays[0], 1 : bays[1]].reshape(2, -1).T * bay:
        if round_columns:
            building.columns.append((x, y, radius))
        else:
            building.add_box(x - radius, y - radius, 2 * radius, 2 * radius, height)
    building.add_crates(random, crates)
    return building


def offices(random, crates=14):
    """The tripod goes along the passage, into a doorway, and into the office behind it."""
    bay, depth, passage, height = random.uniform((3, 4, 1.8, 2.6), (4.5, 5.5, 2.6, 3.1))
    building = Building((7 * bay, passage + depth, height))
    for x in np.arange(7) * bay:
        building.add_box(x - 0.06, passage, 0.12, depth, height)
        building.add_box(x, passage, 0.6, 0.12, height)
        building.add_box(x + 0.6, passage, 1, 0.12, height, bottom=2.1)
        building.add_box(x + 1.6, passage, bay - 1.6, 0.12, height)
        building.add_box(x + bay - 1.7, passage + depth - 0.9, 1.6, 0.8, 0.75, bottom=0.7)
    door = 3 * bay + 1.1
    places = [
        (door - bay, passage / 2),
        (door, passage / 2),
        (door, passage + 0.3),
        (door + 0.5, passage + 2),
    ]
    building.stations = list(places + random.normal(0, 0.08, (4, 2)))
    building.add_crates(random, crates)
    return building


def survey(kind, random):
    """The scans of a whole building: its usual four stations, and four that go on from them."""
    building = kind(random, crates=0)
    first, second, third, fourth = building.stations
    bay = np.array([second[0] - first[0], 0])
    if kind is offices:
        further = [second + bay, first - bay, third + bay, fourth + bay]
    elif kind is hall:
        further = [fourth - bay, fourth - 2 * bay, first - bay, fourth + bay]
    else:
        further = [first - bay / 2, fourth + bay / 2, first - bay, second + bay / 2]
    building.stations += [np.clip(place, 0.7, np.subtract(building.size[:2], 0.7)) for place in further]
    building.add_crates(random, {corridor: 5, hall: 8, offices: 14}[kind])
    degrees = random.uniform(0.7, 1.2)
    return [building.scan(number, random, degrees) for number in range(len(building.stations))]


def without_stations(kind, way, random):
    """Two clouds of a building, made in one of the WAYS that leave no station, and the true transform."""
    building = kind(random)
    route, sides = np.array(building.stations), []
    first = random.integers(3)
    for place in (first, random.integers(first + 1, 4)):
        if way == "wedge":
            points = move(*building.scan(place, random, 1.0))
            toward = route.mean(axis=0) + random.normal(0, 1, 2) - route[place]
            offsets = points[:, :2] - route[place]
            sides.append(
                points[offsets @ toward > 0.5 * np.linalg.norm(offsets, axis=1) * np.linalg.norm(toward)]
            )
            continue
        count, degrees, reach = (2, 1.3, 30) if way == "merged" else (6, 2.2, random.uniform(5, 9))
        along = np.clip(place + np.linspace(-0.5, 0.5, count), 0, 3)
        building.stations = np.column_stack([np.interp(along, range(4), values) for values in route.T])
        scans = [building.scan(number, random, degrees) for number in range(count)]
        points = np.vstack([move(own[np.linalg.norm(own, axis=1) < reach], pose) for own, pose in scans])
        sides.append(points[first_rows(points, 0.04)])
    return as_pair((sides[0], np.eye(4)), (sides[1], np.eye(4)), "moved", random)


def as_pair(source_scan, target_scan, state, random):
    """Two clouds in one of the STATES, and the true transform. In place is 5 cm and 0.2° off."""
    (source, source_pose), (target, target_pose) = source_scan, target_scan
    frames = [np.eye(4), np.eye(4)]
    if state == "in place":
        turn, shift = (vector / np.linalg.norm(vector) for vector in random.normal(size=(2, 3)))
        slip = compose(Rotation.from_rotvec(0.2 * turn, degrees=True).as_matrix(), 0.05 * shift)
        frames = [source_pose @ slip, target_pose]
    elif state != "raw":
        frames = [random_motion(random, 100), random_motion(random, 100)]
    if state == "thinned":
        source, target = (points[first_rows(points, 0.05)] for points in (source, target))
    if state == "sparse":
        source, target = (points[random.random(len(points)) < 0.3] for points in (source, target))
    truth = frames[1] @ np.linalg.inv(target_pose) @ source_pose @ np.linalg.inv(frames[0])
    return pv.PointCloud(move(source, frames[0])), pv.PointCloud(move(target, frames[1])), truth


def mean_error(found, truth, cloud):
    return float(np.linalg.norm(move(cloud.points, found) - move(cloud.points, truth), axis=1).mean())
