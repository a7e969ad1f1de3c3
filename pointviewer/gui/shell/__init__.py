"""The main window, and what all of its tabs share."""
