"""Joining steps into a workflow, and running it in this process."""

import resource
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from nipype import Node, Workflow
from nipype.interfaces.base import isdefined

from bids_app.interfaces.step import CAUSE_FILE, Findings, Step


@dataclass
class Outcome:
    """Errors and costs are by step name. A step after a failed one appears nowhere."""

    findings: list[Findings] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    memory_gb: dict[str, float] = field(default_factory=dict)  # the peak so far


def wire(name: str, steps: Mapping[str, Step]) -> Workflow:
    """Feed each input that is not yet set from the earlier step that gives an output of that name."""
    workflow = Workflow(name)
    sources: dict[str, Node] = {}
    for step_name, step in steps.items():
        node = Node(step, step_name)
        workflow.add_nodes([node])
        for input_name, value in step.inputs.trait_get().items():
            if not isdefined(value):
                workflow.connect(sources[input_name], input_name, node, input_name)
        sources |= dict.fromkeys(step.gives, node)
    return workflow


def run_workflow(workflow: Workflow, scratch: Path) -> Outcome:
    """Run every step that can run, one after another."""
    outcome, started = Outcome(), {}

    def record(node: Node, event: str) -> None:
        if event == "start":
            started[node.name] = time.perf_counter()
            return
        outcome.seconds[node.name] = round(time.perf_counter() - started[node.name], 2)
        outcome.memory_gb[node.name] = round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, 2)
        if event != "end":
            outcome.errors[node.name] = _cause(node)
        elif "findings" in node.interface.gives:
            outcome.findings.append(node.result.outputs.findings)

    workflow.base_dir = str(scratch)
    workflow.config["execution"] = {
        "crashdump_dir": str(scratch),
        "crashfile_format": "txt",
        "remove_unnecessary_outputs": False,
        "create_report": False,
    }
    try:
        workflow.run("Linear", {"status_callback": record})
    except Exception:
        if not outcome.errors:
            raise
    return outcome


def _cause(node: Node) -> str:
    cause = Path(node.output_dir()) / CAUSE_FILE
    if cause.exists():
        return cause.read_text(encoding="utf-8")
    with suppress(Exception):
        return f"step {node.name} failed with {node.result.runtime.traceback.strip().splitlines()[-1]}"
    return f"step {node.name} failed and left no record. Check that {node.base_dir} has free space"
