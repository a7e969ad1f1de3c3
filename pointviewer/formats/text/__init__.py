"""Text clouds: .pts, .xyz, .txt, .csv, .asc, .xyzrgb and .xyzn."""

from pointviewer.formats.text.reading import has_label_field, holds_points, preview, read
from pointviewer.formats.text.writing import write

__all__ = ["has_label_field", "holds_points", "preview", "read", "write"]
