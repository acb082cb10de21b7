"""One scan's process: run its pending stages in scratch space, and say what happened to each."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from bids_app.errors import BidsAppError
from bids_app.io.atomic import write_json
from bids_app.io.scan import Scan
from bids_app.io.status import Status
from bids_app.runner.stages import Anatomy
from bids_app.runner.work import Work
from bids_app.schema import outputs
from bids_app.schema.flags import Failure
from bids_app.workflows.execution import Outcome, run_workflow


def run_stages(works: list[Work], scratch: Path, threads: int) -> Iterator[tuple[str, Status]]:
    """Each stage's record name and status, with its outputs in `scratch / "staged" / record`.

    One that follows a failure is skipped.
    """
    job, failed, made = works[0].job, set[str](), dict[str, Path]()
    earlier = scratch if isinstance(works[0].stage, Anatomy) else job.settings.output_dir  # it outdates what is there

    def find(ending: str) -> Path:
        name = outputs.output_path(job.scan.prefix, ending)
        return made.get(name.as_posix(), earlier / name)

    for work in works:
        stage, folder, staged = work.stage, scratch / work.stage.record, scratch / "staged" / work.stage.record
        if stage.reads(job) & failed:
            failed.add(stage.record)
            continue
        try:
            workflow = stage.workflow(job, work.provenance, find, threads)
            status = _concluded(work, run_workflow(workflow, folder, verbose=job.settings.verbose), staged)
        except BidsAppError as error:
            status = work.record().failed(Failure("unusable_input", str(error)))
        shutil.rmtree(folder, ignore_errors=True)
        made |= {name: staged / name for name in status.outputs}
        if not status.measured:
            failed.add(stage.record)
        yield stage.record, status


def _concluded(work: Work, outcome: Outcome, staged: Path) -> Status:
    if outcome.fatal:
        faceless = not outcome.fatal.mask_in_doubt
        drawn = [path for ending, path in outcome.files.items() if faceless and outputs.is_head_figure(ending)]
        names = [name for path in drawn for name in _stage(path, work.job.scan, staged)]
        return replace(work.record().failed(outcome.fatal), seconds=outcome.seconds, outputs=names)
    return replace(
        work.record().flagged(outcome.flags),
        retry=bool(outcome.failures),
        notes=outcome.notes,
        quality=outcome.quality,
        outputs=[name for path in outcome.files.values() for name in _stage(path, work.job.scan, staged)],
        seconds=outcome.seconds,
        computed_on=_computed_on(work),
        step_memory_gb=outcome.memory_gb,
        peak_memory_gb=max(outcome.memory_gb.values()),
    )


def _computed_on(work: Work) -> str:
    if not work.stage.models:
        return "cpu"
    from bids_app.networks.inference import choose_device, describe_device

    return describe_device(choose_device(work.job.settings.resources.device))


def _stage(path: Path, scan: Scan, staged: Path) -> Iterator[str]:
    """Give a derivative its name in the output folder, and an image's sidecar its source."""
    name = outputs.output_path(scan.prefix, path.name)
    (staged / name).parent.mkdir(parents=True, exist_ok=True)
    path.replace(staged / name)
    yield name.as_posix()
    if path.name.endswith(".nii.gz") and (sidecar := path.with_name(outputs.sidecar(path.name))).exists():
        name = outputs.output_path(scan.prefix, sidecar.name)
        sources = {"Sources": [f"bids:raw:{quote(scan.relative.as_posix())}"]}
        write_json(staged / name, sources | json.loads(sidecar.read_bytes()))
        yield name.as_posix()
