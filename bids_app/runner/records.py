"""What a stage leaves in the output folder. Files arrive only once all are made, and the status record last.

A stage replaces or deletes only the files that its own record lists, and those that it refines.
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
from bids_app.io.scan import Scan
from bids_app.io.status import Status, read_status, status_path, write_status
from bids_app.runner.job import Job
from bids_app.runner.stages import STAGES
from bids_app.runner.work import Work, scan_records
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
        status = _with_figures(work, status, staged, earlier)
    write_status(status, work.status_path)
    return status


def in_the_way(work: Work, names: Iterable[str] | None = None) -> Failure | None:
    """Why the stage may not write these files, or else its main ones: some are not its own, or have been edited."""
    job, records = work.job, scan_records(work.job)
    folder, earlier, refined = job.settings.output_dir, records.get(work.stage.record), _refined(work)
    listed = [*(earlier.outputs if earlier else ()), *refined]
    if names is None:
        names = [outputs.output_path(job.scan.prefix, ending).as_posix() for ending in work.stage.endings]
    if foreign := [str(folder / name) for name in names if name not in listed and os.path.lexists(folder / name)]:
        return Failure(
            "file_in_the_way",
            f"no status record lists {', '.join(foreign)}, and only listed files are replaced. "
            "Move this scan's files out of anat/ and figures/, or use another output folder",
        )
    kept = [*work.provenance.get("corrected_sha256", {}).values()]
    kept += [known for own in records.values() for known in own.editable_sha256.values()]
    changed = [*_edited(folder, earlier)] if earlier else []
    if work.stage.follows and (first := records.get(work.stage.follows.record)):
        changed += [path for path in _edited(folder, first) if path.relative_to(folder).as_posix() in refined]
    if edited := [str(path) for path in dict.fromkeys(changed) if checksum([path]) not in (None, *kept)]:
        return Failure(
            "file_in_the_way",
            f"{', '.join(edited)} changed after it was written, and is not replaced. "
            "Remove it, or move it to a folder of your own, which --derivatives takes",
        )
    return None


def retire(job: Job) -> None:
    """Stop vouching for the later stages whose inputs this run no longer finds. Their files stay."""
    lacking = {stage.record for stage in STAGES if stage.suffix == job.scan.suffix and stage.lacks_input(job)}
    for record, earlier in scan_records(job).items() if lacking else ():
        if record in lacking:
            _retire(job, record, earlier)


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


def _retire(job: Job, record: str, status: Status) -> None:
    if (follows := status.provenance.get("follows")) and follows != (nothing := dict.fromkeys(follows)):
        retired = replace(status, provenance=status.provenance | {"follows": nothing})
        write_status(retired, status_path(job.settings.output_dir, job.scan.prefix, record))


def _refined(work: Work) -> list[str]:
    return [outputs.output_path(work.job.scan.prefix, ending).as_posix() for ending in work.stage.refines]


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


def _with_figures(work: Work, status: Status, staged: Path, earlier: Status | None) -> Status:
    """A failure keeps what was drawn of the scan. An earlier drawing may be of another image, and is removed."""
    folder, drawn, status = work.job.settings.output_dir, status.outputs, _owning(replace(status, outputs=[]), earlier)
    stale = [name for name in status.outputs if outputs.is_head_figure(name) and _is_of(work.job.scan, Path(name))]
    for name in stale:
        (folder / name).unlink(missing_ok=True)
    drawn = [name for name in drawn if not os.path.lexists(folder / name)]
    for name in drawn:
        with atomic(folder / name) as partial:
            shutil.copyfile(staged / name, partial)
    return replace(status, outputs=[*(name for name in status.outputs if name not in stale), *drawn])


def _is_of(scan: Scan, name: Path) -> bool:
    """A record is a file that anyone may edit, so what it lists is checked before it is deleted."""
    return name.name.startswith(scan.prefix.name) and name.parts[0] == scan.subject and ".." not in name.parts


def _publish(work: Work, status: Status, staged: Path, earlier: Status | None) -> Status:
    scan, output_dir, listed = work.job.scan, work.job.settings.output_dir, earlier.outputs if earlier else []
    editable = {name: checksum([staged / name]) for name in status.outputs if name.endswith(outputs.EDITABLE)}
    with ExitStack() as renames:
        for name in status.outputs:
            remove_partials(output_dir / name)
            shutil.copyfile(staged / name, renames.enter_context(atomic(output_dir / name)))
        if work.rewrites_inputs(records := scan_records(work.job)):
            for record, own in records.items():
                _retire(work.job, record, own)
        known = (earlier.editable_sha256 if earlier else {}) | {f"{name} (new)": own for name, own in editable.items()}
        started = replace(work.record(), outputs=sorted({*listed, *status.outputs}), editable_sha256=known)
        write_status(started, work.status_path)
    for stale in map(Path, set(listed) - set(status.outputs) - set(_refined(work))):
        if _is_of(scan, stale):
            (output_dir / stale).unlink(missing_ok=True)
    return replace(status, editable_sha256=editable)
