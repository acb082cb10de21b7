"""What the workflow factories share."""

from collections.abc import Sequence
from pathlib import Path

from nipype import IdentityInterface, Merge, Node, Workflow

from bids_app.interfaces.base import Step
from bids_app.networks.cards import find_cards
from bids_app.settings import Task


def ends(inputs: Sequence[str], outputs: Sequence[str]) -> tuple[Node, Node]:
    """An `inputnode` and an `outputnode`."""
    return (
        Node(IdentityInterface(list(inputs), mandatory_inputs=False), "inputnode"),
        Node(IdentityInterface(list(outputs), mandatory_inputs=False), "outputnode"),
    )


def same(*fields: str) -> list[tuple[str, str]]:
    """Connections between outputs and inputs of one name."""
    return [(field, field) for field in fields]


def reader(step: Step, name: str) -> Node:
    """A node that reads the user's files. Its cache goes by their content, since two scans can share size and time."""
    node = step.node(name)
    node.config["execution"]["hash_method"] = "content"
    return node


def network_options(models: Sequence[str | Path], device: str, threads: int) -> dict[Task, dict[str, object]]:
    """The inputs of each task's network step."""
    cards = find_cards([Path(folder) for folder in models])
    return {task: {"model": card, "device": device, "num_threads": threads} for task, card in cards.items()}


def join(workflow: Workflow, field: str, sources: Sequence[Node | Workflow], outputnode: Node) -> None:
    """Make one list of several nodes' lists."""
    merge = Node(Merge(len(sources)), f"join_{field}", run_without_submitting=True)
    for place, source in enumerate(sources, 1):
        workflow.connect(source, f"outputnode.{field}" if isinstance(source, Workflow) else field, merge, f"in{place}")
    workflow.connect(merge, "out", outputnode, field)


def around(step: Step, step_name: str, name: str, inputs: Sequence[str], outputs: Sequence[str]) -> Workflow:
    """A workflow of one step."""
    (inputnode, outputnode), node, workflow = ends(inputs, outputs), step.node(step_name), Workflow(name)
    workflow.connect([(inputnode, node, same(*inputs)), (node, outputnode, same(*outputs))])
    return workflow
