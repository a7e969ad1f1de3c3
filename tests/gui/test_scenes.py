"""Profiles, the ruler, leveling, and what a file of a folder opens with."""

import numpy as np
import pytest
from driver import Driver
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from scipy.spatial.transform import Rotation

import pointviewer as pv
from pointviewer.gui.viewport.scales import profile_ticks, scale_bar
from pointviewer.gui.viewport.tints import RAMP_STOPS
from pointviewer.project.class_file import save_classes
from pointviewer.project.presets import AIRPLANE
from pointviewer.project.provenance import Author

BLUE, RED, GREEN, PINK = (each.color for each in AIRPLANE.classes)
CORNER = np.array([600_000, 5_000_000, 100])
PROFILE = -1


def yard():
    """20 m of ground (class 1) under a roof 4 m high (class 2), with a point every 0.2 m."""
    x, y = np.mgrid[0:20:101j, 0:20:101j].reshape(2, -1)
    ground = np.column_stack([x, y, 0 * x])
    roof = ground[(np.abs(ground[:, :2] - 10) < 4.1).all(axis=1)] + (0, 0, 4)
    return np.concatenate([ground, roof]), np.repeat([1, 2], [len(ground), len(roof)])


POINTS, LABELS = yard()
ALONG, ACROSS = ((POINTS[:, :2] - (2, 4)) @ np.array([(0.8, 0.6), (-0.6, 0.8)]).T).T


def write_tile(path, shift=(0, 0, 0), labels=LABELS, **more):
    path.parent.mkdir(exist_ok=True)
    save_classes(path.parent, AIRPLANE)
    pv.write(path, pv.PointCloud(POINTS + CORNER + shift, labels=labels, **more))
    return path


def at(user, point, pane=0):
    return user.pixel_of(CORNER + point, pane)


def in_profile(user, along, height):
    return at(user, (2 + 0.8 * along, 4 + 0.6 * along, height), PROFILE)


def slab(steps=0):
    return (ALONG > -1e-3) & (ALONG < 20 + 1e-3) & (np.abs(ACROSS - 1.5 * steps) <= 0.75)


def assert_changed(user, wanted):
    """Points that lie just on the ends of the section may fall either way."""
    clear = (np.abs(ALONG) > 1e-3) & (np.abs(ALONG - 20) > 1e-3)
    assert wanted.any() and np.array_equal((user.document.labels != LABELS)[clear], wanted[clear])


def hover(user, pixel):
    QTest.mouseMove(user.window.windowHandle(), user.viewport.mapTo(user.window, QPoint(*map(round, pixel))))
    user.wait_until(lambda: not user.window.annotate.pointer._hover.isActive())


@pytest.fixture
def tile(user, tmp_path):
    write_tile(tmp_path / "map" / "b.ply", (20, 0, 0))
    user.open(write_tile(tmp_path / "map" / "a.ply", fields={"echo": np.arange(len(POINTS), dtype="f4")}))
    user.key("P")
    user.key("Ctrl+5")


@pytest.fixture
def profile(user, tile):
    """From (2, 4) to (18, 16), 1.5 m wide, with the third class chosen."""
    bar = user.window.annotate.viewing.profile.bar
    assert user.viewport.profile is None and not bar.isVisible()
    user.key("S")
    for end in ((2, 4, 0), (18, 16, 0)):
        user.click(at(user, end))
    bar.width_box.setFocus()
    bar.width_box.selectAll()
    QTest.keyClicks(bar.width_box, "1,5")
    user.key("Return")
    user.key("3")
    return user.viewport.profile


def test_a_profile_is_true_to_scale_and_its_axes_tell_real_figures(user, profile):
    start, end, roof = (np.array(in_profile(user, *place)) for place in ((0, 0), (20, 0), (0, 4)))
    assert np.allclose((end - start) / 20, ((start - roof) / 4)[::-1]) and start[1] > profile.top
    across, up = ({text: pixel for pixel, text in profile_ticks(profile, axis)} for axis in (0, 1))
    assert across["20 m"] + profile.left == pytest.approx(end[0], abs=0.1)
    assert up["104 m"] + profile.top == pytest.approx(roof[1], abs=0.1)
    picture = user.picture()[round(profile.top) :]
    rows, columns = np.nonzero(user.pixels_in(RED, picture))
    drawn = ALONG[slab() & (LABELS == 2)]
    assert np.abs(rows + profile.top - roof[1]).max() < 4
    assert np.ptp(columns) == pytest.approx(np.ptp(drawn) * (end - start)[0] / 20, abs=7)


