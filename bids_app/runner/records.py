"""What a stage leaves in the output folder. Files arrive only once all are made, and the status record last.

A stage replaces or deletes only the files that its own record lists.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from bids_app.io.atomic import atomic, remove_partials
from bids_app.io.checksum import checksum
from bids_app.io.lesions import regions_with_lesion
from bids_app.io.status import Status, read_records, read_status, status_path, write_status
from bids_app.runner.job import Job
from bids_app.runner.stages import STAGES
from bids_app.runner.work import Work
from bids_app.schema import outputs
from bids_app.schema.flags import Failure, Flag

COPY_SECONDS = 60  # between an image and its sidecar, when they are written or copied
UNPLACED = Flag(
    "lesion_unplaced", "The session's FLAIR has a lesion. Run --lesions glioma again to learn which regions it touches."
)


def begin(work: Work) -> None:
    """Finished results stay vouched for until better ones replace them."""
    if not (earlier := work.earlier()) or not work.is_vouched_for_by(earlier):
        write_status(_owning(work.record(), earlier), work.status_path)


def conclude(work: Work, status: Status, staged: Path) -> Status:
    """Publish the files in `staged`, or record the failure."""
    earlier = work.earlier()
    if status.measured and (obstacle := in_the_way(work, status.outputs)):
        status = work.record().failed(obstacle)
    if status.measured:
        status = _publish(work, status, staged, earlier)
    elif earlier and work.is_vouched_for_by(earlier):
        flags = [flag for flag in earlier.flags if flag.code != "rerun_failed"]
        flags.append(
            Flag("rerun_failed", f"These are an earlier run's results, since a later one failed: {status.error}.")
        )
        status = replace(earlier.flagged(flags), error=status.error, error_code=status.error_code, retry=True)
    else:
        status = _owning(status, earlier)
    write_status(status, work.status_path)
    return status


def in_the_way(work: Work, names: Iterable[str] | None = None) -> Failure | None:
    """Why the stage may not write these files, or else its main ones: some are not its own, or have been edited."""
    job, earlier = work.job, work.earlier()
    folder, listed = job.settings.output_dir, earlier.outputs if earlier else []
    if names is None:
        names = [outputs.output_path(job.scan.prefix, ending).as_posix() for ending in work.stage.endings]
    if foreign := [str(folder / name) for name in names if name not in listed and os.path.lexists(folder / name)]:
        return Failure(
            "file_in_the_way",
            f"no status record lists {', '.join(foreign)}, and only listed files are replaced. "
            "Move this scan's files out of anat/ and figures/, or use another output folder",
        )
    kept = work.provenance.get("corrected_sha256", {}).values()
    changed = _edited(folder, earlier) if earlier else ()
    if edited := [str(path) for path in changed if checksum([path]) not in (None, *kept)]:
        return Failure(
            "file_in_the_way",
            f"{', '.join(edited)} changed after it was written, and is not replaced. "
            "Remove it, or move it to a folder of your own, which --derivatives takes",
        )
    return None


def retire(job: Job) -> None:
    """Stop vouching for the later stages whose inputs this run no longer finds. Their files stay."""
    folder, prefix = job.settings.output_dir, job.scan.prefix
    for stage in STAGES:
        if stage.follows and stage.suffix == job.scan.suffix and stage.lacks_input(job):
            earlier = read_records(folder, prefix, job.scan.suffix).get(stage.record)
            if earlier and earlier.provenance["follows"] != (nothing := {stage.follows.record: None}):
                retired = replace(earlier, provenance=earlier.provenance | {"follows": nothing})
                write_status(retired, status_path(folder, prefix, stage.record))


def flag_lesions(output_dir: Path, t1w: Path) -> None:
    """Bring the record of the T1w with this prefix into line with its session's lesion tables."""
    if not (status := read_status(path := status_path(output_dir, t1w))) or not status.measured:
        return
    flags = [flag for flag in status.flags if flag.code not in ("lesion_touches", "lesion_unplaced")]
    if (regions := regions_with_lesion(output_dir, t1w)) is None:
        flags.append(UNPLACED)
    elif regions:
        message = f"A lesion touches these regions, so their measures are unreliable: {', '.join(regions)}."
        flags.append(Flag("lesion_touches", message))
    if flags != status.flags:
        write_status(status.flagged(flags), path)


def _edited(folder: Path, record: Status) -> Iterator[Path]:
    """Its masks and label maps that have changed. Formats 1 and 2 have no checksums, so the sidecar's time tells."""
    for name in record.outputs:
        path, sidecar = folder / name, folder / outputs.sidecar(name)
        if name in record.editable_sha256:
            changed = checksum([path]) != record.editable_sha256[name]
        else:
            dated = name.endswith(outputs.EDITABLE) and path.exists() and sidecar.exists()
            changed = dated and path.lstat().st_mtime > sidecar.lstat().st_mtime + COPY_SECONDS
        if changed:
            yield path


def _owning(status: Status, earlier: Status | None) -> Status:
    """A record without results still lists the stage's earlier files."""
    return replace(status, outputs=earlier.outputs, editable_sha256=earlier.editable_sha256) if earlier else status


def _publish(work: Work, status: Status, staged: Path, earlier: Status | None) -> Status:
    scan, output_dir, listed = work.job.scan, work.job.settings.output_dir, earlier.outputs if earlier else []
    with ExitStack() as renames:
        for name in status.outputs:
            remove_partials(output_dir / name)
            shutil.copyfile(staged / name, renames.enter_context(atomic(output_dir / name)))
        write_status(replace(work.record(), outputs=sorted({*listed, *status.outputs})), work.status_path)
    for stale in map(Path, set(listed) - set(status.outputs)):
        if stale.name.startswith(scan.prefix.name) and stale.parts[0] == scan.subject and ".." not in stale.parts:
            (output_dir / stale).unlink(missing_ok=True)
    editable = [name for name in status.outputs if name.endswith(outputs.EDITABLE)]
    return replace(status, editable_sha256={name: checksum([staged / name]) for name in editable})
