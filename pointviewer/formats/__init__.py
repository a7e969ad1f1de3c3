"""Reading and writing point cloud files."""