def test_the_3d_view_marks_the_profile_without_drawing_again(user, profile):
    def is_marked(point):
        x, y = map(round, at(user, point))
        red, green, _ = user.picture()[y - 1 : y + 2, x - 1 : x + 2].mean(axis=(0, 1))
        return red > green

    assert is_marked((4.4, 5.8, 0)) and not is_marked((2.6, 8.2, 0))
    user.key(".")
    user.key(".")
    assert is_marked((2.6, 8.2, 0)) and not is_marked((4.4, 5.8, 0))
    drawn = user.viewport.renderer.buffers.drawn_points
    user.key(",")
    user.viewport.finish_picture()
    assert 0 < user.viewport.renderer.buffers.drawn_points - drawn <= len(POINTS)
    user.key("Shift+S")
    assert user.viewport.profile is None and user.viewport.panes[0].height == user.viewport.height()


@pytest.mark.parametrize("tool", ["B", "G", "M", "W", "J"])
def test_a_tool_in_the_profile_reaches_only_its_points(user, profile, tool):
    user.key(tool)
    corners = [in_profile(user, *place) for place in ((3, 3), (17, 3), (17, 4.3), (3, 4.3))]
    if tool in "WJ":
        user.click(in_profile(user, 10, 4))
        user.key("Return")
    else:
        stroke = [in_profile(user, along, 4) for along in (3, 17)]
        user.drag(*{"B": stroke, "G": corners, "M": corners[::2]}[tool])
    if tool == "J":
        assert set(np.flatnonzero(user.document.labels != LABELS)) & set(np.flatnonzero(slab()))
        assert (user.document.labels == LABELS)[~slab()].all()
    else:
        assert_changed(user, slab() & (LABELS == 2))
        assert user.pixels_in(GREEN)[round(profile.top) :].any()


def test_in_the_profile_no_point_hides_another_from_the_tools(user, walls):
    user.key("S")
    for side in (-1.1, 1.1):
        user.click(user.pixel_of((10, side, 0)))
    user.window.annotate.viewing.profile.bar.width_box.setValue(3)
    for key in ("3", "M"):
        user.key(key)
    user.drag(*(user.pixel_of((10, side, side), PROFILE) for side in (-0.52, 0.52)))
    assert np.array_equal(user.document.labels == 3, (np.abs(walls.points[:, 1:]) < 0.52).all(axis=1))


def test_the_eyedropper_works_in_the_profile(user, profile):
    user.key("I")
    user.click(in_profile(user, 10, 0))
    assert user.window.editor.part == 1


def test_above_a_line_reaches_past_the_top_of_the_picture(user, profile):
    user.scroll(in_profile(user, 10, 0), 6)
    assert in_profile(user, 10, 4)[1] < profile.top
    user.key("Shift+Up")
    user.drag((100, 50), (400, 50))
    assert not user.window.editor.unsaved and "in the profile" in user.window.message.text()
    user.drag(in_profile(user, 8.02, 0.5), in_profile(user, 12.02, 0.5))
    changed = user.document.labels != LABELS
    assert changed[slab() & (LABELS == 2) & (np.abs(ALONG - 10) < 1.9)].all()
    assert not changed[~slab() | (LABELS == 1) | (np.abs(ALONG - 10) > 2.1)].any()


def test_below_a_line_of_corners_follows_the_profile_as_it_steps(user, profile):
    for key in ("Shift+Down", ".", ".", ","):
        user.key(key)
    for place in ((-0.2, 0.4), (10, 3), (20.2, 0.4)):
        user.click(in_profile(user, *place))
    user.key("Return")
    assert_changed(user, slab(1) & (LABELS == 1))
    for _ in range(15):
        user.key(".")
    assert "edge" in user.window.message.text() and len(user.viewport.profile.visible_sample())


def test_the_ruler_the_scale_bar_and_the_readout(user, tile):
    text, pixels = scale_bar(user.viewport.panes[0])
    assert text == "5 m" and pixels == pytest.approx(at(user, (5, 0, 0))[0] - at(user, (0, 0, 0))[0])
    user.key("R")
    for point in ((4, 10, 0), (7, 10, 4)):
        user.click(at(user, point))
    assert user.window.message.text() == "Distance 5.000 m, horizontal 3.000 m, vertical 4.000 m"
    measure = user.window.annotate.viewing.measure
    hover(user, at(user, (0, 1, 0)))
    assert dict(measure.facts) == {
        "X": "600000.000",
        "Y": "5000001.000",
        "Z": "100.000",
        "Class": "body",
        "echo": "5.0",
    }
    user.key("P")
    assert measure.span.distance == pytest.approx(5)
    user.key("Esc")
    assert measure.span is None


def test_in_a_profile_the_ruler_measures_what_is_seen(user, profile):
    user.key("R")
    for place in ((10, 0), (10, 2)):
        user.click(in_profile(user, *place))
    span = user.window.annotate.viewing.measure.span
    assert span.vertical == pytest.approx(2, abs=0.05) and span.horizontal < 0.12


