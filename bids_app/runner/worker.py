"""One scan's process: run its workflow and record what happened."""

import logging
import math
import resource
from dataclasses import replace
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from bids_app.interfaces.anatomy import ModelInput
from bids_app.io.derivatives import Derivatives
from bids_app.io.status import Status, write_status
from bids_app.networks.inference import choose_device, describe_device
from bids_app.runner.job import Job
from bids_app.workflows.anatomical import OPTIONAL_STEPS, anatomical_workflow
from bids_app.workflows.wiring import Outcome, run_workflow


def process_scan(job: Job, scratch: Path, threads: int) -> None:
    for name in ("workflow", "interface", "utils"):
        logging.getLogger(f"nipype.{name}").disabled = not job.settings.verbose
    torch.set_num_threads(threads)
    threadpool_limits(1, "blas")  # its rounding depends on the threads, and registration amplifies that
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.deterministic = True
    device = job.settings.resources.device
    workflow = anatomical_workflow(
        derivatives=Derivatives(job.settings.output_dir, job.scan),
        models={task: ModelInput(card, job.provenance["models"][task], device) for task, card in job.cards.items()},
        normalisation=job.normalisation,
        spaces=job.spaces,
        recon=job.recon,
    )
    started = job.started()
    write_status(started, job.status_path)
    status = _concluded(started, job, run_workflow(workflow, scratch))
    for stale in set(started.outputs) - set(status.outputs):
        if Path(stale).name.startswith(job.scan.prefix.name) and Path(stale).parts[0] == job.scan.subject:
            (job.settings.output_dir / stale).unlink(missing_ok=True)
    write_status(status, job.status_path)


def _concluded(started: Status, job: Job, outcome: Outcome) -> Status:
    if fatal := [cause for step, cause in outcome.errors.items() if step not in OPTIONAL_STEPS]:
        return replace(started, state="failed", error=fatal[0], seconds=outcome.seconds)
    outputs = outcome.outputs
    findings = [outputs[step].findings for step in OPTIONAL_STEPS if step in outputs]
    files = [
        *outputs["write_native"].files,
        *outputs["write_spaces"].files,
        *(f for found in findings for f in found.files),
    ]
    flags = [*outputs["tabulate"].withheld, *(flag for found in findings for flag in found.flags)]
    flags += [f"{OPTIONAL_STEPS[step]}: {cause}." for step, cause in outcome.errors.items()]
    notes = [note for found in findings for note in found.notes]
    if math.isnan(outputs["skull_strip"].icv):
        notes.append("The scan came without its skull, so it was not stripped again and ICV is n/a.")
    if job.settings.fs_subjects_dir and not job.recon:
        notes.append("No FreeSurfer comparison: the subjects folder has no result for this scan.")
    return replace(
        started,
        state="flagged" if flags else "done",
        retry=bool(outcome.errors.keys() - {"freesurfer"}),
        flags=flags,
        notes=notes,
        quality={name: value for found in findings for name, value in found.quality.items() if math.isfinite(value)},
        outputs=[path.relative_to(job.settings.output_dir).as_posix() for path in files],
        seconds=outcome.seconds,
        computed_on=describe_device(choose_device(job.settings.resources.device)),
        peak_memory_gb=round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, 2),
    )
