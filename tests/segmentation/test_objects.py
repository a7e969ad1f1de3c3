"""Objects from clicks, on made-up scenes."""

import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import pointviewer as pv
from pointviewer.geometry.blocks import build_index
from pointviewer.project.change import OBJECTS, Change
from pointviewer.project.project import Project
from pointviewer.project.provenance import Author
from pointviewer.segmentation.objects.finder import ObjectFinder

# Each box's middle on the floor, and its size. The last two touch.
BOXES = [
    ((-1.2, 0.9), (0.7, 0.5, 0.6)),
    ((1, 1.1), (0.5, 0.5, 1.0)),
    ((0, -1), (0.8, 0.6, 0.7)),
    ((0.7, -1), (0.6, 0.5, 0.45)),
]


def yard(density=1200):
    """Boxes on a floor, with color and object ids."""
    rng = np.random.default_rng(0)
    floor = np.c_[rng.uniform(-2.5, 2.5, (25 * density, 2)), np.zeros(25 * density)]
    pieces = []
    for middle, size in BOXES:
        floor = floor[(abs(floor[:, :2] - middle) > np.array(size[:2]) / 2).any(axis=1)]
        faces = []
        for axis, side in [(0, -0.5), (0, 0.5), (1, -0.5), (1, 0.5), (2, 0.5)]:
            faces.append(rng.uniform(-0.5, 0.5, (int(density * np.prod(size) / size[axis]), 3)))
            faces[-1][:, axis] = side
        pieces.append(np.concatenate(faces) * size + (*middle, size[2] / 2))
    ids = np.repeat(np.arange(5), [len(piece) for piece in (floor, *pieces)])
    points = np.concatenate([floor, *pieces]) + rng.normal(0, 0.002, (len(ids), 3))
    palette = np.array([(120, 115, 110), (160, 60, 50), (70, 90, 150), (190, 170, 120), (60, 110, 70)])
    colors = (palette[ids] + rng.normal(0, 4, points.shape)).astype(np.uint8)
    return pv.PointCloud(points, colors, instances=ids)


def top_of(cloud, box):
    middle, size = BOXES[box - 1]
    return int(np.linalg.norm(cloud.points - (*middle, size[2]), axis=1).argmin())


def iou(found, truth):
    return (found & truth).sum() / (found | truth).sum()


@pytest.fixture(scope="module")
def cloud():
    return yard()


@pytest.mark.parametrize("box", [1, 2])
def test_one_click_selects_the_box_under_it(cloud, box):
    assert iou(pv.select_object(cloud, [top_of(cloud, box)]), cloud.instances == box) > 0.85


def test_further_clicks_add_and_cut(cloud):
    first, second = top_of(cloud, 3), top_of(cloud, 4)
    assert iou(pv.select_object(cloud, [first, second]), cloud.instances >= 3) > 0.85
    assert iou(pv.select_object(cloud, [first], [second]), cloud.instances == 3) > 0.85


def test_clicked_points_are_honored_whatever_the_scene_says(cloud):
    click = top_of(cloud, 1)
    neighbor = np.linalg.norm(cloud.points - cloud.points[click], axis=1).argsort()[1]
    mask = pv.select_object(cloud, [click, 0], [neighbor])
    assert mask[click] and mask[0] and not mask[neighbor]
    assert not pv.select_object(cloud, [], [click]).any()


@pytest.mark.parametrize("color", [True, False])
@pytest.mark.parametrize(
    ("tilt", "unit", "shift"),
    [(0, 1000, 0), (0, 0.001, 0), (0, 1, (770_000, 6_277_000, 90)), (130, 1, 0), (-90, 1, 0), (25, 1, 0)],
    ids=["millimeters", "kilometers", "map", "camera", "Y up", "tilted"],
)
def test_unit_place_pose_and_color_do_not_matter(cloud, tilt, unit, shift, color):
    points = Rotation.from_euler("x", tilt, degrees=True).apply(cloud.points) * unit + shift
    moved = pv.PointCloud(points, cloud.colors if color else None)
    assert iou(pv.select_object(moved, [top_of(cloud, 1)]), cloud.instances == 1) > 0.9


def test_degrees_are_taken_as_meters(cloud):
    mapped = pv.PointCloud(cloud.points * 10 / (73_000, 111_000, 1) + (2.35, 48.85, 30))
    assert iou(pv.select_object(mapped, [top_of(cloud, 1)]), cloud.instances == 1) > 0.9


@pytest.mark.parametrize("copies", [2, 6], ids=["whole", "drawn"])
def test_duplicates_go_together_and_damaged_rows_stay_out(cloud, copies):
    points, truth = np.tile(cloud.points, (copies, 1)), np.tile(cloud.instances == 2, copies)
    click = top_of(cloud, 2)
    damaged = np.setdiff1d(np.arange(0, len(points), 50), click)
    points[damaged] = np.resize([np.nan, np.inf, -np.inf, 1e300], len(damaged))[:, None]
    truth[damaged] = False
    mask = pv.select_object(pv.PointCloud(points), [click])
    assert iou(mask, truth) > 0.9 and not mask[damaged].any()


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_dense_cloud_gives_every_point_of_the_object(shuffled):
    cloud = yard(40_000)
    rows = np.lexsort(np.floor(cloud.points.T / 0.1))
    rows = np.random.default_rng(0).permutation(rows) if shuffled else rows
    cloud = pv.PointCloud(cloud.points[rows], cloud.colors[rows], instances=cloud.instances[rows])
    assert iou(pv.select_object(cloud, [top_of(cloud, 2)]), cloud.instances == 2) > 0.9


