"""Knowing a dataset by its content, since datasets move and a container sees each one as /bids."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from bids_app.io.checksum import checksum
from bids_app.io.derivatives import DESCRIPTION
from bids_app.io.discovery import dataset_name, discover_scans
from bids_app.io.scan import Scan
from bids_app.io.status import Status, read_status, status_path
from bids_app.schema.lesions import KINDS

WITNESSES = 6  # subjects, spread through the dataset


@dataclass(frozen=True)
class Origin:
    root: Path
    output_dir: Path
    _checksums: dict[str, str | None] = field(default_factory=dict)

    @cached_property
    def fields(self) -> dict[str, Any]:
        """What a record keeps of the dataset: the checksums of its description and of a few of its scans."""
        subjects = sorted(path.name for path in self.root.glob("sub-*"))
        some = subjects[:: max(1, -(-len(subjects) // WITNESSES))]
        scans = [scan.relative.as_posix() for scan in discover_scans(self.root, some, strict=False)]
        names = [DESCRIPTION, *scans[:: max(1, len(scans) // WITNESSES)]]
        return {
            "dataset": str(self.root.resolve()),
            "dataset_name": dataset_name(self.root),
            "dataset_sha256": {name: own for name in names if (own := self._checksum(name))},
        }

    def gave(self, earlier: Status) -> bool:
        """Whether a record is of this dataset, although its scan has changed: some other scan has not."""
        others = {
            name: own for name, own in earlier.dataset_sha256.items() if name not in (DESCRIPTION, earlier.source)
        }
        if any(
            (now := self._checksum(name)) and now in (own, self._last_measured(name)) for name, own in others.items()
        ):
            return True
        unfetched = (os.path.lexists(self.root / name) and not self._checksum(name) for name in others)
        return (not others or any(unfetched)) and self._resembles(earlier)

    def _resembles(self, earlier: Status) -> bool:
        """With no other scan to go by: it is described alike, and the recorded dataset does not lie elsewhere."""
        here = earlier.dataset == str(self.root.resolve())
        if not here and earlier.dataset and os.path.lexists(Path(earlier.dataset, earlier.source)):
            return False
        if DESCRIPTION in earlier.dataset_sha256:
            return earlier.dataset_sha256[DESCRIPTION] == self._checksum(DESCRIPTION)
        return earlier.dataset_name == dataset_name(self.root) if earlier.dataset_name else here

    def _last_measured(self, name: str) -> str | None:
        scan = Scan(self.root, Path(name))
        records = [kind.record for kind in KINDS.values()] if scan.suffix == "FLAIR" else [scan.suffix]
        statuses = (read_status(status_path(self.output_dir, scan.prefix, record)) for record in records)
        return next((own.provenance.get("source_sha256") for own in statuses if own and own.measured), None)

    def _checksum(self, name: str) -> str | None:
        if name not in self._checksums:
            self._checksums[name] = checksum([self.root / name])
        return self._checksums[name]
