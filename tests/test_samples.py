"""The samples as files, which hold the work that a user saves to them."""

import numpy as np
import pytest

import pointviewer as pv
from pointviewer import formats
from pointviewer.samples.files import kept_sample


@pytest.mark.parametrize("name", ["fleet", "drive"])
def test_a_missing_file_is_made_anew_and_the_work_on_the_others_stays(name):
    gone = kept_sample(name)[0]
    cloud = pv.read(worked_on := formats.list_clouds(gone.parent)[1])
    cloud.labels = np.arange(len(cloud)) % 3
    formats.save_labels(cloud)
    before = gone.read_bytes()
    gone.unlink()
    assert kept_sample(name)[0].read_bytes() == before
    assert np.array_equal(pv.read(worked_on).labels, cloud.labels)


def test_the_command_leaves_the_frames_of_another_drive_alone(tmp_path, cli):
    (frame := tmp_path / "drive" / "velodyne" / "000003.bin").parent.mkdir(parents=True)
    frame.write_bytes(b"a scan")
    status, _, error = cli("samples", tmp_path)
    assert (status, frame.read_bytes()) == (2, b"a scan") and "000003.bin" in error
