"""One process a scan, so that a crash or a kill costs only that scan and never hangs the run."""

import logging
import multiprocessing.util
import os
import shutil
import signal
import tempfile
import threading
import time
from collections import deque
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing import connection
from multiprocessing.process import BaseProcess
from pathlib import Path

from bids_app.io.status import Status, read_status
from bids_app.runner import records
from bids_app.runner.allocation import share_out
from bids_app.runner.claims import Claims
from bids_app.runner.costs import memory_gb
from bids_app.runner.job import Job

log = logging.getLogger(__name__)

MAX_SOCKET_FOLDER = 70  # characters
POLL_SECONDS = 0.3
DEADLINE_SECONDS = 3600  # for one scan, and for waiting on another run


@dataclass(frozen=True)
class Worker:
    job: Job
    process: BaseProcess
    scratch: Path
    deadline: float

    def end(self, status: Status | None) -> Status:
        """Record how the job ended. Without a status, its process died."""
        self.process.kill()
        self.process.join()
        code = self.process.exitcode or 0
        if status is None and code < 0:
            cause = f"its process was killed by signal {-code}, perhaps for lack of memory"
            status = replace(self.job.record(), state="killed", error=cause)
        elif status is None:
            status = replace(self.job.record(), state="failed", error="its process crashed; the log has the traceback")
        try:
            return records.conclude(self.job, status, self.scratch / "staged")
        except PermissionError as error:
            return _refused(self.job, error)
        finally:
            shutil.rmtree(self.scratch, ignore_errors=True)


def supervise(jobs: list[Job], claims: Claims, scratch: Path) -> Generator[tuple[Job, Status], None, None]:
    """Yield each job as it ends, here or in another run that shares the output folder."""
    if not jobs:
        return
    processes, threads = share_out(jobs[0].settings.resources, len(jobs), max(memory_gb(job.scan) for job in jobs))
    _place_socket(scratch)
    waiting, warned, active = deque(jobs), False, time.monotonic()
    running: dict[connection.Connection, Worker] = {}
    try:
        while waiting or running:
            for _ in range(len(waiting)):
                if len(running) == processes:
                    break
                if not claims.take((job := waiting.popleft()).scan):
                    waiting.append(job)
                elif status := _begin(job):
                    claims.release(job.scan)
                    yield job, status
                else:
                    running |= _start(job, scratch, threads)
            if running:
                active = time.monotonic()
            elif waiting and time.monotonic() > active + DEADLINE_SECONDS:
                job = waiting.popleft()
                yield job, replace(job.record(), state="failed", error="another run has claimed it and seems stuck")
            elif waiting and not warned:
                log.info("Waiting for another run, which is measuring %s", waiting[0].scan.prefix.name)
                warned = True
            ready = connection.wait(list(running), POLL_SECONDS) if waiting or running else []
            for pipe, worker in list(running.items()):
                if pipe in ready or time.monotonic() > worker.deadline:
                    del running[pipe]
                    stuck = replace(worker.job.record(), state="killed", error="it had not ended after an hour")
                    status = worker.end(_receive(pipe, worker.process) if pipe in ready else stuck)
                    claims.release(worker.job.scan)
                    yield worker.job, status
    finally:
        for worker in running.values():
            with suppress(OSError):
                worker.end(replace(worker.job.record(), state="killed", error="the run was stopped"))


def _begin(job: Job) -> Status | None:
    """How the job ends without running, as when another run has done it meanwhile; or else None, and it has begun."""
    earlier = read_status(job.status_path)
    if job.collides_with(earlier):
        return replace(job.record(), state="failed", error="the output folder has another dataset's scan of this name")
    if job.is_met_by(earlier):
        return earlier
    try:
        records.begin(job)
    except PermissionError as error:
        return _refused(job, error)
    return None


def _refused(job: Job, error: OSError) -> Status:
    return replace(job.record(), state="failed", error=f"its results cannot be written ({error})")


def _start(job: Job, scratch: Path, threads: int) -> dict[connection.Connection, Worker]:
    os.environ["PYTHONSAFEPATH"] = "1"  # or a folder named bids_app in the current one would hide the package
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["bids_app.runner.preload"])
    ours, theirs = context.Pipe(duplex=False)
    own = Path(tempfile.mkdtemp(prefix=f"{job.scan.prefix.name}_", dir=scratch))
    process = context.Process(target=_work, args=(job, own, threads, theirs))
    with theirs:
        process.start()
    return {ours: Worker(job, process, own, time.monotonic() + DEADLINE_SECONDS)}


def _place_socket(scratch: Path) -> None:
    """The fork server's socket needs a short path, which $TMPDIR may not be."""
    places = os.environ.get("TMPDIR", ""), "/tmp", "/dev/shm"
    usable = (place for place in places if len(place) < MAX_SOCKET_FOLDER and os.access(place, os.W_OK))
    usual, tempfile.tempdir = tempfile.tempdir, next(usable, str(scratch))
    multiprocessing.util.get_temp_dir()
    tempfile.tempdir = usual


def _receive(pipe: connection.Connection, process: BaseProcess) -> Status | None:
    with pipe, suppress(EOFError, OSError):
        return pipe.recv()
    process.join(5)  # for its own exit code
    return None


def _work(job: Job, scratch: Path, threads: int, pipe: connection.Connection) -> None:
    from bids_app.runner.worker import process_scan  # loaded by the fork server, never by the parent

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, args=(scratch.parent,), daemon=True).start()
    tempfile.tempdir = str(scratch)
    pipe.send(process_scan(job, scratch, threads))


def _end_with_parent(scratch: Path) -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)