def test_slices_heights_and_profiles_follow_a_leveled_floor(user, tmp_path):
    turn = Rotation.from_euler("xy", (20, -15), degrees=True)
    for name in "ab":
        pv.write(tmp_path / f"{name}.ply", pv.PointCloud(turn.apply(POINTS) + CORNER))
    user.open(tmp_path / "a.ply")
    user.key("M")
    user.key("Shift+L")
    user.click(at(user, turn.apply((17, 3, 0))))
    assert np.allclose(user.document.up, turn.apply((0, 0, 1)), atol=1e-4)
    assert (
        user.viewport.panes[0].ramp == ("0.00 m", "4.00 m") and user.window.commands.choice("tool") == "box"
    )
    user.key("S")
    for end in ((2, 4, 0), (18, 16, 0)):
        user.click(at(user, turn.apply(end)))
    heights = {text: pixel for pixel, text in profile_ticks(user.viewport.profile, 1)}
    roof = at(user, turn.apply((10, 10, 4)), PROFILE)[1]
    assert heights["4 m"] + user.viewport.profile.top == pytest.approx(roof, abs=0.5)
    user.window.annotate.display.camera.pivot = user.document.floor
    user.key("Z")
    for _ in "ab":
        assert np.array_equal(user.document.visible_mask()[user.document.ranks], LABELS == 1)
        user.key("Right")
    assert user.document.path.name == "b.ply" and user.viewport.profile
    user.menu("unlevel")
    assert user.document.up.tolist() == [0, 0, 1] and user.document.clip is None and not user.viewport.profile


@pytest.mark.parametrize("then", ["nothing", "unlevel", "up:+z", "replace"])
def test_leveling_is_there_after_a_restart(user, tmp_path, then):
    turn = Rotation.from_euler("xy", (20, -15), degrees=True)
    pv.write(path := tmp_path / "a.ply", pv.PointCloud(turn.apply(POINTS) + CORNER))
    user.open(path)
    user.key("Shift+L")
    user.click(at(user, turn.apply((17, 3, 0))))
    up, floor = user.document.up, user.document.floor
    if then == "replace":
        pv.write(path, pv.PointCloud(POINTS[1:]))
    elif then != "nothing":
        user.menu(then)
    user._watcher.stop()
    later = Driver()
    later.open(path)
    document = later.document
    assert later.close()
    user._watcher.start()
    if then == "nothing":
        assert np.array_equal(document.up, up) and np.array_equal(document.floor, floor)
    else:
        assert document.floor is None


@pytest.mark.parametrize("colors", [None, np.zeros((len(POINTS), 3), np.uint8)], ids=["none", "black"])
def test_a_blank_cloud_opens_by_height_and_then_shows_its_labels(user, tmp_path, colors):
    user.open(write_tile(tmp_path / "a.las", labels=None, colors=colors))
    coloring, highest = user.window.annotate.display.coloring, "#{:02x}{:02x}{:02x}".format(*RAMP_STOPS[-1])
    assert coloring.currentText() == "Height" and user.pixels_in(highest).sum() > 3000
    for key in ("2", "B"):
        user.key(key)
    user.drag(at(user, (17, 3, 0)), at(user, (17, 12, 0)))
    assert coloring.currentText() == "Class" and user.pixels_in(RED).sum() > 2000
    picture = user.picture()
    roof, ground = (picture[round(y), round(x)] for x, y in (at(user, (10, 10, 4)), at(user, (10, 2, 0))))
    assert roof.sum() > 1.5 * ground.sum() and not user.pixels_in(highest, picture).any()


def test_labels_can_let_the_true_color_through(user, tmp_path):
    user.open(write_tile(tmp_path / "a.ply", colors=np.full((len(POINTS), 3), (0, 200, 0), np.uint8)))
    display, (x, y) = user.window.annotate.display, map(round, at(user, (10, 10, 4)))
    covered = user.picture()[y, x]
    assert display.opacity.isVisible()
    display.opacity.setValue(50)
    half = user.picture()[y, x]
    user.choose(display.coloring, "RGB")
    assert np.allclose(half, (covered + user.picture()[y, x]) / 2, atol=3) and not display.opacity.isVisible()


def test_the_next_tile_keeps_the_zoom_the_hidden_classes_and_the_slice(user, tile):
    user.scroll(at(user, (5, 5, 0)), 5)
    user.window.annotate.display.camera.pivot[2] = 0
    for key in ("2", "H", "Z"):
        user.key(key)
    before = [at(user, point) for point in ((5, 5, 0), (7, 7, 0))]
    user.key("Right")
    assert np.allclose([at(user, point) for point in ((25, 5, 0), (27, 7, 0))], before, atol=1)
    assert user.document.hidden == {2} and user.window.editor.part == 2
    assert np.allclose(user.document.clip[:, 2], (-0.3, 0.3)) and user.pixels_in(BLUE).any()


