"""nuScenes names a scan's label file after a token, which two of its tables give."""

import json
import mmap
import re
from functools import lru_cache
from pathlib import Path

from pointviewer.formats.datasets.layouts import LIDARSEG
from pointviewer.formats.refusals import Refusal, naming

LIDARSEG_ENDING = "_lidarseg.bin"
_KEY_FRAME = re.compile(rb"samples\\?/LIDAR_TOP\\?/")


@lru_cache(maxsize=4)
def _label_files(tables: Path, modified: tuple[int, ...]) -> dict[str, str]:
    """A scan's file name -> the path of its labels from the root. `modified` only renews the cache."""
    found = {}
    with naming(tables), (tables / "sample_data.json").open("rb") as stream:
        try:
            labels = json.loads((tables / "lidarseg.json").read_bytes())
            by_token = {record["sample_data_token"]: record["filename"] for record in labels}
            # The full set's table is over a gigabyte, and one record in 75 is a labeled scan's.
            with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as text:
                for at in [match.start() for match in _KEY_FRAME.finditer(text)]:
                    record = json.loads(text[text.rfind(b"{", 0, at) : text.find(b"}", at) + 1])
                    if record["token"] in by_token:
                        found[Path(record["filename"]).name] = Path(by_token[record["token"]]).name
        except (ValueError, LookupError, TypeError) as error:
            raise Refusal(f"its lidarseg.json or sample_data.json is damaged: {error!r}") from error
    return found


def lidarseg_of(scan: Path, label_folder: Path | None) -> Path | None:
    """The label file that the data set's tables give for a scan, or else one of its name beside it."""
    if label_folder and label_folder.name == LIDARSEG:
        for tables in sorted(table.parent for table in label_folder.parent.glob("v1.*/lidarseg.json")):
            with naming(tables):
                modified = tuple(
                    (tables / name).stat().st_mtime_ns for name in ("lidarseg.json", "sample_data.json")
                )
            name = _label_files(tables, modified).get(scan.name, "")
            if name.endswith(LIDARSEG_ENDING):
                return label_folder / tables.name / name
    beside = scan.with_name(scan.stem.removesuffix(".pcd") + LIDARSEG_ENDING)
    return beside if beside.is_file() else None
