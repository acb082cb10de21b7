"""Results of different versions, models or normalisation are never pooled silently."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

from bids_app.errors import UsageError
from bids_app.io.status import Status

KEYS = ("version", "models", "normalisation", "recipe")


@dataclass
class Pipelines:
    """Those of one kind of scan, each known by a short checksum."""

    suffix: str
    provenance: dict[str, dict[str, Any]] = field(default_factory=dict)
    scans: dict[str, list[str]] = field(default_factory=dict)
    corrected: dict[str, list[str]] = field(default_factory=dict)  # the kind of each corrected mask

    def add(self, scan: str, status: Status) -> str:
        pipeline = {key: status.provenance[key] for key in KEYS if key in status.provenance}
        identity = hashlib.sha256(json.dumps(pipeline, sort_keys=True).encode()).hexdigest()[:8]
        self.provenance[identity] = pipeline
        self.scans.setdefault(identity, []).append(scan)
        self.corrected.setdefault(identity, []).extend(status.provenance.get("corrected_sha256") or ())
        return identity

    def check(self, allow_mixed: bool) -> list[str]:
        """The warning for a mixture that is allowed."""
        if len(self.scans) <= 1:
            return []
        kinds = "; ".join(
            f"{len(names)} like {names[0]} (version {self.provenance[identity]['version']}, pipeline {identity})"
            for identity, names in self.scans.items()
        )
        message = f"The {self.suffix} scans were measured with different versions, models or normalisation: {kinds}."
        if not allow_mixed:
            raise UsageError(f"{message} Run the participant level again on all of them, or add --allow-mixed-versions")
        return [message]
