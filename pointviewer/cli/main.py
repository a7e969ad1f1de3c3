"""The entry point: picks the command, and turns refusals into one line and exit status 2."""

import sys

import typer

from pointviewer.cli import alignment, files, parts, window  # noqa: F401  (they register their commands)
from pointviewer.cli.app import app, tell
from pointviewer.errors import PointViewerError


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    command = typer.main.get_command(app)
    if not arguments or arguments[0] not in (*command.commands, "-h", "--help"):  # type: ignore[attr-defined]
        arguments = ["open", *arguments]
    try:
        command(arguments, prog_name="pointviewer")
    except PointViewerError as error:
        tell(f"pointviewer: {error}")
        sys.exit(2)
