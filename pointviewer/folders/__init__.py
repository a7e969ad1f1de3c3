"""Jobs on every file of a folder, on all cores or on a cluster. docs/folders.md describes them."""
