"""Class sets, selections, label edits and their recovery; none of it needs a window."""
