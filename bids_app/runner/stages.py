"""The units of work. To add one, subclass `Stage` and list it in `STAGES`.

Workflows are imported where they are built, in a scan's own process, since that takes seconds.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from bids_app.io.checksum import checksum
from bids_app.io.freesurfer import compared_files
from bids_app.io.status import Status
from bids_app.io.templates import BUNDLED, find_space
from bids_app.runner.job import Job
from bids_app.schema import outputs
from bids_app.settings import Task

if TYPE_CHECKING:
    from nipype import Workflow

Finder = Callable[[str], Path]  # an output of an earlier stage, by its ending


class Stage:
    record: ClassVar[str]  # it names the status record
    suffix: ClassVar[str]  # of the scans that it takes
    follows: ClassVar["type[Stage] | None"] = None  # new results there make this stage's stale; None for a first stage
    reads_session: ClassVar[bool] = False  # it also reads the results of the session's T1w scans
    models: ClassVar[tuple[Task, ...]] = ()
    endings: ClassVar[tuple[str, ...]] = ()  # of its main outputs. Its record lists them all
    core_seconds: ClassVar[float]
    required: ClassVar[bool] = True  # its failure makes the exit code 1

    def is_asked_for(self, job: Job) -> bool:
        return True

    def lacks_input(self, job: Job) -> bool:
        """Whether the run asks for it, but has nothing for this scan."""
        return False

    def preload(self) -> None:
        """Load what every scan needs, once, in the process from which theirs are forked."""

    def provenance(self, job: Job, earlier: Status | None) -> dict[str, Any]:
        """What makes it stale, beside the version, the models and the stage that it follows."""
        raise NotImplementedError

    def workflow(self, job: Job, provenance: dict[str, Any], find: Finder, threads: int) -> "Workflow":
        """With its inputs set."""
        raise NotImplementedError


class Anatomy(Stage):
    record = suffix = "T1w"
    models = ("anatomy", "parcels", "brainmask")
    endings = (
        outputs.MORPH,
        outputs.PREPROC,
        outputs.BRAIN_MASK,
        outputs.INTRACRANIAL_MASK,
        outputs.APARCASEG,
        outputs.TISSUES,
        *outputs.TISSUE_PROBABILITIES.values(),
        outputs.THICKNESS,
    )
    core_seconds = 20

    def preload(self) -> None:
        from bids_app.image import jit, registration

        jit.start_compiler()
        registration.load_template()

    def provenance(self, job: Job, earlier: Status | None) -> dict[str, Any]:
        return _of_source(job) | {"normalisation": job.setup.normalisation}

    def workflow(self, job: Job, provenance: dict[str, Any], find: Finder, threads: int) -> "Workflow":
        from bids_app.workflows import init_anat_wf

        workflow = init_anat_wf(normalisation=job.setup.normalisation, figures=True, **_networks(job, threads))
        return _given(workflow, t1w=job.scan.path, corrected_mask=job.corrected.get("brain"))


class Spaces(Stage):
    record, suffix, follows = "spaces", "T1w", Anatomy
    core_seconds = 6

    def is_asked_for(self, job: Job) -> bool:
        return bool(job.settings.output_spaces)

    def provenance(self, job: Job, earlier: Status | None) -> dict[str, Any]:
        """Spaces add up, so that asking for one never costs another."""
        had = earlier.provenance["options"]["output_spaces"] if earlier and earlier.outputs else []
        return {"options": {"output_spaces": list(dict.fromkeys([*had, *job.settings.output_spaces]))}}

    def workflow(self, job: Job, provenance: dict[str, Any], find: Finder, threads: int) -> "Workflow":
        from bids_app.workflows import init_spaces_wf

        spaces = [job.setup.spaces.get(own) or find_space(own) for own in provenance["options"]["output_spaces"]]
        return _given(
            init_spaces_wf(spaces=spaces),
            **_labelled_head(find),
            dseg=find(outputs.TISSUES),
            to_template=find(outputs.transform("T1w", BUNDLED)),
        )


class FreeSurfer(Stage):
    record, suffix, follows = "freesurfer", "T1w", Anatomy
    endings = (outputs.FREESURFER_AGREEMENT,)
    core_seconds = 3
    required = False

    def is_asked_for(self, job: Job) -> bool:
        return bool(job.recon)

    def lacks_input(self, job: Job) -> bool:
        return bool(job.settings.fs_subjects_dir) and not job.recon

    def provenance(self, job: Job, earlier: Status | None) -> dict[str, Any]:
        return {"options": {"freesurfer_sha256": job.recon and checksum(compared_files(job.recon))}}

    def workflow(self, job: Job, provenance: dict[str, Any], find: Finder, threads: int) -> "Workflow":
        from bids_app.workflows import init_freesurfer_wf

        return _given(init_freesurfer_wf(), subject_dir=job.recon, morph=find(outputs.MORPH), **_labelled_head(find))


class Glioma(Stage):
    record = suffix = "FLAIR"
    reads_session = True
    models = ("brainmask", "glioma")
    endings = (outputs.FLAIR_BRAIN_MASK, outputs.LESION_MASK, outputs.LESION_PROBABILITY, outputs.LESION_VOLUMES)
    core_seconds = 8

    def is_asked_for(self, job: Job) -> bool:
        return bool(job.settings.lesions)

    def provenance(self, job: Job, earlier: Status | None) -> dict[str, Any]:
        card = job.setup.cards["glioma"]
        return _of_source(job) | {
            "normalisation": card["recipe"]["normalisation"],
            "recipe": card["architecture"]["recipe"],
            "t1w_sha256": {name: own.status.identity for name, own in job.measured_t1ws().items()},
        }

    def workflow(self, job: Job, provenance: dict[str, Any], find: Finder, threads: int) -> "Workflow":
        from bids_app.workflows import init_glioma_wf

        t1ws = {name: tuple(_labelled_head(own.path).values()) for name, own in job.measured_t1ws().items()}
        return _given(
            init_glioma_wf(regions=bool(t1ws), figures=True, **_networks(job, threads)),
            flair=job.scan.path,
            corrected_mask=job.corrected.get("brain"),
            corrected_lesion=job.corrected.get("lesion"),
            t1ws=t1ws,
        )


class Raters(Stage):
    record, suffix, follows = "raters", "FLAIR", Glioma
    endings = (outputs.RATER_SCORES,)
    core_seconds = 1

    def is_asked_for(self, job: Job) -> bool:
        return bool(job.raters)

    def lacks_input(self, job: Job) -> bool:
        return bool(job.settings.raters) and not job.raters

    def provenance(self, job: Job, earlier: Status | None) -> dict[str, Any]:
        return {"options": {"raters_sha256": {name: checksum([path]) for name, path in job.raters.items()}}}

    def workflow(self, job: Job, provenance: dict[str, Any], find: Finder, threads: int) -> "Workflow":
        from bids_app.workflows import init_raters_wf

        workflow = init_raters_wf(recipe=job.setup.cards["glioma"]["architecture"]["recipe"])
        return _given(workflow, raters=job.raters, probability=find(outputs.LESION_PROBABILITY))


STAGES = (Anatomy(), Spaces(), FreeSurfer(), Glioma(), Raters())  # each after those that it reads


def _of_source(job: Job) -> dict[str, Any]:
    corrected = {name: checksum([path]) for name, path in job.corrected.items()}
    return {**job.source, **({"corrected_sha256": corrected} if corrected else {})}


def _networks(job: Job, threads: int) -> dict[str, Any]:
    return {"models": job.settings.models, "device": job.settings.resources.device, "omp_nthreads": threads}


def _labelled_head(find: Finder) -> dict[str, Path]:
    endings = {"preproc": outputs.PREPROC, "brain_mask": outputs.BRAIN_MASK, "aparcaseg": outputs.APARCASEG}
    return {name: find(ending) for name, ending in endings.items()}


def _given(workflow: "Workflow", **inputs: object) -> "Workflow":
    workflow.get_node("inputnode").inputs.trait_set(**{name: value for name, value in inputs.items() if value})
    return workflow
