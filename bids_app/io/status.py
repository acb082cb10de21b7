"""The record of what happened to a scan. It is written last, so `done` means that every output is whole."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from bids_app.errors import UsageError
from bids_app.io.atomic import write_json

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Status:
    source: str  # relative to the dataset
    state: Literal["started", "done", "flagged", "failed", "killed"]
    provenance: dict[str, Any]
    dataset: str | None = None
    dataset_name: str | None = None  # since format 2
    error: str | None = None
    retry: bool = False  # the measurements stand, but a later run should try the failed extras again
    flags: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    quality: dict[str, float] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)  # relative to the output folder
    seconds: dict[str, float] = field(default_factory=dict)
    step_memory_gb: dict[str, float] = field(default_factory=dict)  # the process's peak so far; since format 2
    computed_on: str | None = None
    peak_memory_gb: float | None = None
    format_version: int = FORMAT_VERSION

    @property
    def measured(self) -> bool:
        return self.state in ("done", "flagged")

    @property
    def identity(self) -> str:
        """A checksum of what decides a T1w scan's labels."""
        keys = "version", "models", "normalisation", "source_sha256", "corrected_sha256"
        return hashlib.sha256(repr([self.provenance.get(key) for key in keys]).encode()).hexdigest()


def status_path(output_dir: Path, prefix: Path, suffix: str = "T1w") -> Path:
    return output_dir / f"{prefix}_desc-{suffix}_status.json"


def write_status(status: Status, path: Path) -> None:
    write_json(path, asdict(status))


def read_status(path: Path) -> Status | None:
    """None when the record is missing or damaged, so that the scan counts as not done."""
    try:
        record = json.loads(path.read_bytes())
        if record["format_version"] > FORMAT_VERSION:
            raise UsageError(f"{path} was written by a newer version of bids_app. Use that version")
        return Status(**record)
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def find_prefixes(output_dir: Path, subject: str = "sub-*", suffix: str = "T1w") -> list[Path]:
    """The scans that have a record or a table here."""
    endings = [f"_desc-{suffix}_status.json", *["_morph.tsv"] * (suffix == "T1w")]
    found = {
        path.relative_to(output_dir).with_name(path.name.removesuffix(ending))
        for folder in (*output_dir.glob(f"{subject}/anat"), *output_dir.glob(f"{subject}/ses-*/anat"))
        for path in folder.iterdir()
        for ending in endings
        if path.name.endswith(ending) and path.name.startswith("sub-")
    }
    return sorted(found)