def test_the_picture_stands_still_through_a_sequence(user, tmp_path):
    write_tile(tmp_path / "b.ply", (0.3, 0, 0))
    user.open(write_tile(tmp_path / "a.ply"))
    before = at(user, (5, 5, 0))
    user.key("Right")
    assert user.document.path.name == "b.ply" and np.allclose(at(user, (5, 5, 0)), before, atol=0.01)


def test_what_is_segmented_in_a_blank_cloud_shows(user, planes):
    user.open(planes / "c.pts")
    assert user.window.annotate.display.coloring.currentText() == "Height"
    user.key("F5")
    assert user.pixels_in(RED).sum() > 3000


def test_a_preview_on_a_blank_cloud_is_not_lost_among_the_height_colors(user, tmp_path):
    user.open(write_tile(tmp_path / "a.ply", labels=None))
    user.key("W")
    user.click(at(user, (10, 10, 4)))
    assert len(user.document.highlighted) and user.window.annotate.display.coloring.currentText() == "Class"


def test_dragging_the_strip_resizes_the_profile(user, profile):
    bar, height = user.window.annotate.viewing.profile.bar, profile.height
    user.key("B")
    user.drag((bar.width() - 50, 16), (bar.width() - 50, -44), widget=bar)
    assert (
        user.viewport.profile.height == pytest.approx(height + 60, abs=2) and not user.window.editor.unsaved
    )


def test_a_zoomed_view_finds_the_points_of_a_tile_on_a_hill(user, tmp_path):
    write_tile(tmp_path / "b.ply", (20, 0, 60))
    user.open(write_tile(tmp_path / "a.ply"))
    user.scroll(at(user, (5, 5, 0)), 8)
    user.key("Z")
    distance = user.viewport.panes[0].camera.distance
    user.key("Right")
    assert user.viewport.panes[0].camera.distance == distance and user.pixels_in(BLUE).sum() > 5000
    assert "clipping is cleared" in user.window.message.text()


def test_a_new_folder_opens_with_its_own_view_class_and_words(user, planes, tmp_path):
    tab = user.window.annotate
    user.open(planes)
    first = tab.display.camera.state()
    assert (tab.docks["Parts"].windowTitle(), tab.display.coloring.currentText()) == ("Parts", "Part")
    assert not user.viewport.panes[0].has_scale_bar
    user.open(write_tile(tmp_path / "map" / "a.ply"))
    assert (tab.docks["Parts"].windowTitle(), tab.display.coloring.currentText()) == ("Classes", "Class")
    user.menu("up:-x")
    user.drag((100, 100), (200, 150), button=Qt.MouseButton.LeftButton)
    for key in ("3", "H", "C"):
        user.key(key)
    user.open(planes)
    assert np.allclose(tab.display.camera.state(), first, rtol=0.05) and user.window.editor.part == 1
    assert not user.document.hidden and tab.display.coloring.currentText() == "Part"
    user.open(tmp_path / "map")
    assert user.document.up.tolist() == [-1, 0, 0]


def test_under_two_panes_the_profile_shows_the_labels(user, planes):
    user.open(planes / "a.pts")
    for key in ("F5", "Ctrl+5", "S"):
        user.key(key)
    for end in ((0, 0, -0.4), (0, 0, 0.4)):
        user.click(user.pixel_of(end, 1))
    labels, prediction, profile = user.viewport.panes
    assert labels.height == prediction.height < profile.top and not profile.items[0].shows_prediction
    user.key("4")
    user.key("M")
    user.drag((profile.left + 1, profile.top + 1), (user.viewport.width() - 2, profile.top + profile.height))
    painted = user.document.cloud.points[user.document.authors == Author.USER]
    assert len(painted) > 20 and np.ptp(painted[:, 0]) < 1.1 * profile.section.width


@pytest.mark.parametrize("points", [[(np.nan, 0, 0)], [CORNER]], ids=["none", "one"])
def test_a_view_passes_through_a_file_with_hardly_a_point(user, tmp_path, points):
    write_tile(tmp_path / "c.ply")
    pv.write(tmp_path / "b.ply", pv.PointCloud(np.array(points, float)))
    user.open(write_tile(tmp_path / "a.ply"))
    user.key("Shift+L")
    user.click(at(user, (17, 3, 0)))
    user.key("S")
    for end in ((2, 4, 0), (18, 16, 0)):
        user.click(at(user, end))
    for key in ("Z", "Right", "Right"):
        user.key(key)
    assert user.document.path.name == "c.ply" and user.pixels_in(BLUE).sum() > 5000
