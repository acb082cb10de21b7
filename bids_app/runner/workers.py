"""Starting and ending scans' processes, through a server that has imported the networks once.

multiprocessing's own fork server would run the caller's script again, and needs a short path for its socket.
"""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from bids_app.runner.scratch import CACHES

if TYPE_CHECKING:  # the server is started before these are imported
    from bids_app.io.status import Status
    from bids_app.runner.work import Work

News = tuple[str, "Status"] | int  # a stage's record name and status, or last of all the process's exit code
ORDER = "order.pickle"  # in a file, so that the two ends can never both be blocked on a full pipe
# A scan makes hundreds of arrays of tens of MB. Reusing their memory is quicker than asking for new pages, of any size.
ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**30), "NUMPY_MADVISE_HUGEPAGE": "0"}


class Workers:
    """Each worker is known by its scratch folder, which lies in the run's. The server starts to import at once."""

    def __init__(self) -> None:
        self._running: set[Path] = set()
        self._used = False
        self._server: subprocess.Popen[bytes] | None = self._serve()

    def start(self, scratch: Path, works: "list[Work]", threads: int) -> None:
        self._server, self._used = self._server or self._serve(), True
        self._running.add(scratch)
        caches = {name: os.environ[name] for name in CACHES if name in os.environ}  # set since the server started
        (scratch / ORDER).write_bytes(pickle.dumps((works, threads, caches)))
        self._send("start", scratch)

    def kill(self, scratch: Path) -> None:
        self._send("kill", scratch)

    def news(self, seconds: float) -> list[tuple[Path, News]]:
        """What has happened, or happens within these seconds. If the server dies, so do its workers."""
        try:
            found = [self._pipe.recv()] if self._pipe.poll(seconds) else []
        except (EOFError, OSError):
            code = self.close()
            found = [(scratch, code) for scratch in self._running]
        self._running -= {scratch for scratch, news in found if isinstance(news, int)}
        return found

    def close(self) -> int:
        """End the server and with it the workers, and give its exit code."""
        if not (server := self._server):
            return 0
        self._server = None
        self._pipe.close()
        with suppress(subprocess.TimeoutExpired):
            server.wait(2 if self._used else 0)
        server.kill()
        return server.wait()

    def _serve(self) -> subprocess.Popen[bytes]:
        self._pipe, theirs = multiprocessing.Pipe()
        with theirs:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", "bids_app.runner.server", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                env=ALLOCATOR
                | os.environ
                | {"PYTHONPATH": os.pathsep.join(sys.path)},  # it must find the same packages
                pass_fds=[theirs.fileno()],
                preexec_fn=_ignore_interrupts,
            )

    def _send(self, *message: object) -> None:
        with suppress(OSError):  # `news` will find that the server has died
            self._pipe.send(message)


def _ignore_interrupts() -> None:
    """Ctrl-C is for the supervisor, which records what was stopped."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
