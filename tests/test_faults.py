"""What goes wrong on clusters. Nothing may hang, lose finished work, or leave a file that only looks finished."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from helpers import (
    BIN,
    GLIOMA,
    command,
    lesion_ml,
    needs_proc,
    on_every_cpu,
    snapshot,
    start,
    status,
    worker_of,
)

from bids_app.cli import main
from bids_app.runner import supervisor

UNSHARE = ["unshare", "--user", "--map-root-user", "--mount"]
needs_namespaces = pytest.mark.skipif(
    not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"]).returncode != 0, reason="no user namespaces here"
)


def record_of(output, label):
    return output / f"sub-{label}/anat/sub-{label}_desc-FLAIR_status.json"


def in_namespace(script, *arguments, net=False):
    words = [*UNSHARE, *["--net"] * net, "bash", "-ec", script, "bash", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, timeout=300, preexec_fn=on_every_cpu if net else None)


@needs_proc
def test_a_killed_worker_costs_only_its_scan(flairs, tmp_path):
    output = tmp_path / "out"
    (tmp_path / "bids_app").mkdir()  # a folder of this name must not hide the package from the workers
    (deep := tmp_path / ("too long for a socket" * 5)).mkdir()
    with start(
        flairs("a", "b"), output, *GLIOMA, "--mem-gb", 3, cwd=tmp_path, env=os.environ | {"TMPDIR": str(deep)}
    ) as process:
        os.kill(worker_of(process, record_of(output, "a")), signal.SIGKILL)
        log = process.communicate(timeout=300)[1]
    assert process.returncode == 1
    assert "sub-a_FLAIR.nii.gz: its process was killed" in log
    assert [status(output, label, "FLAIR")["state"] for label in "ab"] == ["killed", "done"]
    assert list(output.glob("sub-a/*/*")) == [record_of(output, "a")]


@needs_proc
@pytest.mark.parametrize(("stop", "state"), [(signal.SIGKILL, "started"), (signal.SIGTERM, "killed")])
def test_after_a_killed_parent_a_rerun_does_only_what_is_missing(flairs, tmp_path, stop, state):
    output, work = tmp_path / "out", tmp_path / "work"
    arguments = flairs("a", "b"), output, *GLIOMA, "--mem-gb", 3, "-w", work
    with start(*arguments) as process:
        worker_of(process, record_of(output, "b"))
        time.sleep(0.5)
        process.send_signal(stop)
        process.communicate(timeout=30)  # its pipe closes only when every child has gone
    assert status(output, "b", "FLAIR")["state"] == state
    assert not list(work.iterdir())
    finished, result = snapshot(output / "sub-a"), command(*arguments)
    assert (result.returncode, "1 of 2 scans are already done" in result.stderr) == (0, True)
    assert snapshot(output / "sub-a") == finished
    assert lesion_ml(output, "a") == lesion_ml(output, "b") > 20


def test_a_stuck_worker_is_ended(flairs, tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "DEADLINE_SECONDS", 0)
    assert main([str(flairs("a")), str(tmp_path / "out"), *GLIOMA]) == 1
    assert "had not ended" in status(tmp_path / "out", "a", "FLAIR")["error"]


def test_eight_jobs_share_one_output_and_one_work_folder(flairs, tmp_path):
    output, bids = tmp_path / "out", flairs("a", "b")
    before = snapshot(bids)
    jobs = [start(bids, output, *GLIOMA, "--nprocs", 1, "-w", tmp_path / "work") for _ in range(8)]
    made = set()
    while any(job.poll() is None for job in jobs):
        made |= {(path, path.stat().st_mtime_ns) for path in output.glob("sub-*/anat/sub-*_lesion.tsv")}
        time.sleep(0.2)
    assert all("2 done" in job.communicate()[1] and job.returncode == 0 for job in jobs)
    assert len(made) == 2  # each scan was measured once
    assert len({lesion_ml(output, label) for label in "ab"}) == 1
    assert [path.name for path in output.rglob(".*") if path.name not in (".bidsignore", ".lock")] == []
    assert snapshot(bids) == before
    assert not list((tmp_path / "work").iterdir())


@needs_namespaces
def test_a_full_disk_keeps_what_is_finished_and_leaves_nothing_half_written(flairs, tmp_path):
    script = """
        mkdir "$3" && mount -t tmpfs -o size=8m none "$3"
        run() { "$1" "$2" "$3/out" participant --lesions glioma "${@:4}"; }
        run "$@" --participant-label a
        head -c $(($(df --output=avail -B1 "$3" | tail -1) - 60000)) /dev/zero >"$3/filler"
        run "$@" || echo "exit $?"
        cp -r "$3/out" "$3-full" && rm "$3/filler"
        run "$@" && cp -r "$3/out" "$3-after"
    """
    result = in_namespace(script, BIN / "bids_app", flairs("a", "b"), tmp_path / "disk")
    assert (result.returncode, result.stdout) == (0, "exit 1\n"), result.stderr
    assert "No space left on device. Finished scans are kept" in result.stderr
    assert "Traceback" not in result.stderr
    full, after = tmp_path / "disk-full", tmp_path / "disk-after"
    assert list(full.glob("sub-b/*/*")) == [record_of(full, "b")]
    assert json.loads(record_of(full, "b").read_text())["state"] == "started"
    assert lesion_ml(full, "a") == lesion_ml(after, "b")


@needs_namespaces
def test_a_locked_down_node_gives_identical_tables(demo, tmp_path):
    """No network, a read-only dataset, installation and home, an unknown user, and another number of threads."""
    script = """
        for folder in "$2" "$4" "$5" "$6"; do
            mount --bind "$folder" "$folder" && mount -o remount,ro,bind "$folder"
        done
        cd /
        kernels=$(env | grep ^OPENBLAS_CORETYPE || true)  # another kind of CPU rounds otherwise
        run() { env -i $kernels HOME="$4" unshare --user --map-user=54321 --map-group=54321 "${@:1:3}" "${@:7}"; }
        run "$@" participant --participant-label simulated1 --omp-nthreads 2
        run "$@" group --participant-label simulated1
    """
    (home := tmp_path / "home").mkdir()
    folders = demo / "bids", tmp_path / "out", home, Path(__file__).parents[1], BIN.parent
    result = in_namespace(script, BIN / "bids_app", *folders, net=True)
    assert result.returncode == 0, result.stderr
    assert "WARNING" not in result.stderr
    assert "Matplotlib" not in result.stderr
    table = "sub-simulated1/anat/sub-simulated1_morph.tsv"
    assert (tmp_path / "out" / table).read_text() == (demo / "derivatives" / table).read_text()
