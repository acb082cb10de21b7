"""What a unit of work declares.

Workflows are imported where they are built, in a scan's own process, since that takes seconds.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from bids_app.io.status import Status
from bids_app.runner.job import Job
from bids_app.schema import outputs
from bids_app.settings import Task

if TYPE_CHECKING:
    from nipype import Workflow

Finder = Callable[[str], Path]  # an output of an earlier stage, by its ending


class Stage:
    record: str  # it names the status record
    suffix: ClassVar[str]  # of the scans that it takes
    follows: ClassVar["type[Stage] | None"] = None  # new results there make this stage's stale; None for a first stage
    uses: ClassVar["type[Stage] | None"] = None  # a first stage whose results it takes, if there are any
    reads_session: ClassVar[bool] = False  # it also reads the results of the session's T1w scans
    models: ClassVar[tuple[Task, ...]] = ()
    endings: tuple[str, ...] = ()  # of its main outputs. Its record lists them all
    refines: ClassVar[tuple[str, ...]] = ()  # outputs of the stage that it follows, which it writes again
    steps: ClassVar[tuple[str, ...]] = ()  # of its interfaces, one from each module that is slow to import
    core_seconds: ClassVar[float]
    required: ClassVar[bool] = True  # its failure makes the exit code 1

    def instances(self, job: Job) -> "list[Stage]":
        """Itself or, if it takes an argument, one with its own record for each that the run gives."""
        return [self]

    def reads(self, job: Job) -> set[str]:
        """The records of the stages without which it cannot run."""
        used = [self.uses] if self.uses and self.uses().is_asked_for(job) else []
        return {own.record for own in (self.follows, *used) if own}

    def is_asked_for(self, job: Job) -> bool:
        return True

    def lacks_input(self, job: Job) -> bool:
        """Whether the run asks for it, but has nothing for this scan."""
        return False

    def is_intact(self, job: Job) -> bool:
        """Whether what it wrote outside the output folder is still there."""
        return True

    def preload(self) -> None:
        """Load what every scan needs, once, in the process from which theirs are forked."""
        from bids_app import interfaces
        from bids_app.image.interpolation import warm_up

        warm_up()
        for name in self.steps:
            getattr(interfaces, name)

    def provenance(self, job: Job, earlier: Status | None) -> dict[str, Any]:
        """What makes it stale, beside the version, the models and the stage that it follows."""
        raise NotImplementedError

    def workflow(self, job: Job, provenance: dict[str, Any], find: Finder, threads: int) -> "Workflow":
        """With its inputs set."""
        raise NotImplementedError


def labelled_head(find: Finder) -> dict[str, Path]:
    endings = {"preproc": outputs.PREPROC, "brain_mask": outputs.BRAIN_MASK, "aparcaseg": outputs.APARCASEG}
    return {name: find(ending) for name, ending in endings.items()}


def given(workflow: "Workflow", **inputs: object) -> "Workflow":
    """With those of these inputs that it takes."""
    fields = workflow.get_node("inputnode").inputs
    fields.trait_set(**{name: value for name, value in inputs.items() if value and name in fields.trait_get()})
    return workflow
