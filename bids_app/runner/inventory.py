"""`--dry-run`: what a run would do with each scan, as a table on standard output. Nothing is written."""

import logging
import sys

import pandas as pd

from bids_app.errors import UnusableScanError
from bids_app.io.scan import Scan
from bids_app.io.sidecars import describe_scanners
from bids_app.io.tables import print_table
from bids_app.runner.job import first_statuses
from bids_app.runner.plan import plan_run
from bids_app.runner.work import Work
from bids_app.settings import MAX_THICKNESS_VOXEL_MM, ParticipantSettings

COLUMNS = ["scan", "shape", "voxel_mm", "scanner", "status", "action", "reason"]


def take_stock(settings: ParticipantSettings) -> int:
    plan = plan_run(settings)
    pending = {job.scan: works for job, works in plan.pending().items()}
    scans = sorted([*plan.skipped, *(job.scan for job in plan.jobs)], key=lambda scan: scan.relative)
    reasons = {scan: plan.skipped.get(scan, "already done") for scan in scans if scan not in pending}
    rows = [_row(scan, settings, pending.get(scan, []), reasons.get(scan)) for scan in scans]
    scanners = describe_scanners(settings.bids_dir, scans)
    table = pd.DataFrame(rows, columns=COLUMNS).assign(scanner=[scanners[scan] for scan in scans])
    print_table(table, sys.stdout)
    logging.getLogger(__name__).info("%d of %d scans would be measured", (table["action"] == "use").sum(), len(table))
    return 0


def _row(scan: Scan, settings: ParticipantSettings, works: list[Work], why_not: str | None) -> dict[str, str | None]:
    earlier = min(first_statuses(scan, settings), key=lambda status: status.measured, default=None)
    row: dict[str, str | None] = {
        "scan": scan.relative.as_posix(),
        "status": earlier.state if earlier else "not started",
    }
    try:
        grid = scan.checked_grid()
    except UnusableScanError as error:
        return row | {"action": "skip", "reason": why_not or str(error)}
    row |= {"shape": "x".join(map(str, grid.shape)), "voxel_mm": "x".join(f"{side:.3g}" for side in grid.spacing)}
    if why_not:
        return row | {"action": "skip", "reason": why_not}
    reasons = [earlier.error or ("its results are stale" if earlier.measured else "unfinished")] if earlier else []
    if works and (works[0].stage.follows or (earlier and not works[0].earlier())):
        reasons = [f"only these stages: {', '.join(work.stage.record for work in works)}"]
    if scan.suffix == "T1w" and grid.spacing.max() > MAX_THICKNESS_VOXEL_MM:
        reasons.append("the voxels are too coarse for thickness")
    return row | {"action": "use", "reason": "; ".join(reasons) or None}
