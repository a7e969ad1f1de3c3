"""The two ways in which work ends early."""


class PointViewerError(Exception):
    """A refusal. Its text is one line for the user that names the file and the cause."""


class Canceled(Exception):
    """Raised by a progress callback to stop the work that calls it."""
