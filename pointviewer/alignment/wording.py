"""A pose's figures in words, for the command and the window alike."""

from functools import partial

from pointviewer.alignment.result import Pose, Settings
from pointviewer.alignment.units import length_unit
from pointviewer.cloud import PointCloud
from pointviewer.geometry.meters import units_of

# A cloud that states no unit is taken to be in meters, unless its voxels would be larger than this.
_MAX_VOXEL_IN_METERS = 2.0


def length_text(length: float, unit: float | None) -> str:
    """`unit` is in meters, or None if it is not known."""
    if unit is None:
        return f"{length:.3g}"
    if abs(meters := length * unit) >= 1:
        return f"{meters:,.2f} m"
    return f"{100 * meters:.1f} cm" if abs(meters) >= 0.01 else f"{1000 * meters:.1f} mm"


def fit_text(pose: Pose, settings: Settings, target: PointCloud, may_guess_unit: bool = True) -> str:
    """Such as "Surfaces 1.2 mm apart (RMSE); moved 4.1 cm, turned 0.2°"."""
    has_unit = units_of(target) is not None or (may_guess_unit and settings.voxel_size < _MAX_VOXEL_IN_METERS)

    length = partial(length_text, unit=length_unit(target) if has_unit else None)
    meeting = f"Surfaces {length(pose.rmse)} apart (RMSE)" if pose.overlap else "The surfaces do not meet"
    turned = f"{pose.turned:.{1 if pose.turned >= 0.1 else 3}f}°"
    scaled = f", scaled by {pose.scale:.5g}" * (pose.scale != 1)
    return f"{meeting}; moved {length(pose.moved)}, turned {turned}{scaled}"
