"""The entry point: picks the command, and turns refusals into one line and exit status 2."""

import difflib
import os
import sys
from pathlib import Path

from pointviewer.errors import PointViewerError

_STREAMING = ("info", "convert", "ground", "segment")


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    # torch's threads otherwise spin for milliseconds between steps, which is ruinous on a busy machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    try:
        if arguments:
            _run_command(arguments)
        else:  # the window is up sooner without the commands
            from pointviewer.gui.app import run_window

            run_window()
    except PointViewerError as error:
        print(f"pointviewer: {error}", file=sys.stderr)
        sys.exit(2)


def _run_command(arguments: list[str]) -> None:
    import typer

    from pointviewer import paging
    from pointviewer.cli import (  # noqa: F401
        alignment,
        carry,
        files,
        ground,
        object_list,
        objects,
        segmenting,
        training,
        window,
    )
    from pointviewer.cli.app import app

    command = typer.main.get_command(app)
    if arguments[0] not in (*command.commands, "-h", "--help"):  # type: ignore[attr-defined]
        meant = difflib.get_close_matches(arguments[0], command.commands, 1)  # type: ignore[attr-defined]
        if meant and not Path(arguments[0]).exists():
            raise PointViewerError(f"{arguments[0]}: no such file or command; did you mean {meant[0]}?")
        arguments = ["open", *arguments]
    with paging.limited(paging.IN_COMMANDS if arguments[0] in _STREAMING else paging.limits):
        command(arguments, prog_name="pointviewer")
