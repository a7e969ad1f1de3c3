"""The job of `convert` and Export Folder."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pointviewer.folders.outputs import CopyJob
from pointviewer.folders.rims import Rim
from pointviewer.progress import Progress, portion
from pointviewer.project.classes import ClassSet
from pointviewer.project.copied_classes import keeping_classes
from pointviewer.project.excerpts import Excerpt
from pointviewer.project.export import Target
from pointviewer.project.files import may_have_labels, write_cloud
from pointviewer.project.scan import Scan


@dataclass
class ConvertJob(CopyJob):
    """Each cloud, or an excerpt of it, with its labels, what they mean and who gave them."""

    drop_fields: bool = False
    excerpt: Excerpt | None = None

    @property
    def options(self) -> dict[str, Any]:
        excerpt = self.excerpt and asdict(self.excerpt)
        return {"name": "convert", "drop_fields": self.drop_fields, "excerpt": excerpt}

    def may_have_labels(self, path: Path) -> bool:
        return self.project.options is not None or may_have_labels(path)

    def classes_for(self, scan: Scan, out: Path) -> ClassSet | None:
        return None if scan.as_labeled()[0].labels is None else scan.classes

    def write(self, scan: Scan, target: Target, rim: Rim | None, progress: Progress) -> dict[str, Any]:
        out, part = target.path, self.excerpt
        cloud, provenance = (
            part.taken_from(scan, out, portion(progress, 0, 0.2)) if part else scan.as_labeled()
        )
        target.check(*target.replaced(cloud))
        # One whole file that is converted never changes the class set of the folder that it joins.
        alone = target.offers_classes and not part
        with keeping_classes(out, cloud, scan.classes, alone, target.offers_classes) as notes:
            notes += write_cloud(out, cloud, provenance, self.drop_fields, portion(progress, 0.2, 1))
        return {"points": len(cloud), "notes": scan.notes + notes}
