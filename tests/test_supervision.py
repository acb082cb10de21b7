import json
import shutil

import pytest
from helpers import command, in_process, make_dataset, morph, status

from bids_app.cli import main
from bids_app.runner import allocation
from bids_app.runner.allocation import share_out
from bids_app.settings import Resources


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
    assert share_out(resources, scans, 3) == expected


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step", {"job/cpu.max": "100000 100000", "job/memory.max": 2**31, "job/step/memory.max": "max"}),
        (
            "4:memory:/job\n2:cpu,cpuacct:/job",
            {
                "memory/job/memory.limit_in_bytes": 2**31,
                "cpu,cpuacct/job/cpu.cfs_quota_us": 50000,
                "cpu,cpuacct/job/cpu.cfs_period_us": 100000,
            },
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_a_jobs_own_cgroup_limits_it(tmp_path, monkeypatch, membership, files):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(allocation, "CGROUP", tmp_path)
    monkeypatch.setattr(allocation, "MEMBERSHIP", tmp_path / "membership")
    assert (allocation.allocated_cpus(), allocation.allocated_memory_gb()) == (1, 2)


def test_slurm_limits_a_job(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "512")
    assert (allocation.allocated_cpus(), allocation.allocated_memory_gb()) == (1, 0.5)


def test_results_outlive_their_source_and_are_not_overwritten_by_another_dataset(demo, tmp_path):
    output = shutil.copytree(demo / "derivatives", tmp_path / "out")
    before, only = morph(output, "simulated1"), ("participant", "--participant-label", "simulated1")
    other = make_dataset(tmp_path / "other", {"simulated1": b"another image"})
    result = command(other, output, *only)
    assert (result.returncode, "another dataset" in result.stderr) == (64, True)

    record = output / "sub-simulated1/anat/sub-simulated1_desc-T1w_status.json"
    record.write_text(json.dumps(status(output, "simulated1") | {"dataset": str(other.resolve())}))
    assert in_process(other, output, *only) == 64  # at the same path, as under Docker
    (source := other / "sub-simulated1/anat/sub-simulated1_T1w.nii.gz").unlink()
    source.symlink_to(tmp_path / "dropped")
    result = command(other, output, *only)
    assert (result.returncode, "earlier results are kept" in result.stderr) == (0, True)
    assert morph(output, "simulated1").equals(before)


def test_results_of_version_0_1_0_are_read_and_never_pooled_silently(demo, tmp_path, caplog):
    output = shutil.copytree(demo / "derivatives", tmp_path / "out")
    old = status(output, "simulated1") | {"format_version": 1}
    old["provenance"]["version"] = "0.1.0"
    del old["step_memory_gb"], old["dataset_name"], old["provenance"]["source_stamp"]
    (output / "sub-simulated1/anat/sub-simulated1_desc-T1w_status.json").write_text(json.dumps(old))
    arguments = [str(demo / "bids"), str(output)]
    assert (main([*arguments, "group"]), "version 0.1.0" in caplog.text) == (64, True)
    assert (main([*arguments, "participant", "--dry-run"]), "1 of 8 scans would be" in caplog.text) == (0, True)
    assert main([*arguments, "group", "--allow-mixed-versions"]) == 0