def test_beams_without_a_return_join_no_object(cloud):
    points = cloud.points - (*BOXES[0][0], BOXES[0][1][2])
    mask = pv.select_object(pv.PointCloud(np.r_[points, np.zeros((9000, 3))]), [top_of(cloud, 1)])
    assert iou(mask[: len(cloud)], cloud.instances == 1) > 0.9 and not mask[len(cloud) :].any()


def test_what_is_kept_follows_a_changed_cloud_and_no_earlier_click():
    cloud = yard()
    click = top_of(cloud, 1)
    first = pv.select_object(cloud, [click])
    pv.select_object(cloud, [top_of(cloud, 2)], [click])
    assert (pv.select_object(cloud, [click]) == first).all()
    cloud.points[:], cloud.colors[:] = cloud.points[::-1].copy(), cloud.colors[::-1].copy()
    assert iou(pv.select_object(cloud, [top_of(cloud, 1)])[::-1], first) > 0.9


def test_the_window_s_positions_work_and_hidden_points_stay_out():
    cloud = yard(8000)
    index = build_index(cloud)
    finder = ObjectFinder(index.positions, cloud.colors[index.rows], index)
    click = index.ranks_of_rows(len(cloud))[top_of(cloud, 2)]
    is_high = cloud.points[index.rows, 2] > 0.5
    found = np.isin(np.arange(len(cloud)), finder.find([click], usable=lambda ranks: is_high[ranks]))
    assert iou(found, is_high & (cloud.instances[index.rows] == 2)) > 0.9


@pytest.mark.parametrize(
    ("inside", "outside", "words"),
    [
        ([3], [], "no point 3"),
        ([-1], [], "no point -1"),
        ([0.5], [], "index"),
        ([2], [], "finite"),
        ([0], [0], "both"),
    ],
)
def test_bad_clicks_are_refused(inside, outside, words):
    with pytest.raises(pv.PointViewerError, match=f"the cloud: .*{words}"):
        pv.select_object(pv.PointCloud([(0, 0, 0), (1, 0, 0), (np.nan, 0, 0)]), inside, outside)


@pytest.mark.parametrize(
    "points", [np.zeros((1, 3)), np.ones((500, 3)), np.eye(3), np.outer(range(99), (1, 0, 0))]
)
def test_clouds_without_a_surface_give_at_least_the_click(points):
    assert pv.select_object(pv.PointCloud(points), [0])[0]


def scored(cli, *arguments):
    status, output, message = cli("evaluate", "objects", *arguments, "--json")
    assert status == 0, message
    return json.loads(output)


def test_the_score_rises_with_the_clicks_that_an_object_needs(cli, cloud, tmp_path):
    far_apart = pv.PointCloud(cloud.points, cloud.colors, instances=np.isin(cloud.instances, (1, 2)) * 7)
    pv.write(tmp_path / "yard.ply", far_apart)
    result = scored(cli, tmp_path / "yard.ply", "--clicks", 3)
    first, _, third = result["iou_by_clicks"]
    assert [score["id"] for score in result["scores"]] == [7]
    assert 30 < first < 65 and third > 80


def test_in_sequences_an_object_is_a_class_and_an_id(cli, cloud, tmp_path):
    sequence = tmp_path / "sequences" / "00"
    for folder in ("velodyne", "labels"):
        (sequence / folder).mkdir(parents=True)
    np.c_[cloud.points, np.zeros(len(cloud))].astype("<f4").tofile(sequence / "velodyne" / "000000.bin")
    labels = np.array([40, 1 << 16 | 10, 1 << 16 | 30, 99, 99], "<u4")[cloud.instances]
    labels.tofile(sequence / "labels" / "000000.label")
    for folder in (tmp_path, sequence.parent, sequence):
        scores = scored(cli, folder, "--clicks", 1)["scores"]
        assert [score["points"] for score in scores] == np.bincount(cloud.instances)[1:3].tolist()


def test_a_model_s_objects_are_not_taken_for_truth(cli, cloud, tmp_path):
    pv.write(tmp_path / "yard.ply", cloud)
    project = Project(tmp_path)
    ids = project.open(project.scan(tmp_path / "yard.ply")).channel(OBJECTS)
    project.do(Change("Split", [ids.edit(np.flatnonzero(cloud.instances > 1), 9, Author.MODEL)]))
    project.save()
    assert [score["id"] for score in scored(cli, tmp_path, "--clicks", 1)["scores"]] == [1]
    status, _, message = cli("evaluate", "objects", tmp_path, "--min-points", 5000)
    assert status == 2 and "no reviewed object" in message
