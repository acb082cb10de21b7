"""The record of one stage of one scan. It is written last, so `done` means that every output is whole."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

from bids_app.errors import UsageError
from bids_app.io.atomic import write_json
from bids_app.io.migration import split_record
from bids_app.schema import outputs
from bids_app.schema.flags import Failure, FailureCode, Flag

FORMAT_VERSION = 3
State = Literal["started", "done", "flagged", "failed", "killed"]


@dataclass(frozen=True)
class Status:
    source: str  # relative to the dataset
    state: State
    provenance: dict[str, Any]  # results with the same provenance need not be made again
    dataset: str | None = None
    dataset_name: str | None = None
    dataset_sha256: dict[str, str] = field(default_factory=dict)  # of some of its files, by which it is known
    error: str | None = None
    error_code: FailureCode | None = None
    retry: bool = False  # the results stand, but a later run should try the stage again
    flags: list[Flag] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    quality: dict[str, float] = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)  # relative to the output folder
    editable_sha256: dict[str, str | None] = field(default_factory=dict)  # of the masks and labels among them
    seconds: dict[str, float] = field(default_factory=dict)
    step_memory_gb: dict[str, float] = field(default_factory=dict)  # the process's peak so far
    computed_on: str | None = None
    peak_memory_gb: float | None = None

    @property
    def measured(self) -> bool:
        return self.state in ("done", "flagged")

    @property
    def identity(self) -> str:
        """A checksum of what decides its results, by which later stages know them."""
        keys = "version", "models", "normalisation", "source_sha256", "corrected_sha256"
        later = [self.provenance[key] for key in ("follows", "options") if key in self.provenance]
        return hashlib.sha256(repr([*map(self.provenance.get, keys), *later]).encode()).hexdigest()

    @property
    def reason(self) -> str | None:
        """Its flags in words."""
        return " ".join(flag.message for flag in self.flags) or None

    def failed(self, failure: Failure) -> Self:
        state: State = "killed" if failure.code in ("killed", "timeout", "stopped") else "failed"
        return replace(self, state=state, error=failure.message, error_code=failure.code)

    def flagged(self, flags: list[Flag]) -> Self:
        """As measured, with these flags in place of its own."""
        return replace(self, state="flagged" if flags else "done", flags=flags)


def status_path(output_dir: Path, prefix: Path, record: str = "T1w") -> Path:
    return output_dir / f"{prefix}_{outputs.status(record)}"


def write_status(status: Status, path: Path) -> None:
    """The later stages that an older record here also held first get records of their own."""
    for other, held in _read(path).items():
        if other != path and not other.exists():
            _write(held, other)
    _write(status, path)


def read_status(path: Path) -> Status | None:
    """None when the record is missing or damaged, so that the stage counts as not done."""
    return _read(path).get(path)


def read_records(output_dir: Path, prefix: Path, record: str = "T1w") -> dict[str, Status]:
    """The records of a first stage and of those that follow it, by name. Each comes after the one it follows."""
    start, end = (f"{prefix.name}_{outputs.status('*')}").split("*")
    first = status_path(output_dir, prefix, record)
    beside = sorted(first.parent.iterdir()) if first.parent.is_dir() else []
    found = _read(first)
    for path in beside:
        if path != first and path.name.startswith(start) and path.name.endswith(end):
            found |= {path: status} if (status := read_status(path)) else {}
    named = {path.name[len(start) : -len(end)]: status for path, status in found.items()}
    chain = [record]
    for earlier in chain:
        chain += [
            name for name, own in named.items() if earlier in own.provenance.get("follows", ()) and name not in chain
        ]
    return {name: named[name] for name in chain if name in named}


def find_prefixes(output_dir: Path, subject: str = "sub-*", suffix: str = "T1w") -> list[Path]:
    """The scans that have a record or a table here."""
    endings = [f"_{ending}" for ending in (outputs.status(suffix), *[outputs.MORPH] * (suffix == "T1w"))]
    found = {
        path.relative_to(output_dir).with_name(path.name.removesuffix(ending))
        for folder in (*output_dir.glob(f"{subject}/anat"), *output_dir.glob(f"{subject}/ses-*/anat"))
        for path in folder.iterdir()
        for ending in endings
        if path.name.endswith(ending) and path.name.startswith("sub-") and "_seg-" not in path.name
    }
    return sorted(found)


def _write(status: Status, path: Path) -> None:
    flags = {"flags": [flag.message for flag in status.flags], "flag_codes": [flag.code for flag in status.flags]}
    write_json(path, asdict(status) | flags | {"format_version": FORMAT_VERSION})


def _read(path: Path) -> dict[Path, Status]:
    """One record or, from a file of format 1 or 2, one for each of its stages."""
    try:
        record = json.loads(path.read_bytes())
        if (version := record.pop("format_version")) > FORMAT_VERSION:
            raise UsageError(f"{path} was written by a newer version of bids_app. Use that version")
        if version == FORMAT_VERSION:
            return {path: _status(record)}
        prefix, _, suffix = path.name.removesuffix("_status.json").rpartition("_desc-")
        first, later = split_record(record, prefix)
        found = {path: _status(first)}
        for name, own in later.items():
            own["provenance"]["follows"] = {suffix: found[path].identity}
            found[status_path(path.parent, Path(prefix), name)] = _status(own)
        return found
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return {}


def _status(record: dict[str, Any]) -> Status:
    pairs = zip(record.pop("flag_codes", ()), record.pop("flags", ()), strict=True)
    return Status(**record, flags=[Flag(*pair) for pair in pairs])
