"""The process that imports what the stages need once for a run, and forks a worker for each scan. See `workers`.

Nothing imports this module.
"""

import gc
import multiprocessing
import os
import pickle
import shutil
import sys
import tempfile
import threading
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from bids_app.runner.work import Work
from bids_app.runner.workers import ORDER


def serve(supervisor: Connection) -> None:
    """Until the supervisor ends, however it does."""
    _preload([])
    run_scratch = None
    context = multiprocessing.get_context("fork")
    workers: dict[Any, tuple[Path, BaseProcess]] = {}
    with suppress(EOFError, ConnectionError):
        while True:
            for ready in wait([supervisor, *workers]):
                if ready is not supervisor:
                    _relay(ready, workers, supervisor)
                    continue
                request, scratch = supervisor.recv()
                if request == "start":
                    works, threads, caches = pickle.loads((scratch / ORDER).read_bytes())
                    os.environ.update(caches)
                    tempfile.tempdir = run_scratch = str(scratch.parent)
                    _preload(works)
                    ours, theirs = context.Pipe(duplex=False)
                    process = context.Process(target=_work, args=(works, scratch, threads, theirs, supervisor))
                    with theirs:
                        process.start()
                    workers[ours] = scratch, process
                else:
                    _kill([process for own, process in workers.values() if own == scratch])
    _kill([process for _, process in workers.values()])
    if run_scratch:
        shutil.rmtree(run_scratch, ignore_errors=True)


def _preload(works: list[Work]) -> None:
    gc.disable()
    import networkx  # noqa: F401  # Nipype would import it again in each worker

    import bids_app.runner.worker  # noqa: F401

    for work in works:
        work.stage.preload()
    gc.freeze()
    gc.enable()


def _relay(pipe: Any, workers: dict[Any, tuple[Path, BaseProcess]], supervisor: Connection) -> None:
    scratch, process = workers[pipe]
    try:
        news = pipe.recv()
    except (EOFError, OSError):
        del workers[pipe]
        pipe.close()
        process.join(5)
        _kill([process])
        news = process.exitcode
    supervisor.send((scratch, news))


def _kill(processes: list[BaseProcess]) -> None:
    for process in processes:
        process.kill()
        process.join()


def _work(works: list[Work], scratch: Path, threads: int, pipe: Connection, supervisor: Connection) -> None:
    from bids_app.runner.worker import run_stages

    supervisor.close()  # so that it notices the server's end
    threading.Thread(target=_end_with_parent, daemon=True).start()
    tempfile.tempdir = str(scratch)
    for news in run_stages(works, scratch, threads):
        pipe.send(news)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
    os._exit(0)  # unloading the libraries would take a second
