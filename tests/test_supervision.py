import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from helpers import BIN, command, make_dataset, morph, nifti, status

from bids_app.runner.supervisor import share_out
from bids_app.settings import Resources


def children(pid):
    return [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]


@pytest.mark.skipif(not Path(f"/proc/self/task/{os.getpid()}/children").exists(), reason="/proc lists no children here")
def test_a_killed_worker_costs_only_its_scan_and_results_repeat(head, demo, tmp_path):
    same_as_demo = (demo / "bids/sub-simulated1/anat/sub-simulated1_T1w.nii.gz").read_bytes()
    bids, output = make_dataset(tmp_path / "bids", {"a": nifti(head), "b": same_as_demo}), tmp_path / "out"
    arguments = [BIN / "bids_app", bids, output, "participant", "--mem-gb", "3"]
    (tmp_path / "bids_app").mkdir()  # a folder of this name must not hide the package from the workers
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, cwd=tmp_path) as process:
        while process.poll() is None and not list(output.glob("sub-a/anat/*_status.json")):
            time.sleep(0.05)
        [worker] = [worker for server in children(process.pid) for worker in children(server)]
        os.kill(worker, signal.SIGKILL)
        log = process.communicate(timeout=300)[1]
    assert process.returncode == 1
    assert "sub-a_T1w.nii.gz: its process was killed" in log
    assert status(output, "a")["state"] == "killed"
    assert morph(output, "b").to_numpy() == pytest.approx(
        morph(demo / "derivatives", "simulated1").to_numpy(), rel=1e-5
    )


@pytest.mark.parametrize(
    ("resources", "scans", "expected"),
    [
        (Resources(8), 1, (1, 8)),
        (Resources(8), 100, (8, 1)),
        (Resources(8, 4), 100, (2, 4)),
        (Resources(8, None, 7), 100, (2, 4)),
    ],
)
def test_cpus_and_memory_are_shared_out(resources, scans, expected):
    assert share_out(resources, scans) == expected


def test_results_outlive_their_source_and_are_not_overwritten_by_another_dataset(demo, tmp_path):
    output = shutil.copytree(demo / "derivatives", tmp_path / "out")
    before, only = morph(output, "simulated1"), ("participant", "--participant-label", "simulated1")
    other = make_dataset(tmp_path / "other", {"simulated1": b"another image"})
    result = command(other, output, *only)
    assert (result.returncode, "another dataset" in result.stderr) == (64, True)

    record = output / "sub-simulated1/anat/sub-simulated1_desc-T1w_status.json"
    record.write_text(json.dumps(status(output, "simulated1") | {"dataset": str(other.resolve())}))
    (source := other / "sub-simulated1/anat/sub-simulated1_T1w.nii.gz").unlink()
    source.symlink_to(tmp_path / "dropped")
    result = command(other, output, *only)
    assert (result.returncode, "earlier results are kept" in result.stderr) == (0, True)
    assert morph(output, "simulated1").equals(before)
