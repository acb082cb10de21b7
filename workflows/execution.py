"""Running a workflow in this process, and gathering what its steps found."""

import logging
import math
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nipype import Node, Workflow
from nipype.interfaces.base import isdefined
from nipype.utils.filemanip import ensure_list

from bids_app.interfaces.base import Step
from bids_app.schema.flags import Failure, Flag

# Steps that may fail without costing the measurements, with what the user then lacks.
OPTIONAL_STEPS = {
    "quality": "No QC measures",
    "head_figures": "No picture of the scan",
    "figures": "No figures",
    "regions": "No list of the regions that the lesion touches",
}


@dataclass
class Outcome:
    """Failures and costs are by step name. A step after a failed one appears nowhere."""

    files: dict[str, Path] = field(default_factory=dict)  # the derivatives, by ending
    quality: dict[str, float] = field(default_factory=dict)
    flags: list[Flag] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: dict[str, Failure] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    memory_gb: dict[str, float] = field(default_factory=dict)  # the peak so far

    @property
    def fatal(self) -> Failure | None:
        return next((failure for step, failure in self.failures.items() if step not in OPTIONAL_STEPS), None)

    def add(self, outputs: Any) -> None:
        values = {name: value for name, value in outputs.trait_get().items() if isdefined(value)}
        for name in outputs.trait_names(derivative=True):
            self.files |= {path.name: path for path in map(Path, ensure_list(values.get(name, [])))}
        self.quality |= {name: value for name, value in values.get("quality", {}).items() if math.isfinite(value)}
        self.flags += values.get("flags", [])
        self.notes += values.get("notes", [])

    def fail(self, step: str, failure: Failure) -> None:
        self.failures[step] = failure
        if step in OPTIONAL_STEPS:
            self.flags.append(Flag("step_failed", f"{OPTIONAL_STEPS[step]}: {failure.message}."))


def run_workflow(workflow: Workflow, scratch: Path, *, verbose: bool = False) -> Outcome:
    """Run every step that can run, one after another. `scratch` must hold no earlier run of it."""
    outcome, started = Outcome(), {}

    def record(node: Node, event: str) -> None:
        if event == "start":
            started[node.name] = time.perf_counter()
        elif node.name in started and isinstance(node.interface, Step):  # Nipype also reports a skipped node's end
            outcome.seconds[node.name] = round(time.perf_counter() - started[node.name], 2)
            outcome.memory_gb[node.name] = round(peak_memory_gb(), 2)
            if event == "end":
                outcome.add(node.result.outputs)
        if event == "exception":
            outcome.fail(node.name, _failure(node))

    for name in workflow.list_node_names():  # nothing is cached, so no file's content need be hashed
        (workflow.get_node(name).config or {}).get("execution", {}).pop("hash_method", None)
    workflow.base_dir = str(scratch)
    workflow.config["execution"] = {"crashdump_dir": str(scratch), "crashfile_format": "txt", "create_report": False}
    try:
        with _nipype_log(verbose):
            workflow.run("Linear", {"status_callback": record})
    except Exception:
        if not outcome.failures:
            raise
    return outcome


def peak_memory_gb() -> float:
    """Of this process. macOS counts in bytes, and Linux in kibibytes."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)


def _failure(node: Node) -> Failure:
    with suppress(Exception):
        return node.result.runtime.failure
    return Failure("crashed", f"step {node.name} failed and left no record. Check that {node.base_dir} has free space")


@contextmanager
def _nipype_log(shown: bool) -> Iterator[None]:
    loggers = [logging.getLogger(f"nipype.{name}") for name in ("workflow", "interface", "utils")]
    usual = [logger.disabled for logger in loggers]
    for logger in loggers:
        logger.disabled = not shown
    try:
        yield
    finally:
        for logger, disabled in zip(loggers, usual, strict=True):
            logger.disabled = disabled
