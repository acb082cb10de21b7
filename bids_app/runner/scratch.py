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
        homeless = not os.access(os.environ.get("HOME", ""), os.W_OK)
        caches = {name: str(Path(folder, name)) for name in CACHES if homeless and name not in os.environ}
        os.environ.update(caches)
        try:
            yield Path(folder)
        finally:
            for name in caches:
                del os.environ[name]
