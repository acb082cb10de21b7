"""A run's own scratch folder, which also stands in for a home folder that cannot be written."""

import multiprocessing.util
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CACHES = ("MPLCONFIGDIR", "NUMBA_CACHE_DIR")
MAX_SOCKET_FOLDER = 70  # characters


@contextmanager
def run_scratch(work_dir: Path | None) -> Iterator[Path]:
    if work_dir:
        work_dir.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bids_app_", dir=work_dir, ignore_cleanup_errors=True) as folder:
        homeless = not os.access(os.environ.get("HOME", ""), os.W_OK)
        caches = {name: str(Path(folder, name)) for name in CACHES if homeless and name not in os.environ}
        os.environ.update(caches)
        _place_socket(folder)
        try:
            yield Path(folder)
        finally:
            for name in caches:
                del os.environ[name]


def _place_socket(scratch: str) -> None:
    """The fork server's socket needs a short path, which $TMPDIR may not be."""
    places = os.environ.get("TMPDIR", ""), "/tmp", "/dev/shm", scratch
    usual, tempfile.tempdir = (
        tempfile.tempdir,
        next((p for p in places if len(p) < MAX_SOCKET_FOLDER and os.access(p, os.W_OK)), scratch),
    )
    multiprocessing.util.get_temp_dir()
    tempfile.tempdir = usual
