"""Finding the rigid motion between two scans."""
