"""Training the kind of network that suits a folder: on parts of shapes, or on scenes."""

from pathlib import Path

from pointviewer.cloud import PointCloud
from pointviewer.segmentation.catalog import model_info
from pointviewer.segmentation.parts.settings import TrainingSettings
from pointviewer.segmentation.scenes.kinds import SHAPE, kind_of
from pointviewer.segmentation.scenes.scene import turn_upright


def learns_scenes(example: PointCloud, settings: TrainingSettings, checkpoint: Path | None = None) -> bool:
    """As the run's checkpoint or its settings say, or else by the look of one of the folder's clouds."""
    if start := checkpoint or settings.start_from:
        return model_info(start).is_for_scenes
    return settings.network is None and kind_of(example, turn_upright(settings.up)) != SHAPE
