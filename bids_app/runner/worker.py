"""One scan's process: run its workflow in scratch space, and say what happened."""

import logging
import math
from dataclasses import replace
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from bids_app.interfaces.preprocessing import ModelInput
from bids_app.io.derivatives import Derivatives
from bids_app.io.status import Status
from bids_app.networks.inference import choose_device, describe_device
from bids_app.runner.job import Job
from bids_app.workflows.anatomical import anatomical_workflow
from bids_app.workflows.lesion import lesion_workflow
from bids_app.workflows.wiring import Outcome, run_workflow

# Steps that may fail without costing the measurements, with what the user then lacks.
OPTIONAL_STEPS = {
    "quality": "No QC measures",
    "figures": "No figures",
    "freesurfer": "No FreeSurfer comparison",
    "regions": "No list of the regions that the lesion touches",
    "raters": "No scores against the raters",
}


def process_scan(job: Job, scratch: Path, threads: int) -> Status:
    """The outputs that the status lists are in `scratch / "staged"`."""
    for name in ("workflow", "interface", "utils"):
        logging.getLogger(f"nipype.{name}").disabled = not job.settings.verbose
    torch.set_num_threads(threads)
    threadpool_limits(1, "blas")  # its rounding depends on the threads, and registration amplifies that
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.deterministic = True
    setup, staged = job.setup, Derivatives(scratch / "staged", job.scan)
    device = job.settings.resources.device
    models = {task: ModelInput(setup.card_paths[task], checksum, device) for task, checksum in job.models.items()}
    if job.scan.suffix == "T1w":
        workflow = anatomical_workflow(
            derivatives=staged,
            models=models,
            corrected=job.corrected,
            normalisation=setup.normalisation,
            spaces=setup.spaces,
            recon=job.recon,
        )
    else:
        t1ws = tuple(Derivatives(job.settings.output_dir, scan) for scan in job.measured_t1ws)
        workflow = lesion_workflow(
            derivatives=staged, models=models, corrected=job.corrected, t1ws=t1ws, raters=job.raters
        )
    return _concluded(job, run_workflow(workflow, scratch), staged.root)


def _concluded(job: Job, outcome: Outcome, staged: Path) -> Status:
    if fatal := [cause for step, cause in outcome.errors.items() if step not in OPTIONAL_STEPS]:
        return replace(job.record(), state="failed", error=fatal[0], seconds=outcome.seconds)
    findings = outcome.findings
    flags = [flag for found in findings for flag in found.flags]
    flags += [f"{OPTIONAL_STEPS[step]}: {cause}." for step, cause in outcome.errors.items()]
    notes = [note for found in findings for note in found.notes]
    if job.scan.suffix == "T1w" and job.settings.fs_subjects_dir and not job.recon:
        notes.append("No FreeSurfer comparison: the subjects folder has no result for this scan.")
    if job.scan.suffix == "FLAIR" and len(job.raters) < len(job.settings.raters):
        notes.append(f"Only {len(job.raters)} of the {len(job.settings.raters)} raters drew this scan.")
    return replace(
        job.record(),
        state="flagged" if flags else "done",
        error=outcome.errors.get("raters"),
        retry=bool(outcome.errors.keys() - {"freesurfer"}),
        flags=flags,
        notes=notes,
        quality={name: value for found in findings for name, value in found.quality.items() if math.isfinite(value)},
        outputs=[path.relative_to(staged).as_posix() for found in findings for path in found.files],
        seconds=outcome.seconds,
        computed_on=describe_device(choose_device(job.settings.resources.device)),
        step_memory_gb=outcome.memory_gb,
        peak_memory_gb=max(outcome.memory_gb.values()),
    )
