"""The scripts of --slurm: read, run as Slurm would run them, and optionally submitted to a real one."""

import os
import re
import subprocess
import time

import pytest
from helpers import GLIOMA, command, in_process, lesion_ml, make_dataset, read_tsv

HOSTILE = "it's a $(touch pwned) `folder`"


@pytest.fixture(autouse=True)
def no_other_cluster(monkeypatch):
    if not os.environ.get("BIDS_APP_TEST_SLURM"):
        monkeypatch.setenv("SLURM_CONF", os.devnull)


def bash(script, *arguments, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.run(
        ["bash", script, *arguments], capture_output=True, text=True, env=environment, cwd=script.parent
    )


def test_a_task_measures_its_share_and_then_nothing_is_left(flairs, tmp_path):
    arguments = flairs("007"), (output := tmp_path / HOSTILE), *GLIOMA, "--slurm"
    assert command(*arguments).returncode == 0
    (scratch := tmp_path / "node").mkdir()
    for name in ("participant", "group"):
        result = bash(output / f"slurm/{name}.sbatch", SLURM_ARRAY_TASK_ID=0, SLURM_TMPDIR=scratch)
        assert result.returncode == 0, result.stderr
    assert read_tsv(output / "group/lesions.tsv").loc[0, "volume_ml"] == lesion_ml(output, "007") > 20
    assert not [*scratch.iterdir(), *tmp_path.rglob("pwned")]
    assert "nothing to submit" in command(*arguments).stderr


def test_the_tasks_of_a_large_study_cover_it_once_through_an_image(tmp_path):
    bids, output = make_dataset(tmp_path / "my bids", {str(number): b"" for number in range(1203)}), tmp_path / "out"
    assert (
        command(bids, output, "participant", "--slurm", "--slurm-image", "/a b.sif", "--normalisation", "wm").returncode
        == 0
    )
    script = output / "slurm/participant.sbatch"
    last = int(re.search(r"--array=0-(\d+)", script.read_text())[1])
    assert 0 < last < 1000
    (echo := tmp_path / "apptainer").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    echo.chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    calls = [bash(script, SLURM_ARRAY_TASK_ID=task, PATH=path).stdout.splitlines() for task in range(last + 1)]
    assert sorted(word for words in calls for word in words if word.startswith("sub-")) == sorted(
        p.name for p in bids.glob("sub-*")
    )
    assert {f"{bids}:{bids}:ro", "/a b.sif", "--normalisation", "wm"} <= set(calls[0])
    beyond = bash(script, SLURM_ARRAY_TASK_ID=last + 1, PATH=path)
    assert (beyond.returncode, beyond.stdout) == (0, "")
    assert "/a b.sif is not on this host" in bash(output / "slurm/submit.sh").stderr


def test_edited_scripts_are_never_lost(tmp_path, caplog):
    arguments = make_dataset(tmp_path / "bids", {"1": b""}), tmp_path / "out", "participant", "--slurm"
    folder = tmp_path / "out/slurm"
    assert in_process(*arguments, "--skip-bids-validation") == in_process(*arguments) == 0
    assert len(list(folder.iterdir())) == 3 and "--skip" not in (folder / "group.sbatch").read_text()
    edits = {path.name: path.read_text().replace("set -euo", "module load x\nset -euo") for path in folder.iterdir()}
    for name, text in edits.items():
        (folder / name).write_text(text)

    make_dataset(tmp_path / "bids", {"2": b""})
    assert in_process(*arguments) == 0
    assert "sub-2" in (folder / "participant.sbatch").read_text() and not (folder / "group.sbatch.new").exists()
    assert in_process(*arguments, "--skip-bids-validation") == 0
    assert "--skip" in (folder / "group.sbatch.new").read_text() and "See group.sbatch.new" in caplog.text
    assert (folder / "group.sbatch").read_text() == edits.pop("group.sbatch")
    assert {path.stem: path.read_text() for path in folder.glob("*.edited-*")} == edits


def test_a_group_script_without_a_checksum_counts_as_edited(tmp_path):
    (script := tmp_path / "out/slurm/group.sbatch").parent.mkdir(parents=True)
    script.write_bytes(old := b"bids_app /bids /out group --contrast \xe2ge\n")
    assert in_process(make_dataset(tmp_path / "bids", {"1": b""}), tmp_path / "out", "participant", "--slurm") == 0
    assert script.read_bytes() == old


def test_the_group_job_is_one_task_whatever_array_is_asked_for(tmp_path):
    assert in_process(make_dataset(tmp_path / "bids", {"1": b""}), tmp_path / "out", "participant", "--slurm") == 0
    (sbatch := tmp_path / "sbatch").write_text('#!/bin/sh\necho "$@" >&2\necho 7\n')
    sbatch.chmod(0o755)
    result = bash(tmp_path / "out/slurm/submit.sh", "--array=0-39%10", PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert [re.findall(r"--array=(\S+)", call)[-1] for call in result.stderr.splitlines()] == ["0-39%10", "0"]


@pytest.mark.skipif(not os.environ.get("BIDS_APP_TEST_SLURM"), reason="run it through scripts/one_node_slurm.sh")
def test_a_real_slurm_runs_the_array_and_then_the_group(flairs, tmp_path):
    bids, output = flairs("a", "b"), tmp_path / HOSTILE
    make_dataset(bids, {f"sub-empty{n}/anat/sub-empty{n}_FLAIR.nii.gz": b"" for n in range(10)})
    assert command(bids, output, *GLIOMA, "--slurm").returncode == 0
    result = bash(output / "slurm/submit.sh", "--array=0-1%1")
    assert result.returncode == 0, result.stderr
    deadline = time.monotonic() + 240
    while subprocess.check_output(["squeue", "--noheader"]) and time.monotonic() < deadline:
        time.sleep(1)
    assert len(list(output.glob("slurm/participant-*.log"))) == 2  # its MaxArraySize
    [log] = output.glob("slurm/group-*.log")
    assert log.read_text().count("The report is") == 1
    assert read_tsv(output / "group/lesions.tsv")["state"].value_counts().to_dict() == {"failed": 10, "done": 2}
