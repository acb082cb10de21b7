"""One process a scan, so that a crash or a kill costs only that scan and never hangs the run."""

import logging
import shutil
import tempfile
import time
from collections import deque
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from bids_app.io.status import Status
from bids_app.runner import records
from bids_app.runner.allocation import share_out
from bids_app.runner.claims import Claims
from bids_app.runner.costs import memory_gb
from bids_app.runner.job import Job
from bids_app.runner.work import Work, pending_work
from bids_app.runner.workers import Workers
from bids_app.schema.flags import Failure

log = logging.getLogger(__name__)

POLL_SECONDS = 0.3
DEADLINE_SECONDS = 3600  # for one scan, and for waiting on another run

Errors = dict[str, str]  # why required stages failed, by record name


@dataclass
class Attempt:
    """A job's stages, from their start until each is recorded."""

    job: Job
    works: list[Work]
    errors: Errors = field(default_factory=dict)
    scratch: Path = Path()
    deadline: float = 0
    stopped_by: Failure | None = None

    def begin(self) -> None:
        """Drop the stages that may not run, and record that the first stages have started."""
        for work in list(self.works):
            if (earlier := work.earlier()) and work.collides_with(earlier):
                self._fail(work, "the output folder has another dataset's scan of this name")
            elif earlier and work.would_undo(earlier):
                self._fail(work, "it was measured with a corrected mask that this run lacks")
            elif work in self.works and (obstacle := records.in_the_way(work)):
                self.conclude(work.stage.record, work.record().failed(obstacle))
            elif work in self.works and not work.stage.follows:
                try:
                    records.begin(work)
                except PermissionError as error:
                    self._fail(work, _unwritable(error))

    def conclude(self, record: str, status: Status) -> None:
        for work in [work for work in self.works if work.stage.record == record]:
            self.works.remove(work)
            try:
                status = records.conclude(work, status, self.scratch / "staged" / record)
            except PermissionError as error:
                status = work.record().failed(Failure("unwritable", _unwritable(error)))
            if status.error:
                for other in [own for own in self.works if own.stage.uses and record in own.stage.reads(self.job)]:
                    failure = Failure(status.error_code or "uncoded", status.error)
                    self.conclude(other.stage.record, other.record().failed(failure))
                self._fail(work, status.error)

    def end(self, failure: Failure) -> None:
        """Its process has ended. If a stage was in progress, that is why it failed."""
        try:
            if self.works:
                self.conclude(self.works[0].stage.record, self.works[0].record().failed(self.stopped_by or failure))
        finally:
            shutil.rmtree(self.scratch, ignore_errors=True)

    def _fail(self, work: Work, cause: str) -> None:
        """Drop it, and the stages that follow it."""
        if work.stage.required:
            self.errors[work.stage.record] = cause
        dropped = {work.stage.record}
        for later in list(self.works):
            if later is work or later.stage.reads(self.job) & dropped:
                dropped.add(later.stage.record)
                self.works.remove(later)


def supervise(
    jobs: list[Job], claims: Claims, workers: Workers, scratch: Path
) -> Generator[tuple[Job, Errors], None, None]:
    """Yield each job as it ends, here or in another run that shares the output folder."""
    if not jobs:
        return
    processes, threads = share_out(jobs[0].settings.resources, len(jobs), max(memory_gb(job.scan) for job in jobs))
    waiting, warned, active = deque(jobs), False, time.monotonic()
    running: dict[Path, Attempt] = {}
    try:
        while waiting or running:
            for _ in range(len(waiting)):
                if len(running) == processes:
                    break
                if not claims.take((job := waiting.popleft()).scan):
                    waiting.append(job)
                    continue
                (attempt := Attempt(job, pending_work(job))).begin()  # another run may have done it meanwhile
                if attempt.works:
                    attempt.scratch = Path(tempfile.mkdtemp(prefix=f"{job.scan.prefix.name}_", dir=scratch))
                    attempt.deadline, running[attempt.scratch] = time.monotonic() + DEADLINE_SECONDS, attempt
                    workers.start(attempt.scratch, attempt.works, threads)
                else:
                    claims.release(job.scan)
                    yield job, attempt.errors
            if running:
                active = time.monotonic()
                for attempt in _watch(running, workers):
                    claims.release(attempt.job.scan)
                    yield attempt.job, attempt.errors
            elif waiting and time.monotonic() > active + DEADLINE_SECONDS:
                job = waiting.popleft()
                yield job, {job.scan.suffix: "another run has claimed it and seems stuck"}
            elif waiting:
                if not warned:
                    log.info("Waiting for another run, which is measuring %s", waiting[0].scan.prefix.name)
                warned = True
                time.sleep(POLL_SECONDS)
    finally:
        if running:
            workers.close()
        for attempt in running.values():
            with suppress(OSError):
                attempt.end(Failure("stopped", "the run was stopped"))


def _watch(running: dict[Path, Attempt], workers: Workers) -> list[Attempt]:
    """Record the stages that end within a moment, and give the attempts whose processes have ended."""
    for attempt in running.values():
        if not attempt.stopped_by and time.monotonic() > attempt.deadline:
            attempt.stopped_by = Failure("timeout", "it had not ended after an hour")
            workers.kill(attempt.scratch)
    ended = []
    for scratch, news in workers.news(POLL_SECONDS):
        if isinstance(news, int):
            ended.append(running.pop(scratch))
            ended[-1].end(_death(news))
        else:
            running[scratch].conclude(*news)
    return ended


def _death(exit_code: int) -> Failure:
    if exit_code < 0:
        return Failure("killed", f"its process was killed by signal {-exit_code}, perhaps for lack of memory")
    return Failure("crashed", "its process crashed; the log has the traceback")


def _unwritable(error: OSError) -> str:
    return f"its results cannot be written ({error})"
