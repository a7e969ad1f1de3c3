"""The command `carry`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from pointviewer.cli.app import (
    Device,
    ForceOption,
    JsonOption,
    LabelFieldOption,
    app,
    progress_bar,
    refuse_files,
    refuse_overwrite,
    report,
    tell,
)


@app.command("carry")
def carry_command(
    source: Annotated[
        Path, typer.Argument(metavar="SEQUENCE", help="A folder of frames, some of them labeled.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets labels/NAME.label for every frame.")],
    label_field: LabelFieldOption = None,
    device: Annotated[Device, typer.Option(help="Makes no difference: this runs on the CPU.")] = Device.AUTO,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Take classes and object ids from the labeled frames to the others. They count as pre-labeled."""
    from pointviewer.project.sequence import Sequence
    from pointviewer.project.settings import ReadOptions
    from pointviewer.sequences.storing import carry_into

    sequence = Sequence.open(source, ReadOptions.given(None, label_field))
    with progress_bar() as progress:
        outcome = carry_into(sequence, out, partial(refuse_overwrite, force=force), progress)
    for note in (notes := sequence.notes() + outcome.notes):
        tell(note)
    refuse_files(outcome.refusals, f"other frames labeled: {len(outcome.changed)}")
    keys, changed = (
        [sequence.paths[frame].name for frame in frames] for frames in (outcome.keys, outcome.changed)
    )
    result = {"out": str(out), "frames": len(sequence), "from": keys, "carried": changed, "notes": notes}
    report(
        result, f"{out / 'labels'}: frames labeled: {len(changed):,}; started from: {len(keys):,}", as_json
    )
