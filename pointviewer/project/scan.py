"""One file of a project: its points and its channels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pointviewer import formats, paging
from pointviewer.cloud import PointCloud, Source
from pointviewer.errors import PointViewerError
from pointviewer.formats.reading import stamp
from pointviewer.formats.table import could_be_labels
from pointviewer.progress import Progress, silent
from pointviewer.project import records, settings
from pointviewer.project.change import CLASSES, OBJECTS
from pointviewer.project.channel import Channel
from pointviewer.project.class_file import ClassFile
from pointviewer.project.class_lists import imported, lookup_of
from pointviewer.project.classes import ClassSet
from pointviewer.project.files import as_values, label_key, read_cloud, recorded
from pointviewer.project.presets import recognized_classes
from pointviewer.project.provenance import (
    Author,
    Provenance,
    Status,
    points_digest,
    shape_digest,
)
from pointviewer.project.records import OBJECT_KEY, USUAL_KEY, Record
from pointviewer.project.settings import ReadOptions
from pointviewer.project.side_folder import locked


class ChangedOnDisk(PointViewerError):
    """Another window or program has written the file since it was read here."""


@dataclass
class SavedChannel:
    """A channel as it is on the disk, with the digest of its values if the file has them."""

    channel: Channel
    digest: str | None
    is_from_elsewhere: bool
    note: str = ""
    basis: object = None  # what else it was made from


@dataclass
class SavedScan:
    """All that `Scan.load` works out, for the block cache."""

    cloud: PointCloud
    points_digest: str
    channels: dict[str, SavedChannel]


class Scan:
    """Its path is at hand at once; all else needs `load`."""

    cloud: PointCloud
    class_file: ClassFile

    def __init__(
        self,
        path: Path,
        class_file_for: Callable[[PointCloud], ClassFile],
        options: ReadOptions | None = None,
    ) -> None:
        self.path, self.options, self._class_file_for = path, options, class_file_for
        self.channels: dict[str, Channel] = {}
        self.notes: list[str] = []  # what the user should know about how it was read
        self._saved: dict[str, SavedChannel] = {}
        self.true_digests: set[str] = set()  # of the labels that came as ground truth from elsewhere
        self._own_digests: set[str] = set()  # of all the labels that the file has held since it was read

    def load(self, progress: Progress = silent, saved: SavedScan | None = None) -> "Scan":
        if not self.channels:
            self.cloud = saved.cloud if saved else read_cloud(self.path, self.options, progress)
            if saved:
                self._saved, self._points_digest = dict(saved.channels), saved.points_digest
            self.class_file = self._class_file_for(self.cloud)
            self.channel(CLASSES)
            if self.cloud.instance_field:
                self.channel(OBJECTS)
            if self.class_file.stated is None and (
                known := recognized_classes(self.cloud, self.labels.counts)
            ):
                self.class_file.adopt(known)
            if not self.class_file.has_file and (own := lookup_of(self.cloud)).classes:
                self.class_file.adopt(
                    imported(self.classes, own).in_order(sorted({*self.classes.values, *own.values}))
                )
        return self

    def as_saved(self) -> SavedScan:
        """Of a scan that has nothing unsaved."""
        return SavedScan(self.cloud, self._points_digest, {name: self._saved[name] for name in self.channels})

    def keep_options(self) -> None:
        """From now on the folder's files of this kind are read as this one was."""
        settings.choose_options(
            self.path, self.options or ReadOptions(), [name for name, _ in self.source.columns]
        )

    @property
    def frames(self) -> list["Scan"]:
        """The scans of the files that it shows: itself, unless it is a `Stack`."""
        return [self]

    @property
    def source(self) -> Source:
        assert self.cloud.source
        return self.cloud.source

    @property
    def classes(self) -> ClassSet:
        return self.class_file.classes

    @property
    def labels(self) -> Channel:
        return self.channels[CLASSES]

    @property
    def status(self) -> Status:
        """That of its classes, but not reviewed while another channel holds a model's work."""
        others = (channel.status((0,)) for channel in self.channels.values() if channel.name != CLASSES)
        return (
            Status.PRELABELED if Status.PRELABELED in others else self.labels.status(self.classes.unlabeled)
        )

    @property
    def unsaved(self) -> bool:
        return any(channel.unsaved for channel in self.channels.values())

    @property
    def needs_another_file(self) -> bool:
        """Whether there are new labels, and this file has no place for any."""
        return self.source.label_path is None and any(
            channel.values_unsaved for channel in self.channels.values()
        )

    @property
    def reads_usual_field(self) -> bool:
        return label_key(self.cloud) == USUAL_KEY

    @property
    def identity(self) -> dict[str, Any]:
        """What a journal knows this scan by."""
        return {
            "points": self._points_digest,
            "key": label_key(self.cloud),
            "file": stamp(self.path),
        }

    def is_same(self, path: Path, identity: dict[str, Any]) -> bool:
        """Whether this is the scan that was at `path`, perhaps renamed or moved since. A copy is not."""
        own = self.identity
        if any(own[name] != identity[name] for name in ("points", "key")):
            return False
        moved = path.name == self.path.name and not path.exists()
        return moved or path.resolve() == self.path.resolve() or [*(own["file"] or ())] == identity["file"]

    def channel(self, name: str) -> Channel:
        """CLASSES, OBJECTS or a field's name. One that the file lacks starts empty; saving adds it."""
        if name not in self.channels:
            saved = self._saved.get(name)
            if saved is None or saved.basis != self._basis(name, saved.digest):
                saved = self._saved[name] = self._read_channel(name)
            if saved.digest:
                self.true_digests |= {saved.digest} if saved.is_from_elsewhere else set()
                self._own_digests.add(saved.digest)
            self.notes += filter(None, [saved.note])
            self.channels[name] = channel = saved.channel
            channel.finished &= channel.has_labels(self._blank(name))
            channel.mark_saved()
        return self.channels[name]

    def as_labeled(self) -> tuple[PointCloud, dict[str, Provenance]]:
        """The cloud with the channels as they are now, and their provenance by key, for writing."""
        cloud, channels = replace(self.cloud, labels=None), self._filled_channels()
        for channel in channels:
            if channel.name == CLASSES:
                cloud.labels = channel.values
            elif channel.name == OBJECTS:
                cloud.instances = channel.values
            else:
                cloud.fields = cloud.fields | {channel.name: channel.values}
        return cloud, {self._key(channel.name): channel.provenance for channel in channels}

    def other_provenance(self) -> dict[str, Provenance]:
        """Of the fields besides the labels that a model or the user has had a part in, by their names."""
        shape, remarks = shape_digest(self.cloud.points), self.source.remarks
        found = {
            name: records.find(self.path, name, as_values(values), shape, remarks).provenance
            for name, values in self.cloud.fields.items()
            if name != self.cloud.instance_field and could_be_labels(values)
        }
        return {name: known for name, known in found.items() if not known.is_from_elsewhere}

    def require_unchanged(self) -> None:
        if formats.changed_on_disk(self.cloud):
            raise ChangedOnDisk(f"{self.path}: another window or program has changed it since it was opened")

    def remove_empty_label_file(self) -> None:
        """Takes back the making of a label file, if it holds nothing."""
        label_path, channels = self.source.label_path, self.channels.values()
        is_empty = self.status == Status.UNLABELED and all(
            channel.provenance.is_from_elsewhere for channel in channels
        )
        if is_empty and label_path and label_path != self.source.path and not self._is_in_file(OBJECTS):
            label_path.unlink(missing_ok=True)
            self.source.details.stamps[label_path] = None
            self._saved[CLASSES] = replace(self._saved[CLASSES], digest=None)

    def save(self, progress: Progress = silent, overwrite: bool = False) -> None:
        """Classes, records and labels, in an order in which a crash leaves no label without its meaning."""
        with locked(self.path.parent, progress):
            edited = any(channel.unsaved for channel in self.channels.values())
            if edited and not overwrite:
                self.require_unchanged()
            self.class_file.save(self.labels.counts)
            if edited:
                self._save_channels(formats.changed_on_disk(self.cloud), progress)

    def _save_channels(self, stale: bool, progress: Progress) -> None:
        cloud, source, channels = self.as_labeled()[0], self.source, self._filled_channels()
        kept, shape = {}, shape_digest(cloud.points)
        for channel in channels:
            record = kept[self._key(channel.name)] = Record.of(channel.values, shape, channel.provenance)
            record.follows_copies = record.digest not in self.true_digests
            record.may_undo_review = record.digest in self._own_digests
            self._own_digests.add(record.digest)
        has_room = source.label_path == source.path and formats.holds_remarks(source.path)
        remarks = records.as_remarks(kept, shape, source.remarks) if has_room else source.remarks
        changed = [channel.name for channel in channels if stale or channel.values_unsaved]
        with recorded(self.path, kept):
            if changed or remarks != source.remarks:
                fields = [
                    cloud.instance_field if name == OBJECTS else name for name in changed if name != CLASSES
                ]
                formats.save_labels(cloud, fields=[*filter(None, fields)], remarks=remarks, progress=progress)
        self.cloud.labels, self.cloud.fields, source.remarks = cloud.labels, cloud.fields, remarks
        for channel in channels:
            digest, is_from_elsewhere = (
                kept[self._key(channel.name)].digest,
                channel.provenance.is_from_elsewhere,
            )
            self._saved[channel.name] = SavedChannel(
                channel, digest, is_from_elsewhere, basis=self._basis(channel.name, digest)
            )
        for channel in self.channels.values():
            channel.mark_saved()

    def _blank(self, name: str) -> tuple[int, ...]:
        return self.classes.unlabeled if name == CLASSES else (0,)

    def _basis(self, name: str, digest: str | None) -> object:
        if not paging.is_long(len(self.cloud)):
            return None
        return self._blank(name), digest and records.stamps(self.path, self._key(name), digest)

    def _read_channel(self, name: str) -> SavedChannel:
        cloud, blank = self.cloud, self._blank(name)
        values = (
            cloud.labels if name == CLASSES else cloud.instances if name == OBJECTS else self._field(name)
        )
        if values is None:
            values, digest, note = paging.full(len(cloud), blank[0], np.int32), None, ""
            provenance = Provenance.all_by(Author.FILE, len(cloud))
        else:
            shape = shape_digest(cloud.points)
            record = records.find(self.path, self._key(name), values, shape, self.source.remarks)
            provenance, digest, note = record.provenance, record.digest, record.note
        channel = Channel(self.path, name, values, provenance)
        return SavedChannel(channel, digest, provenance.is_from_elsewhere, note, self._basis(name, digest))

    @cached_property
    def _points_digest(self) -> str:
        return points_digest(self.cloud.points)

    def _is_in_file(self, name: str) -> bool:
        return name in self.channels and self._saved[name].digest is not None

    def _filled_channels(self) -> list[Channel]:
        return [
            channel
            for name, channel in self.channels.items()
            if self._is_in_file(name) or channel.values_unsaved
        ]

    def _key(self, name: str) -> str:
        if name in (CLASSES, OBJECTS):
            return label_key(self.cloud) if name == CLASSES else OBJECT_KEY
        return name

    def _field(self, name: str) -> np.ndarray | None:
        if (values := self.cloud.fields.get(name)) is not None and not could_be_labels(values):
            raise PointViewerError(f"{self.path}: the field {name} does not hold whole numbers")
        return None if values is None else as_values(values)
