"""What a job leaves in the output folder. Files arrive only once all are made, and the status record last."""

import shutil
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from bids_app.io.atomic import atomic, remove_partials
from bids_app.io.lesions import regions_with_lesion
from bids_app.io.status import Status, read_status, status_path, write_status
from bids_app.runner.job import Job

FAILED_AGAIN = "These are an earlier run's results, since a later one failed: "
LESION_FLAG = "A lesion touches these regions, so their measures are unreliable: "
UNPLACED_FLAG = "The session's FLAIR has a lesion. Run --lesions glioma again to learn which regions it touches."


def begin(job: Job) -> None:
    """Finished results stay vouched for until better ones replace them."""
    earlier = read_status(job.status_path)
    if not job.is_vouched_for_by(earlier):
        write_status(replace(job.record(), outputs=earlier.outputs if earlier else []), job.status_path)


def conclude(job: Job, status: Status, staged: Path) -> Status:
    """Publish the files in `staged`, or record the failure."""
    earlier = read_status(job.status_path)
    if status.measured:
        _publish(job, status, staged, earlier.outputs if earlier else [])
    elif earlier and job.is_vouched_for_by(earlier):
        flags = [
            *(flag for flag in earlier.flags if not flag.startswith(FAILED_AGAIN)),
            f"{FAILED_AGAIN}{status.error}.",
        ]
        status = replace(earlier, state="flagged", flags=flags, error=status.error, retry=True)
    else:
        status = replace(status, outputs=earlier.outputs if earlier else [])
    write_status(status, job.status_path)
    return status


def flag_lesions(output_dir: Path, t1w: Path) -> None:
    """Bring the record of the T1w with this prefix into line with its session's lesion tables."""
    if not (status := read_status(path := status_path(output_dir, t1w))) or not status.measured:
        return
    flags = [flag for flag in status.flags if not flag.startswith((LESION_FLAG, UNPLACED_FLAG))]
    if (regions := regions_with_lesion(output_dir, t1w)) is None:
        flags.append(UNPLACED_FLAG)
    elif regions:
        flags.append(f"{LESION_FLAG}{', '.join(regions)}.")
    if flags != status.flags:
        write_status(replace(status, state="flagged" if flags else "done", flags=flags), path)


def _publish(job: Job, status: Status, staged: Path, earlier_outputs: list[str]) -> None:
    output_dir = job.settings.output_dir
    with ExitStack() as renames:
        for name in status.outputs:
            remove_partials(output_dir / name)
            shutil.copyfile(staged / name, renames.enter_context(atomic(output_dir / name)))
        write_status(replace(job.record(), outputs=[*{*earlier_outputs, *status.outputs}]), job.status_path)
    for stale in map(Path, set(earlier_outputs) - set(status.outputs)):
        if (
            stale.name.startswith(job.scan.prefix.name)
            and stale.parts[0] == job.scan.subject
            and ".." not in stale.parts
        ):
            (output_dir / stale).unlink(missing_ok=True)
