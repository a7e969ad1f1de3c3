"""A folder of scans and all that is stored about it. The only way to open, change and save."""
