"""One process a scan, so that a crash or a kill costs only that scan and never hangs the run."""

import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from multiprocessing import connection
from multiprocessing.process import BaseProcess
from pathlib import Path

from bids_app.runner.job import Job
from bids_app.settings import Resources

GB_PER_SCAN = 3.0
SCANS_PER_GPU = 3


def share_out(resources: Resources, scans: int) -> tuple[int, int]:
    """How many scans run at once, and the threads of each."""
    by_memory = int(resources.memory_gb // GB_PER_SCAN) if resources.memory_gb else scans
    on_gpu = resources.device == "cuda" or (resources.device == "auto" and Path("/dev/nvidiactl").exists())
    processes = max(
        1, min(scans, by_memory, SCANS_PER_GPU if on_gpu else scans, resources.cpus // (resources.threads or 1))
    )
    return processes, min(resources.threads or resources.cpus // processes, resources.cpus)


def supervise(jobs: list[Job], resources: Resources) -> Iterator[tuple[Job, int | None]]:
    """Yield each job as its process ends, with the exit code."""
    os.environ["PYTHONSAFEPATH"] = "1"  # or a folder named bids_app in the current one would hide the package
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["bids_app.runner.worker"])
    processes, threads = share_out(resources, len(jobs))
    waiting = jobs[::-1]
    running: dict[int, tuple[BaseProcess, Job, Path]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < processes:
                job = waiting.pop()
                scratch = Path(tempfile.mkdtemp(prefix=f"{job.scan.prefix.name}_", dir=resources.work_dir))
                started = context.Process(target=_work, args=(job, scratch, threads))
                started.start()
                running[started.sentinel] = started, job, scratch
            ended = connection.wait(list(running))
            for sentinel in [sentinel for sentinel in running if sentinel in ended]:
                process, job, scratch = running.pop(sentinel)
                process.join()
                shutil.rmtree(scratch, ignore_errors=True)
                yield job, process.exitcode
    finally:
        for process, _, scratch in running.values():
            process.kill()
            process.join()
            shutil.rmtree(scratch, ignore_errors=True)


def _work(job: Job, scratch: Path, threads: int) -> None:
    from bids_app.runner.worker import process_scan  # loaded by the fork server, never by the parent

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, args=(scratch,), daemon=True).start()
    tempfile.tempdir = str(scratch)
    process_scan(job, scratch, threads)


def _end_with_parent(scratch: Path) -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)
