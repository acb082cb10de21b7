"""Keeping runs that share an output folder off each other's scans. A claim ends with its process."""

import errno
import fcntl
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from bids_app.io.scan import Scan


@dataclass(frozen=True)
class Claims:
    """Each scan has one byte of one file to lock."""

    file: BinaryIO

    def take(self, scan: Scan) -> bool:
        """False while another run has it. Where the file system has no locks, two runs may both measure a scan."""
        return self._lock(scan, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def release(self, scan: Scan) -> None:
        self._lock(scan, fcntl.LOCK_UN)

    def _lock(self, scan: Scan, operation: int) -> bool:
        place = int.from_bytes(hashlib.sha256(f"{scan.prefix}_{scan.suffix}".encode()).digest()[:7])
        try:
            fcntl.lockf(self.file, operation, 1, place)
        except OSError as error:
            return error.errno not in (errno.EACCES, errno.EAGAIN)
        return True


@contextmanager
def open_claims(output_dir: Path) -> Iterator[Claims]:
    with (output_dir / ".lock").open("ab") as file:
        yield Claims(file)
