"""The commands `align`, `train descriptor` and `evaluate alignment`."""

from dataclasses import asdict
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pointviewer.cli.app import (
    Device,
    DeviceOption,
    ForceOption,
    JsonOption,
    app,
    evaluate,
    open_project,
    progress_bar,
    refuse_overwrite,
    report,
    tell,
    train,
)
from pointviewer.cli.sites import align_sequence, align_site
from pointviewer.errors import PointViewerError
from pointviewer.training.weights import refuse_unfinished_run

if TYPE_CHECKING:
    from pointviewer.alignment.result import Alignment, Pose
    from pointviewer.cloud import PointCloud


class Descriptor(StrEnum):
    """The choices of --descriptor."""

    AUTO = "auto"
    LCD = "lcd"
    FPFH = "fpfh"


DescriptorOption = Annotated[
    Descriptor, typer.Option(help="auto is lcd, joined by fpfh where that is not enough.")
]
LogdirOption = Annotated[Path | None, typer.Option(help="A checkpoint folder in the LCD authors' layout.")]
ModelOption = Annotated[Path | None, typer.Option(help="Weights written by `train descriptor`.")]
VoxelOption = Annotated[
    float | None,
    typer.Option("--voxel-size", "--voxel_size", help="In the files' units; derived if not given."),
]
ScenesArgument = Annotated[list[Path], typer.Argument(help="Folders of cloud_bin_N.ply with a gt.log.")]


