"""The one table of commands. Menus, toolbars, tooltips and Help > Keys are all made from it."""

from dataclasses import dataclass

from pointviewer.gui.viewport.camera import STANDARD_VIEWS
from pointviewer.segmentation.parts.axes import AXES


@dataclass(frozen=True)
class Command:
    """One entry of a menu."""

    name: str
    text: str
    tip: str
    keys: str = ""  # several are separated by spaces
    icon: str = ""  # a Material Design icon
    # A switch has its default here. A name of the form "group:value" is one choice of a group.
    checked: bool | None = None


C = Command
SEPARATOR = None
Menu = list["Command | tuple[str, Menu] | None"]

# fmt: off
_FILE: Menu = [
    C("open", "Open…", "Open a point cloud", "Ctrl+O", "file-outline"),
    C("open_folder", "Open Folder…", "Work through the clouds of a folder", "Ctrl+Shift+O",
      "folder-open-outline"),
    ("Open Recent", []),
    C("open_with_options", "Open with Options…",
      "Open a cloud, and say what its columns are or which field holds the labels"),
    C("reassign", "Columns and Label Field…", "See how the open file was read, and read it differently"),
    SEPARATOR,
    C("save", "Save", "Write the labels where they came from, or the Align tab's site", "Ctrl+S",
      "content-save-outline"),
    C("save_as", "Save As…", "Write the cloud and its labels to another file, in any format", "Ctrl+Shift+S"),
    C("finish", "Save as Reviewed and Go On", "Mark this file reviewed, save it, and open the next",
      "Ctrl+Enter Ctrl+Return", "check-all"),
    C("previous", "Previous File", "Open the previous file of the folder", "Left", "chevron-left"),
    C("next", "Next File", "Open the next file of the folder", "Right", "chevron-right"),
    SEPARATOR,
    C("export_points", "Export Points…", "Write what is visible or a class, thinned or not", "Ctrl+E"),
    C("export_folder", "Export Folder…", "Write all clouds of the folder, with their labels, in one format"),
    C("screenshot", "Save Screenshot…", "Save the view as a picture", "F12", "camera-outline"),
    C("export_scores", "Export Scores…", "Write the model's scores per file and part as CSV", "",
      "table-arrow-right"),
    SEPARATOR,
    C("quit", "Quit", "Close PointViewer", "Ctrl+Q"),
]
_PARTS: Menu = [
    C("add_class", "Add Classes", "Type the names of new classes", "Ctrl+N", "plus"),
    C("rename_class", "Rename Class", "Rename the chosen class", "F2", "pencil-outline"),
    C("recolor_class", "Recolor Class…", "Change the chosen class's color", "", "palette-outline"),
    C("merge_class", "Merge Class…", "Give the chosen class's points to another, and remove it", "",
      "call-merge"),
    C("delete_class", "Delete Class", "Remove the chosen class from the folder", "Shift+Del",
      "delete-outline"),
    C("raise_class", "Move Class Up", "Move the chosen class up the list", "Alt+Up"),
    C("lower_class", "Move Class Down", "Move the chosen class down the list", "Alt+Down"),
    C("import_classes", "Import Classes…",
      "Take names and colors from a YAML, a list of names or a LAS file"),
    C("export_classes", "Export Classes…", "Write the classes as a YAML, a list of names or a LAS lookup"),
    C("search_classes", "Search Classes", "Find a class by name or value", "Ctrl+F", "magnify"),
    SEPARATOR,
    C("hide_class", "Hide or Show Class", "Hidden points are not drawn and never changed", "H",
      "eye-off-outline"),
    C("isolate_class", "Isolate Class", "Show the chosen class alone, or all again", "Shift+H",
      "image-filter-center-focus"),
    C("lock_class", "Lock or Unlock Class", "Locked points are never changed", "L", "lock-outline"),
    SEPARATOR,
    *(
        C(f"part_{place}", f"Choose Class {place}", "Paint with the class that has this key", str(place))
        for place in range(1, 10)
    ),
]
_OBJECTS: Menu = [
    C("new_object", "New Object", "Start an object of the chosen class, to fill with any tool", "Shift+J",
      "plus"),
    C("into_object", "Into Object", "Make the tools add to the chosen object, or take from it with Erase",
      "Y", "shape-square-plus", False),
    C("split_class", "Split Class into Objects", "Make an object of each separate piece of the chosen class"),
    SEPARATOR,
    C("find_object", "Find Object", "Fly to the chosen objects", "", "crosshairs-gps"),
    C("isolate_objects", "Isolate Objects", "Show the chosen objects alone", "Shift+I",
      "image-filter-center-focus", False),
    C("merge_objects", "Merge Objects", "Make one of the chosen objects", "", "call-merge"),
    C("split_object", "Split Object", "Part the chosen object at its gaps", "", "call-split"),
    C("reclassify_objects", "Reclassify Objects", "Give the chosen objects the chosen class", "",
      "tag-outline"),
    C("delete_objects", "Delete Objects", "Their points keep their class", "Del", "delete-outline"),
    SEPARATOR,
    C("object_boxes", "Show Boxes", "Draw the upright box of every object", "Shift+B", "vector-square",
      False),
    C("export_object_points", "Export Their Points…", "Write the chosen objects to a new cloud", "",
      "export"),
    C("export_objects", "Export Objects…", "Write each object's id, class and box as JSON or CSV"),
]
_EDIT: Menu = [
    C("undo", "Undo", "Take back the last step", "Ctrl+Z", "undo"),
    C("redo", "Redo", "Do the undone step again", "Ctrl+Shift+Z Ctrl+Y", "redo"),
    SEPARATOR,
    ("Classes", _PARTS),
    ("Objects", _OBJECTS),
    SEPARATOR,
    C("confirm", "Finish Selection", "Close the polygon, or label what is previewed", "Enter Return",
      "check"),
    C("step_back", "Drop Last Point", "Remove the polygon's last corner, or the last click on an object",
      "Backspace"),
    C("cancel", "Cancel Selection", "Drop the stroke or selection under way", "Esc"),
]
_PROFILE: Menu = [
    C("tool:above", "Above a Line", "Label all of the profile above a line that you draw", "Shift+Up",
      "arrow-expand-up", False),
    C("tool:below", "Below a Line", "Label all of the profile below a line that you draw", "Shift+Down",
      "arrow-expand-down", False),
    C("profile_ahead", "Step Ahead", "Move the profile ahead by its width", ".", "chevron-double-right"),
    C("profile_back", "Step Back", "Move the profile back by its width", ",", "chevron-double-left"),
    C("close_profile", "Close Profile", "Give the 3D view its room back", "Shift+S", "close"),
]
_TOOLS: Menu = [
    C("tool:orbit", "Orbit", "Drag to turn the cloud", "O", "rotate-orbit", True),
    C("tool:brush", "Brush", "Drag to paint the chosen class", "B", "brush", False),
    C("tool:lasso", "Lasso or Polygon", "Drag around points, or click corners and press Enter", "G", "lasso",
      False),
    C("tool:box", "Box", "Drag a rectangle over points", "M", "select", False),
    C("tool:shape", "Select by Shape", "Click a piece, surface or plane, set the tolerance, and press Enter",
      "W", "shape-outline", False),
    C("tool:rule", "Select by Rule", "Pick a range of height or of a field", "U", "chart-histogram", False),
    C("tool:object", "Object", "Click a car, a chair or a tree to get all of it, and press Enter", "J",
      "cursor-default-click-outline", False),
    C("tool:fix", "Smart Fix",
      "Choose the right class, then click a wrong region: the model repairs all of it", "F", "auto-fix",
      False),
    C("tool:pick", "Eyedropper", "Click a point to choose its class and its object", "I",
      "eyedropper-variant", False),
    SEPARATOR,
    C("tool:profile", "Profile", "Click two ends for a profile that all tools work in", "S",
      "chart-bell-curve", False),
    ("In the Profile", _PROFILE),
    C("tool:measure", "Measure", "Click two points for their distance; rest on one for its fields", "R",
      "ruler", False),
    SEPARATOR,
    C("erase", "Erase", "Make the tools remove labels; holding E does the same", "X", "eraser", False),
    C("paint_prediction", "Copy Prediction", "Make the tools copy the prediction into the labels", "A",
      "content-duplicate", False),
    C("through", "Paint Through", "Reach the points behind the front surface too", "T",
      "layers-triple-outline", False),
    C("keep_limit", "Keep Rule as Limit", "Let the other tools change only the points in this range"),
    C("clear_limit", "Clear Limit", "Let the tools change points of any range again", "Shift+U"),
    C("smaller_brush", "Smaller Brush", "Shrink the brush", "["),
    C("larger_brush", "Larger Brush", "Grow the brush", "]"),
]
_CAMERA: Menu = [
    C(f"look_{side}", side.capitalize(), f"Look at the {side}", f"Ctrl+{place}")
    for place, side in enumerate(STANDARD_VIEWS, 1)
]
_UP: Menu = [
    C("up:auto", "Automatic", "+Y for ShapeNet's shapes, -Y for a depth camera's scans, else +Z",
      checked=True),
    *(
        C(f"up:{axis}", axis.upper(), f"Orbit with {axis.upper()} pointing up", checked=False)
        for axis in AXES
    ),
]
_VIEW: Menu = [
    C("view:labels", "Labels", "Show the labels, which you edit and save", "Alt+1", checked=True),
    C("view:prediction", "Prediction", "Show what the model predicts", "Alt+2", checked=False),
    C("view:both", "Side by Side", "Show labels and prediction under one camera", "Alt+3", checked=False),
    C("view:differences", "Differences", "Show where prediction and labels disagree", "Alt+4", checked=False),
    C("next_coloring", "Next Coloring", "Color by label, confidence, RGB, height or a field", "C"),
    SEPARATOR,
    C("fit", "Fit", "Frame all that is visible", "Home", "fit-to-screen-outline"),
    ("Look At", _CAMERA),
    ("Up Axis", _UP),
    C("tool:level", "Level to a Floor", "Click a floor: heights, slices and profiles then follow it",
      "Shift+L", "spirit-level", False),
    C("unlevel", "Clear Leveling", "Go by the up axis again"),
    C("orthographic", "Orthographic", "Draw without perspective", "P", "cube-outline", False),
    C("lighting", "Eye-Dome Lighting", "Shade points by their depth against their neighbors", checked=True),
    C("larger_points", "Larger Points", "Draw the points larger", "+ ="),
    C("smaller_points", "Smaller Points", "Draw the points smaller", "-"),
    SEPARATOR,
    C("slice", "Height Slice", "Show only a thin layer at the pivot's height", "Z",
      "arrow-collapse-vertical"),
    C("raise_slice", "Raise Slice", "Move the clipping box up", "PgUp", "chevron-up"),
    C("lower_slice", "Lower Slice", "Move the clipping box down", "PgDown", "chevron-down"),
    C("hide_ground", "Hide Ground", "Find the terrain, street or floor, and hide it", "Shift+G",
      checked=False),
    C("clear_clip", "Clear Clipping", "Show the whole cloud again", "Shift+Z", "close"),
    SEPARATOR,
    ("Panels", []),
    C("reset_layout", "Reset Layout", "Put the panels back where they were at first"),
    C("light", "Light Theme", "Use dark text on a light background", checked=False),
    C("safe_colors", "Color-Blind Safe Colors",
      "Show classes in colors that stay apart; their saved colors do not change", checked=False),
]
_MODEL: Menu = [
    C("segment", "Segment", "Let the model predict each point's class", "F5", "creation"),
    C("segment_each", "Segment Each File", "Segment every cloud as soon as it is opened", checked=False),
    C("spread", "Spread", "Predict the rest from a few dabs of each class, without a model", "F6", "blur"),
    C("label_ground", "Label Ground", "Give the chosen class to the ground, where no person has labeled",
      "Ctrl+G"),
    C("accept", "Accept", "Copy the prediction into the labels, except where you have painted", "F7",
      "check"),
    C("next_doubt", "Next Doubtful Region", "Fly to where the model is unsure or disagrees with the labels",
      "N", "crosshairs-question"),
    SEPARATOR,
    C("choose_model", "Load Model…", "Use a model file from anywhere", "", "folder-open-outline"),
    C("map_labels", "Map Labels…", "Say which of this folder's values each of the model's classes is"),
    C("prelabel", "Pre-label Folder",
      "Let the model label the folder; whatever people labeled or reviewed stays", "", "folder-star-outline"),
    SEPARATOR,
    C("train", "Train", "Learn from the labels that people made in this folder", "", "play"),
    C("keep_spread", "Keep Spread as Model",
      "Train a model that labels other files as Spread has labeled this one"),
    C("stop_training", "Stop", "Stop training, and keep the best model so far", "", "stop"),
    C("resume_training", "Resume", "Go on from where training stopped", "", "play-pause"),
]
_SEQUENCE: Menu = [
    C("as_sequence", "Treat Folder as Sequence", "Take the folder's clouds as frames, with a timeline",
      checked=False),
    C("find_poses", "Find Poses", "Work out from the frames where the sensor was", "", "map-marker-path"),
    SEPARATOR,
    C("play", "Play", "Show one frame after another, or stop", "K", "play-pause", False),
    C("first_frame", "First Frame", "Go to the start", "Ctrl+Home", "page-first"),
    C("last_frame", "Last Frame", "Go to the end", "Ctrl+End", "page-last"),
    C("back_ten", "Ten Frames Back", "Go back by ten frames", "Shift+Left"),
    C("ahead_ten", "Ten Frames Ahead", "Go ahead by ten frames", "Shift+Right"),
    SEPARATOR,
    C("many_frames", "Show Frames Together", "Label many frames at once, or this one again", "V",
      "layers-outline", False),
    C("ride_along", "Ride Along", "Let the camera go with the sensor, and not stay in the world", "Shift+V",
      "car-side", True),
    C("show_path", "Show Path", "Draw where the sensor went", checked=True),
    C("hide_moving", "Hide What Moves", "So that a passing car's trail is not painted", "D",
      "motion-sensor-off", False),
    C("only_moving", "Show Only What Moves", "Hide all that stands still", "Shift+D", "motion-sensor", False),
    SEPARATOR,
    C("carry", "Carry", "Take the labels and objects to all frames, and save; what people labeled stays",
      "F8", "transfer-right"),
    C("follow_objects", "Follow Objects", "Find this frame's new and chosen objects in the others, and save",
      "Shift+F8", "map-marker-distance"),
    C("split_track", "Split Track", "Make the chosen object a new one from this frame on", "", "content-cut"),
    C("join_tracks", "Join Tracks", "Make one of the chosen objects, in all frames", "", "link-variant"),
    C("next_doubtful_frame", "Next Doubtful Frame", "Go to where a track jumps, changes or was out of sight",
      "Shift+N", "alert-outline"),
]
_SITE: Menu = [
    C("add_scans", "Add Scans…", "Take more scans in", "", "plus"),
    C("remove_scans", "Remove Scans", "Take the chosen scans out; their files stay", "", "minus"),
    C("isolate_scans", "Show Chosen Scans Alone", "Hide the scans that are not chosen", "",
      "image-filter-center-focus", False),
    C("fix_scans", "Fix in Place or Free", "A fixed scan stays where it is, and the others come to it", "",
      "pin-outline"),
    C("cut_links", "Cut or Restore Link", "Solve the site again without this link, or with it", "",
      "link-variant-off"),
    C("accept_link", "Accept Link", "Take a link that does not hold as your own; then look at its seam", "",
      "check"),
    C("mend_link", "Mend…", "Pick three or more pairs of points on the two scans, and then Align from Pairs",
      "", "vector-line"),
    SEPARATOR,
    C("close_site", "Close", "Empty the Align tab", "", "close"),
]
_START: Menu = [
    C("reset_poses", "The Files' Poses", "Put the scans back as their files have them, without links"),
    C("load_matrix", "Load Matrix or Poses…",
      "Take a 4x4 for the source or the chosen scan, or a line for each scan"),
    C("tool:move", "Move by Hand", "Drag a scan; with Shift it turns, and with Ctrl it tilts", "D",
      "cursor-move", False),
]
_CONTROL: Menu = [
    C("tool:control", "Pick Control Points", "Click points whose surveyed coordinates you know", "Q",
      "map-marker-plus-outline", False),
    C("load_control", "Load Control Points…", "Take names and surveyed coordinates from a text file"),
    C("add_point", "Type a Point", "Add a row to the table", "", "plus"),
    C("remove_points", "Remove Points", "Remove the chosen rows of the table", "", "minus"),
    SEPARATOR,
    C("pairs_alone", "Pose from Pairs Alone",
      "Lay the pairs on each other, and leave the surfaces out of it"),
    C("onto_control", "Move onto Control",
      "Move the joined scans in one piece onto the surveyed coordinates"),
]
_SHOW: Menu = [
    C("stage:before", "Before", "Show the scans as they are in their files", "Alt+1", checked=True),
    C("stage:coarse", "RANSAC", "Show the pose before refinement", "Alt+2", checked=False),
    C("stage:refined", "After", "Show the scans in their new poses", "Alt+3", checked=False),
    SEPARATOR,
    C("scan_colors:plain", "By Scan",
      "Show the source in yellow and the target in blue, or each scan of a site in its color", checked=True),
    C("scan_colors:distance", "Remaining Distance",
      "Color the points by their distance from the other scans' surface, or from a mesh", checked=False),
    C("scan_colors:own", "Own Colors", "Show the colors in the files", checked=False),
]
_ALIGN: Menu = [
    C("open_source", "Open Source…", "Choose the scan that is moved", "", "file-outline"),
    C("open_target", "Open Target…", "Choose the scan that stays", "", "file-outline"),
    C("take_source", "Annotated Cloud as Source", "Use the Annotate tab's cloud as the source", "", "import"),
    C("take_target", "Annotated Cloud as Target", "Use the Annotate tab's cloud as the target", "", "import"),
    C("swap", "Swap", "Swap source and target", "", "swap-vertical"),
    ("Site", _SITE),
    SEPARATOR,
    C("align", "Align", "Find the motions that bring the scans into one frame", "F5", "vector-combine"),
    C("refine", "Refine", "Improve the poses that are shown, and search for no others", "F6", "target"),
    C("next_pose", "Next Pose", "Step through the plausible poses", "N", "rotate-3d-variant"),
    C("pick_pairs", "Pick Pairs",
      "Click three or more points on the source, each with its twin on the target", "K", "vector-line",
      False),
    C("align_pairs", "Align from Pairs", "Lay the picked points on each other, then refine", "", "check"),
    ("Start From", _START),
    ("Control Points", _CONTROL),
    C("only_classes", "Use Only Some Classes…", "Align by what stays put, such as the ground and buildings"),
    C("clip_scans", "Clipping", "Cut the view to a box, which can also limit what is aligned", "", "crop",
      False),
    SEPARATOR,
    ("Show", _SHOW),
    C("matches", "Show Matches", "Draw RANSAC's inlier matches as lines between the scans", "",
      "ray-start-end", False),
    SEPARATOR,
    C("copy_matrix", "Copy Matrix",
      "Copy the 4x4 that maps the source into the target, or the chosen scan into the site", "Ctrl+Shift+C",
      "content-copy"),
    C("save_matrix", "Save Matrix or Poses…",
      "Save the 4x4 as text for CloudCompare or numpy, or a line for each scan of a site", "", "matrix"),
    C("save_moved", "Save Moved…",
      "Save the source in the target's coordinates, or each scan of a site in its frame", "",
      "content-save-move-outline"),
    C("save_merged", "Save Merged Cloud…",
      "Save the scans as one cloud, whose field “scan” says which each point came from", "",
      "content-save-all-outline"),
    C("save_distances", "Save Distances…", "Save the measured points with the field “distance”", "",
      "chart-histogram"),
    C("save_report", "Save Report…", "Save one page with the figures and pictures, as PDF or HTML", "",
      "file-chart-outline"),
    C("carry_to_target", "Carry Labels to Target",
      "Label the target from the source, where the two lie close", "", "tag-arrow-right-outline"),
    C("carry_to_source", "Carry Labels to Source",
      "Label the source from the target, where the two lie close", "", "tag-arrow-left-outline"),
]
_SAMPLES: Menu = [
    C("sample_fleet", "Folder of Airplanes", "Open four generated airplanes, to label", "", "airplane"),
    C(
        "sample_tiles",
        "Airborne Tiles",
        "Open three generated tiles of a town, to classify",
        "",
        "home-group",
    ),
    C("sample_drive", "Drive", "Open a generated drive down a street, to label", "", "road-variant"),
    C("sample_site", "Site of Six Scans", "Open a generated site in the Align tab", "", "floor-plan"),
    SEPARATOR,
    C("sample_airplane", "Airplane", "Open a generated airplane with its true labels", "", "airplane"),
    C("sample_street", "Street", "Open a generated street, to click its cars and trees", "", "car-side"),
    C("sample_room", "Two Scans of a Room", "Open a generated pair in the Align tab", "", "sofa-outline"),
]
_HELP: Menu = [
    ("Samples", _SAMPLES),
    C("keys", "Keys", "List the keys and mouse gestures", "F1", "keyboard-outline"),
    C("about", "About", "Show the version, and where the log is"),
]
# fmt: on

MENUS: dict[str, Menu] = {
    "&File": _FILE,
    "&Edit": _EDIT,
    "&Tools": _TOOLS,
    "&View": _VIEW,
    "&Model": _MODEL,
    "&Sequence": _SEQUENCE,
    "&Align": _ALIGN,
    "&Help": _HELP,
}

GESTURES = {
    "Left drag": "Orbit, or use the tool",
    "Right or middle drag, Shift+drag": "Pan",
    "Wheel": "Zoom to the cursor",
    "Double click": "Set the pivot",
    "Hold Space": "Navigate while a tool is active",
    "Shift+drag on the timeline": "Show a range of frames together",
    "Hold E": "Erase",
}
# Switches that start as they were left. The others would surprise: nobody expects to start out erasing.
REMEMBERED = ("orthographic", "lighting", "light", "safe_colors", "through", "ride_along", "show_path")
# These keys mean something else in a text field, so they work only over the cloud.
VIEWPORT_ONLY = ("confirm", "step_back", "cancel")


def commands_in(menu: Menu) -> list[Command]:
    nested = (commands_in(entry[1]) if isinstance(entry, tuple) else [entry] for entry in menu if entry)
    return [command for group in nested for command in group]
