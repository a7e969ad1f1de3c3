"""What the labels of a new file mean, whatever the folder that it joins says of their values."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pointviewer import formats, paging
from pointviewer.cloud import PointCloud
from pointviewer.formats.datasets.layouts import in_layout
from pointviewer.formats.safe_write import make_folder, safe_write, write_json
from pointviewer.project.class_file import load_classes, own_classes_path, save_classes, variant_of
from pointviewer.project.classes import ClassSet
from pointviewer.project.files import may_have_labels
from pointviewer.project.presets import ASPRS
from pointviewer.project.side_folder import locked


@contextmanager
def keeping_classes(
    path: Path, cloud: PointCloud, classes: ClassSet, alone: bool = False, offers: bool = True
) -> Iterator[list[str]]:
    """Around the writing of `cloud` to `path`, so that its labels will read as `classes`. Gives notes.

    They join the folder's class set if that changes the meaning of no other file, and else the file gets a
    set of its own. A file that is written `alone`, or that `offers` none, never changes the folder's.
    """
    path = in_layout(path)
    own = own_classes_path(cloud, path)
    if not _needs_own_set(path, cloud, classes, alone, offers):
        yield []
        with suppress(FileNotFoundError, NotADirectoryError):
            own.unlink()
        return
    before = own.read_bytes() if own.exists() else None
    write_json(own, classes.named().to_json())
    try:
        yield [f"The classes of {path.name} are in {own.name}: copy or rename them together."]
    except BaseException:  # the file is still as it was
        if before is None:
            own.unlink()
        else:
            with safe_write(own) as stream:
                stream.write(before)
        raise


def introduce_classes(path: Path, cloud: PointCloud, classes: ClassSet) -> None:
    """Offers the folder the classes of a file that is yet to be written there."""
    variant = variant_of(cloud, path := in_layout(path))
    if classes.named() != (load_classes(path.parent, variant=variant) or implied_classes(variant)).named():
        make_folder(path.parent)
        offer_classes(path, classes, variant)


def implied_classes(variant: str) -> ClassSet:
    """What the values of a new file mean where no class set says."""
    return ASPRS if variant == "las" else ClassSet()


def offer_classes(path: Path, classes: ClassSet, variant: str) -> bool:
    """Makes them the folder's too, unless that would change what a file other than `path` means."""
    folder, named = path.parent, classes.named()
    with locked(folder):
        there = load_classes(folder, variant=variant)
        if _contradicts(there, named) if there else _has_labeled_neighbors(path, variant):
            return False
        joined = there.with_class(*named.without(*there.named().values).classes) if there else named
        if joined != there:
            save_classes(folder, joined, variant)
    return True


def _needs_own_set(path: Path, cloud: PointCloud, classes: ClassSet, alone: bool, offers: bool) -> bool:
    """If not, the folder's set has been given whatever it lacked."""
    folder, named, variant = path.parent, classes.named(), variant_of(cloud, path)
    implied = implied_classes(variant)
    # Bare numbers, of which nothing is known, mean whatever they mean in their new place.
    if cloud.labels is None or (alone and classes == ClassSet()):
        return False
    if named == (load_classes(folder, variant=variant) or implied).named():
        return False
    make_folder(folder)
    if offers and not alone and offer_classes(path, classes, variant):
        return False
    read_as = load_classes(folder, variant=variant) or implied
    return any(
        (value in named.unlabeled) != (value in read_as.unlabeled)
        or (named.classes and named.get(value).name != read_as.get(value).name)
        for value in paging.tally(len(cloud), cloud.labels.__getitem__)
    )


def _has_labeled_neighbors(path: Path, variant: str) -> bool:
    alike = (
        other for other in formats.list_clouds(path.parent) if formats.is_las(other) == (variant == "las")
    )
    return any(other != path and may_have_labels(other) for other in alike)


def _contradicts(known: ClassSet, new: ClassSet) -> bool:
    renamed = any(known.named().by_value.get(entry.value, entry).name != entry.name for entry in new.classes)
    return renamed or {*known.unlabeled} != {*new.unlabeled}