@app.command("align")
def align_command(
    source: Annotated[
        Path, typer.Argument(help="The cloud to move; or a folder of scans, or one E57 or PTX.")
    ],
    target: Annotated[Path | None, typer.Argument(help="The cloud that stays.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            help="Save the 4x4 as text (.txt), or the moved source in a cloud format such as .ply. "
            "Of many scans: the poses (.txt), one merged cloud, or the moved scans in a folder."
        ),
    ] = None,
    start: Annotated[
        Path | None, typer.Option(metavar="MATRIX", help="A 4x4 as text, or one for each scan: only refine.")
    ] = None,
    scale: Annotated[bool, typer.Option("--scale", help="Also find the source's scale.")] = False,
    level: Annotated[bool, typer.Option("--level", help="Turn about z only.")] = False,
    sequence: Annotated[
        bool, typer.Option("--sequence", help="The folder holds the frames of a drive.")
    ] = False,
    show: Annotated[bool, typer.Option("--show", help="Open the result in the window.")] = False,
    descriptor: DescriptorOption = Descriptor.AUTO,
    logdir: LogdirOption = None,
    model: ModelOption = None,
    voxel_size: VoxelOption = None,
    radius: Annotated[float | None, typer.Option(help="A patch's radius, in the files' units.")] = None,
    num_points: Annotated[
        int | None, typer.Option("--num-points", "--num_points", help="The most points in a patch.")
    ] = None,
    device: DeviceOption = Device.AUTO,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Print the 4x4 that maps SOURCE into TARGET, or the poses that bring a folder's scans into one frame.

    Exits with 1 unless the verdict is "aligned", or all scans are joined.
    """
    if sequence:
        if target or start or scale or level or show:
            raise PointViewerError(f"{source}: --sequence takes one folder, and --out alone says what to do")
        raise typer.Exit(align_sequence(source, out, force, as_json))
    if target is None:
        if scale or show or logdir:
            raise PointViewerError(f"{source}: --scale, --show and --logdir need a SOURCE and a TARGET")
        settings = {"descriptor": descriptor.value, "model": model, "voxel_size": voxel_size, "level": level}
        settings |= {"radius": radius, "num_points": num_points, "device": device.value}
        raise typer.Exit(align_site(source, out, start, force, as_json, settings))

    from pointviewer import formats
    from pointviewer.alignment import apply
    from pointviewer.alignment.pairs.pipeline import align
    from pointviewer.formats.safe_write import make_folder
    from pointviewer.project.copied_classes import keeping_classes
    from pointviewer.project.scripts import read, write

    saves_cloud = out is not None and out.suffix.lower() in set(formats.READ_SUFFIXES) - {".txt"}
    if out is not None:
        refuse_overwrite(out, force)
        make_folder(out.parent)
    motion: dict[str, Any] = {"start": start and apply.read_matrix(start), "scale": scale, "level": level}
    with progress_bar() as progress:
        clouds = read(source, progress=progress), read(target, progress=progress)
        options: dict[str, Any] = {"radius": radius, "num_points": num_points, "model": model, **motion}
        result = align(
            clouds[0],
            clouds[1],
            descriptor.value,
            logdir,
            voxel_size,
            device=device.value,
            progress=progress,
            **options,
        )
    tell(_summary(result, clouds[1]))
    if out is not None and result.verdict == "failed":
        tell(f"{out} was not written.")
    elif out is not None and saves_cloud:
        moved = apply.moved(clouds[0], result.transform, clouds[1])
        for replaced in formats.files_replaced(out, moved):
            refuse_overwrite(replaced, force)
        classes = open_project(source).class_file(clouds[0]).classes
        with keeping_classes(out, moved, classes, alone=True) as notes:
            notes += write(out, moved)
        for note in notes:
            tell(note)
    elif out is not None:
        apply.save_matrix(out, result.transform)
    details = {
        "descriptor": result.descriptor,
        "settings": asdict(result.settings),
        "seconds": result.seconds,
        "alternatives": [_pose_record(pose) for pose in result.alternatives],
    }
    report(_pose_record(result) | details, apply.matrix_text(result.transform).rstrip(), as_json)
    if show:
        from pointviewer.gui.app import run_window

        run_window(alignment=(*clouds, result))
    raise typer.Exit(0 if result.verdict == "aligned" else 1)


@train.command("descriptor")
def train_descriptor_command(
    scenes: ScenesArgument,
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    epochs: Annotated[int | None, typer.Option(min=1, help="Passes over the pairs; 16 by default.")] = None,
    minutes: Annotated[
        float | None, typer.Option(min=0.01, help="Fit the whole schedule into this time.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run that was stopped.")] = False,
    device: DeviceOption = Device.AUTO,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Learn patch descriptors from scans with known poses. Use the result with `align --model`."""
    from pointviewer.alignment.descriptors.training import state_path, train_descriptor

    refuse_overwrite(out, force)
    refuse_unfinished_run(out, state_path(out).exists(), resume or force)

    def tell_epoch(scores: dict[str, Any]) -> None:
        tell(
            "epoch {epoch}: on the training pairs, loss {loss:.3f} and {matched:.1%} matched".format(**scores)
        )

    with progress_bar() as progress:
        record = train_descriptor(
            scenes,
            out,
            epochs=epochs,
            minutes=minutes,
            resume=resume,
            device=device.value,
            progress=progress,
            on_epoch=tell_epoch,
        )
    report(
        {"model": str(out)} | record, f"{out}: {record['steps']} steps on {record['pairs']} pairs", as_json
    )


@evaluate.command("alignment")
def evaluate_alignment_command(
    scenes: ScenesArgument,
    log: Annotated[str, typer.Option(help="The list of pairs in each scene.")] = "gt.log",
    descriptor: DescriptorOption = Descriptor.AUTO,
    logdir: LogdirOption = None,
    model: ModelOption = None,
    voxel_size: VoxelOption = None,
    turn: Annotated[bool, typer.Option("--turn", help="First turn and shift each source at random.")] = False,
    every: Annotated[int, typer.Option(min=1, help="Score only every Nth pair.")] = 1,
    max_shift: Annotated[
        float | None,
        typer.Option(min=0, help="How far off a right pose may be; 0.3 for rooms."),
    ] = None,
    device: DeviceOption = Device.AUTO,
    as_json: JsonOption = False,
) -> None:
    """Score alignment against known poses: recall, and how far the verdict can be trusted."""
    from pointviewer.alignment.pairs import evaluation
    from pointviewer.alignment.pairs.pipeline import align
    from pointviewer.alignment.scenes import scored_pairs

    aligner = partial(
        align,
        descriptor=descriptor.value,
        logdir=logdir,
        voxel_size=voxel_size,
        model=model,
        device=device.value,
    )
    by_scene = [scored_pairs(scene, log)[::every] for scene in scenes]
    records, everything = [], []
    with progress_bar() as progress:
        for scene, pairs in zip(scenes, by_scene, strict=True):
            tolerance = evaluation.shift_tolerance(pairs) if max_shift is None else max_shift
            outcomes = evaluation.score_pairs(pairs, aligner, tolerance, turned=turn, progress=progress)
            everything += outcomes
            named = {"scene": scene.resolve().name, "max_shift": tolerance}
            records.append(
                named
                | evaluation.summarize(outcomes)
                | {"results": [asdict(outcome) for outcome in outcomes]}
            )
    total, means = evaluation.summarize(everything), evaluation.mean_over_scenes(records)
    lines = [_score_line(str(record["scene"]), record) for record in records]
    if len(records) > 1:
        lines += [_score_line("all", total), f"mean over the scenes: {_shares_text(means)}"]
    result = total | {"descriptor": descriptor.value, "mean_over_scenes": means, "scenes": records}
    report(result, "\n".join(lines), as_json)


def _pose_record(pose: "Pose") -> dict[str, Any]:
    names = ("verdict", "reason", "overlap", "rmse", "moved", "turned", "scale", "inliers")
    return {"transform": pose.transform.tolist()} | {name: getattr(pose, name) for name in names}


def _summary(result: "Alignment", target: "PointCloud") -> str:
    from pointviewer.alignment.wording import fit_text

    return (
        f"{result.verdict}: {result.reason}\n"
        f"{fit_text(result, result.settings, target)}\n"
        f"overlap {result.overlap:.0%}, {result.inliers} inlier matches, "
        f"{result.descriptor} at voxel size {result.settings.voxel_size:.3g}, {result.seconds:.1f} s"
    )


def _score_line(name: str, scores: dict[str, Any]) -> str:
    shares = _shares_text(scores, f" ({scores['right']} of {scores['pairs']})")
    return f"{name}: {shares}; median {scores['median_seconds']:.2f} s a pair"


def _shares_text(scores: dict[str, Any], counts: str = "") -> str:
    def percent(key: str) -> str:
        return "-" if scores[key] is None else f"{scores[key]:.1f}%"

    return (
        f'recall {percent("recall")}{counts}; "aligned" is right in {percent("aligned_precision")} '
        f"and given to {percent('aligned_recall')} of the right results"
    )
