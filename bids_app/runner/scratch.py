"""A run's own scratch folder, which also stands in for a home folder that cannot be written."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CACHES = ("MPLCONFIGDIR", "NUMBA_CACHE_DIR")


@contextmanager
def run_scratch(work_dir: Path | None) -> Iterator[Path]:
    if work_dir:
        work_dir.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bids_app_", dir=work_dir, ignore_cleanup_errors=True) as folder:
        if not os.access(os.environ.get("HOME", ""), os.W_OK):
            for name in CACHES:
                os.environ.setdefault(name, str(Path(folder, name)))
        yield Path(folder)
