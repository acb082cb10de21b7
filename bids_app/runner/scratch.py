"""A run's own scratch folder, which also stands in for a home folder that cannot be written."""

import fcntl
import os
import platform
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

CACHES = ("MPLCONFIGDIR",)
PREFIX, MARKER = "bids_app_", ".bids_app_scratch"
ABANDONED_SECONDS = 24 * 3600


@contextmanager
def run_scratch(work_dir: Path | None) -> Iterator[Path]:
    """The run holds a lock on a file there, which names its host."""
    if work_dir:
        work_dir.mkdir(parents=True, exist_ok=True)
    _clear_abandoned(work_dir or Path(tempfile.gettempdir()))
    with (
        tempfile.TemporaryDirectory(prefix=PREFIX, dir=work_dir, ignore_cleanup_errors=True) as folder,
        Path(folder, MARKER).open("wb", buffering=0) as marker,
    ):
        with suppress(OSError):  # a file system without locks
            fcntl.flock(marker, fcntl.LOCK_EX)
            marker.write(platform.node().encode())
        homeless = not os.access(os.environ.get("HOME", ""), os.W_OK)
        caches = {name: str(Path(folder, name)) for name in CACHES if homeless and name not in os.environ}
        os.environ.update(caches)
        try:
            yield Path(folder)
        finally:
            for name in caches:
                del os.environ[name]


def _clear_abandoned(parent: Path) -> None:
    """Remove what killed runs left. Some file systems hide other hosts' locks, so their folders must also be old."""
    for path in parent.glob(f"{PREFIX}*/{MARKER}"):
        with suppress(OSError), path.open("r+b") as marker:
            old = path.parent.stat().st_mtime < time.time() - ABANDONED_SECONDS
            if old or marker.read() == platform.node().encode():
                fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(path.parent, ignore_errors=True)
